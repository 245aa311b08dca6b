"""What a large site's worst moments do to its calls, through a shared ledger and with no csimux."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from urllib.parse import unquote

from .cases import Case, Job, Metrics, Run, Waiting
from .cloud import DETACH, Cloud
from .ids import AZURE, CLOUDS, Ids, claim_name
from .proxies import start_csimux, start_exporter
from .rig import Argument, Failure, Process, Rig
from .sidecar import Call, Sidecar
from .stores import STORES

DETACHES, MOVES, MANY_MOVES, CREATES = 200, 2000, 10000, 500
# Of the many moves. Nomad's record has room for 1,500 calls.
AT_ONCE = {"nomad": 1000, "kubernetes": 5000}
FREEZES = {
    "frozen-replica": f"A replica freezes with {DETACHES} detaches",
    "lost-machine": f"Its machine is lost with {DETACHES} detaches",
}
BURSTS = {
    **{f"zone-{key}": f"{MOVES:,} moves with {ids.name} ids" for key, ids in CLOUDS.items()},
    "large-zone": f"{MANY_MOVES:,} moves with {AZURE.name} ids",
    "creates": f"{CREATES} creates",
}
DEAD_NODES = f"{DETACHES} detaches from dead nodes hang"

VOLUMES_PER_NODE = 20
OTHERS_PER_SECOND = 10
FAILOVER_SECONDS = 4  # the default heartbeat may take 3 to find a freeze
# Twice what two waves of moves should take. Any more, and misses would make `make bench` too long.
PATIENCE_SECONDS = 80


class Site:
    """Three replicas, reached through exporters and the leading one of two fronts. Or just one."""

    def __init__(self, run: Run, rig: Rig, alone: bool) -> None:
        self._run, self._rig, self._alone = run, rig, alone
        self._scale = min(1, run.seconds)
        self.cloud = Cloud(rig)
        self.machine: list[Process] = []  # the active replica and its exporter; none if alone
        self.patience = max(15, self.seconds(PATIENCE_SECONDS))  # heartbeats do not scale

    def count(self, full: int) -> int:
        return max(2, round(full * self._scale))

    def seconds(self, full: float) -> float:
        return full * self._scale

    def duration(self, full_seconds: float) -> str:
        return f"{self.seconds(full_seconds) * 1000:.0f}ms"

    def seed(self, attachments: Mapping[str, str]) -> None:
        replica = self.cloud.start_replica("seeder", local=True)
        seeder = Sidecar(self._rig, replica.endpoint, timeout=15, retry_after=1)
        seeder.pursue({volume: [Call("attach", node)] for volume, node in attachments.items()}, 1000)
        seeder.work(seeder.is_idle, 30)
        replica.process.kill()
        self.expect(attachments)

    def start(
        self,
        call_seconds: float,
        deadline_seconds: float = 60,  # as the example manifests give the sidecars
        driver: Sequence[Argument] = (),
        csimux: Sequence[Argument] = (),
    ) -> Sidecar:
        flags = ["--delay", self.duration(call_seconds), *driver]
        names = "a" if self._alone else "abc"
        replicas = [self.cloud.start_replica(name, flags=flags, local=True) for name in names]
        endpoint = replicas[0].endpoint
        if not self._alone:
            exporters = [start_exporter(self._rig, "csimux", each, *csimux) for each in replicas]
            self.machine = [replicas[0].process, exporters[0].process]
            ledger, backends = self._run.new_ledger(self._rig), [e.endpoint for e in exporters]
            leader, _ = (
                start_csimux(self._rig.host(), backends, *csimux, ledger=ledger) for _ in range(2)
            )
            endpoint = leader.endpoint
        return Sidecar(self._rig, endpoint, self.seconds(deadline_seconds), self.seconds(1))

    def expect(self, wanted: Mapping[str, str | None]) -> None:
        """Holds the provider to what the caller was told."""
        found = {unquote(volume): node for volume, node in self.cloud.attachments().items()}
        if astray := sum(found.get(volume) != node for volume, node in wanted.items()):
            raise Failure(f"{astray} volumes are not where their last OK left them")


def _placed(ids: Ids, pool: str, volumes: range) -> dict[str, str]:
    """Neighbours go to different nodes, as a scheduler spreads them."""
    nodes = max(1, len(volumes) // VOLUMES_PER_NODE)
    return {ids.volume(n): ids.node(pool, n % nodes) for n in volumes}


def _attach_others(site: Site, sidecar: Sidecar, full_seconds: int) -> None:
    first, count = site.count(DETACHES), site.count(full_seconds * OTHERS_PER_SECOND)
    others = _placed(AZURE, "healthy", range(first, first + count))
    calls = {volume: Call("attach", node) for volume, node in others.items()}
    sidecar.try_once(calls, OTHERS_PER_SECOND)


def _others(sidecar: Sidecar) -> Metrics:
    return {
        "others_succeeded": len(sidecar.once_seconds) - sidecar.once_failed,
        "others_failed": sidecar.once_failed + len(sidecar.once),
        "others_seconds": max(sidecar.once_seconds, default=0),
    }


def _finish(site: Site, sidecar: Sidecar) -> Metrics:
    began = time.monotonic()
    sidecar.work(sidecar.is_idle, site.patience)
    ended = time.monotonic() if sidecar.plans else sidecar.last_success
    return {"seconds": ended - began, "unfinished": len(sidecar.plans), "failed": sidecar.failed}


def _freeze(processes: int, site: Site) -> Job:
    """The driver alone is spared, as it has no standby: it shows what a perfect failover takes."""
    call_seconds, held = 10, _placed(AZURE, "draining", range(site.count(DETACHES)))
    site.seed(held)
    sidecar = site.start(call_seconds)

    def arrived(count: int, seconds: float) -> int:
        deadline = time.monotonic() + seconds
        while (found := site.cloud.arrivals(DETACH)["a"]) < count and time.monotonic() < deadline:
            sidecar.work(until=lambda: False, seconds=0.1)
        return found

    def job() -> Metrics:
        sidecar.pursue({volume: [Call("detach", node)] for volume, node in held.items()})
        if not arrived(1, site.patience):
            raise Failure("no detach reached the preferred replica")
        # A ledger with no room keeps some back, and the fault must come before the first ends.
        caught = arrived(len(held), site.seconds(call_seconds / 2))
        for process in site.machine[:processes]:
            process.freeze()
        _attach_others(site, sidecar, full_seconds=20)
        found = _finish(site, sidecar)
        site.expect({volume: None for volume in held if volume not in sidecar.plans})
        return found | _others(sidecar) | {"caught": caught}

    return job


def _zone(ids: Ids, count: int, at_once: int, site: Site) -> Job:
    volumes = range(site.count(count))
    site.patience *= count / at_once / 2
    old, new = _placed(ids, "lostzone", volumes), _placed(ids, "nextzone", volumes)
    site.seed(old)
    sidecar = site.start(call_seconds=10)

    def job() -> Metrics:
        moves = {volume: [Call("detach", old[volume]), Call("attach", new[volume])] for volume in old}
        sidecar.pursue(moves, site.count(at_once))
        found = _finish(site, sidecar)
        site.expect({volume: node for volume, node in new.items() if volume not in sidecar.plans})
        return found

    return job


def _dead_nodes(site: Site) -> Job:
    held = _placed(AZURE, "dead", range(site.count(DETACHES)))
    site.seed(held)
    sidecar = site.start(
        call_seconds=1,
        deadline_seconds=15,  # the attacher's default
        driver=["--dead-nodes", "aks-dead-"],
        # Less than the default, so that csimux too gives the detaches up while attaches still come.
        csimux=["--call-timeout", site.duration(20)],
    )

    def job() -> Metrics:
        sidecar.pursue({volume: [Call("detach", node)] for volume, node in held.items()})
        sidecar.work(until=lambda: False, seconds=site.seconds(1))
        _attach_others(site, sidecar, full_seconds=30)
        sidecar.work(until=lambda: not sidecar.once, seconds=site.patience)
        if len(sidecar.plans) < len(held):
            raise Failure("a detach from a dead node succeeded")
        return _others(sidecar) | {"failed": sidecar.failed}

    return job


def _creates(site: Site) -> Job:
    sidecar = site.start(call_seconds=20)

    def job() -> Metrics:
        sidecar.pursue({claim_name(n): [Call("create")] for n in range(site.count(CREATES))})
        return _finish(site, sidecar)

    return job


def _both(scene: Callable[[Site], Job], run: Run, rig: Rig) -> Sequence[Job]:
    through, alone = (scene(Site(run, rig.host(), alone)) for alone in (False, True))
    return through, lambda: {f"alone_{name}": value for name, value in alone().items()}


def cases() -> Iterator[Case]:
    for kind in STORES:
        scenes: dict[str, Callable[[Site], Job]] = {  # the longest start first
            "large-zone": partial(_zone, AZURE, MANY_MOVES, AT_ONCE[kind]),
            **{f"zone-{key}": partial(_zone, ids, MOVES, MOVES // 2) for key, ids in CLOUDS.items()},
            "dead-nodes": _dead_nodes,
            "frozen-replica": partial(_freeze, 1),
            "lost-machine": partial(_freeze, 2),
            "creates": _creates,
        }
        for name, scene in scenes.items():
            yield Case(f"site/{name}/{kind}", Waiting(partial(_both, scene)), store=kind)
