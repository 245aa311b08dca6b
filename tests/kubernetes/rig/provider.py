"""The simulated storage provider, whose journal judges every scenario."""
import json
import math
import time
from typing import NamedTuple

from harness.programs import run
from harness.system import BUILD, replace

# By what csi-sim's --like calls the driver.
PLUGINS = {"ebs": "ebs.csi.aws.com", "azure": "disk.csi.azure.com", "gce": "pd.csi.storage.gke.io",
           "digitalocean": "dobs.csi.digitalocean.com", "hetzner": "csi.hetzner.cloud"}


def node_id(name):
    return f"i-{name}"


class Operation(NamedTuple):
    time: float
    replica: str
    kind: str
    volume: str
    sequence: int
    holder: str  # afterwards


class Provider:
    def __init__(self, directory, like):
        self.directory, self.like, self.plugin, self._mounts = directory, like, PLUGINS[like], []
        self._cloud, self.journal = directory / "cloud", directory / "journal"
        directory.mkdir()
        for file in self._cloud, self.journal:
            file.touch()
            file.chmod(0o666)
        self.set_pace()

    def set_pace(self, delay=0.2, start_seconds=0):
        """For the drivers that start from now on: how long an operation takes, and how long they take to listen."""
        replace(self.directory / "drivers.json", json.dumps({
            "start_seconds": start_seconds, "flags": [f"--like={self.like}", f"--delay={round(delay * 1000)}ms"]}))

    def _ask(self, command):
        """Also has the journal given the operations that outlived their drivers."""
        answer = run(BUILD / "csi-sim", command, "--cloud", self._cloud, "--journal", self.journal)
        return [line.split() for line in answer.splitlines()]

    def is_idle(self):
        return not self._ask("pending")

    def attachments(self):
        return dict(self._ask("attachments"))

    def arrivals(self, method):
        return sum(int(count) for _, called, count in self._ask("calls") if called == method)

    def operations(self, volume):
        lines = map(str.split, self.journal.read_text().splitlines())
        return sorted((Operation(float(at), replica, kind, name, int(sequence), holder)
                       for at, replica, kind, name, _, _, sequence, holder in lines if name == volume),
                      key=lambda each: each.sequence)

    def _open_mounts(self, volume, node):
        return [each for each in self._mounts
                if (each["volume"], each["holder"], each["end"]) == (volume, node_id(node), math.inf)]

    def mount(self, volume, node):
        if not self._open_mounts(volume, node):
            self._mounts.append({"volume": volume, "holder": node_id(node), "start": time.monotonic(), "end": math.inf})

    def unmount(self, volume, node):
        for mount in self._open_mounts(volume, node):
            mount["end"] = time.monotonic()

    def _was_pulled(self, volume, holder, start, end):
        operations = self.operations(volume)
        before = [each.holder for each in operations if each.time <= start][-1:] or ["-"]
        return set(before + [each.holder for each in operations if start < each.time < end]) != {holder}

    def pulled(self):
        """The volumes that were not on a workload's node for all the time that it had them mounted."""
        assert self._mounts, "no kubelet has mounted a volume"
        self._ask("pending")
        return sorted({mount["volume"] for mount in self._mounts if self._was_pulled(**mount)})
