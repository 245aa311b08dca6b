"""The figures that csimux aims for, each judged within one run."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from . import fleet, heartbeats, large_site, record_size, shared_ledger
from .cost import VARIANTS
from .ids import CLOUDS
from .proxies import PEERS
from .results import Figure, Results, ratio, short, summary
from .stores import STORES


@dataclass(frozen=True)
class Verdict:
    what: str
    target: str
    measured: str
    outcome: Literal["met", "tied", "missed"]
    store: str | None = None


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
    subject: str = "csimux",
) -> Iterator[Verdict]:
    """Gives no verdict unless csimux and every peer were measured."""
    ratios = {name: each for name in PEERS if (each := ratio(rounds(subject), rounds(name)))}
    if len(ratios) == len(PEERS):
        best = max(PEERS, key=lambda name: ratios[name].median)
        yield from _typical(what, ratios[best], sign, limit, "×", f" {best}")


def _never(what: str, counts: Iterable[list[float]]) -> Iterator[Verdict]:
    """Adds up every round of every case, since a median would hide one that did harm."""
    if rounds := [count for each in counts for count in each]:
        yield _judge(what, sum(rounds), "=", 0, "")


def _of(results: Results, case: str, metric: str) -> Callable[[str], list[float]]:
    return lambda name: results.rounds(f"{case}/{name}", metric)


def _recovery(results: Results) -> Iterator[Verdict]:
    def of(faults: Iterable[str], metric: str) -> list[list[float]]:
        return [results.rounds(f"fleet/{fault}/csimux", metric) for fault in faults]

    for harm in "pulled", "leaked":
        yield from _never(f"Fleet, all rounds: disks {harm}", of(fleet.FAULTS, harm))
    if seconds := [each for rounds in of(fleet.KILLS, "seconds") for each in rounds]:
        note = " or more" if any(map(any, of(fleet.KILLS, "stuck"))) else ""
        yield _judge("Fleet, slowest recovery from a kill", max(seconds), "≤", 2, " s", note)
    for layout, words in heartbeats.LAYOUTS.items():
        stall = results.figure(f"frozen/{layout}/csimux", "seconds")
        yield from _typical(f"Stall on a frozen replica, {words}", stall, "≤", 3, " s")
    for metric, words in ("failovers", "false failovers"), ("failed", "failed calls"):
        yield from _never(f"Loaded machine: {words}", [results.rounds("frozen/loaded/csimux", metric)])
    kill = results.figure("replay/kill/csimux", "extra_ms")
    yield from _typical("Cost of a kill with 30 calls in flight", kill, "<", 100, " ms")


def _shared_ledger(kind: str, results: Results) -> Iterator[Verdict]:
    for what, case, metric, sign, limit, unit in (
        ("Write times added to a lone call", "lone", "added_writes", "≤", 2, ""),
        ("… after another front wrote", "lone", "added_writes_after_another", "≤", 3, ""),
        (f"Writes for {shared_ledger.BURST} calls at once", "burst", "writes", "≤", 10, ""),
        (f"Failed calls with {shared_ledger.FRONTS} fronts calling", "fronts", "failed", "=", 0, ""),
        ("An idle front: time between requests", "idle", "gap_seconds", "≥", 5, " s"),
        ("… memory", "idle", "idle_mib", "<", 12, " MiB"),
    ):
        yield from _typical(what, results.figure(f"ledger/{case}/{kind}", metric), sign, limit, unit)


def _large_site(kind: str, results: Results) -> Iterator[Verdict]:
    def of(case: str, metric: str) -> list[float]:
        return results.rounds(f"site/{case}/{kind}", metric)

    def added(case: str, metric: str) -> list[float]:
        return [a - b for a, b in zip(of(case, metric), of(case, f"alone_{metric}"))]

    def in_time(case: str, verdicts: Iterator[Verdict]) -> Iterator[Verdict]:
        """Calls that never succeeded make the time a lower bound, and so a miss."""
        for each in verdicts:
            late = replace(each, measured=f"{each.measured} or more", outcome="missed")
            yield late if any(of(case, "unfinished")) else each

    for case, words in large_site.BURSTS.items():
        slower = ratio(of(case, "seconds"), of(case, "alone_seconds"))
        yield from in_time(case, _typical(f"{words}, over the driver alone", slower, "≤", 1.1, "×"))
    yield from _never("… failed calls in those", (of(case, "failed") for case in large_site.BURSTS))
    limit = large_site.FAILOVER_SECONDS
    for case, words in large_site.FREEZES.items():
        seconds = summary(added(case, "seconds"))
        yield from in_time(case, _typical(f"{words}: time added", seconds, "≤", limit, " s"))
    if others := [each for case in large_site.FREEZES for each in added(case, "others_seconds")]:
        yield _judge("… most added to another volume's attach", max(others), "≤", limit, " s")
    failed = (of(case, "others_failed") for case in (*large_site.FREEZES, "dead-nodes"))
    yield from _never(f"Other attaches that fail then, or while {large_site.DEAD_NODES}", failed)
    if sizes := [each for cloud in CLOUDS for each in of(f"record-{cloud}", "largest_kib")]:
        yield _judge(f"Largest write at {record_size.RATE} calls a second", max(sizes), "≤", 4, " KiB")


def _cost(results: Results) -> Iterator[Verdict]:
    of = partial(_of, results)
    for key, each in VARIANTS.items():
        cpu = of(f"cost/{key}", "cpu_us")
        yield from _against_best(f"CPU per call, {each.words}", cpu, "≤", each.cpu_target, each.judged)
    memory = partial(of, "memory/resident")
    yield from _against_best("Memory, idle", memory("idle_mib"), "≤", 0.5)
    yield from _against_best("Memory, 1,000 connections", memory("busy_mib"), "<", 1)
    idle = results.figure("idle/cpu/csimux", "percent")
    yield from _typical("Idle CPU, share of a core", idle, "<", 0.1, "%")


def verdicts(results: Results) -> Iterator[Verdict]:
    for kind in STORES:
        for part in _large_site, _shared_ledger:
            yield from (replace(each, store=kind) for each in part(kind, results))
    yield from _recovery(results)
    yield from _cost(results)
