"""Each fault, what `csimux why` says of it, and its command, run as it is printed."""
import json
import os
import re
import shutil
import time

import pytest
from faults import node_lost_during_a_detach, prepare
from harness.orchestrator import wait_until
from harness.terminal import run_at_a_terminal
from rig.api import STORAGE
from rig.cluster import soon
from rig.control_plane import SYSTEM
from rig.provider import node_id

BEFORE_KUBERNETES = 150  # seconds; by itself it forces a detach after six minutes at the earliest


def shell(cluster, command):
    return run_at_a_terminal(command, {"HOME": str(cluster.directory), "KUBECONFIG": str(cluster.kubeconfig),
                                       "PATH": f"{os.path.dirname(shutil.which('kubectl'))}:/usr/bin"})


def wait_for_verdict(cluster, verdict):
    """From the front that does not lead, if there is one. Returns the text."""
    leader = cluster.leader()
    pod = next((each for each in cluster.pods("csimux") if each is not leader and each.ready
                and not each.node.is_frozen), leader)
    why = f"kubectl exec -n {SYSTEM} {pod.name} -c csimux -- csimux why default/db"
    wait_until(f"the verdict {verdict}", lambda: json.loads(
        shell(cluster, f"{why} --json 2>/dev/null || true"))["verdict"] == verdict, 240)
    print(said := shell(cluster, f"{why} 2>/dev/null || true"))
    return said


def follow_advice(cluster, verdict, workload):
    said = wait_for_verdict(cluster, verdict)
    command = re.search(r"^  To end it +([^\r]*)", said, re.M)[1]
    assert "--force" not in command and not workload.ready
    print(shell(cluster, command))
    if "ask again" in said:
        return follow_advice(cluster, "dangling", workload)
    start = time.monotonic()
    soon("the workload to start", lambda: workload.ready, BEFORE_KUBERNETES)
    print(f"{verdict}: the workload ran {time.monotonic() - start:.0f} s after the remedy")
    wait_for_verdict(cluster, "ok")
    assert (cluster.provider.attachments(), cluster.provider.pulled()) == ({"db": node_id(workload.node.name)}, [])


def set_finalizers(cluster, change):
    [attachment] = cluster.attachments_of("db")
    metadata = attachment["metadata"]
    cluster.api.call("PATCH", f"{STORAGE}/volumeattachments/{metadata['name']}",
                     {"metadata": {"finalizers": change(metadata["finalizers"])}})


def run_db(cluster):
    prepare(cluster, "small")
    cluster.run("db", "w1")


def lose_its_node(cluster):
    cluster.nodes["w1"].lose()
    cluster.provider.unmount("db", "w1")
    cluster.kubectl("delete", "pod", "-n", "default", "db", "--force", "--grace-period=0", "--warnings-as-errors=false")


@pytest.mark.parametrize("fate", ["silent", "deleted", "forgotten"])
def test_a_lost_node(cluster, fate):
    run_db(cluster)
    lose_its_node(cluster)
    if fate == "forgotten":
        cluster.kubectl("annotate", "volumeattachment", "--all", "csi.alpha.kubernetes.io/node-id-")
    if fate != "silent":
        cluster.kubectl("delete", "node", "w1")
    follow_advice(cluster, "node_lost", cluster.submit("db", "w2"))


@pytest.mark.parametrize("node_is_gone", [False, True], ids=["well", "gone"])
def test_an_attachment_that_is_stuck_on_a_finalizer(cluster, node_is_gone):
    run_db(cluster)
    set_finalizers(cluster, lambda own: [*own, "example.com/never-removed"])
    cluster.stop("db")
    soon("its deletion", lambda: "deletionTimestamp" in cluster.attachments_of("db")[0]["metadata"])
    if node_is_gone:
        cluster.nodes["w1"].lose()
        cluster.kubectl("delete", "node", "w1")
    follow_advice(cluster, "node_lost" if node_is_gone else "claim_stuck", cluster.submit("db", "w2"))


def test_a_disk_that_was_left_behind(cluster):
    run_db(cluster)
    set_finalizers(cluster, lambda own: None)
    cluster.stop("db")
    cluster.wait_for_detach("db")
    workload = cluster.submit("db", "w2")
    soon("a refused attach", lambda: any("attachError" in each["status"] for each in cluster.attachments_of("db")))
    follow_advice(cluster, "dangling", workload)


def test_a_fence_with_no_proof(cluster):
    node_lost_during_a_detach(cluster, "small")
    cluster.stop("db")
    cluster.wait_for_detach("db")
    follow_advice(cluster, "fenced", cluster.submit("db", "w1"))
