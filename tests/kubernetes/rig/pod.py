"""A pod on a stand-in node: its volumes, and the order in which its containers start and stop."""
import base64
import functools
import os
import threading
import time

from harness.orchestrator import wait_until

from .container import Container

TICK = 0.1


class Pod:
    def __init__(self, node, manifest):
        self.node, self.manifest, self.spec = node, manifest, manifest["spec"]
        self.name, self.uid, self.labels = map(manifest["metadata"].get, ["name", "uid", "labels"])
        self._namespace = f"/api/v1/namespaces/{manifest['metadata']['namespace']}"
        self.path = f"{self._namespace}/pods/{self.name}"
        self.ending, self.ready, self.grace = threading.Event(), False, 0

    def note(self, text):
        self.node.note(f"{self.name}: {text}")

    def field(self, path):
        return functools.reduce(dict.get, path.split("."), self.manifest)

    def end(self, grace):
        if not self.ending.is_set():
            self.grace = grace
            self.ending.set()

    def report(self, phase, ready, **status):
        self.node.awake.wait()
        now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        condition = {"type": "Ready", "status": str(ready), "lastTransitionTime": now}
        self.node.api.call("PATCH", f"{self.path}/status",
                           {"status": {"phase": phase, "conditions": [condition], **status}})
        self.ready = ready

    def finish(self):
        self.report("Succeeded", False)
        self.node.api.call("DELETE", self.path, {"gracePeriodSeconds": 0, "preconditions": {"uid": self.uid}})
        self.note("is gone")


class ServicePod(Pod):
    """A pod whose containers really run."""

    def __init__(self, node, manifest):
        super().__init__(node, manifest)
        self._sidecars = [Container(self, spec) for spec in self.spec.get("initContainers", [])]
        assert all(each.spec.get("restartPolicy") == "Always" for each in self._sidecars)
        self._mains = [Container(self, spec) for spec in self.spec["containers"]]
        self.containers = {each.name: each for each in self._sidecars + self._mains}
        self.link, self._is_lost = node.network.join(), False

    def container(self, image):
        return next((each for each in self.containers.values() if image in each.spec["image"]), None)

    def _keys(self, kind, name, items):
        data = wait_until(f"{kind}/{name}", lambda: (
            self.node.api.call("GET", f"{self._namespace}/{kind}/{name}") or {}).get("data"))
        decode = base64.b64decode if kind == "secrets" else str.encode
        paths = {each["path"]: each["key"] for each in items} if items else {key: key for key in data}
        return {path: decode(data[key]) for path, key in paths.items()}

    def _files(self, kind, source):
        match kind:
            case "emptyDir":
                return {}
            case "secret":
                return self._keys("secrets", source["secretName"], source.get("items"))
            case "configMap":
                return self._keys("configmaps", source["name"], source.get("items"))
            case "downwardAPI":
                return {each["path"]: self.field(each["fieldRef"]["fieldPath"]).encode() for each in source["items"]}
            case "serviceAccountToken":
                bound = {"boundObjectRef": {"kind": "Pod", "name": self.name, "uid": self.uid}}
                path = f"{self._namespace}/serviceaccounts/{self.spec['serviceAccountName']}/token"
                issued = self.node.api.call("POST", path, {"spec": bound})
                return {source["path"]: issued["status"]["token"].encode()} if issued else {}
            case "projected":
                return {path: content for part in source["sources"] for each in part.items()
                        for path, content in self._files(*each).items()}
        raise NotImplementedError(f"a volume of kind {kind}")

    def _make_volume(self, name, **sources):
        [(kind, source)] = sources.items()
        directory = self.node.directory / self.uid / name
        directory.mkdir(parents=True)
        os.chown(directory, 0, self.spec["securityContext"]["fsGroup"])
        directory.chmod(0o2777)
        for path, content in self._files(kind, source).items():
            (directory / path).write_bytes(content)
            (directory / path).chmod(source["defaultMode"])
        return directory

    def run(self):
        self.note(f"is on {self.node.name}, at {self.link.address}")
        self.volumes = {each["name"]: self._make_volume(**each) for each in self.spec["volumes"]}
        for container in self._sidecars:
            container.start()
            while not container.started.wait(TICK) and not self.ending.is_set():
                pass
        for container in self._mains:
            container.start()
        self.report("Running", False, podIP=self.link.address, podIPs=[{"ip": self.link.address}])
        while not self.ending.wait(TICK):
            if all(each.ready for each in self.containers.values()) != self.ready:
                self.report("Running", not self.ready)
        if not self._is_lost:
            self._stop()

    def _stop(self):
        self.node.awake.wait()
        self.note(f"has {self.grace} s to stop")
        deadline = time.monotonic() + self.grace
        for thread in [self.node.spawn(each.stop, self.grace) for each in self._mains]:
            thread.join()
        for container in reversed(self._sidecars):
            container.stop(deadline - time.monotonic())
        self.link.unplug()
        self.finish()

    def lose(self):
        """It goes with no word to its peers or to the API server."""
        self.note("is lost")
        self._is_lost = True
        self.link.unplug()
        self.end(0)
        for container in self.containers.values():
            container.destroy()


class Workload(Pod):
    """A pod that only holds its claim's volume, and notes when it relied on having the disk."""

    def run(self):
        self.volume = self.spec["volumes"][0]["persistentVolumeClaim"]["claimName"]
        self.node.use(self.volume, True)
        while not self.node.has(self.volume) and not self.ending.wait(TICK):
            pass
        if not self.ending.is_set():
            with self.node.provider.mounted(self.volume, self.node.name):
                self.note(f"has mounted its disk on {self.node.name}")
                self.report("Running", True)
                self.ending.wait()
                self.node.awake.wait()
        self.node.use(self.volume, False)
        self.finish()
