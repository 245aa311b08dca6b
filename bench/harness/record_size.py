"""How large the shared record is at each write, under a steady stream of short calls."""

from collections.abc import Iterator, Sequence
from functools import partial
from statistics import median

from .cases import Case, Job, Metrics, Run, Waiting
from .cloud import Cloud
from .ids import CLOUDS, Ids
from .proxies import start_csimux, start_exporter
from .rig import Failure, Rig
from .sidecar import Call, Sidecar
from .stores import STORES, fake_ledger, records_written

RATE, SECONDS, DELAY_MS, NODES = 25, 30, 100, 100


def _prepare(kind: str, ids: Ids, run: Run, rig: Rig) -> Sequence[Job]:
    """The store is a stand-in, since a real one does not tell of every write."""
    store = fake_ledger(rig, kind)
    exporter = start_exporter(rig, "csimux", Cloud(rig, DELAY_MS).start_replica("a", local=True))
    leader, _ = (start_csimux(rig.host(), [exporter.endpoint], ledger=store) for _ in range(2))
    sidecar = Sidecar(rig, leader.endpoint, timeout=15, retry_after=1)
    count = max(1, round(RATE * SECONDS * run.seconds))
    calls = {
        ids.volume(n): Call("detach" if n % 2 else "attach", ids.node("healthy", n % NODES))
        for n in range(count)
    }

    def job() -> Metrics:
        sidecar.try_once(calls, RATE)
        sidecar.work(sidecar.is_idle, count / RATE + 20)
        if failed := sidecar.once_failed + len(sidecar.once):
            raise Failure(f"{failed} of {count} calls failed")
        if not (kib := [len(text.encode()) / 1024 for text in records_written(store)]):
            raise Failure("the record was never written")
        return {"median_kib": median(kib), "largest_kib": max(kib), "writes": len(kib) / count}

    return [job]


def cases() -> Iterator[Case]:
    for kind in STORES:
        for cloud, ids in CLOUDS.items():
            yield Case(f"site/record-{cloud}/{kind}", Waiting(partial(_prepare, kind, ids)))
