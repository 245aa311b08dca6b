"""Pods and their containers, as the API server reports them, and the faults that they can be given."""
import contextlib
import http.client
import os
import re
import signal
import socket
from pathlib import Path

from harness.programs import run

from .api import is_deleted
from .images import role_of
from .network import beside, socket_beside
from .node import processes_in, send

HEALTH_PORT = 9811


class Pod:
    def __init__(self, cluster, manifest):
        self.cluster, self.manifest, self.exists = cluster, manifest, True
        self.name, self.namespace, self.uid = (manifest["metadata"][key] for key in ("name", "namespace", "uid"))
        self.path, self.spec = f"/api/v1/namespaces/{self.namespace}/pods/{self.name}", manifest["spec"]
        self.labels = manifest["metadata"].get("labels", {})
        self.containers = [Container(self, spec)
                           for spec in self.spec["containers"] + self.spec.get("initContainers", [])]

    def __repr__(self):
        return self.name

    def update(self, manifest, exists):
        self.manifest, self.exists = manifest, exists
        for container in self.containers:
            container.keep_logs()

    @property
    def node(self):
        return self.cluster.nodes.get(self.manifest["spec"].get("nodeName"))

    @property
    def address(self):
        return self.manifest["status"].get("podIP")

    @property
    def hostname(self):
        return self.node and self.node.name if self.spec.get("hostNetwork") else self.name

    @property
    def is_ending(self):
        return not self.exists or is_deleted(self.manifest)

    @property
    def ready(self):
        return any((each["type"], each["status"]) == ("Ready", "True")
                   for each in self.manifest["status"].get("conditions", []))

    def container(self, role):
        """By its name, or by its image's role."""
        return next((each for each in self.containers if role in (each.name, each.role)), None)

    def cgroup(self):
        return next(self.node.cgroup.glob(f"kubepods/**/pod{self.uid}"))

    def _nft(self, rules):
        run(*beside(self.container("attacher").process()), "nft", "-f", "-", stdin=rules)

    def block(self, port):
        """Drops what the pod sends to that port, anywhere."""
        self._nft(f"table inet partition {{ chain out {{ type filter hook output priority 0; tcp dport {port} drop; }}; }}")

    def unblock(self):
        self._nft("delete table inet partition")

    def lose(self):
        """Everything in it ends at once, and so does its object."""
        self.cluster.note(f"{self.name} is lost")
        send(processes_in(self.cgroup()), signal.SIGKILL)
        self.cluster.api.call("DELETE", self.path, {"gracePeriodSeconds": 0})


class Container:
    def __init__(self, pod, spec):
        self.pod, self.spec, self.name, self.role = pod, spec, spec["name"], role_of(spec["image"])

    @property
    def _status(self):
        status = self.pod.manifest["status"]
        return next((each for each in status.get("containerStatuses", []) + status.get("initContainerStatuses", [])
                     if each["name"] == self.name), {})

    @property
    def restarts(self):
        return self._status.get("restartCount", 0)

    @property
    def started(self):
        return self._status.get("started", False)

    def keep_logs(self):
        """The kubelet deletes a pod's logs with it."""
        if pod := self.pod.node and self.pod:
            for log in pod.node.logs.glob(f"pods/{pod.namespace}_{pod.name}_{pod.uid}/{self.name}/*.log"):
                with contextlib.suppress(FileExistsError, FileNotFoundError):
                    os.link(log, pod.cluster.logs / f"{pod.name}.{pod.uid[:4]}.{self.name}.{log.name}")

    def log(self):
        return "".join(path.read_text() for path in sorted(
            self.pod.cluster.logs.glob(f"{self.pod.name}.{self.pod.uid[:4]}.{self.name}.*.log")))

    def process(self):
        """Its process 1, and not a probe's."""
        identity = self._status.get("containerID", "").removeprefix("containerd://")
        for cgroup in self.pod.node.cgroup.glob(f"kubepods/**/{identity}") if identity else []:
            for process in processes_in(cgroup):
                with contextlib.suppress(OSError):
                    if "\t1\nNSpgid" in Path(f"/proc/{process}/status").read_text():
                        return process
        raise ProcessLookupError(f"{self.pod.name}'s {self.name} is not running")

    def signal(self, number):
        self.pod.cluster.note(f"{self.pod.name}'s {self.name} gets {number.name}")
        os.kill(self.process(), number)

    def kill(self):
        self.signal(signal.SIGKILL)

    def freeze(self):
        self.signal(signal.SIGSTOP)

    def thaw(self):
        self.signal(signal.SIGCONT)

    def exec(self, *command):
        return self.pod.cluster.kubectl("exec", self.pod.name, "-c", self.name, "--", *command)

    def get(self, port, path):
        """The code and text of an answer on its own loopback."""
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            connection.sock = socket_beside(self.process(), socket.AF_INET)
            connection.sock.settimeout(5)
            connection.sock.connect(("127.0.0.1", port))
            connection.request("GET", path)
            answer = connection.getresponse()
            return answer.status, answer.read().decode()

    def metric(self, name):
        return float(re.search(rf"^csimux_{name} (\S+)", self.get(HEALTH_PORT, "/metrics")[1], re.MULTILINE)[1])
