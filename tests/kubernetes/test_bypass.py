"""A csimux that calls go round must not look well."""
import pytest
import yaml
from harness.orchestrator import wait_until
from rig import images, layouts
from rig.witness import calls_round_csimux


def test_sidecars_that_dial_the_driver_show_in_check(cluster):
    """As a careless patch would leave them."""
    layouts.prepare(cluster, "small")
    objects = list(yaml.safe_load_all(layouts.inject(cluster, layouts.outline("ebs"))))
    for container in layouts.workload_in(objects)["spec"]["template"]["spec"]["containers"]:
        if images.role_of(container["image"]) in ("attacher", "sidecar"):
            container["volumeMounts"][0]["name"] = "csimux-driver"
    layouts.apply(cluster, yaml.safe_dump_all(objects))
    layouts.wait_until_serving(cluster)
    cluster.run("db", "w1")
    assert cluster.harm() == []
    assert calls_round_csimux(cluster) >= 2

    csimux = cluster.leader().container("csimux")
    wait_until("csimux to notice", lambda: csimux.metric("bypassed"), 180)
    with pytest.raises(AssertionError, match=r"(?s)no sidecar is connected.*exit code 1\b"):
        csimux.exec("csimux", "check")
