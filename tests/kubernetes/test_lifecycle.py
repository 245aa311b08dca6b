"""The commands of docs/kubernetes.md, run while volumes move."""
import json

import pytest
from harness.orchestrator import wait_until
from harness.upgrade import OLD, OLD_COMMIT, TODAY, StuckDisk, record_version
from rig import layouts
from rig.layouts import DEPLOYMENTS, EBS
from rig.movers import Movers
from rig.provider import node_id

LEDGERS = {"small": "configmap/csimux-ebs", "full": "configmap/csimux"}


def settle(cluster, layout, movers):
    layouts.wait_for_rollout(cluster, layout)
    layouts.wait_until_serving(cluster, layout)
    movers.advance()


def front_socket(cluster):
    pod = cluster.leader()
    csimux = pod.container("csimux")
    [volume] = [each["name"] for each in csimux.spec["volumeMounts"] if each["mountPath"] == "/csi"]
    return pod.volumes[volume] / csimux.env["CSIMUX_LISTEN"].removeprefix("unix:///csi/")


def wait_for_fronts(cluster, what, condition):
    wait_until(f"both fronts to {what}", lambda: [
        bool(condition(cluster.status(pod))) for pod in cluster.pods("attacher")] == [True] * 2)


def replace_fronts(cluster, *command):
    """Returns as soon as the last of the former fronts has gone."""
    former = cluster.pods("attacher")
    cluster.kubectl(*command)
    wait_until("the former fronts to go", lambda: not any(map(cluster.exists, former)), 300)


def assert_runs(cluster, layout, release):
    pods = cluster.pods("csimux")
    assert {pod.container("csimux").spec["image"].endswith(OLD_COMMIT) for pod in pods} == {release is OLD}
    assert {cluster.status(pod)["version"] for pod in pods} == {release.version()}
    ledger = json.loads(cluster.kubectl("get", LEDGERS[layout], "-o", "json"))
    assert record_version(ledger.get("data")) == release.record_version
    wait_for_fronts(cluster, "use the ledger", lambda status: status["ledger"]["reachable"])


@pytest.mark.parametrize("layout", LEDGERS)
def test_upgrade_from_the_old_release_and_back(cluster, layout):
    layouts.install(cluster, layout, layouts.old_examples(cluster))
    stuck = StuckDisk("stuck", holder=node_id("w1"), wanted_on=node_id("w2"))
    cluster.add_volume(stuck.volume)
    stuck.leave(front_socket(cluster))
    wait_for_fronts(cluster, "list the suspect", stuck.is_listed)
    with Movers(cluster) as movers:
        assert_runs(cluster, layout, OLD)
        replace_fronts(cluster, "apply", "-k", layouts.examples(cluster) / layout)
        settle(cluster, layout, movers)
        assert_runs(cluster, layout, TODAY)
        wait_for_fronts(cluster, "list the suspect still", stuck.is_listed)
        stuck.free(front_socket(cluster))
        wait_for_fronts(cluster, "drop the suspect", lambda status: not stuck.is_listed(status))

        wait_for_fronts(cluster, "show no fence", lambda status: not status["fences_in_doubt"])
        replace_fronts(cluster, "rollout", "undo", *DEPLOYMENTS[layout])
        cluster.kubectl("patch", LEDGERS[layout], "--type=merge", "-p", '{"data": null}')
        settle(cluster, layout, movers)
        assert_runs(cluster, layout, OLD)
        print(f"{layout}: {sum(movers.moves.values())} moves")
    assert cluster.harm() == []


def test_small_is_added_upgraded_and_removed(cluster):
    layouts.install(cluster, "alone")
    small = layouts.examples(cluster) / "small"
    with Movers(cluster) as movers:
        saved = cluster.kubectl("get", EBS, "-o", "yaml")
        (small / "controller.yaml").write_text(saved)
        cluster.kubectl("apply", "-k", small)
        settle(cluster, "small", movers)
        assert "healthy" in cluster.leader().container("csimux").exec("csimux", "status")
        assert "ControllerPublishVolume" in cluster.leader().container("csimux").log.read_text()

        layouts.edit(small / "kustomization.yaml", "newTag: ", "newTag: after-")
        cluster.kubectl("apply", "-k", small)
        settle(cluster, "small", movers)
        assert len(cluster.pods("csimux:after-")) == 2

        cluster.kubectl("replace", "-f", "-",
                        stdin="".join(line for line in saved.splitlines(True) if "resourceVersion:" not in line))
        settle(cluster, "alone", movers)
        cluster.kubectl("wait", "--for=delete", "--timeout=90s", *(
            f"pod/{pod.name}" for pod in cluster.all_pods() if pod.labels and pod.container("csimux")))
        cluster.kubectl("delete", "-f", small / "csimux.yaml", "--ignore-not-found")
    assert cluster.harm() == []


def test_full_replaces_the_driver_and_is_removed(cluster):
    layouts.install(cluster, "alone")
    layouts.add_driver_account(cluster, "csi-controller", with_roles=False)
    layouts.add_certificates(cluster)
    full = layouts.examples(cluster) / "full"
    with Movers(cluster) as movers:
        cluster.kubectl("apply", "-k", full)
        layouts.wait_for_rollout(cluster, "full")
        cluster.kubectl("scale", EBS, "--replicas=0")
        settle(cluster, "full", movers)

        cluster.kubectl("scale", EBS, "--replicas=2")
        layouts.wait_for_rollout(cluster, "alone")
        cluster.kubectl("delete", "deployment/csi-front", "--cascade=foreground")
        cluster.kubectl("delete", "-k", full, "--ignore-not-found")
        wait_until("the replicas to end", lambda: not cluster.pods("csimux"))
    assert cluster.harm() == []
