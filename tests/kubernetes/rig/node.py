"""A stand-in for one node's kubelet."""
import threading

from .api import STORAGE, is_deleted
from .pod import ServicePod, Workload
from .provider import PLUGIN, node_id


class Node:
    def __init__(self, cluster, name, schedulable):
        self.name, self.api, self.network, self.provider = name, cluster.api, cluster.network, cluster.provider
        self.logs, self.note, self.spawn, self.images = cluster.logs, cluster.note, cluster.spawn, cluster.images
        self._cluster, self._in_use, self._lock, self.pods = cluster, set(), threading.Lock(), {}
        # Cleared while the whole kubelet is frozen, and while only its probes are.
        self.awake, self.probing = threading.Event(), threading.Event()
        self.awake.set()
        self.probing.set()

        self.directory = cluster.directory / name
        self.directory.mkdir()
        self.resolv_conf = self.directory / "resolv.conf"
        self.resolv_conf.write_text(f"nameserver {self.network.gateway}\n")
        self.service_variables = {"KUBERNETES_SERVICE_HOST": self.network.gateway, "KUBERNETES_SERVICE_PORT": "6443"}

        room = {"cpu": "4", "memory": "16Gi", "pods": "100"}
        self.api.call("POST", "/api/v1/nodes", {
            "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux"},
                         "annotations": {"volumes.kubernetes.io/controller-managed-attach-detach": "true"}},
            "spec": {"taints": [] if schedulable else [{"key": "workloads", "effect": "NoSchedule"}]},
            "status": {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]}})
        self.api.call("POST", f"{STORAGE}/csinodes", {
            "metadata": {"name": name}, "spec": {"drivers": [{"name": PLUGIN, "nodeID": node_id(name)}]}})

    def pod_changed(self, manifest, is_gone):
        uid = manifest["metadata"]["uid"]
        if is_gone or is_deleted(manifest):
            if uid in self.pods:
                self.pods[uid].end(0 if is_gone else manifest["metadata"]["deletionGracePeriodSeconds"])
        elif uid not in self.pods:
            is_workload = any("persistentVolumeClaim" in each for each in manifest["spec"]["volumes"])
            self.pods[uid] = (Workload if is_workload else ServicePod)(self, manifest)
            self.spawn(self.pods[uid].run)

    def use(self, volume, in_use):
        self.awake.wait()
        with self._lock:
            (self._in_use.add if in_use else self._in_use.remove)(f"kubernetes.io/csi/{PLUGIN}^{volume}")
            self.api.call("PATCH", f"/api/v1/nodes/{self.name}/status",
                          {"status": {"volumesInUse": sorted(self._in_use)}})

    def has(self, volume):
        """Whether the control plane says that the volume may be mounted here."""
        self.awake.wait()
        listed = self._cluster.node_objects.get(self.name)["status"].get("volumesAttached", [])
        return any(each["name"].endswith(f"^{volume}") for each in listed) and any(
            each["spec"]["nodeName"] == self.name and each["status"]["attached"] and not is_deleted(each)
            for each in self._cluster.attachments_of(volume))

    def _containers(self):
        return [each for pod in list(self.pods.values()) if isinstance(pod, ServicePod)
                for each in pod.containers.values()]

    def freeze(self):
        self.note(f"{self.name} freezes")
        self.awake.clear()
        for container in self._containers():
            container.freeze()

    def thaw(self):
        self.note(f"{self.name} thaws")
        for container in self._containers():
            container.thaw()
        self.awake.set()

    def lose(self):
        """Returns its pods, which the API server goes on listing."""
        self.note(f"{self.name} is lost")
        self.freeze()
        pods = [pod for pod in list(self.pods.values()) if isinstance(pod, ServicePod)]
        for pod in pods:
            pod.lose()
        return pods

    def shut_down(self):
        self.awake.clear()
        for container in self._containers():
            container.destroy()
