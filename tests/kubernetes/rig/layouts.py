"""Installing each layout by the commands of docs/kubernetes.md, from a copy of the shipped files."""
import shutil
from pathlib import Path

from harness.orchestrator import wait_until
from harness.pki import csimux_certs
from harness.upgrade import OLD, OLD_COMMIT, TODAY

from .control_plane import SYSTEM

EBS = "deployment/ebs-csi-controller"
DEPLOYMENTS = {"alone": [EBS], "small": [EBS], "full": ["deployment/csi-replicas", "deployment/csi-front"]}


def examples(cluster):
    copy = cluster.directory / "examples"
    return copy if copy.exists() else shutil.copytree(TODAY.examples / "kubernetes", copy)


def old_examples(cluster):
    """The old release's own files, with the tag that runs its binary."""
    copy = shutil.copytree(OLD.examples / "kubernetes", cluster.directory / "old-examples")
    for layout in "small", "full":
        edit(copy / layout / "kustomization.yaml", f"newTag: {OLD.version()}", f"newTag: {OLD_COMMIT}")
    return copy


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def add_driver_account(cluster, name, with_roles=True):
    """What a driver's own manifests bring."""
    cluster.kubectl("create", "serviceaccount", name)
    if with_roles:
        cluster.kubectl("apply", "-f", "-", stdin=(Path(__file__).parent / "attacher-roles.yaml").read_text()
                        .replace("ACCOUNT", name))


def add_certificates(cluster):
    pki = cluster.directory / "pki"
    assert csimux_certs(pki, "front", "exporter").returncode == 0
    for name in "front", "exporter":
        cluster.kubectl("create", "secret", "generic", f"csimux-{name}", f"--from-file=cert.pem={pki}/{name}.crt",
                        f"--from-file=key.pem={pki}/{name}.key", f"--from-file=ca.pem={pki}/ca.crt")


def restrict(cluster):
    labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
    cluster.api.call("PATCH", f"/api/v1/namespaces/{SYSTEM}", {"metadata": {"labels": labels}})


def wait_for_rollout(cluster, layout):
    for deployment in DEPLOYMENTS[layout]:
        cluster.kubectl("rollout", "status", deployment, "--timeout=200s")


def wait_until_serving(cluster, layout):
    count = {"alone": 2, "small": 2, "full": 5}[layout]
    wait_until("the pods", lambda: [pod.ready for pod in cluster.pods("example.com")] == [True] * count)
    if layout == "full":
        wait_until("each front to reach each replica", lambda: all(
            [each["state"] for each in cluster.status(front)["replicas"]] == ["live"] * 3
            for front in cluster.pods("attacher")))
    cluster.leader()


def install(cluster, layout, files=None):
    """Under the restricted Pod Security level, which the driver alone does not meet."""
    if layout == "full":
        add_driver_account(cluster, "csi-controller", with_roles=False)
        add_certificates(cluster)
    else:
        add_driver_account(cluster, "ebs-csi-controller-sa")
    if layout == "alone":
        cluster.kubectl("apply", "-f", examples(cluster) / "small/controller.yaml")
    else:
        restrict(cluster)
        cluster.kubectl("apply", "-k", (files or examples(cluster)) / layout)
    wait_until_serving(cluster, layout)
