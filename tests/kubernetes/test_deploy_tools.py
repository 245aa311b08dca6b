"""Helm and kustomize keep csimux in place through the driver's upgrades, while volumes move."""
import json
from pathlib import Path

import pytest
from harness.programs import run
from harness.system import ROOT, tool
from harness.upgrade import TODAY
from rig import images, layouts
from rig.control_plane import SYSTEM
from rig.movers import Movers
from rig.witness import calls_round_csimux

CHART = Path(__file__).with_name("chart")


def ledger(cluster):
    """Names the ConfigMaps of the record and its history. A tool that replaced one would empty it."""
    found = json.loads(cluster.kubectl("get", "configmap", "-l", "csimux/for", "-o", "json"))["items"]
    record, history = sorted(found, key=lambda each: each["metadata"]["name"])
    assert "csimux-ledger" in record["data"]
    return record["metadata"]["uid"], history["metadata"]["uid"]


def liveness_handlers(cluster):
    """The driver's. A tool that merges the old probe with the new would leave both, or the wrong one."""
    return {"exec", "httpGet"} & cluster.leader().container("driver").spec["livenessProbe"].keys()


def assert_serves(cluster, movers, version, workload=None):
    layouts.wait_until_serving(cluster, workload)
    movers.advance()
    assert layouts.driver_versions(cluster) == {version}
    assert liveness_handlers(cluster) == {"exec"}
    assert "healthy" in cluster.leader().container("csimux").exec("csimux", "check")


@pytest.mark.parametrize("major, layout", [("3", "small"), ("4", "small"), ("4", "full")])
def test_helm(cluster, major, layout):
    program = run(ROOT / "tests/harness/conda-program", "helm", major, "kubernetes-helm").strip()
    workload, renderer = "deployment/controller", ["--post-renderer", "csimux"]
    for word in "inject", f"--image={images.csimux()}", *layouts.FLAGS[layout]:
        renderer += ["--post-renderer-args", word]

    def helm(*words):
        cluster.note(f"helm {words[0]}")
        cluster.as_a_user(program, *words)

    def upgrade(*flags):
        helm("upgrade", "--install", "driver", CHART, "-n", SYSTEM, *flags)

    layouts.add_attacher_roles(cluster, "unused")  # the chart binds its own account
    if layout == "full":
        layouts.add_certificates(cluster)
    if major == "4":
        helm("plugin", "install", TODAY.examples / "kubernetes/helm-plugin")
    upgrade(*renderer)
    layouts.wait_until_serving(cluster, workload)
    with Movers(cluster) as movers:
        first_ledger = ledger(cluster)
        upgrade("--set=version=2", *renderer)
        assert_serves(cluster, movers, "2", workload)
        upgrade("--set=version=3,socket=/run/driver,resizer=true", *renderer)
        assert_serves(cluster, movers, "3", workload)
        helm("rollback", "driver")
        assert_serves(cluster, movers, "2", workload)
        assert ledger(cluster) == first_ledger
    assert cluster.harm() == []
    assert calls_round_csimux(cluster) == 0
    print(f"Helm {major}, {layout}: {sum(movers.moves.values())} moves")

    with Movers(cluster) as movers:
        upgrade("--set=version=2")
        layouts.wait_until_serving(cluster, workload)
        movers.advance()
        own_secrets = ["secret/csimux-exporter", "secret/csimux-front"] if layout == "full" else []
        assert layouts.traces_of_csimux(cluster) == own_secrets
        assert liveness_handlers(cluster) == {"httpGet"}
        upgrade("--set=version=2", *renderer)
        assert_serves(cluster, movers, "2", workload)
    assert cluster.harm() == []


def test_kustomize(cluster):
    layouts.install(cluster, "alone")
    folder = cluster.directory / "kustomization"
    folder.mkdir()
    driver, kustomization = folder / "driver.yaml", folder / "kustomization.yaml"
    driver.write_text(layouts.outline("ebs"))
    kustomization.write_text("resources: [driver.yaml]\n")
    rendered = cluster.kubectl("kustomize", folder)
    (folder / "csimux-patch.yaml").write_text(layouts.inject(cluster, rendered, "--patch"))
    (folder / "csimux-objects.yaml").write_text(layouts.inject(cluster, rendered, "--objects"))
    kustomization.write_text("resources: [driver.yaml, csimux-objects.yaml]\npatches: [{path: csimux-patch.yaml}]\n")
    cluster.kubectl("apply", "-k", folder)
    layouts.wait_until_serving(cluster)

    with Movers(cluster) as movers:
        first_ledger = ledger(cluster)
        assert "--timeout=6m" in driver.read_text()
        driver.write_text(layouts.outline("ebs", version="2").replace("--timeout=6m", "--timeout=7m"))
        cluster.kubectl("apply", "-k", folder)
        assert_serves(cluster, movers, "2")
        assert "--timeout=7m" in cluster.leader().container("attacher").spec["args"]
        cluster.kubectl("rollout", "undo", layouts.workload("ebs"))
        assert_serves(cluster, movers, "1")
        assert ledger(cluster) == first_ledger
    assert cluster.harm() == []
    assert calls_round_csimux(cluster) == 0
    print(f"kustomize: {sum(movers.moves.values())} moves")

    kustomization.write_text("resources: [driver.yaml]\n")
    cluster.kubectl("apply", "-k", folder)
    layouts.wait_until_serving(cluster)
    layouts.delete_added_objects(cluster)
    assert layouts.traces_of_csimux(cluster) == []
    assert liveness_handlers(cluster) == {"httpGet"}


def test_kubectl_replaces_the_drivers_probe(cluster):
    """Flux applies on the server. After `create`, kubectl needs an `apply` to have a record of the old probe."""
    own = layouts.outline("ebs")
    for *steps, last in ["create", "apply", "apply"], ["apply --server-side"] * 2:
        for step in steps:  # one warns of the missing record
            cluster.as_a_user(tool("kubectl"), *step.split(), "-f", "-", stdin=own)
        cluster.kubectl(*last.split(), "-f", "-", stdin=layouts.inject(cluster, own))
        live = json.loads(cluster.kubectl("get", layouts.workload("ebs"), "-o", "json"))
        assert {"exec", "httpGet"} & layouts.driver_in([live])["livenessProbe"].keys() == {"exec"}
        cluster.kubectl("delete", "-f", "-", stdin=own)
        layouts.delete_added_objects(cluster)
