"""What the manifests promise, as the real API server sees it. Every install is under Pod Security."""
import json

import pytest
import yaml
from harness.orchestrator import wait_until
from harness.pki import csimux_certs
from rig import layouts
from rig.api import Refused
from rig.cluster import SERVERS
from rig.control_plane import SYSTEM

both_layouts = pytest.mark.parametrize("layout", ["small", "full"])
ACCOUNTS = {"small": ("csimux-ebs", "ebs-csi-controller-sa"), "full": ("csi-front", "csi-controller")}
LEDGERS = {"small": "csimux-ebs", "full": "csimux"}


def may(cluster, account, verb, resource, name=""):
    return cluster.api.call("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": {
        "user": f"system:serviceaccount:{SYSTEM}:{account}",
        "resourceAttributes": {"namespace": SYSTEM, "verb": verb, "resource": resource, "name": name},
    }})["status"]["allowed"]


def listed(cluster, kind):
    return json.loads(cluster.kubectl("get", kind, "-o", "json"))["items"]


def selects(selector, pod):
    return selector["matchLabels"].items() <= pod.labels.items()


def check_roles(cluster, layout):
    csimux, driver = ACCOUNTS[layout]
    assert may(cluster, csimux, "update", "configmaps", LEDGERS[layout])
    assert not may(cluster, driver, "update", "configmaps", LEDGERS[layout])
    for verb, resource in ("update", "configmaps"), ("create", "configmaps"), ("get", "secrets"), ("delete", "pods"):
        assert not may(cluster, csimux, verb, resource)
    status = cluster.status(cluster.leader())["ledger"]
    assert (status["reachable"], status["problem"], status["proof_problem"]) == (True, None, None)


def check_budgets_and_spread(cluster):
    def evict(pod):
        return cluster.api.call("POST", f"{pod.path}/eviction",
                                {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod.name}})

    cluster.kubectl("cordon", *SERVERS)  # so that no successor gives the budget back
    for app in {pod.labels["app"] for pod in cluster.pods("csimux")}:
        first, second, *_ = pods = [pod for pod in cluster.pods("csimux") if pod.labels["app"] == app]
        assert len({pod.node for pod in pods}) == len(pods)
        wait_until("the budget to allow one eviction", lambda: evict(first))
        with pytest.raises(Refused, match="disruption budget"):
            evict(second)


def check_network_policies(cluster):
    """Nothing here enforces them, so this only reads them against the running pods."""
    policies = [each["spec"] for each in listed(cluster, "networkpolicies")]

    def admits(pod, port, is_source):
        [policy] = [each for each in policies if selects(each["podSelector"], pod)]
        return any(port in [each["port"] for each in rule.get("ports", [{"port": port}])]
                   and any(map(is_source, rule["from"])) for rule in policy["ingress"])

    def from_pod(pod):
        return lambda peer: "podSelector" in peer and selects(peer["podSelector"], pod)

    for pod in cluster.pods("csimux"):
        port = int(pod.manifest["metadata"]["annotations"]["prometheus.io/port"])
        assert "csimux_replicas_live" in pod.container("csimux").get(port, "/metrics", timeout=5)[1]
        assert admits(pod, port, lambda peer: "namespaceSelector" in peer)
        assert not admits(pod, port, from_pod(cluster.leader()))
        if not pod.container("attacher"):
            assert admits(pod, 9810, from_pod(cluster.leader())) and not admits(pod, 9810, from_pod(pod))


@both_layouts
def test_properties(cluster, layout):
    layouts.install(cluster, layout)
    with pytest.raises(Refused, match="violates PodSecurity"):  # so the level really is enforced
        cluster.api.call("POST", f"/api/v1/namespaces/{SYSTEM}/pods", {
            "metadata": {"name": "lax"}, "spec": {"containers": [{"name": "app", "image": "none"}]}})
    for pod in cluster.pods("csimux"):
        assert "healthy" in pod.container("csimux").exec("csimux", "status")
        [drain] = [word for word in pod.container("csimux").spec["args"] if word.startswith("--drain-timeout=")]
        assert int(drain.partition("=")[2].removesuffix("s")) < pod.spec["terminationGracePeriodSeconds"]
    check_roles(cluster, layout)
    check_network_policies(cluster)
    check_budgets_and_spread(cluster)


@pytest.mark.parametrize("family", ["IPv6"])
def test_ipv6(cluster):
    layouts.install(cluster, "full")
    assert all(each["endpoint"].startswith("tls://[") for each in cluster.status(cluster.leader())["replicas"])
    assert "healthy" in cluster.leader().container("csimux").exec("csimux", "status")
    cluster.run("db", "w1")
    assert cluster.harm() == []


def test_every_option_at_once(cluster):
    """Neither cert-manager nor Prometheus runs, so the Secrets are made here as the Certificates ask."""
    full, pki = layouts.examples(cluster) / "full", cluster.directory / "pki"
    layouts.edit(full / "kustomization.yaml", "# - ../options/", "- ../options/")
    objects = list(yaml.safe_load_all(cluster.kubectl("kustomize", full)))
    foreign = [each for each in objects if each["kind"] in ("Issuer", "Certificate", "PodMonitor")]
    for spec in [each["spec"] for each in foreign if "dnsNames" in each["spec"]]:
        [name] = spec["dnsNames"]
        assert csimux_certs(pki, name).returncode == 0
        cluster.kubectl("create", "secret", "generic", spec["secretName"], f"--from-file=tls.crt={pki}/{name}.crt",
                        f"--from-file=tls.key={pki}/{name}.key", f"--from-file=ca.crt={pki}/ca.crt")
    layouts.add_driver_account(cluster, "csi-controller", with_roles=False)
    layouts.restrict(cluster)
    cluster.kubectl("apply", "-f", "-", stdin=yaml.safe_dump_all(each for each in objects if each not in foreign))
    layouts.wait_until_serving(cluster, "full")

    assert cluster.leader().container("resizer").ready and cluster.leader().container("snapshotter").ready
    [monitor] = [each["spec"] for each in foreign if each["kind"] == "PodMonitor"]
    for pod in cluster.pods("csimux"):
        assert pod.labels["app"] in monitor["selector"]["matchExpressions"][0]["values"]
        assert pod.container("csimux").get(monitor["podMetricsEndpoints"][0]["port"], "/metrics", timeout=5)[0] == 200
    cluster.run("db", "w1")
    assert cluster.harm() == []
