"""What the shared ledger costs, in the store's own time and requests."""

import json
import random
import ssl
import time
from collections.abc import Iterator, Sequence
from functools import partial
from http.client import HTTPConnection, HTTPSConnection
from statistics import median

from .callers import TIMEOUT_SECONDS, Answer, Callers
from .cases import Case, Metrics, Run
from .cloud import Cloud
from .load import Load
from .proxies import IN_MEMORY, start_csimux
from .rig import Failure, Rig
from .stores import STORES, Ledger
from .watch import Watch

WARM_UP_CALLS = 512  # a record remembers recent calls, so a new one is smaller than one in use
BURST = 100
FRONTS = 30
PAUSE_SECONDS = 0.04  # for the write that follows a call to end
IDLE_PATIENCE_SECONDS = 15


class Fronts:
    """Fronts that share a record, which use has brought to its usual size."""

    def __init__(self, count: int, delay_ms: int, run: Run, rig: Rig) -> None:
        self.backends = [each.endpoint for each in Cloud(rig, delay_ms).start_replicas()]
        self.ledger = run.new_ledger(rig)
        self._rig, self._watches = rig, [Watch() for _ in range(count)]
        self.proxies = [
            start_csimux(rig.host(), self.backends, *watch.flags, ledger=self.ledger)
            for watch in self._watches
        ]
        self.send_at_once("attach", WARM_UP_CALLS)

    def send_at_once(self, workload: str, calls: int) -> None:
        """Through the first front. Returns once it has struck them out."""
        first = self.proxies[0]
        Load(self._rig, first.endpoint, workload, calls, streams=calls).finish().checked()
        first.process.wait_until(lambda: not self._watches[0].read("ledger_entries"), "an empty ledger")

    def count(self, *requests: str) -> float:
        """Every request that was sent, whether or not the store took it."""
        names = [f"ledger_{each}_total" for each in requests]
        return sum(watch.read(*names) for watch in self._watches)


class PlainWriter:
    """Compare-and-swap on a record of its own, over one connection, as csimux makes it."""

    def __init__(self, ledger: Ledger, rig: Rig) -> None:
        self._ledger = ledger
        self._namespace = next(iter(ledger.env().values()))
        self._version: object = None
        address = ledger.url.partition("//")[2]
        self._connection = (
            HTTPSConnection(address, context=ssl.create_default_context(cafile=ledger.ca))
            if ledger.ca
            else HTTPConnection(address)
        )
        rig.on_exit(self._connection.close)

    def _request(self, items: dict[str, str]) -> tuple[str, str, object]:
        name, namespace = self._ledger.name, self._namespace
        if self._ledger.kind == "nomad":
            path = f"/v1/var/{name}?namespace={namespace}&cas={self._version or 0}"
            return "PUT", path, {"Items": items}
        path = f"/api/v1/namespaces/{namespace}/configmaps"
        body = {"metadata": {"name": name, "resourceVersion": self._version}, "data": items}
        return ("PUT", f"{path}/{name}", body) if self._version else ("POST", path, body)

    def write_ms(self, text: str) -> float:
        # A store may skip a write that changes nothing.
        method, path, body = self._request({"record": f"{text}{self._version}"})
        content = json.dumps(body).encode()
        token = f"Bearer {self._ledger.token}"
        headers = {"Authorization": token, "Content-Type": "application/json"}
        began = time.monotonic()
        self._connection.request(method, path, content, headers)
        response = self._connection.getresponse()
        answer = response.read()
        took = time.monotonic() - began
        if response.status not in (200, 201):
            raise Failure(f"the store refused a plain write: {response.status} {answer[:200]!r}")
        stored = json.loads(answer)
        self._version = stored.get("ModifyIndex") or stored["metadata"]["resourceVersion"]
        return took * 1000


