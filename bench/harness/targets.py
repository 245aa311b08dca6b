"""The figures that csimux aims for, each judged within one run."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from .cost import CYCLES, VARIANTS
from .proxies import PEERS
from .results import Figure, Results, ratio, short
from .scaling import PAIRS


@dataclass(frozen=True)
class Verdict:
    what: str
    target: str
    measured: str
    outcome: Literal["met", "tied", "missed"]


def _judge(what: str, value: float, sign: str, limit: float, unit: str, note: str = "") -> Verdict:
    target, measured = f"{sign} {limit:g}{unit}", f"{short(value)}{unit}{note}"
    # A lead too small to show in the printed figure is no lead.
    if sign == "<" and float(short(value).replace(",", "")) == limit:
        return Verdict(what, target, measured, "tied")
    return Verdict(what, target, measured, "met" if value <= limit else "missed")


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


def growth(results: Results, pair: str) -> Figure | None:
    large, small = (results.rounds(f"scaling/{pair}/{end}", "cpu_us") for end in ("large", "small"))
    return ratio(large, small)


def verdicts(results: Results) -> Iterator[Verdict]:
    def of(case: str, metric: str) -> Callable[[str], list[float]]:
        return lambda name: results.rounds(f"{case}/{name}", metric)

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

    for name, pair in PAIRS.items():
        yield from _typical(f"CPU for each: {pair.words}", growth(results, name), "≤", 1.3, "×")
    if idle := results.figure("idle/cpu/csimux", "percent"):
        yield _judge("Idle CPU, share of a core", idle.median, "<", 0.1, "%")
    if kill := results.figure("replay/kill/csimux", "extra_ms"):
        yield _judge("Cost of a kill with 30 calls in flight", kill.median, "<", 100, " ms")
