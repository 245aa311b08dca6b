"""What each proxy costs while nothing goes wrong: CPU, latency and memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from .cases import Case, Metrics, Run
from .cloud import Replica
from .load import Load, Report
from .proxies import PROXIES, Proxy, start_csimux, start_for_speed, start_with_tls
from .rig import Rig

TLS_PROXIES = ("csimux", "HAProxy")
NODES = tuple(f"node-{n}" for n in range(40))
FEWER_ROUNDS = 5


@dataclass(frozen=True)
class Variant:
    words: str
    workload: str
    shape: tuple[int, int]
    cpu_target: float  # times the best peer's
    as_nomad: bool = False  # a connection for each call, to a csimux with its ledger in a file


VARIANTS = {
    "nomad": Variant("a connection for each call, with `--state-dir`", "cycle", (1, 1), 0.7, True),
    "cycle-1x1": Variant("attach and detach, 1 × 1", "cycle", (1, 1), 0.85),
    "cycle-4x32": Variant("attach and detach, 4 × 32", "cycle", (4, 32), 0.55),
    "cycle-1000x1": Variant("attach and detach, 1000 × 1", "cycle", (1000, 1), 0.55),
    "get-1x1": Variant("read, 1 × 1", "get", (1, 1), 0.85),
    "get-4x32": Variant("read, 4 × 32", "get", (4, 32), 0.8),
}
CYCLES = tuple(name for name in VARIANTS if name.startswith("cycle"))
LONE_CALLS = tuple(name for name, variant in VARIANTS.items() if variant.shape == (1, 1))


def timed_load(
    rig: Rig,
    target: Proxy,
    workload: str,
    shape: tuple[int, int],
    seconds: float,
    warm_up: float,
    dial_each_call: bool = False,
) -> Report:
    connections, streams = shape
    load = Load(
        rig,
        target.endpoint,
        workload,
        volumes=max(2000, connections * streams),
        nodes=NODES,
        connections=connections,
        streams=streams,
        dial_each_call=dial_each_call,
        warm_up=f"{warm_up}s",
        duration=f"{seconds}s",
        timeout="15s",
        watch=target.process.handle.pid,
    )
    return load.finish().checked()


def _no_proxy(rig: Rig, name: str, replica: Replica) -> Proxy:
    """The CPU time that is then watched is the replica's own."""
    return Proxy(replica.endpoint, replica.process)


def _with_file(rig: Rig, name: str, replica: Replica) -> Proxy:
    return start_csimux(rig, [replica.endpoint])


def _speed(
    start: Callable[[Rig, str, Replica], Proxy], name: str, variant: Variant, run: Run, rig: Rig
) -> Metrics:
    proxy = start(rig, name, run.replica)
    lengths = run.seconds * 0.4, run.seconds / 5
    report = timed_load(rig, proxy, variant.workload, variant.shape, *lengths, variant.as_nomad)
    return {
        "cpu_us": report.cpu_us_per_call,
        "median_us": report.median_us,
        "thousands_per_second": report.calls / report.seconds / 1000,
    }


def _memory(name: str, run: Run, rig: Rig) -> Metrics:
    proxy = start_for_speed(rig, name, run.replica)
    idle = proxy.process.memory_mib("VmRSS")
    timed_load(rig, proxy, "cycle", (1000, 1), run.seconds / 2, run.seconds / 10)
    return {"idle_mib": idle, "busy_mib": proxy.process.memory_mib("VmHWM")}


def cases() -> Iterator[Case]:
    for key, variant in VARIANTS.items():
        starts = dict.fromkeys(PROXIES, start_for_speed)
        if variant.as_nomad:
            starts["csimux"] = _with_file
        if key in CYCLES:
            starts["csimux-file"] = _with_file
        if key in LONE_CALLS:
            starts["direct"] = _no_proxy
        rounds = FEWER_ROUNDS if variant.workload == "get" else None
        for name, start in starts.items():
            yield Case(f"cost/{key}/{name}", partial(_speed, start, name, variant), rounds)
        for name in TLS_PROXIES if key in CYCLES else ():
            measure = partial(_speed, start_with_tls, name, variant)
            yield Case(f"tls/{key}/{name}", measure, FEWER_ROUNDS)
    for name in PROXIES:
        yield Case(f"memory/resident/{name}", partial(_memory, name), most_rounds=3)
