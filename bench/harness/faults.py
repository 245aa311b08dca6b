"""What callers see when replicas fail, behind each proxy. No caller retries."""

import time
from collections.abc import Iterator
from functools import partial

from .cases import Case, Metrics, Run
from .cloud import ATTACH, DETACH, Cloud
from .load import Load
from .proxies import PROXIES, start_csimux, start_for_failover
from .rig import Failure, Rig

DELAY_MS = 100
RATE = 100  # calls a second, so about ten are in flight when the fault comes
CALLS_BEFORE_FAULT = 30
OUTAGE_SECONDS = 2
NODES = ("node-1", "node-2")  # failures on one node alone count against the node, not the replica


class Scene:
    """Three replicas behind a proxy that prefers the first."""

    def __init__(self, rig: Rig, name: str, first_fails: bool) -> None:
        self.rig = rig
        self.cloud = Cloud(rig, DELAY_MS)
        first = self.cloud.start_replica("a", flags=["--failing"] if first_fails else [])
        self.replicas = [first, *map(self.cloud.start_replica, "bc")]
        self.endpoint = start_for_failover(rig, name, self.replicas).endpoint

    def attach_at_once(self, volumes: int) -> Load:
        return Load(self.rig, self.endpoint, "attach", volumes, streams=volumes, timeout="10s")

    def start_steady(self, workload: str, volumes: int, nodes: int = 1) -> Load:
        """Sends a call for each volume at a fixed rate. Returns when it is time for the fault."""
        load = Load(
            self.rig,
            self.endpoint,
            workload,
            volumes,
            NODES[:nodes],
            streams=volumes,
            rate=RATE,
            timeout="10s",
        )
        method = ATTACH if workload == "attach" else DETACH
        load.process.wait_until(
            lambda: self.cloud.arrivals(method).total() >= CALLS_BEFORE_FAULT, "the first calls"
        )
        return load


def _harm(load: Load) -> Metrics:
    report = load.finish()
    return {"calls": report.calls, "failed": report.failed, "longest_ms": report.longest_ms}


def _kill(scene: Scene) -> Metrics:
    load = scene.start_steady("attach", 100)
    scene.replicas[0].process.kill()
    return _harm(load)


def _freeze(scene: Scene) -> Metrics:
    volumes = 250
    scene.attach_at_once(volumes).finish().checked()
    load = scene.start_steady("detach", volumes)
    scene.replicas[0].process.freeze()
    harm = _harm(load)

    # The volumes go back to their node, and then the replica wakes with old detaches in hand.
    again = scene.attach_at_once(volumes)
    time.sleep(5 * DELAY_MS / 1000)
    scene.replicas[0].process.thaw()
    refused = again.finish().failed
    time.sleep(3 * DELAY_MS / 1000)
    pulled = max(0, volumes - refused - len(scene.cloud.attachments()))
    return harm | {"refused": refused, "pulled": pulled}


def _outage(scene: Scene) -> Metrics:
    load = scene.start_steady("attach", 300)
    for replica in scene.replicas:
        replica.process.handle.kill()  # with no wait in between, so that they go together
    time.sleep(OUTAGE_SECONDS)
    for replica in scene.replicas:
        scene.cloud.start_replica(replica.name, replica.port)
    return _harm(load)


def _storm(scene: Scene) -> Metrics:
    harm = _harm(Load(scene.rig, scene.endpoint, "storm", 1, streams=100, calls=1, timeout="10s"))
    return harm | {"upstream": scene.cloud.arrivals(DETACH).total()}


def _sick(scene: Scene) -> Metrics:
    return _harm(scene.start_steady("attach", 100, nodes=2))


FAULTS = {"kill": _kill, "freeze": _freeze, "outage": _outage, "sick": _sick, "storm": _storm}


def _fault(fault: str, name: str, run: Run, rig: Rig) -> Metrics:
    return FAULTS[fault](Scene(rig, name, first_fails=fault == "sick"))


def _kill_cost(run: Run, rig: Rig) -> Metrics:
    """From the signal until csi-load has exited, less the time that the replayed calls take."""
    calls, delay_ms = 30, 500
    cloud = Cloud(rig, delay_ms)
    replicas = cloud.start_replicas()
    proxy = start_csimux(rig, [replica.endpoint for replica in replicas])
    load = Load(rig, proxy.endpoint, "attach", calls, streams=calls, timeout="10s")
    load.process.wait_until(lambda: cloud.arrivals(ATTACH)["a"] == calls, "the calls to arrive")
    killed_at = time.monotonic()
    replicas[0].process.kill()
    load.finish().checked()
    extra_ms = (time.monotonic() - killed_at) * 1000 - delay_ms
    if cloud.arrivals(ATTACH).total() != 2 * calls:
        raise Failure("the kill did not catch every call in flight")
    return {"extra_ms": extra_ms}


def cases() -> Iterator[Case]:
    for fault in FAULTS:
        rounds = 1 if fault in ("outage", "sick") else 3  # these two barely vary
        for name in PROXIES:
            yield Case(f"faults/{fault}/{name}", partial(_fault, fault, name), rounds)
    yield Case("replay/kill/csimux", _kill_cost, most_rounds=5)
