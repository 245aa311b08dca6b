"""Calls chosen one by one, through any of several sockets."""

import fcntl
import os
import select
from collections.abc import Sequence
from dataclasses import dataclass

from .rig import Failure, Rig, program

NODE = "node-1"
TIMEOUT_SECONDS = 15
PIPE_BYTES = 1 << 20


@dataclass(frozen=True)
class Answer:
    verb: str
    volume: str
    status: str
    ms: float


class Callers:
    def __init__(
        self,
        rig: Rig,
        endpoints: Sequence[str],
        timeout: float = TIMEOUT_SECONDS,
        one_connection: bool = False,
    ) -> None:
        """They dial for each call, as Nomad does, or keep `one_connection`, as a sidecar does."""
        flags = ["script", f"--timeout={timeout * 1000:.0f}ms"]
        flags += [] if one_connection else ["--dial-each-call"]
        self._inputs: list[int] = []
        self._unread: dict[int, bytes] = {}  # by output: the start of a line
        for endpoint in endpoints:
            load = rig.start("load", [program("csi-load"), *flags, f"--endpoint={endpoint}"]).handle
            assert load.stdin and load.stdout
            if one_connection:  # for the answers that come between two reads
                fcntl.fcntl(load.stdout, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
            self._inputs.append(load.stdin.fileno())
            self._unread[load.stdout.fileno()] = b""

    def send(self, through: int, verb: str, volume: str, node: str = NODE) -> None:
        """A create has no node."""
        os.write(self._inputs[through % len(self._inputs)], f"{verb} {volume} {node}\n".encode())

    def answers(self, seconds: float) -> list[Answer]:
        """Those that have come, after waiting this long at most for one."""
        found = []
        for output in select.select(list(self._unread), [], [], max(0, seconds))[0]:
            if not (more := os.read(output, PIPE_BYTES)):
                raise Failure("csi-load died")
            *lines, self._unread[output] = (self._unread[output] + more).split(b"\n")
            for verb, volume, *_, status, microseconds in map(str.split, map(bytes.decode, lines)):
                found.append(Answer(verb, volume, status, float(microseconds) / 1000))
        return found

    def call_ms(self, through: int, verb: str, volume: str) -> float:
        """How long one call takes, with no other under way. It must succeed."""
        self.send(through, verb, volume)
        answers = self.answers(2 * TIMEOUT_SECONDS)
        if [answer.status for answer in answers] != ["OK"]:
            raise Failure(f"{verb} {volume} ended as {answers}")
        return answers[0].ms
