"""Replicas of csi-sim, and what their shared cloud really holds."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .rig import Argument, Process, Rig, free_port, output_of, program

ATTACH = "ControllerPublishVolume"
DETACH = "ControllerUnpublishVolume"


@dataclass(frozen=True)
class Replica:
    name: str
    port: int
    process: Process
    socket: Path | None = None  # in place of the port

    @property
    def endpoint(self) -> str:
        return f"unix://{self.socket}" if self.socket else f"tcp://127.0.0.1:{self.port}"


@dataclass(frozen=True)
class Operation:
    """A line of the provider's journal."""

    time: float  # by time.monotonic()
    replica: str
    verb: str
    volume: str
    succeeded: bool
    sequence: int
    holder: str | None  # afterwards

    @staticmethod
    def parse(line: str) -> "Operation":
        at, replica, verb, volume, _, status, sequence, holder = line.split()
        node = None if holder == "-" else holder
        return Operation(float(at), replica, verb, volume, status == "OK", int(sequence), node)


class Cloud:
    def __init__(self, rig: Rig, delay_ms: int = 0, journal: bool = False) -> None:
        self._rig = rig
        self._file = rig.directory / "cloud"
        self._journal = rig.directory / "journal"
        self._flags: list[Argument] = ["--cloud", self._file, "--delay", f"{delay_ms}ms"]
        self._journal_flags: list[Argument] = ["--journal", self._journal] if journal else []
        self._flags += self._journal_flags

    def start_replica(
        self, name: str, port: int = 0, flags: Sequence[Argument] = (), local: bool = False
    ) -> Replica:
        """Its own flags override the cloud's. A `local` one listens on a unix socket."""
        socket = self._rig.directory / f"{name}.sock" if local else None
        port = 0 if local else port or free_port()
        identity: list[Argument] = ["--name", name, "--listen", socket or f"tcp://127.0.0.1:{port}"]
        process = self._rig.start("replica", [program("csi-sim"), *identity, *self._flags, *flags])
        process.wait_until(lambda: "listens on" in process.last_words(), f"replica {name}")
        return Replica(name, port, process, socket)

    def start_replicas(self) -> list[Replica]:
        return [self.start_replica(name) for name in "abc"]

    def _ask(self, command: str, *flags: Argument) -> list[list[str]]:
        answer = output_of(program("csi-sim"), command, "--cloud", self._file, *flags)
        return [line.split() for line in answer.splitlines()]

    def attachments(self) -> dict[str, str]:
        return {volume: node for volume, node in self._ask("attachments")}

    def finish(self) -> None:
        """Waits until the provider has done and journalled all, even for a dead replica."""
        while self._ask("pending", *self._journal_flags):
            time.sleep(0.02)

    def arrivals(self, method: str) -> Counter[str]:
        """How many such calls have reached each replica."""
        return Counter({name: int(n) for name, called, n in self._ask("calls") if called == method})

    def journal(self) -> list[Operation]:
        return [Operation.parse(line) for line in self._journal.read_text().splitlines()]

    def effects(self) -> list[tuple[str, str]]:
        """The replica and the operation behind each change to the cloud, in order."""
        return [(operation.replica, operation.verb) for operation in self.journal()]
