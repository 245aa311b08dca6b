"""Installing a driver's outline, alone or with csimux, by the commands of docs/kubernetes.md."""
import functools
from pathlib import Path

import yaml
from harness.orchestrator import wait_until
from harness.pki import csimux_certs

from . import images
from .control_plane import SYSTEM

FLAGS = {"small": [], "full": ["--full"]}
ADDED_KINDS = "configmap,secret,serviceaccount,role,rolebinding,clusterrole,clusterrolebinding,service"


def workload_in(objects):
    [workload] = [each for each in objects if each["kind"] in ("Deployment", "StatefulSet")]
    return workload


def objects_of(driver):
    return list(yaml.safe_load_all((images.OUTLINES / f"{driver}.yaml").read_text()))


@functools.cache
def workload(driver):
    found = workload_in(objects_of(driver))
    return f"{found['kind'].lower()}/{found['metadata']['name']}"


def driver_in(objects):
    [driver] = [each for each in workload_in(objects)["spec"]["template"]["spec"]["containers"]
                if images.role_of(each["image"]) == "driver"]
    return driver


def outline(driver, version="1"):
    objects = objects_of(driver)
    container = driver_in(objects)
    container["image"] = f"{container['image'].partition(':')[0]}:{version}"
    return yaml.safe_dump_all(objects)


def inject(cluster, manifests, *flags):
    return cluster.as_a_user("csimux", "inject", "--image", images.csimux(), *flags, stdin=manifests)


def apply(cluster, manifests):
    cluster.kubectl("apply", "-f", "-", stdin=manifests)


def add_attacher_roles(cluster, account):
    """What a driver's own manifests bring, and its outline leaves out."""
    apply(cluster, Path(__file__).with_name("attacher-roles.yaml").read_text().replace("ACCOUNT", account))


def add_certificates(cluster, cert="tls.crt", key="tls.key", ca="ca.crt"):
    pki = cluster.directory / "pki"
    assert csimux_certs(pki, "front", "exporter").returncode == 0
    for name in "front", "exporter":
        cluster.kubectl("create", "secret", "generic", f"csimux-{name}", f"--from-file={cert}={pki}/{name}.crt",
                        f"--from-file={key}={pki}/{name}.key", f"--from-file={ca}={pki}/ca.crt")


def restrict(cluster):
    labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
    cluster.api.call("PATCH", f"/api/v1/namespaces/{SYSTEM}", {"metadata": {"labels": labels}})


def prepare(cluster, layout):
    """EBS's outline meets the restricted Pod Security level, so with csimux it must too."""
    pod = workload_in(objects_of(cluster.driver))["spec"]["template"]["spec"]
    add_attacher_roles(cluster, pod["serviceAccountName"])
    if cluster.driver == "ebs":
        restrict(cluster)
    if layout == "full":
        add_certificates(cluster)


def wait_for_rollout(cluster, name=None):
    cluster.kubectl("rollout", "status", name or workload(cluster.driver), "--timeout=280s")


def wait_until_serving(cluster, name=None):
    """Until the rollout is over, its former pods are gone, and each front reaches all its replicas."""
    wait_for_rollout(cluster, name)
    wait_until("the pods", lambda: all(pod.ready and not pod.is_ending for pod in cluster.all_pods() if pod.exists))

    def reaches_all(front):
        count = 1 if front.container("driver") and not front.container("csimux-exporter") else len(cluster.pods("driver"))
        return [each["state"] for each in cluster.status(front)["replicas"]] == ["live"] * count

    wait_until("each front to reach each replica", lambda: all(
        reaches_all(pod) for pod in cluster.pods("attacher") if pod.container("csimux")))
    cluster.leader()
    cluster.note("the controller serves")


def drop_liveness_probe(driver):
    del driver["livenessProbe"]


def install(cluster, layout, edit_driver=lambda container: None):
    prepare(cluster, layout)
    manifests = outline(cluster.driver)
    objects = list(yaml.safe_load_all(manifests if layout == "alone" else inject(cluster, manifests, *FLAGS[layout])))
    edit_driver(driver_in(objects))
    apply(cluster, yaml.safe_dump_all(objects))
    wait_until_serving(cluster)


def driver_versions(cluster):
    return {pod.container("driver").spec["image"].rpartition(":")[2] for pod in cluster.pods("driver")}


def own_name(workload):
    """That of the ledger, and of each other object that `inject` adds."""
    return f"csimux-{workload.partition('/')[2]}"


def delete_added_objects(cluster):
    cluster.kubectl("delete", "-n", SYSTEM, ADDED_KINDS, "-l", f"csimux/for={own_name(workload(cluster.driver))}")


def traces_of_csimux(cluster):
    """Found by name, so that an object which lacks the label would be found too."""
    names = cluster.kubectl("get", ADDED_KINDS, "--all-namespaces", "-o", "name").split()
    return [name for name in names if "csimux" in name] + [
        pod.name for pod in cluster.pods() if "csimux" in str(pod.manifest["spec"]) + str(pod.labels)]
