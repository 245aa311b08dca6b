"""A caller like Kubernetes' sidecars: many calls on one connection, and failed ones tried again."""

import heapq
import math
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from .callers import Callers
from .rig import Rig

SENDS_BETWEEN_READS = 500  # or both pipes fill, and each side waits


class Call(NamedTuple):
    verb: str
    node: str = ""


class Sidecar:
    def __init__(self, rig: Rig, endpoint: str, timeout: float, retry_after: float) -> None:
        self._callers = Callers(rig, [endpoint], timeout, one_connection=True)
        self._retry_after = retry_after
        self._due: list[tuple[float, str]] = []  # a heap of volumes, by when their next call goes
        self._unstarted: deque[str] = deque()

        self.plans: dict[str, deque[Call]] = {}  # by volume, the calls that have yet to succeed
        self.failed = 0  # tries of those calls
        self.last_success = -math.inf

        self.once: dict[str, Call] = {}  # by volume, the calls that get one try and have yet to end
        self.once_seconds: list[float] = []
        self.once_failed = 0

    def pursue(self, plans: Mapping[str, Sequence[Call]], at_once: int | None = None) -> None:
        """Makes each volume's calls in order, each until it succeeds, for so many volumes at once."""
        self.plans = {volume: deque(calls) for volume, calls in plans.items()}
        self._unstarted = deque(plans)
        for _ in range(at_once or len(plans)):
            self._start_another()

    def try_once(self, calls: Mapping[str, Call], rate: float) -> None:
        """Makes so many calls a second, however the earlier ones fare."""
        self.once, now = dict(calls), time.monotonic()
        for number, volume in enumerate(calls):
            heapq.heappush(self._due, (now + number / rate, volume))

    def work(self, until: Callable[[], bool], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not until() and (now := time.monotonic()) < deadline:
            for _ in range(SENDS_BETWEEN_READS):
                if not self._due or self._due[0][0] > now:
                    break
                volume = heapq.heappop(self._due)[1]
                call = self.once.get(volume) or self.plans[volume][0]
                self._callers.send(0, call.verb, volume, call.node)
            wake = min(deadline, self._due[0][0] if self._due else math.inf)
            for answer in self._callers.answers(wake - time.monotonic()):
                if self.once.pop(answer.volume, None):
                    self.once_seconds.append(answer.ms / 1000)
                    self.once_failed += answer.status != "OK"
                else:
                    self._advance(answer.volume, answer.status == "OK")

    def is_idle(self) -> bool:
        return not self.plans and not self.once

    def _start_another(self) -> None:
        if self._unstarted:
            heapq.heappush(self._due, (time.monotonic(), self._unstarted.popleft()))

    def _advance(self, volume: str, succeeded: bool) -> None:
        now = time.monotonic()
        if succeeded:
            self.plans[volume].popleft()
            self.last_success = now
        else:
            self.failed += 1
        if self.plans[volume]:
            heapq.heappush(self._due, (now if succeeded else now + self._retry_after, volume))
        else:
            del self.plans[volume]
            self._start_another()
