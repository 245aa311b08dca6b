"""The commands of docs/kubernetes.md, run while volumes move."""
from harness.orchestrator import wait_until
from rig import layouts
from rig.layouts import DEPLOYMENTS, EBS
from rig.movers import Movers


def settle(cluster, layout, movers):
    layouts.wait_for_rollout(cluster, layout)
    layouts.wait_until_serving(cluster, layout)
    movers.advance()


def versions(cluster):
    return {cluster.status(pod)["version"] for pod in cluster.pods("csimux")}


def test_upgrade_from_the_old_release_and_back(cluster):
    layouts.install_old_release(cluster)
    with Movers(cluster) as movers:
        assert versions(cluster) == {"0.1.0"}
        cluster.kubectl("apply", "-f", layouts.examples(cluster))  # as that release's guide has it
        settle(cluster, "full", movers)
        assert "0.1.0" not in versions(cluster)
        assert cluster.status(cluster.leader())["ledger"]["home"] == "kubernetes"

        cluster.kubectl("rollout", "undo", *DEPLOYMENTS["full"])
        settle(cluster, "full", movers)
        assert versions(cluster) == {"0.1.0"}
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
