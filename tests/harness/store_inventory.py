"""The volumes, nodes and claims that a test can give any store, fake or real.

    plugin                          the driver's name; set it before adding anything
    add_node(name, id=name), delete_node(name), lose_node(name)
    add_volume(name, id=name, multi_node=False), delete_volume(name)
    claim(volume, node, attached=True)   by their names; again, to change it. Returns its holder
    release(volume, node)           the claim goes, and nothing is detached
    events()                        [(volume's name, "Normal" or "Warning", text)]; none on Nomad
"""
import hashlib

from .csi import PLUGIN
from .store import NAMESPACE

STORAGE = "/apis/storage.k8s.io/v1"
LISTS = {"persistentvolumes": ("/api/v1", "PersistentVolumeList"), "nodes": ("/api/v1", "NodeList"),
         "csinodes": (STORAGE, "CSINodeList"),
         "volumeattachments": (STORAGE, "VolumeAttachmentList"), "csidrivers": (STORAGE, "CSIDriverList")}
EVENTS = "/api/v1/namespaces/default/events"


class KubernetesInventory:
    """A subclass has `put_object(resource, object)`, `delete_object(resource, name)` and
    `_events()`, and a dict `_handles`."""
    plugin = PLUGIN

    def add_node(self, name, id=None):
        self.set_in_use(name)
        self.put_object("csinodes", {"metadata": {"name": name}, "spec": {
            "drivers": [{"name": self.plugin, "nodeID": id or name}]}})

    def set_in_use(self, node, *volumes):
        entries = [f"kubernetes.io/csi/{self.plugin}^{self._handles[name]}" for name in volumes]
        self.put_object("nodes", {"metadata": {"name": node}, "status": {"volumesInUse": entries}})

    def lose_node(self, name):
        self.put_object("nodes", {"metadata": {"name": name}, "status": {"conditions": [
            {"type": "Ready", "status": "Unknown", "lastTransitionTime": "2020-01-01T00:00:00Z"}]}})

    def delete_node(self, name):
        """Its CSINode stays, as it does until the garbage collector comes."""
        self.delete_object("nodes", name)

    def _volume_spec(self, id):
        return {"accessModes": ["ReadWriteOnce"], "csi": {"driver": self.plugin, "volumeHandle": id}}

    def add_driver(self, attach_required):
        self.put_object("csidrivers", {"metadata": {"name": self.plugin}, "spec": {"attachRequired": attach_required}})

    def add_volume(self, name, id=None, in_tree=None, multi_node=False, secret=None, **metadata):
        """`in_tree` is a source in place of `csi`, and `id` what Kubernetes makes of that."""
        self._handles[name] = id or name
        spec = {"accessModes": ["ReadWriteOnce"], **in_tree} if in_tree else self._volume_spec(id or name)
        spec["accessModes"] += ["ReadOnlyMany"] * multi_node
        if secret:
            spec["csi"]["controllerPublishSecretRef"] = {"namespace": NAMESPACE, "name": secret}
        self.put_object("persistentvolumes", {"metadata": {"name": name, **metadata}, "spec": {
            **spec, "capacity": {"storage": "1Gi"},
            "claimRef": {"namespace": NAMESPACE, "name": f"{name}-claim"}}})

    def delete_volume(self, name):
        self.delete_object("persistentvolumes", name)

    def _attachment(self, volume, node):
        text = self._handles[volume] + self.plugin + node
        return f"csi-{hashlib.sha256(text.encode()).hexdigest()}"

    def claim(self, volume, node, attached=True, inline=False, **metadata):
        source = ({"inlineVolumeSpec": self._volume_spec(self._handles[volume])} if inline
                  else {"persistentVolumeName": volume})
        name = self._attachment(volume, node)
        self.put_object("volumeattachments", {
            "metadata": {"name": name, **metadata}, "status": {"attached": attached},
            "spec": {"attacher": self.plugin, "nodeName": node, "source": source}})
        return name

    def release(self, volume, node):
        self.delete_object("volumeattachments", self._attachment(volume, node))

    def events(self):
        return [(event["involvedObject"]["name"], event["type"], event["message"])
                for event in self._events() if event["source"].get("component") == "csimux"]
