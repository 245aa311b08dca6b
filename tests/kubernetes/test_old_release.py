"""From the old release's own example manifests to today's image or to injected ones, and back, while volumes move."""
import json
import re
import shutil

import pytest
import yaml
from harness.orchestrator import wait_until
from harness.upgrade import OLD, OLD_COMMIT, TODAY, StuckDisk, record_version
from rig import images, layouts
from rig.movers import Movers
from rig.provider import node_id

EBS = "deployment/ebs-csi-controller"
OLD_FULL = ["deployment/csi-replicas", "deployment/csi-front"]
LEDGERS = {"small": "csimux-ebs", "full": "csimux"}


def old_examples(cluster):
    """With tags, since the kubelet would pull an image that has none."""
    copy = shutil.copytree(OLD.examples / "kubernetes", cluster.directory / "old-examples")
    for path in copy.glob("*/*.yaml"):
        text = re.sub(r"(image: example\.com/(?!csimux)[\w-]+)", r"\1:1", path.read_text())
        path.write_text(text.replace(f"newTag: {OLD.version()}", f"newTag: {OLD_COMMIT}"))
    return copy


def front_socket(cluster):
    csimux = cluster.leader().container("csimux")
    [listen] = [each["value"] for each in csimux.spec["env"] if each["name"] == "CSIMUX_LISTEN"]
    return f"/proc/{csimux.process()}/root{listen.removeprefix('unix://')}"


def wait_for_fronts(cluster, what, condition):
    wait_until(f"both fronts to {what}", lambda: [
        bool(condition(cluster.status(pod))) for pod in cluster.pods("attacher")] == [True] * 2)


def wait_until_gone(pods):
    wait_until("the former fronts to go", lambda: not any(pod.exists for pod in pods), 300)


def delete_all_but_the_ledger(cluster, *files):
    objects = [each for path in files for each in yaml.safe_load_all(path.read_text()) if each["kind"] != "ConfigMap"]
    cluster.kubectl("delete", "--ignore-not-found", "-f", "-", stdin=yaml.safe_dump_all(objects))


def assert_runs(cluster, movers, ledger, release):
    movers.advance()
    pods = cluster.pods("csimux")
    assert {pod.container("csimux").spec["image"] == images.OLD_CSIMUX for pod in pods} == {release is OLD}
    assert {cluster.status(pod)["version"] for pod in pods} == {release.version()}
    record = json.loads(cluster.kubectl("get", "configmap", ledger, "-o", "json"))
    assert record_version(record.get("data")) == release.record_version
    wait_for_fronts(cluster, "use the ledger", lambda status: status["ledger"]["reachable"])


class Small:
    workload = EBS

    def __init__(self, cluster):
        self.cluster, self.folder = cluster, old_examples(cluster) / "small"
        cluster.kubectl("create", "serviceaccount", "ebs-csi-controller-sa")
        layouts.add_attacher_roles(cluster, "ebs-csi-controller-sa")

    def upgrade(self):
        own, former = (self.folder / "controller.yaml").read_text(), self.cluster.pods()
        layouts.apply(self.cluster, layouts.inject(self.cluster, own, "--", f"--ledger={LEDGERS['small']}"))
        wait_until_gone(former)
        delete_all_but_the_ledger(self.cluster, self.folder / "csimux.yaml")

    def roll_back(self):
        self.cluster.kubectl("apply", "-k", self.folder)


class Full:
    """The driver's own controller comes back, with csimux in it, and the old Deployments go."""
    workload = OLD_FULL[1]

    def __init__(self, cluster):
        self.cluster, self.folder = cluster, old_examples(cluster) / "full"
        cluster.kubectl("create", "serviceaccount", "csi-controller")
        layouts.add_attacher_roles(cluster, "ebs-csi-controller-sa")
        layouts.add_certificates(cluster, "cert.pem", "key.pem", "ca.pem")

    def upgrade(self):
        cluster = self.cluster
        for name in "csimux-front", "csimux-exporter":
            old = json.loads(cluster.kubectl("get", "secret", name, "-o", "json"))["data"]
            cluster.kubectl("patch", "secret", name, "-p", json.dumps({"data": {
                "tls.crt": old["cert.pem"], "tls.key": old["key.pem"], "ca.crt": old["ca.pem"]}}))
        layouts.apply(cluster, layouts.inject(cluster, layouts.outline("ebs"), "--full", "--",
                                              f"--ledger={LEDGERS['full']}"))
        cluster.kubectl("rollout", "status", EBS, "--timeout=280s")
        cluster.kubectl("delete", OLD_FULL[1], "--cascade=foreground")
        delete_all_but_the_ledger(cluster, self.folder / "front.yaml", self.folder / "replicas.yaml")

    def roll_back(self):
        self.cluster.kubectl("apply", "-k", self.folder)
        self.cluster.kubectl("rollout", "status", OLD_FULL[0], "--timeout=280s")
        self.cluster.kubectl("scale", EBS, "--replicas=0")


class NewImage:
    """The old example stays, and gets today's image."""

    def __init__(self, example):
        self.cluster, self.folder, self.workload = example.cluster, example.folder, example.workload

    def _change(self, old, new):
        path = self.folder / "kustomization.yaml"
        old, new = ("newName: {}, newTag: {}".format(*image.split(":")) for image in (old, new))
        path.write_text(path.read_text().replace(old, new))
        self.cluster.kubectl("apply", "-k", self.folder)

    def upgrade(self):
        [path] = [each for each in self.folder.glob("*.yaml") if "[csinodes, volumeattachments]" in each.read_text()]
        path.write_text(path.read_text().replace("[csinodes, ", "[csidrivers, csinodes, "))
        self._change(images.OLD_CSIMUX, images.csimux())

    def roll_back(self):
        self._change(images.csimux(), images.OLD_CSIMUX)


@pytest.mark.parametrize("way", ["inject", "image"])
@pytest.mark.parametrize("layout", LEDGERS)
def test_upgrade_and_rollback(cluster, layout, way):
    old, ledger = {"small": Small, "full": Full}[layout](cluster), LEDGERS[layout]
    old = NewImage(old) if way == "image" else old
    cluster.kubectl("apply", "-k", old.folder)
    layouts.wait_until_serving(cluster, old.workload)
    stuck = StuckDisk("stuck", holder=node_id("w1"), wanted_on=node_id("w2"))
    cluster.add_volume(stuck.volume)
    stuck.leave(front_socket(cluster))
    wait_for_fronts(cluster, "list the suspect", stuck.is_listed)
    with Movers(cluster) as movers:
        assert_runs(cluster, movers, ledger, OLD)
        former = cluster.pods()
        old.upgrade()
        wait_until_gone(former)
        layouts.wait_until_serving(cluster, old.workload if way == "image" else EBS)
        assert_runs(cluster, movers, ledger, TODAY)
        wait_for_fronts(cluster, "list the suspect still", stuck.is_listed)
        stuck.free(front_socket(cluster))
        wait_for_fronts(cluster, "drop the suspect", lambda status: not stuck.is_listed(status))

        wait_for_fronts(cluster, "show no fence", lambda status: not status["fences_in_doubt"])
        former = cluster.pods()
        old.roll_back()
        wait_until_gone(former)
        cluster.kubectl("patch", "configmap", ledger, "--type=merge", "-p", '{"data": null}')
        layouts.wait_until_serving(cluster, old.workload)
        assert_runs(cluster, movers, ledger, OLD)
        print(f"{layout}, by {way}: {sum(movers.moves.values())} moves")
    assert cluster.harm() == []
