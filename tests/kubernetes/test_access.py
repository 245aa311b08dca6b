"""Who can reach csimux, and what its account may do. Each install of EBS's outline is under Pod Security."""
import urllib.error

import pytest
from harness.programs import get_text
from rig import layouts
from rig.api import Refused
from rig.control_plane import SYSTEM
from rig.network import bracketed
from rig.pod import HEALTH_PORT

OWN_NAME = "csimux-ebs-csi-controller"


def may(cluster, account, verb, resource, name=""):
    return cluster.api.call("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": {
        "user": f"system:serviceaccount:{SYSTEM}:{account}",
        "resourceAttributes": {"namespace": SYSTEM, "verb": verb, "resource": resource, "name": name},
    }})["status"]["allowed"]


def check_roles(cluster):
    assert may(cluster, OWN_NAME, "update", "configmaps", OWN_NAME)
    assert not may(cluster, cluster.leader().spec["serviceAccountName"], "update", "configmaps", OWN_NAME)
    for verb, resource in ("update", "configmaps"), ("create", "configmaps"), ("get", "secrets"), ("delete", "pods"):
        assert not may(cluster, OWN_NAME, verb, resource)
    status = cluster.status(cluster.leader())["ledger"]
    assert (status["reachable"], status["problem"], status["proof_problem"]) == (True, None, None)


def check_ports(pod):
    assert pod.manifest["metadata"]["annotations"]["prometheus.io/port"] == str(HEALTH_PORT)
    for container in filter(None, map(pod.container, ["csimux", "csimux-exporter"])):
        url = f"http://{bracketed(pod.address)}:{container.spec['livenessProbe']['httpGet']['port']}"
        assert "csimux_replicas_live" in get_text(f"{url}/metrics")
        for path in "/status", "/":
            with pytest.raises(urllib.error.HTTPError, match="403"):
                get_text(url + path)
        assert "healthy" in container.exec("csimux", "status")


@pytest.mark.parametrize("layout, family", [("small", "IPv4"), ("full", "IPv6")])
def test_roles_and_ports(cluster, layout):
    layouts.install(cluster, layout)
    with pytest.raises(Refused, match="violates PodSecurity"):  # so the level really is enforced
        cluster.api.call("POST", f"/api/v1/namespaces/{SYSTEM}/pods", {
            "metadata": {"name": "lax"}, "spec": {"containers": [{"name": "app", "image": "none"}]}})
    cluster.run("db", "w1")
    check_roles(cluster)
    for pod in cluster.pods():
        check_ports(pod)
    assert cluster.harm() == []


@pytest.mark.parametrize("driver", ["gce"])
def test_with_host_network_the_health_port_is_closed_on_the_node(cluster):
    layouts.install(cluster, "small")
    pod = cluster.leader()
    assert pod.address == pod.node.link.address
    assert pod.container("csimux").get(HEALTH_PORT, "/metrics")[0] == 200
    with pytest.raises(urllib.error.URLError, match="Connection refused"):
        get_text(f"http://{pod.address}:{HEALTH_PORT}/metrics")
