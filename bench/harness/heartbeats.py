"""The two sides of the default heartbeat: how soon it finds a freeze, and whether it cries wolf."""

import os
from collections.abc import Iterator
from functools import partial

from .callers import Callers
from .cases import Case, Metrics, Run
from .cloud import Cloud
from .load import Load
from .proxies import start_csimux, start_exporter
from .rig import Rig
from .watch import Watch

LAYOUTS = {"direct": "dialled directly", "exported": "behind an exporter"}
HOGS_PER_CORE = 16
LOADED_SECONDS = 20


def _frozen(layout: str, run: Run, rig: Rig) -> Metrics:
    cloud = Cloud(rig)
    replicas = [cloud.start_replica(name, local=True) for name in "ab"]
    hops = [start_exporter(rig, "csimux", r) if layout == "exported" else r for r in replicas]
    front = start_csimux(rig, [hop.endpoint for hop in hops])
    callers = Callers(rig, [front.endpoint])
    callers.call_ms(0, "attach", "vol-0")

    def heartbeats() -> int:
        return cloud.arrivals("Probe")["a"] + cloud.arrivals("GetPluginInfo")["a"]

    # The worst moment is just after a heartbeat has been answered.
    before = heartbeats()
    front.process.wait_until(lambda: heartbeats() > before, "a heartbeat")
    replicas[0].process.freeze()
    return {"seconds": callers.call_ms(0, "attach", "vol-1") / 1000}


def _loaded(run: Run, rig: Rig) -> Metrics:
    """One front dials its replicas and another their exporters. Nothing is wrong with any."""
    cloud = Cloud(rig)
    replicas = [cloud.start_replica(name, local=True) for name in "ab"]
    exporters = [start_exporter(rig, "csimux", replica) for replica in replicas]
    watches = [Watch(), Watch()]
    fronts = [
        start_csimux(rig.host(), [hop.endpoint for hop in hops], *watch.flags)
        for hops, watch in zip((replicas, exporters), watches)
    ]
    for _ in range(HOGS_PER_CORE * len(os.sched_getaffinity(0))):
        rig.start("hog", ["sh", "-c", "while kill -0 $PPID; do :; done"])  # never outlives us
    duration = f"{LOADED_SECONDS * run.seconds}s"
    loads = [
        Load(rig, front.endpoint, "get", 1000, streams=1000, duration=duration) for front in fronts
    ]
    reports = [load.finish() for load in loads]
    return {
        "failovers": sum(watch.read("failovers_total") for watch in watches),
        "failed": sum(report.failed for report in reports),
        "longest_ms": max(report.longest_ms for report in reports),
    }


def cases() -> Iterator[Case]:
    for layout in LAYOUTS:
        yield Case(f"frozen/{layout}/csimux", partial(_frozen, layout), 3, pinned=False)
    yield Case("frozen/loaded/csimux", _loaded, most_rounds=1, pinned=False)
