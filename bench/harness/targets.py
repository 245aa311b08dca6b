"""The figures that csimux aims for, each judged within one run."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from . import fleet, heartbeats, large_site, record_size, shared_ledger
from .cost import CYCLES, VARIANTS
from .ids import CLOUDS
from .proxies import PEERS, PROXIES
from .results import Figure, Results, ratio, short, summary
from .scaling import PAIRS
from .stores import STORES

GROWTHS = {name: pair.words for name, pair in PAIRS.items()} | {"fronts": shared_ledger.GROWTH}


@dataclass(frozen=True)
class Verdict:
    what: str
    target: str
    measured: str
    outcome: Literal["met", "tied", "missed", "shown"]


def _judge(what: str, value: float, sign: str, limit: float, unit: str, note: str = "") -> Verdict:
    target, measured = f"{sign} {limit:g}{unit}".removeprefix("= "), f"{short(value)}{unit}{note}"
    # A lead too small to show in the printed figure is no lead.
    if sign == "<" and float(short(value).replace(",", "")) == limit:
        return Verdict(what, target, measured, "tied")
    met = value >= limit if sign == "≥" else value <= limit
    return Verdict(what, target, measured, "met" if met else "missed")


def _typical(
    what: str, found: Figure | None, sign: str, limit: float, unit: str, note: str = ""
) -> Iterator[Verdict]:
    """Judges the median of the rounds, if there were any."""
    if found:
        spread = f" ({short(found.low)}–{short(found.high)})" if found.low < found.high else ""
        yield _judge(what, found.median, sign, limit, unit, note + spread)


def _against_best(
    what: str,
    rounds: Callable[[str], list[float]],
    sign: str,
    limit: float,
    peers: Sequence[str] = PEERS,
) -> Iterator[Verdict]:
    """Gives no verdict unless csimux and every peer were measured."""
    ratios = {name: each for name in peers if (each := ratio(rounds("csimux"), rounds(name)))}
    if len(ratios) == len(peers):
        best = max(peers, key=lambda name: ratios[name].median)
        yield from _typical(what, ratios[best], sign, limit, "×", f" {best}")


def _never(what: str, counts: Sequence[list[float]]) -> Iterator[Verdict]:
    """Adds up every round of every case, since a median would hide one that did harm."""
    if all(counts):
        yield _judge(what, sum(sum(rounds) for rounds in counts), "=", 0, "")


def _of(results: Results, case: str, metric: str) -> Callable[[str], list[float]]:
    return lambda name: results.rounds(f"{case}/{name}", metric)


def _recovery(results: Results) -> Iterator[Verdict]:
    for fault, words in fleet.FAULTS.items():
        case = f"fleet/{fault}/csimux"
        harm = [results.rounds(case, metric) for metric in ("pulled", "leaked")]
        yield from _never(f"Fleet, {words}: disks pulled or leaked", harm)
        if fault in fleet.KILLS:
            note = " or more" if any(results.rounds(case, "stuck")) else ""
            seconds = results.figure(case, "seconds")
            yield from _typical("… until every volume can move", seconds, "≤", 2, " s", note)
    for layout, words in heartbeats.LAYOUTS.items():
        stall = results.figure(f"frozen/{layout}/csimux", "seconds")
        yield from _typical(f"Stall on a frozen replica, {words}", stall, "≤", 3, " s")
    failovers = results.rounds("frozen/loaded/csimux", "failovers")
    yield from _never("False failovers on a loaded machine", [failovers])
    sick = {name: results.figure(f"faults/sick/{name}", "failed") for name in PROXIES}
    if all(sick.values()):
        measured = ", ".join(f"{name} {figure}" for name, figure in sick.items())
        yield Verdict("Calls of 100 failed by a replica that passes Probe", "", measured, "shown")
    kill = results.figure("replay/kill/csimux", "extra_ms")
    yield from _typical("Cost of a kill with 30 calls in flight", kill, "<", 100, " ms")


def _shared_ledger(results: Results) -> Iterator[Verdict]:
    for kind, name in STORES.items():
        for what, case, metric, sign, limit, unit in (
            ("added to a lone call, in write times", "lone", "added_writes", "≤", 2, ""),
            (f"writes for {shared_ledger.BURST} calls at once", "burst", "writes", "≤", 10, ""),
            ("between an idle front's requests", "idle", "gap_seconds", "≥", 5, " s"),
            ("memory, idle", "idle", "idle_mib", "<", 12, " MiB"),
        ):
            found = results.figure(f"ledger/{case}/{kind}", metric)
            yield from _typical(f"Ledger in {name}: {what}", found, sign, limit, unit)


def _large_site(kind: str, results: Results) -> Iterator[Verdict]:
    def of(case: str, metric: str) -> list[float]:
        return results.rounds(f"site/{case}/{kind}", metric)

    def added(case: str, metric: str) -> Figure | None:
        return summary([a - b for a, b in zip(of(case, metric), of(case, f"alone_{metric}"))])

    def in_time(case: str, verdicts: Iterator[Verdict]) -> Iterator[Verdict]:
        """Calls that never succeeded make the time a lower bound, and so a miss."""
        for each in verdicts:
            late = replace(each, measured=f"{each.measured} or more", outcome="missed")
            yield late if any(of(case, "unfinished")) else each

    store = f"Ledger in {STORES[kind]}"
    for case, words in large_site.FREEZES.items():
        limit = large_site.FAILOVER_SECONDS
        what = f"{store}, {words}: time added"
        yield from in_time(case, _typical(what, added(case, "seconds"), "≤", limit, " s"))
        yield from _never("… other volumes' attaches that fail", [of(case, "others_failed")])
        what = "… time added to the slowest of them"
        yield from _typical(what, added(case, "others_seconds"), "≤", limit, " s")
    for case, words in large_site.BURSTS.items():
        what = f"{store}, {words}: time over the driver's alone"
        slower = ratio(of(case, "seconds"), of(case, "alone_seconds"))
        yield from in_time(case, _typical(what, slower, "≤", 1.1, "×"))
        yield from _never("… failed calls", [of(case, "failed")])
    what = f"{store}, {large_site.DEAD_NODES}: healthy attaches that fail"
    yield from _never(what, [of("dead-nodes", "others_failed")])
    for cloud, ids in CLOUDS.items():
        what = f"{store}, {record_size.RATE} calls a second with {ids.name} ids: largest write"
        yield from _typical(what, summary(of(f"record-{cloud}", "largest_kib")), "≤", 4, " KiB")


def _growth(results: Results) -> Iterator[Verdict]:
    def grown(pair: str, metric: str) -> Figure | None:
        rounds = _of(results, f"scaling/{pair}", metric)
        return ratio(rounds("large"), rounds("small"))

    for pair, words in GROWTHS.items():
        yield from _typical(f"CPU per item: {words}", grown(pair, "cpu_us"), "≤", 1.3, "×")
    what = f"Store requests per call: {shared_ledger.GROWTH}"
    yield from _typical(what, grown("fronts", "requests"), "≤", 1.3, "×")


def _cost(results: Results) -> Iterator[Verdict]:
    of = partial(_of, results)
    for key, variant in VARIANTS.items():
        cpu = of(f"cost/{key}", "cpu_us")
        yield from _against_best(f"CPU per call: {variant.words}", cpu, "≤", variant.cpu_target)
    for key in CYCLES:
        cpu = of(f"cost/{key}", "cpu_us")
        what = f"CPU per call, ledger file over memory: {VARIANTS[key].words}"
        yield from _typical(what, ratio(cpu("csimux-file"), cpu("csimux")), "≤", 1.2, "×")
    for key in ("get-1x1", "cycle-1x1"):
        added = partial(results.added_rounds, key)
        yield from _against_best(f"Added latency: {VARIANTS[key].words}", added, "<", 1)
    for key in CYCLES:
        what = f"CPU per call with TLS: {VARIANTS[key].words}"
        yield from _against_best(what, of(f"tls/{key}", "cpu_us"), "<", 1, ["HAProxy"])

    memory = partial(of, "memory/resident")
    yield from _against_best("Memory, idle", memory("idle_mib"), "≤", 0.5)
    yield from _against_best("Memory, 1,000 connections", memory("busy_mib"), "<", 1)
    idle = results.figure("idle/cpu/csimux", "percent")
    yield from _typical("Idle CPU, share of a core", idle, "<", 0.1, "%")


def verdicts(results: Results) -> Iterator[Verdict]:
    for part in _recovery, _shared_ledger, _cost, _growth:
        yield from part(results)
    for kind in STORES:
        yield from _large_site(kind, results)
