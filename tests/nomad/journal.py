"""The simulated provider's own records, which judge each outcome in place of Nomad's word."""

from typing import NamedTuple

from harness.orchestrator import wait_until
from harness.programs import run
from harness.system import BUILD


class Operation(NamedTuple):
    time: float  # monotonic
    replica: str
    kind: str
    volume: str
    node: str
    status: str
    sequence: str
    node_after: str


class Use(NamedTuple):
    """A time in which a task ran with the volume."""
    volume: str
    node: str
    began: float
    ended: float


class Journal:
    def __init__(self, directory):
        self.cloud, self.file = directory / "cloud", directory / "provider.log"

    def ask(self, what):
        """Also has the journal given the operations that outlived their drivers."""
        answer = run(BUILD / "csi-sim", what, "--cloud", self.cloud, "--journal", self.file)
        return [line.split() for line in answer.splitlines()]

    def wait_until_idle(self):
        wait_until("the provider to finish", lambda: not self.ask("pending"))

    def attachments(self):
        return dict(self.ask("attachments"))

    def detaches_received(self, replica):
        return sum(int(count) for name, method, count in self.ask("calls")
                   if name == replica and method.endswith("ControllerUnpublishVolume"))

    def operations(self):
        self.ask("pending")
        rows = [line.split() for line in self.file.read_text().split("\n")[:-1]]
        return sorted(Operation(float(moment), *rest) for moment, *rest in rows)

    def done(self, kind, volume):
        return [each for each in self.operations() if (each.kind, each.volume, each.status) == (kind, volume, "OK")]

    def pulls(self, uses):
        """Operations that left a volume anywhere but on the node that was using it."""
        self.wait_until_idle()
        return [each for each in self.operations() for use in uses
                if each.volume == use.volume and use.began <= each.time <= use.ended and each.node_after != use.node]

    def refusals(self):
        """Attaches that met a disk left on another node: a leak, even if a repair then mended it."""
        return [each for each in self.operations() if each.kind == "attach" and each.status != "OK"]