def _lone(run: Run, rig: Rig) -> Metrics:
    fronts = Fronts(2, 0, run, rig)
    unshared = start_csimux(rig.host(), fronts.backends, *IN_MEMORY)
    callers = Callers(rig, [proxy.endpoint for proxy in (*fronts.proxies, unshared)])
    writer, text = PlainWriter(run.new_ledger(rig), rig), fronts.ledger.record() or ""
    samples: dict[str, list[float]] = {}
    for turn in range(max(2, round(12 * run.seconds))):
        steps = {
            "write": partial(writer.write_ms, text),
            "unshared": partial(callers.call_ms, 2, "attach", f"unshared-{turn}"),
            "after_another": partial(callers.call_ms, turn % 2, "attach", f"first-{turn}"),
            "after_itself": partial(callers.call_ms, turn % 2, "attach", f"second-{turn}"),
        }
        for name, step in steps.items():
            time.sleep(PAUSE_SECONDS)
            samples.setdefault(name, []).append(step())
    # The first turn opens connections, and makes the plain writer's record.
    ms = {name: median(values[1:]) for name, values in samples.items()}
    return {
        "write_ms": ms["write"],
        "added_ms": ms["after_itself"] - ms["unshared"],
        "added_writes": (ms["after_itself"] - ms["unshared"]) / ms["write"],
        "added_writes_after_another": (ms["after_another"] - ms["unshared"]) / ms["write"],
        "record_kib": len(text) / 1024,
    }


def _burst(run: Run, rig: Rig) -> Metrics:
    fronts = Fronts(1, 100, run, rig)
    before = fronts.count("writes")
    fronts.send_at_once("detach", BURST)
    return {"writes": fronts.count("writes") - before}


def _idle(run: Run, rig: Rig) -> Metrics:
    fronts = Fronts(1, 0, run, rig)

    def await_request() -> float:
        before, deadline = fronts.count("reads", "writes"), time.monotonic() + IDLE_PATIENCE_SECONDS
        while fronts.count("reads", "writes") == before and time.monotonic() < deadline:
            time.sleep(0.01)
        return time.monotonic()

    first = await_request()
    return {
        "gap_seconds": round(await_request() - first, 1),  # the looks are not sharper than this
        "idle_mib": fronts.proxies[0].process.memory_mib("VmRSS"),
    }


def _send_on_time(callers: Callers, schedule: Sequence[tuple[float, int]]) -> list[Answer]:
    """Sends each call so many seconds from now, through that front."""
    answers, began = [], time.monotonic()
    for number, (due, front) in enumerate(schedule):
        while (wait := began + due - time.monotonic()) > 0:
            answers += callers.answers(wait)
        callers.send(front, "attach", f"vol-{number}")
    while len(answers) < len(schedule) and (more := callers.answers(2 * TIMEOUT_SECONDS)):
        answers += more
    return answers


def _many_fronts(run: Run, rig: Rig) -> Metrics:
    """Each front brings a call a second, at a moment of its own."""
    delay_ms, moments = 100, random.Random(1)
    fronts = Fronts(FRONTS, delay_ms, run, rig)
    callers = Callers(rig, [proxy.endpoint for proxy in fronts.proxies])
    seconds = range(max(1, round(4 * run.seconds)))
    schedule = sorted((s + moments.random(), front) for s in seconds for front in range(FRONTS))
    latencies = [each.ms for each in _send_on_time(callers, schedule) if each.status == "OK"]
    if not latencies:
        raise Failure("no call succeeded")
    return {"failed": len(schedule) - len(latencies), "added_ms": median(latencies) - delay_ms}


def cases() -> Iterator[Case]:
    for kind in STORES:
        for name, measure, rounds in ("lone", _lone, 5), ("burst", _burst, 5), ("idle", _idle, 1):
            yield Case(f"ledger/{name}/{kind}", measure, rounds, store=kind, pinned=False)
    yield Case("ledger/fronts/nomad", _many_fronts, 1, store="nomad", pinned=False)
