"""Helm and kustomize keep csimux in place through the driver's upgrades, while volumes move."""
import json
from pathlib import Path

import pytest
from harness.programs import run
from harness.system import ROOT
from harness.upgrade import TODAY
from rig import images, layouts
from rig.movers import Movers
from rig.witness import calls_round_csimux

CHART = Path(__file__).with_name("chart")


def ledger(cluster):
    [found] = json.loads(cluster.kubectl("get", "configmap", "-l", layouts.ADDED_LABEL, "-o", "json"))["items"]
    assert "csimux-ledger" in found["data"]
    return found["metadata"]["uid"]


def assert_serves(cluster, movers, version, workload=None):
    layouts.wait_until_serving(cluster, workload)
    movers.advance()
    assert layouts.driver_versions(cluster) == {version}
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

    layouts.add_attacher_roles(cluster, "unused")  # the chart binds its own account
    if layout == "full":
        layouts.add_certificates(cluster)
    if major == "4":
        helm("plugin", "install", TODAY.examples / "kubernetes/helm-plugin")
    helm("install", "driver", CHART, *renderer)
    layouts.wait_until_serving(cluster, workload)
    with Movers(cluster) as movers:
        first_ledger = ledger(cluster)
        helm("upgrade", "driver", CHART, "--set=version=2", *renderer)
        assert_serves(cluster, movers, "2", workload)
        helm("upgrade", "driver", CHART, "--set=version=3,socket=/run/driver,resizer=true", *renderer)
        assert_serves(cluster, movers, "3", workload)
        helm("rollback", "driver")
        assert_serves(cluster, movers, "2", workload)
        assert ledger(cluster) == first_ledger
    assert cluster.harm() == []
    assert calls_round_csimux(cluster) == 0
    print(f"Helm {major}, {layout}: {sum(movers.moves.values())} moves")

    with Movers(cluster) as movers:
        helm("upgrade", "driver", CHART, "--set=version=2")
        layouts.wait_until_serving(cluster, workload)
        movers.advance()
        own_secrets = ["secret/csimux-exporter", "secret/csimux-front"] if layout == "full" else []
        assert layouts.traces_of_csimux(cluster) == own_secrets
        helm("upgrade", "driver", CHART, "--set=version=2", *renderer)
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
    (folder / "csimux.yaml").write_text(layouts.inject(cluster, rendered, "--objects"))
    kustomization.write_text("resources: [driver.yaml, csimux.yaml]\npatches: [{path: csimux-patch.yaml}]\n")
    cluster.kubectl("apply", "-k", folder)
    layouts.wait_until_serving(cluster)

    with Movers(cluster) as movers:
        first_ledger = ledger(cluster)
        assert "--timeout=6m" in driver.read_text()
        driver.write_text(layouts.outline("ebs", version="2").replace("--timeout=6m", "--timeout=7m"))
        cluster.kubectl("apply", "-k", folder)
        assert_serves(cluster, movers, "2")
        assert "--timeout=7m" in cluster.leader().container("attacher").spec["args"]
        assert ledger(cluster) == first_ledger
    assert cluster.harm() == []
    assert calls_round_csimux(cluster) == 0

    kustomization.write_text("resources: [driver.yaml]\n")
    cluster.kubectl("apply", "-k", folder)
    layouts.wait_until_serving(cluster)
    cluster.kubectl("delete", "-f", folder / "csimux.yaml")
    assert layouts.traces_of_csimux(cluster) == []
