"""How csimux's cost per call grows with its load, and what it uses with none."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from .cases import Case, Metrics, Run
from .cloud import ATTACH, Cloud
from .cost import FEWER_ROUNDS, timed_load
from .load import Load
from .proxies import IN_MEMORY, QUICK_HEARTBEAT, start_csimux
from .rig import Failure, Rig
from .watch import Watch


def _busy(
    workload: str,
    shape: tuple[int, int],
    run: Run,
    rig: Rig,
    delay_ms: int = 0,
    replicas: int = 1,
    policy: str = "active",
) -> Metrics:
    cloud = Cloud(rig, delay_ms)
    backends = [cloud.start_replica(f"r{n}").endpoint for n in range(replicas)]
    proxy = start_csimux(rig, backends, "--policy", policy, *IN_MEMORY)
    report = timed_load(rig, proxy, workload, shape, run.seconds, run.seconds / 5)
    return {"cpu_us": report.cpu_us_per_call}


class Backlog:
    """Attaches that wait on the first of two replicas, which would take a minute over them."""

    def __init__(self, rig: Rig, calls: int) -> None:
        cloud = Cloud(rig)
        self.slow = cloud.start_replica("a", flags=["--delay", "1m"])
        backends = [self.slow.endpoint, cloud.start_replica("b").endpoint]
        self.watch = Watch()
        self.proxy = start_csimux(rig, backends, *QUICK_HEARTBEAT, *self.watch.flags)
        self.send = partial(Load, rig, self.proxy.endpoint, streams=calls, timeout="30s")
        self.load = self.send("attach", calls)
        self.load.process.wait_until(lambda: cloud.arrivals(ATTACH)["a"] == calls, "the calls")

    def expect_fences(self, count: int) -> None:
        if (found := self.watch.read("fences")) != count:
            raise Failure(f"{count} calls left {found:g} fences")


def _stranded(calls: int, run: Run, rig: Rig) -> Metrics:
    """The replica says GOAWAY and then freezes, so no heartbeat covers the calls' connection."""
    backlog = Backlog(rig, calls)
    csimux = backlog.proxy.process
    before = csimux.cpu_seconds()
    backlog.slow.process.handle.terminate()
    csimux.wait_until(lambda: "failover" in csimux.log.read_text(), "the GOAWAY")
    backlog.slow.process.freeze()
    backlog.load.finish().checked()
    used = csimux.cpu_seconds() - before
    backlog.expect_fences(calls)
    return {"cpu_us": used * 1e6 / calls}


def _fences(count: int, run: Run, rig: Rig) -> Metrics:
    """A fence's whole life: it is set, holds a detach back, and lifts."""
    backlog = Backlog(rig, count)
    csimux = backlog.proxy.process
    before = csimux.cpu_seconds()
    backlog.slow.process.freeze()
    backlog.load.finish().checked()
    backlog.expect_fences(count)
    detaches = backlog.send("detach", count)
    backlog.watch.wait_for(csimux, "held_calls", count)
    backlog.slow.process.kill()
    detaches.finish().checked()
    return {"cpu_us": (csimux.cpu_seconds() - before) * 1e6 / count}


@dataclass(frozen=True)
class Pair:
    words: str
    small: Callable[[Run, Rig], Metrics]
    large: Callable[[Run, Rig], Metrics]
    rounds: int = FEWER_ROUNDS


# The delay keeps the calls in flight. It grows with their number, so that both sides of a pair
# offer csimux about the same calls a second.
PAIRS = {
    "volumes": Pair(
        "1,000 → 10,000 volumes in flight",
        partial(_busy, "cycle", (10, 100), delay_ms=25),
        partial(_busy, "cycle", (10, 1000), delay_ms=250),
    ),
    "callers": Pair(
        "100 → 10,000 callers sharing a detach",
        partial(_busy, "storm", (10, 10), delay_ms=2),
        partial(_busy, "storm", (10, 1000), delay_ms=200),
        rounds=3,
    ),
    "replicas": Pair(
        "3 → 30 replicas",
        partial(_busy, "cycle", (4, 32), replicas=3),
        partial(_busy, "cycle", (4, 32), replicas=30),
    ),
    "spread": Pair(
        "3 → 30 replicas, `--policy spread`",
        partial(_busy, "cycle", (4, 32), replicas=3, policy="spread"),
        partial(_busy, "cycle", (4, 32), replicas=30, policy="spread"),
    ),
    "stranded": Pair(
        "1,600 → 16,000 calls stranded on a mute connection",
        partial(_stranded, 1600),
        partial(_stranded, 16000),
        rounds=3,
    ),
    "fences": Pair("800 → 8,000 fences", partial(_fences, 800), partial(_fences, 8000), rounds=3),
}


def _idle(run: Run, rig: Rig) -> Metrics:
    csimux = start_csimux(rig, [each.endpoint for each in Cloud(rig).start_replicas()]).process
    window = 5 * run.seconds
    before = csimux.cpu_seconds()
    time.sleep(window)
    return {"percent": 100 * (csimux.cpu_seconds() - before) / window}


def cases() -> Iterator[Case]:
    for name, pair in PAIRS.items():
        yield Case(f"scaling/{name}/small", pair.small, pair.rounds)
        yield Case(f"scaling/{name}/large", pair.large, pair.rounds)
    yield Case("idle/cpu/csimux", _idle, most_rounds=3)
