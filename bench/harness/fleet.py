"""What a fault does to 100 volumes on their way through three fronts, whose orchestrator retries."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

from .callers import NODE, Callers
from .cases import Case, Metrics, Run
from .cloud import ATTACH, DETACH, Cloud, Operation
from .proxies import QUICK_SETTLING, start_csimux, start_exporter, start_for_failover
from .rig import Failure, Rig

FLEETS = ("csimux", "HAProxy", "nginx")
KILLS = {"front": "a front", "exporter": "an exporter", "replica": "a replica"}
FAULTS = {key: f"{words} killed" for key, words in KILLS.items()} | {
    "freeze": "a replica frozen and thawed"
}
VOLUMES, FRONTS = 100, 3
# The calls that the fault catches are slower than their repeats, so that they can land last.
DELAYS = {"a": 0.4, "b": 0.1, "c": 0.1}
RETRY_SECONDS = 0.1
PATIENCE_SECONDS = 15

Plans = Mapping[str, Sequence[str]]  # each volume's calls, in order


class Orchestrator:
    """Repeats each call until it succeeds, and sends every try through the next front."""

    def __init__(self, callers: Callers, plans: Plans) -> None:
        self._callers = callers
        self.left = {volume: deque(plan) for volume, plan in plans.items()}
        self._turns = {volume: number for number, volume in enumerate(plans)}
        self._retried: set[str] = set()
        self._retries: deque[tuple[float, str]] = deque()
        for volume in plans:
            self._send(volume)

    def _send(self, volume: str) -> None:
        self._callers.send(self._turns[volume], self.left[volume][0], volume)
        self._turns[volume] += 1

    def most_calls_left(self) -> int:
        return max(map(len, self.left.values()))

    def work(self, until: Callable[[], bool], seconds: float = PATIENCE_SECONDS) -> None:
        deadline = time.monotonic() + seconds
        while not until() and time.monotonic() < deadline:
            for answer in self._callers.answers(0.005):
                volume = answer.volume
                if answer.status == "OK":
                    self.left[volume].popleft()
                    if self.left[volume]:
                        self._send(volume)
                elif volume in self._retried:
                    self._retries.append((time.monotonic() + RETRY_SECONDS, volume))
                else:  # at once, so that the time since the fault is the time since the retry
                    self._retried.add(volume)
                    self._send(volume)
            while self._retries and self._retries[0][0] <= time.monotonic():
                self._send(self._retries.popleft()[1])

    def finish(self) -> None:
        self.work(until=lambda: not self.most_calls_left())


def judge(journal: Sequence[Operation], told: Mapping[str, str], since: float) -> Metrics:
    """Holds the provider to `told`: the last call of each volume, for which the answer was OK."""
    holders: dict[str, str | None] = {}
    began = dict.fromkeys(told, since)
    for each in sorted(journal, key=lambda each: each.sequence):
        holders[each.volume] = each.holder
        if each.succeeded and told.get(each.volume) == each.verb:
            began[each.volume] = each.time - DELAYS[each.replica]
    return {
        "pulled": sum(verb == "attach" and holders.get(v) != NODE for v, verb in told.items()),
        "leaked": sum(verb == "detach" and holders.get(v) is not None for v, verb in told.items()),
        "seconds": max([since, *began.values()]) - since,
    }


class Fleet:
    def __init__(self, name: str, run: Run, rig: Rig) -> None:
        self._name, self._rig = name, rig
        self.cloud = Cloud(rig, journal=True)
        self.replicas = [
            self.cloud.start_replica(each, flags=["--delay", f"{delay}s"], local=True)
            for each, delay in DELAYS.items()
        ]
        self._exporters = [start_exporter(rig, name, each, *QUICK_SETTLING) for each in self.replicas]
        self._hosts = [rig.host() for _ in range(FRONTS)]
        if name == "csimux":
            ledger, backends = run.new_ledger(rig), [each.endpoint for each in self._exporters]
            self._fronts = [
                start_csimux(host, backends, *QUICK_SETTLING, ledger=ledger) for host in self._hosts
            ]
        else:
            self._fronts = [start_for_failover(h, name, self._exporters) for h in self._hosts]
        self.callers = Callers(rig, [front.endpoint for front in self._fronts])

    def kill_and_restart(self, what: str) -> None:
        rig, process = {
            "front": (self._hosts[0], self._fronts[0].process),
            "exporter": (self._rig, self._exporters[0].process),
            "replica": (self._rig, self.replicas[0].process),
        }[what]
        process.kill()
        if what == "front" and self._name == "nginx":  # which will not replace its own socket
            (rig.directory / "csi.sock").unlink()
        rig.restart(process)

    def calls_on_first(self) -> int:
        return sum(self.cloud.arrivals(method)["a"] for method in (ATTACH, DETACH))


def _recover(fault: str, name: str, run: Run, rig: Rig) -> Metrics:
    fleet = Fleet(name, run, rig)
    # A late call does harm only after its opposite, so that is what each volume does next.
    orders = ("detach", "attach"), ("attach", "detach")
    plans = {f"vol-{n:017x}": orders[n % 2] for n in range(VOLUMES)}
    setting_up = Orchestrator(fleet.callers, {v: ["attach"] for v in list(plans)[::2]})
    setting_up.finish()
    if setting_up.most_calls_left():
        raise Failure("the volumes could not be attached before the fault")

    expected, done = fleet.calls_on_first() + VOLUMES, len(fleet.cloud.journal())
    orchestrator = Orchestrator(fleet.callers, plans)
    first = fleet.replicas[0].process
    first.wait_until(lambda: fleet.calls_on_first() >= expected, "the calls to arrive")
    caught = VOLUMES - (len(fleet.cloud.journal()) - done)
    since = time.monotonic()
    if fault in KILLS:
        fleet.kill_and_restart(fault)
    else:
        first.freeze()
        orchestrator.work(until=lambda: orchestrator.most_calls_left() < 2)
        orchestrator.work(until=lambda: False, seconds=0.5)
        since = time.monotonic()
        first.thaw()
    orchestrator.finish()
    gave_up_after = time.monotonic() - since
    fleet.cloud.finish()

    told = {volume: plan[-1] for volume, plan in plans.items() if not orchestrator.left[volume]}
    found = judge(fleet.cloud.journal(), told, since)
    found |= {"caught": caught, "stuck": VOLUMES - len(told)}
    return found | {"seconds": gave_up_after} if found["stuck"] else found


def cases() -> Iterator[Case]:
    for fault in FAULTS:
        for name in FLEETS:
            measure = partial(_recover, fault, name)
            yield Case(f"fleet/{fault}/{name}", measure, 3, store="nomad", pinned=False)
