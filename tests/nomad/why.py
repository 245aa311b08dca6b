"""Each fault, what `csimux why` says of it, and its command, run as it is printed."""

import json
import os
import re
import time

import pytest
from agents import node_id
from cluster import EBS, LISTING
from faults import PATIENCE, deploy_with_db, node_is_lost
from harness import csi
from harness.client import Client
from harness.orchestrator import wait_until
from harness.real_nomad_agent import NOMAD
from harness.terminal import run_at_a_terminal
from repairs import leave_behind

BEFORE_THE_SWEEP = 150  # seconds; Nomad's own comes five minutes after the claim at the earliest


def wait_for_verdict(cluster, verdict, node="n3"):
    wait_until(f"the verdict {verdict}", lambda: json.loads(
        cluster.csimux("why", "db", "--json", node=node).stdout)["verdict"] == verdict, 180)
    said = cluster.csimux("why", "db", node=node)
    print(said.stdout)
    return said


def follow_advice(cluster, verdict, node="n3"):
    said = wait_for_verdict(cluster, verdict, node)
    assert said.returncode == 1
    command = re.search(r"^  To end it +(.*)", said.stdout, re.M)[1]
    assert "--force" not in command
    print(run_at_a_terminal(command, {**cluster.environment(), "PATH": f"{os.path.dirname(NOMAD)}:/usr/bin"}))


@pytest.mark.parametrize("like, is_purged", [(EBS, False), (LISTING, True)], ids=["down", "purged"])
def test_a_lost_client(cluster, like, is_purged):
    cluster.deploy("small", like=like)
    cluster.start_workloads(pinned=False, db="n2")
    wait_until("the first audit", lambda: cluster.logged("audit "))
    cluster.kill_node("n2")
    wait_until("Nomad to know", lambda: cluster.api(f"node/{node_id('n2')}")["Status"] == "down")
    known = time.monotonic()
    wait_until("a finding", lambda: any("volume_name=db" in line for line in cluster.logged("finding ")))
    print(f"named {time.monotonic() - known:.0f} s after Nomad knew")
    wait_until("every front to say so", lambda: all(
        cluster.csimux("check", "--strict", node=node).returncode == 1 for node in ("n1", "n3")))
    if is_purged:
        cluster.purge_node("n2")
    follow_advice(cluster, "node_lost")
    start = time.monotonic()
    [node] = wait_until("the job to run again", lambda: cluster.running("db"), BEFORE_THE_SWEEP)
    print(f"the job ran {time.monotonic() - start:.0f} s after the remedy")
    assert cluster.attachments() == {"db": node}
    assert "csimux detach: OK" in wait_for_verdict(cluster, "ok").stdout


def test_a_disk_that_was_left_behind(cluster):
    leave_behind(cluster, "small", "ebs")
    cluster.submit_workload("db", "n3")
    wait_until("a refused attach", cluster.journal.refusals)
    follow_advice(cluster, "dangling")
    cluster.allocation("db", "n3", PATIENCE)
    assert (cluster.attachments(), cluster.pulled()) == ({"db": "n3"}, [])


def test_a_fence_with_no_proof(cluster):
    node_is_lost(cluster, "small")
    cluster.stop_job("db")
    cluster.wait_for_release("db")
    cluster.submit_workload("db", "n2")
    wait_until("the fence to be in the way", lambda: cluster.logged("fence in the way"))
    follow_advice(cluster, "fenced")
    cluster.allocation("db", "n2", PATIENCE)
    assert (cluster.attachments(), cluster.pulled()) == ({"db": "n2"}, [])


def test_verdicts_with_no_command(cluster):
    deploy_with_db(cluster, "small", like=LISTING)
    assert wait_for_verdict(cluster, "ok").returncode == 0
    cluster.register_volume("twin", "db")
    wait_for_verdict(cluster, "twins")
    driver = cluster.directory / f"n1/alloc/{cluster.allocation('csimux', 'n1')}/alloc/drv.sock"
    Client(f"unix://{driver}").call(csi.unpublish("db", "n2")).ok()
    assert "To end it" not in wait_for_verdict(cluster, "missing").stdout
