"""The cluster as a scenario sees it."""
import contextlib
import json
import shutil
import threading
import time
import traceback
from pathlib import Path

from harness.orchestrator import wait_until
from harness.system import until

from . import images
from .api import STORAGE, Mirror
from .control_plane import SYSTEM, ControlPlane
from .network import Network
from .node import Node
from .node_plugin import NodePlugin
from .node_settings import WORKERS_ONLY
from .pod import HEALTH_PORT, Pod
from .provider import Provider

WORKLOADS = "/api/v1/namespaces/default"
# Only workloads run on the workers, so a fault elsewhere leaves them running.
SERVERS, WORKERS = ["n1", "n2"], ["w1", "w2"]


def soon(what, condition, patience=150):
    """Polls often, so the condition must be cheap."""
    return until(condition, what, patience=patience, longest_pause=0.05)


class Cluster(contextlib.ExitStack):
    def __init__(self, logs, family, driver):
        super().__init__()
        self.logs, self.directory, self.network = logs, Path("/run/cluster"), Network(family)
        self.driver, self.nodes, self.errors, self._volumes, self._pods = driver, {}, [], set(), {}

    def start(self):
        shutil.rmtree(self.logs, ignore_errors=True)
        self.logs.mkdir(parents=True)
        self.note("the cluster starts")
        control_plane = self.enter_context(ControlPlane(self.network, self.logs))
        self.network.start()
        control_plane.start()
        self.api, self.kubeconfig = control_plane.api, control_plane.kubeconfig
        self.kubectl, self.as_a_user = control_plane.kubectl, control_plane.as_a_user
        self.network.serve_names(self.api)

        self.directory.mkdir()
        self.provider = Provider(self.directory / "provider", self.driver)
        self.callback(shutil.copy, self.provider.journal, self.logs)
        self.api.call("POST", f"{STORAGE}/csidrivers", {"metadata": {"name": self.provider.plugin}, "spec": {}})
        self._start_nodes()
        self._attachments = Mirror(self.api, f"{STORAGE}/volumeattachments").start()
        Mirror(self.api, "/api/v1/pods", self._pod_changed).start()
        self.callback(self._describe)
        self.note("the cluster is ready")

    def _start_nodes(self):
        for name in SERVERS + WORKERS:
            node = self.nodes[name] = Node(self, name, schedulable=name in SERVERS)
            node.start(images.archives(node.schedulable))
            self.callback(node.shut_down)
            node.plug_in()
        for name, node in self.nodes.items():
            wait_until(f"{name} to be ready", lambda: self._is_ready(name), 150)
            # Not sooner: a kubelet that has yet to register its node forgets the plugin.
            self.callback(NodePlugin(node.directory, name, self.provider).stop)
        for name in self.nodes:
            wait_until(f"{name}'s node plugin", lambda: self.api.call(
                "GET", f"{STORAGE}/csinodes/{name}")["spec"]["drivers"])

    def _is_ready(self, name):
        node = self.api.call("GET", f"{STORAGE}/csinodes/{name}") and self.api.call("GET", f"/api/v1/nodes/{name}")
        return node and all(taint["key"] == WORKERS_ONLY["key"] for taint in node["spec"].get("taints", []))

    def _describe(self):
        (self.logs / "events.log").write_text(self.kubectl("events", "--all-namespaces"))
        (self.logs / "pods.json").write_text(json.dumps([pod.manifest for pod in self.all_pods()], indent=1))

    def note(self, text):
        """On the journal's clock, and on that of the programs' logs."""
        with open(self.logs / "story.log", "a") as story:
            story.write(f"{time.monotonic():.2f} {time.strftime('%H:%M:%S', time.gmtime())} {text}\n")

    def spawn(self, function, *arguments):
        """A thread whose failure fails the scenario."""
        def guarded():
            try:
                function(*arguments)
            except Exception:
                self.errors.append(traceback.format_exc())
                self.note(self.errors[-1])

        thread = threading.Thread(target=guarded, daemon=True)
        thread.start()
        return thread

    def _pod_changed(self, old, new):
        for manifest in filter(None, [old, new]):
            uid = manifest["metadata"]["uid"]
            if manifest is old and new and new["metadata"]["uid"] == uid:
                continue
            if uid not in self._pods:
                self._pods[uid] = Pod(self, manifest)
            self._pods[uid].update(manifest, exists=manifest is new)

    def all_pods(self):
        """The controllers', with those that have ended."""
        return [pod for pod in list(self._pods.values()) if pod.namespace == SYSTEM]

    def pods(self, role=None):
        return [pod for pod in self.all_pods() if not pod.is_ending and (not role or pod.container(role))]

    def lease(self):
        name = f"external-attacher-leader-{self.provider.plugin.replace('.', '-')}"
        return (self.api.call("GET", f"/apis/coordination.k8s.io/v1/namespaces/{SYSTEM}/leases/{name}") or {}
                ).get("spec", {})

    def leader(self):
        """The pod whose attacher works, which without an election is the only one."""
        def holder():
            name = self.lease().get("holderIdentity")
            return next((pod for pod in self.pods("attacher") if pod.hostname == name or not any(
                "leader-election" in word for word in pod.container("attacher").spec.get("args", []))), None)

        return wait_until("a leader", holder)

    def wait_for_renewal(self):
        """A fault that follows has the whole lease ahead of it, in each layout alike."""
        before = self.lease()["renewTime"]
        wait_until("the lease's renewal", lambda: self.lease()["renewTime"] != before)

    @staticmethod
    def status(pod):
        return json.loads(pod.container("csimux").get(HEALTH_PORT, "/status")[1])

    def active_replica(self):
        """The pod whose driver gets the next call."""
        leader = self.leader()
        if not leader.container("csimux"):
            return leader
        [endpoint] = [each["endpoint"] for each in self.status(leader)["replicas"] if each["active"]]
        address = endpoint.removeprefix("tls://").rpartition(":")[0].strip("[]")
        return next(pod for pod in self.pods("driver") if pod.address == address) if "tls:" in endpoint else leader

    def add_volume(self, name):
        spec = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
        self.api.call("POST", "/api/v1/persistentvolumes", {"metadata": {"name": name}, "spec": {
            **spec, "capacity": {"storage": "1Gi"}, "csi": {"driver": self.provider.plugin, "volumeHandle": name}}})
        # A claim that comes before the binder has seen its volume waits 15 s.
        wait_until("the volume", lambda: self.api.call(
            "GET", f"/api/v1/persistentvolumes/{name}")["status"]["phase"] == "Available")
        self.api.call("POST", f"{WORKLOADS}/persistentvolumeclaims", {"metadata": {"name": name}, "spec": {
            **spec, "volumeName": name, "resources": {"requests": {"storage": "1Gi"}}}})
        wait_until("the claim to be bound", lambda: self.api.call(
            "GET", f"{WORKLOADS}/persistentvolumeclaims/{name}")["status"]["phase"] == "Bound")
        wait_until("the default account", lambda: self.api.call("GET", f"{WORKLOADS}/serviceaccounts/default"))
        self._volumes.add(name)

    def attachments_of(self, volume):
        return [each for each in self._attachments.all() if each["spec"]["source"]["persistentVolumeName"] == volume]

    def submit(self, volume, node):
        """Makes a workload, named after its volume."""
        if volume not in self._volumes:
            self.add_volume(volume)
        self.note(f"{volume} is wanted on {node}")
        uid = self.api.call("POST", f"{WORKLOADS}/pods", {"metadata": {"name": volume}, "spec": {
            "nodeName": node, "hostNetwork": True, "automountServiceAccountToken": False,  # these two save CPU
            "containers": [{"name": "app", "image": images.PAUSE,
                            "volumeMounts": [{"name": "data", "mountPath": "/data"}]}],
            "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": volume}}]}})["metadata"]["uid"]
        return soon("the workload to be listed", lambda: self._pods.get(uid))

    def run(self, volume, node, patience=150):
        workload = self.submit(volume, node)
        soon(f"{volume} to run on {node}", lambda: workload.ready, patience)

    def begin_to_stop(self, volume):
        self.api.call("DELETE", f"{WORKLOADS}/pods/{volume}")

    def stop(self, volume):
        self.begin_to_stop(volume)
        soon(f"{volume} to stop", lambda: not any(
            pod.exists and pod.name == volume for pod in list(self._pods.values())))

    def wait_for_detach(self, volume):
        soon(f"Kubernetes to have {volume} detached", lambda: not self.attachments_of(volume))

    def harm(self):
        """Stops every workload, and then tells what the provider's records show."""
        for volume in self._volumes:
            self.stop(volume)
        for volume in self._volumes:
            self.wait_for_detach(volume)
        wait_until("the provider to finish", self.provider.is_idle)
        return ([f"{volume} pulled" for volume in self.provider.pulled()] +
                [f"{volume} leaked" for volume in self.provider.attachments()])
