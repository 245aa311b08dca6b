"""The cluster as a scenario sees it."""
import contextlib
import functools
import json
import shutil
import threading
import time
import traceback
from pathlib import Path

from harness.orchestrator import wait_until
from harness.system import until

from . import images
from .api import Mirror
from .control_plane import SYSTEM, ControlPlane
from .network import Network
from .node import Node
from .pod import ServicePod
from .provider import PLUGIN, Provider

LEASE = f"/apis/coordination.k8s.io/v1/namespaces/{SYSTEM}/leases/external-attacher-leader-{PLUGIN.replace('.', '-')}"
WORKLOADS = "/api/v1/namespaces/default"
# Only workloads run on the workers, so a fault elsewhere leaves them running.
SERVERS, WORKERS = ["n1", "n2", "n3"], ["w1", "w2"]


def soon(what, condition, patience=150):
    """Polls often, so the condition must be cheap."""
    return until(condition, what, patience=patience, longest_pause=0.05)


class Cluster(contextlib.ExitStack):
    def __init__(self, logs, family):
        super().__init__()
        self.logs, self.directory, self.network = logs, Path("/run/cluster"), Network(family)
        self.nodes, self.errors, self._volumes = {}, [], set()

    def start(self):
        shutil.rmtree(self.logs, ignore_errors=True)
        self.logs.mkdir(parents=True)
        control_plane = self.enter_context(ControlPlane(self.network, self.logs))
        self.network.start()
        control_plane.start()
        self.api, self.kubectl = control_plane.api, control_plane.kubectl
        self.network.serve_names(self.api)

        self.directory.mkdir()
        self.provider = Provider(self.directory / "provider")
        self.callback(shutil.copy, self.provider.journal, self.logs)
        self.images = functools.partial(images.find, self.provider)
        for name in SERVERS + WORKERS:
            self.nodes[name] = Node(self, name, schedulable=name in SERVERS)
            self.callback(self.nodes[name].shut_down)
        self.node_objects = Mirror(self.api, "/api/v1/nodes").start()
        self._attachments = Mirror(self.api, "/apis/storage.k8s.io/v1/volumeattachments").start()
        self._pod_objects = Mirror(self.api, "/api/v1/pods", self._pod_changed).start()
        self.api.call("POST", "/apis/storage.k8s.io/v1/csidrivers", {"metadata": {"name": PLUGIN}, "spec": {}})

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
        manifest = new or old
        if node := manifest["spec"].get("nodeName"):
            self.nodes[node].pod_changed(manifest, is_gone=not new)

    def all_pods(self):
        """Those that have ended too."""
        return [pod for node in self.nodes.values() for pod in list(node.pods.values())]

    def pods(self, image):
        return [pod for pod in self.all_pods()
                if isinstance(pod, ServicePod) and not pod.ending.is_set() and pod.container(image)]

    def exists(self, pod):
        return (self._pod_objects.get(pod.name) or {}).get("metadata", {}).get("uid") == pod.uid

    def lease(self):
        return (self.api.call("GET", LEASE) or {}).get("spec", {})

    def leader(self):
        def holder():
            name = self.lease().get("holderIdentity")
            return next((pod for pod in self.pods("attacher") if pod.name == name), None)

        return wait_until("a leader", holder)

    def wait_for_renewal(self):
        """A fault that follows has the whole lease ahead of it, in each layout alike."""
        before = self.lease()["renewTime"]
        wait_until("the lease's renewal", lambda: self.lease()["renewTime"] != before)

    @staticmethod
    def status(pod):
        return json.loads(pod.container("csimux").get(9811, "/status", timeout=5)[1])

    def active_replica(self):
        """The pod whose driver gets the next call."""
        leader = self.leader()
        if leader.container("driver"):
            return leader
        [endpoint] = [each["endpoint"] for each in self.status(leader)["replicas"] if each["active"]]
        address = endpoint.removeprefix("tls://").rpartition(":")[0].strip("[]")
        return next(pod for pod in self.pods("driver") if pod.link.address == address)

    def add_volume(self, name):
        spec = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
        self.api.call("POST", "/api/v1/persistentvolumes", {"metadata": {"name": name}, "spec": {
            **spec, "capacity": {"storage": "1Gi"}, "csi": {"driver": PLUGIN, "volumeHandle": name}}})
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
            "nodeName": node, "containers": [{"name": "app", "image": "none"}],
            "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": volume}}]}})["metadata"]["uid"]
        return soon("the node to see its workload", lambda: self.nodes[node].pods.get(uid))

    def run(self, volume, node, patience=150):
        workload = self.submit(volume, node)
        soon(f"{volume} to run on {node}", lambda: workload.ready, patience)

    def stop(self, volume):
        self.api.call("DELETE", f"{WORKLOADS}/pods/{volume}")
        soon(f"{volume} to stop", lambda: not self._pod_objects.get(volume))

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
