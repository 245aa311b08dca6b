"""What each proxy costs while nothing goes wrong: CPU and memory."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from .cases import Case, Metrics, Run
from .cloud import Cloud, Replica
from .load import Load, Report
from .proxies import PROXIES, Proxy, start_csimux, start_for_speed
from .rig import Rig

NODES = tuple(f"node-{n}" for n in range(40))


@dataclass(frozen=True)
class Variant:
    words: str
    shape: tuple[int, int]
    cpu_target: float  # times the best peer's
    judged: str = "csimux"
    dials_each_call: bool = False


VARIANTS = {
    "4x32": Variant("4 × 32", (4, 32), 0.6),
    "1000x1": Variant("1000 × 1", (1000, 1), 0.6),
    "dialling": Variant("a connection each", (1, 1), 1, "csimux-file", dials_each_call=True),
}


def _cycle(rig: Rig, target: Proxy, variant: Variant, seconds: float, warm_up: float) -> Report:
    connections, streams = variant.shape
    load = Load(
        rig,
        target.endpoint,
        "cycle",
        volumes=2000,
        nodes=NODES,
        connections=connections,
        streams=streams,
        dial_each_call=variant.dials_each_call,
        warm_up=f"{warm_up}s",
        duration=f"{seconds}s",
        timeout="15s",
        watch=target.process.handle.pid,
    )
    return load.finish().checked()


def _with_file(rig: Rig, name: str, replica: Replica) -> Proxy:
    return start_csimux(rig, [replica.endpoint])


def _cpu(
    start: Callable[[Rig, str, Replica], Proxy], name: str, variant: Variant, run: Run, rig: Rig
) -> Metrics:
    report = _cycle(rig, start(rig, name, run.replica), variant, run.seconds * 0.4, run.seconds / 5)
    return {"cpu_us": report.cpu_us_per_call}


def _memory(name: str, run: Run, rig: Rig) -> Metrics:
    proxy = start_for_speed(rig, name, run.replica)
    idle = proxy.process.memory_mib("VmRSS")
    _cycle(rig, proxy, VARIANTS["1000x1"], run.seconds / 2, run.seconds / 10)
    return {"idle_mib": idle, "busy_mib": proxy.process.memory_mib("VmHWM")}


def _idle(run: Run, rig: Rig) -> Metrics:
    csimux = start_csimux(rig, [each.endpoint for each in Cloud(rig).start_replicas()]).process
    window = 5 * run.seconds
    before = csimux.cpu_seconds()
    time.sleep(window)
    return {"percent": 100 * (csimux.cpu_seconds() - before) / window}


def cases() -> Iterator[Case]:
    starts = dict.fromkeys(PROXIES, start_for_speed) | {"csimux-file": _with_file}
    for key, variant in VARIANTS.items():
        for name, start in starts.items():
            yield Case(f"cost/{key}/{name}", partial(_cpu, start, name, variant))
    for name in PROXIES:
        yield Case(f"memory/resident/{name}", partial(_memory, name), most_rounds=3)
    yield Case("idle/cpu/csimux", _idle, most_rounds=1)
