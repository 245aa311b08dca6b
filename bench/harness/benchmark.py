"""Measures csimux beside a direct connection, HAProxy, nginx and nghttpx."""

import argparse
import os
import platform
import random
import re
import sys
import time
from dataclasses import asdict
from pathlib import Path

from . import chart, cost, faults, proxies, scaling, tables, targets
from .cases import Case, Run
from .results import Results, short
from .rig import BUILD, Failure, Rig, run_main

OUTPUT = BUILD / "bench-results"
ROUNDS, SECONDS = 9, 1.0

# Every proxy in both of its configurations, and every kind of case but the slow faults.
SMOKE = (
    r"^cost/cycle-4x32/|^tls/cycle-1x1/|^memory/.*/csimux|^scaling/callers/small|^idle/"
    r"|^faults/storm/|^faults/kill/csimux|^replay/"
)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    add = parser.add_argument
    add("patterns", nargs="*", metavar="REGEX", help="run only cases that match one of these")
    add("--rounds", type=int, default=ROUNDS, help="default %(default)s; at most 3 for slow cases")
    add("--seconds", type=float, default=SECONDS, help="scales every load (default %(default)s)")
    add("--seed", type=int, default=1, help="for the order of the cases")
    add("--smoke", action="store_true", help="a few seconds that only show that all of it runs")
    add("--list", action="store_true", help="print the names of the cases, and run nothing")
    arguments = parser.parse_args()
    if arguments.smoke:
        arguments.patterns = arguments.patterns or [SMOKE]
        arguments.rounds, arguments.seconds = 1, 0.1
    if arguments.rounds < 1 or not arguments.seconds > 0:
        parser.error("--rounds and --seconds must be above zero")
    try:
        arguments.selector = re.compile("|".join(arguments.patterns), re.IGNORECASE)
    except re.error as error:
        parser.error(f"bad pattern: {error}")
    return arguments


def _conditions(rounds: int, seconds: float) -> dict[str, str]:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    processor = model[1] if model else platform.machine()
    kernel = platform.release().split("-")[0]
    return {
        "Machine": f"{len(os.sched_getaffinity(0))} cores of {processor}, Linux {kernel}",
        "Versions": ", ".join(f"{name} {number}" for name, number in proxies.versions().items()),
        "Run": f"{time.strftime('%Y-%m-%d')}, `--rounds {rounds} --seconds {seconds:g}`",
    }


def _schedule(cases: list[Case], rounds: int, seed: int) -> list[Case]:
    """Shuffles each round, but keeps rivals together, so that they meet the machine in one mood."""
    generator = random.Random(seed)
    schedule = []
    for number in range(rounds):
        contests: dict[str, list[Case]] = {}
        for case in cases:
            if number < (case.most_rounds or rounds):
                contests.setdefault(case.contest, []).append(case)
        for rivals in generator.sample(list(contests.values()), len(contests)):
            schedule += generator.sample(rivals, len(rivals))
    return schedule


def _measure(schedule: list[Case], seconds: float, results: Results) -> None:
    with Rig(pin=True) as shared:
        run = Run(shared, seconds)
        for step, case in enumerate(schedule, 1):
            try:
                with Rig(pin=True) as rig:
                    metrics = case.measure(run, rig)
                results.add(case.name, metrics)
                outcome = "  ".join(f"{name}={short(value)}" for name, value in metrics.items())
            except Failure as failure:
                results.errors.append(f"{case.name}: {failure}")
                outcome = f"FAILED: {failure}"
            print(f"[{step:3}/{len(schedule)}] {case.name:30} {outcome}", file=sys.stderr)


def _report(results: Results) -> None:
    text = tables.markdown(results)
    OUTPUT.mkdir(parents=True, exist_ok=True)
    # A quick run for tuning must not overwrite a full one.
    stem = OUTPUT / ("full" if results.complete else "partial")
    judged = [asdict(verdict) for verdict in targets.verdicts(results)]
    results.save(stem.with_suffix(".json"), targets=judged)
    stem.with_suffix(".md").write_text(text, encoding="utf-8")
    stem.with_suffix(".svg").write_text(chart.svg(results), encoding="utf-8")
    print(f"\n{text}\nWritten to {os.path.relpath(stem)}.json, .md and .svg")


def main() -> int:
    arguments = _parse_arguments()
    every = [*cost.cases(), *scaling.cases(), *faults.cases()]
    cases = [case for case in every if arguments.selector.search(case.name)]
    if not cases:
        raise Failure("no case matches; --list shows their names")
    if arguments.list:
        print("\n".join(case.name for case in cases))
        return 0

    complete = cases == every and arguments.rounds >= ROUNDS and arguments.seconds >= SECONDS
    results = Results(_conditions(arguments.rounds, arguments.seconds), complete)
    _measure(_schedule(cases, arguments.rounds, arguments.seed), arguments.seconds, results)
    _report(results)
    return 1 if results.errors else 0


if __name__ == "__main__":
    run_main(main)
