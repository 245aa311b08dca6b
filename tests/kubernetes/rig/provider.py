"""The simulated storage provider, whose journal judges every scenario."""
import contextlib
import math
import time
from typing import NamedTuple

from harness.programs import run
from harness.system import BUILD

PLUGIN = "ebs.csi.aws.com"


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
    """`delay` holds for the drivers that start from then on."""

    def __init__(self, directory):
        self.directory, self.delay, self._mounts = directory, 0.2, []
        self._cloud, self.journal = directory / "cloud", directory / "journal"
        directory.mkdir()
        for file in self._cloud, self.journal:
            file.touch()
            file.chmod(0o666)

    def driver_flags(self, name):
        return [f"--name={name}", "--like=ebs", f"--delay={round(self.delay * 1000)}ms",
                f"--cloud={self._cloud}", f"--journal={self.journal}"]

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

    @contextlib.contextmanager
    def mounted(self, volume, node):
        mount = {"volume": volume, "holder": node_id(node), "start": time.monotonic(), "end": math.inf}
        self._mounts.append(mount)
        yield
        mount["end"] = time.monotonic()

    def _was_pulled(self, volume, holder, start, end):
        operations = self.operations(volume)
        before = [each.holder for each in operations if each.time <= start][-1:] or ["-"]
        return set(before + [each.holder for each in operations if start < each.time < end]) != {holder}

    def pulled(self):
        """The volumes that were not on a workload's node for all the time that it had them mounted."""
        self._ask("pending")
        return sorted({mount["volume"] for mount in self._mounts if self._was_pulled(**mount)})
