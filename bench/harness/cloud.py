"""Replicas of csi-sim, and what their shared cloud really holds."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from .rig import Argument, Process, Rig, free_port, output_of, program

ATTACH = "ControllerPublishVolume"
DETACH = "ControllerUnpublishVolume"


@dataclass(frozen=True)
class Replica:
    name: str
    port: int
    process: Process

    @property
    def endpoint(self) -> str:
        return f"tcp://127.0.0.1:{self.port}"


class Cloud:
    def __init__(self, rig: Rig, delay_ms: int = 0, journal: bool = False) -> None:
        self._rig = rig
        self._file = rig.directory / "cloud"
        self._journal = rig.directory / "journal"
        self._flags: list[Argument] = ["--cloud", self._file, "--delay", f"{delay_ms}ms"]
        if journal:
            self._flags += ["--journal", self._journal]

    def start_replica(self, name: str, port: int = 0, flags: Sequence[Argument] = ()) -> Replica:
        """Its own flags override the cloud's."""
        port = port or free_port()
        identity = ["--name", name, "--listen", f"tcp://127.0.0.1:{port}"]
        process = self._rig.start("replica", [program("csi-sim"), *identity, *self._flags, *flags])
        process.wait_until(lambda: "listens on" in process.last_words(), f"replica {name}")
        return Replica(name, port, process)

    def start_replicas(self) -> list[Replica]:
        return [self.start_replica(name) for name in "abc"]

    def _ask(self, command: str) -> list[list[str]]:
        answer = output_of(program("csi-sim"), command, "--cloud", self._file)
        return [line.split() for line in answer.splitlines()]

    def attachments(self) -> dict[str, str]:
        return {volume: node for volume, node in self._ask("attachments")}

    def arrivals(self, method: str) -> Counter[str]:
        """How many such calls have reached each replica."""
        return Counter({name: int(n) for name, called, n in self._ask("calls") if called == method})

    def effects(self) -> list[tuple[str, str]]:
        """The replica and the operation behind each change to the cloud, in order."""
        lines = map(str.split, self._journal.read_text().splitlines())
        return [(words[1], words[2]) for words in lines]
