"""What each proxy costs while nothing goes wrong: CPU, latency and memory."""

from collections.abc import Callable, Iterator
from functools import partial

from .cases import Case, Metrics, Run
from .cloud import Replica
from .load import Load, Report
from .proxies import PROXIES, Proxy, start_for_speed, start_with_tls
from .rig import Rig

WORKLOADS = {"get": "read", "cycle": "attach and detach"}
SHAPES = ((1, 1), (4, 32), (1000, 1))
TLS_PROXIES = ("csimux", "HAProxy")
NODES = tuple(f"node-{n}" for n in range(40))

# Each variant's name, and its words in the report.
VARIANTS = {
    f"{workload}-{connections}x{streams}": f"{words}, {connections} × {streams}"
    for workload, words in WORKLOADS.items()
    for connections, streams in SHAPES
}


def timed_load(
    rig: Rig, target: Proxy, workload: str, shape: tuple[int, int], seconds: float, warm_up: float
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
        warm_up=f"{warm_up}s",
        duration=f"{seconds}s",
        timeout="15s",
        watch=target.process.handle.pid,
    )
    return load.finish().checked()


def _no_proxy(rig: Rig, name: str, replica: Replica) -> Proxy:
    """The CPU time that is then watched is the replica's own."""
    return Proxy(replica.endpoint, replica.process)


def _speed(
    start: Callable[[Rig, str, Replica], Proxy],
    name: str,
    workload: str,
    shape: tuple[int, int],
    run: Run,
    rig: Rig,
) -> Metrics:
    proxy = start(rig, name, run.replica)
    report = timed_load(rig, proxy, workload, shape, run.seconds * 0.4, run.seconds / 5)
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
    settings = [(workload, shape) for workload in WORKLOADS for shape in SHAPES]
    for variant, setting in zip(VARIANTS, settings):
        yield Case(f"cost/{variant}/direct", partial(_speed, _no_proxy, "direct", *setting))
        for name in PROXIES:
            yield Case(f"cost/{variant}/{name}", partial(_speed, start_for_speed, name, *setting))
        for name in TLS_PROXIES if variant.startswith("cycle") else ():
            yield Case(f"tls/{variant}/{name}", partial(_speed, start_with_tls, name, *setting))
    for name in PROXIES:
        yield Case(f"memory/resident/{name}", partial(_memory, name), most_rounds=3)
