"""`csimux inject` on the outline of each driver's controller."""
import subprocess

import pytest
from harness.orchestrator import wait_until
from harness.upgrade import TODAY
from rig import images, layouts
from rig.provider import PLUGINS
from rig.witness import calls_round_csimux


def move(cluster):
    for node in "w1", "w2":
        cluster.run("db", node)
        cluster.stop("db")
        cluster.wait_for_detach("db")


def assert_all_is_well(cluster):
    for pod in cluster.pods():
        front = pod.container("csimux")
        dialling = [each for each in pod.containers if each.role in ("attacher", "sidecar")]
        wait_until("every sidecar to be connected to csimux", lambda: front.metric("connections") >= len(dialling))
        assert "healthy" in front.exec("csimux", "status")
        assert {each.name: each.restarts for each in pod.containers if each.restarts} == {}


@pytest.mark.parametrize("driver", PLUGINS)
def test_csimux_is_added_outlasts_an_upgrade_and_is_removed(cluster, driver):
    workload = layouts.workload(driver)
    layouts.install(cluster, "alone")
    before = cluster.kubectl("get", workload, "-o", "jsonpath={.spec.template}")

    layouts.apply(cluster, layouts.inject(cluster, layouts.outline(driver)))
    layouts.wait_until_serving(cluster)
    move(cluster)
    assert_all_is_well(cluster)

    upgraded = layouts.inject(cluster, layouts.outline(driver, version="2"))
    layouts.apply(cluster, upgraded)
    layouts.wait_until_serving(cluster)
    assert layouts.driver_versions(cluster) == {"2"}
    move(cluster)
    assert_all_is_well(cluster)
    assert calls_round_csimux(cluster) == 0

    layouts.apply(cluster, cluster.as_a_user("csimux", "inject", "--remove", stdin=upgraded))
    layouts.wait_until_serving(cluster)
    layouts.delete_added_objects(cluster)
    assert layouts.traces_of_csimux(cluster) == []
    old, new = (layouts.driver_in(layouts.objects_of(driver))["image"].partition(":")[0] + tag for tag in (":1", ":2"))
    assert cluster.kubectl("get", workload, "-o", "jsonpath={.spec.template}") == before.replace(old, new)
    move(cluster)
    assert calls_round_csimux(cluster) >= 4  # so the witness can see such calls
    assert cluster.harm() == []


def test_a_pod_that_also_serves_node_calls_is_refused():
    done = subprocess.run([TODAY.csimux, "inject", "--image", images.csimux()], capture_output=True, text=True,
                          input=(images.OUTLINES / "hostpath.yaml").read_text(), timeout=60)
    assert (done.returncode, done.stdout) == (1, "")
    assert "also serves node calls" in done.stderr
