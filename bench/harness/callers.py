"""Attaches and detaches chosen one by one, through any of several sockets, as Nomad dials them."""

import os
import select
from collections.abc import Sequence
from dataclasses import dataclass

from .rig import Failure, Rig, program

NODE = "node-1"
TIMEOUT_SECONDS = 15


@dataclass(frozen=True)
class Answer:
    verb: str
    volume: str
    status: str
    ms: float


class Callers:
    def __init__(self, rig: Rig, endpoints: Sequence[str]) -> None:
        flags = ["script", "--dial-each-call", f"--timeout={TIMEOUT_SECONDS}s"]
        self._inputs: list[int] = []
        self._unread: dict[int, bytes] = {}  # by output: the start of a line
        for endpoint in endpoints:
            load = rig.start("load", [program("csi-load"), *flags, f"--endpoint={endpoint}"]).handle
            assert load.stdin and load.stdout
            self._inputs.append(load.stdin.fileno())
            self._unread[load.stdout.fileno()] = b""

    def send(self, through: int, verb: str, volume: str) -> None:
        os.write(self._inputs[through % len(self._inputs)], f"{verb} {volume} {NODE}\n".encode())

    def answers(self, seconds: float) -> list[Answer]:
        """Those that have come, after waiting this long at most for one."""
        found = []
        for output in select.select(list(self._unread), [], [], max(0, seconds))[0]:
            if not (more := os.read(output, 1 << 16)):
                raise Failure("csi-load died")
            *lines, self._unread[output] = (self._unread[output] + more).split(b"\n")
            for verb, volume, _, status, microseconds in (line.decode().split() for line in lines):
                found.append(Answer(verb, volume, status, float(microseconds) / 1000))
        return found

    def call_ms(self, through: int, verb: str, volume: str) -> float:
        """How long one call takes, with no other under way. It must succeed."""
        self.send(through, verb, volume)
        answers = self.answers(2 * TIMEOUT_SECONDS)
        if [answer.status for answer in answers] != ["OK"]:
            raise Failure(f"{verb} {volume} ended as {answers}")
        return answers[0].ms
