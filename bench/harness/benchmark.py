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

from . import cost, faults, fleet, heartbeats, large_site, proxies, record_size
from . import shared_ledger, side_by_side, stores, tables, targets
from .cases import Case, Metrics, Run, Waiting
from .results import Results, short
from .rig import BUILD, CHOSEN, Failure, Rig, run_main

OUTPUT = BUILD / "bench-results"
ROUNDS, SECONDS = 9, 1.0
PARTS = cost, faults, heartbeats, fleet, shared_ledger, large_site, record_size
EVERY = [case for part in PARTS for case in part.cases()]

# Every proxy in both of its configurations, and every kind of case but the slow ones.
SMOKE = (
    r"^cost/4x32/|^memory/.*/csimux|^idle/"
    r"|^faults/storm/|^faults/kill/csimux|^replay/|^cost/dialling/csimux|^ledger/burst/nomad"
    r"|^fleet/replica/csimux|^site/(?!large).*/nomad"
)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    add = parser.add_argument
    add("patterns", nargs="*", metavar="REGEX", help="run only cases that match one of these")
    add("--rounds", type=int, default=ROUNDS, help="default %(default)s; fewer for slow cases")
    add("--seconds", type=float, default=SECONDS, help="scales every load (default %(default)s)")
    add("--seed", type=int, default=1, help="for the order of the cases")
    add("--smoke", action="store_true", help="a few seconds that only show that all of it runs")
    add("--csimux", type=Path, metavar="PATH", help="measure this binary, and not the one built")
    add("--list", action="store_true", help="print the names of the cases, and run nothing")
    # For the copy of this program that runs beside a real server, in namespaces of its own.
    add("--beside", choices=stores.STORES, help=argparse.SUPPRESS)
    add("--save", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.smoke:
        arguments.patterns = arguments.patterns or [SMOKE]
        arguments.rounds, arguments.seconds = 1, 0.1
    if arguments.rounds < 1 or not arguments.seconds > 0:
        parser.error("--rounds and --seconds must be above zero")
    if arguments.csimux:
        if not (arguments.csimux.is_file() and os.access(arguments.csimux, os.X_OK)):
            parser.error(f"--csimux {arguments.csimux}: not a program")
        CHOSEN["csimux"] = arguments.csimux.resolve()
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


def _note(results: Results, progress: str, name: str, outcome: Metrics | Exception) -> None:
    if isinstance(outcome, Exception):
        results.errors.append(f"{name}: {outcome}")
        words = f"FAILED: {outcome}"
    else:
        results.add(name, outcome)
        words = "  ".join(f"{metric}={short(value)}" for metric, value in outcome.items())
    print(f"[{progress}] {name:30} {words}", file=sys.stderr)


def _measure(
    cases: list[Case], arguments: argparse.Namespace, new_ledger: stores.NewLedger, results: Results
) -> None:
    waiting = {case.name: case.measure for case in cases if isinstance(case.measure, Waiting)}
    in_turn = [case for case in cases if case.name not in waiting]
    schedule = _schedule(in_turn, arguments.rounds, arguments.seed)
    outcome: Metrics | Exception
    with Rig(pin=True) as shared:
        run = Run(shared, arguments.seconds, new_ledger)
        for step, case in enumerate(schedule, 1):
            assert not isinstance(case.measure, Waiting)
            began = time.monotonic()
            try:
                with Rig(case.pinned) as rig:
                    outcome = case.measure(run, rig)
            except (Failure, OSError) as failure:
                outcome = failure
            progress = f"{step:3}/{len(schedule)} {time.monotonic() - began:4.1f} s"
            _note(results, progress, case.name, outcome)
        began = time.monotonic()
        for name, outcome in side_by_side.measure(run, waiting).items():
            _note(results, f"at once {time.monotonic() - began:4.1f} s", name, outcome)


def measure_beside(kind: str, results: Results) -> None:
    """The server runs for these cases alone, so that it disturbs no others."""
    name = stores.STORES[kind]
    print(f"The cases that need {name}:", file=sys.stderr)
    try:
        programs = stores.find_programs(kind)
    except Failure as failure:
        print(f"Not measured: {failure}", file=sys.stderr)
        results.conditions[f"Not measured, as {name} could not be run here"] = ", ".join(
            sorted({f"`{case.contest}`" for case in EVERY if case.store == kind})
        )
        return
    results.conditions["Versions"] += f", {name} {proxies.version_of(programs[0], '--version')}"
    with Rig() as rig:
        saved = rig.directory / "results.json"
        again = [sys.executable, "-m", f"{__package__}.benchmark", f"--beside={kind}", f"--save={saved}"]
        try:
            stores.run_isolated([*again, *sys.argv[1:]], programs, rig.directory)
            results.merge(Results.load(saved))
        except Failure as failure:
            results.errors.append(f"{name}: {failure}")


def _report(results: Results, name: str) -> None:
    text = tables.markdown(results)
    OUTPUT.mkdir(parents=True, exist_ok=True)
    stem = OUTPUT / name
    judged = [asdict(verdict) for verdict in targets.verdicts(results)]
    results.save(stem.with_suffix(".json"), targets=judged)
    stem.with_suffix(".md").write_text(text, encoding="utf-8")
    print(f"\n{text}\nWritten to {os.path.relpath(stem)}.json and .md")


def main() -> int:
    arguments = _parse_arguments()
    cases = [case for case in EVERY if arguments.selector.search(case.name)]
    if not cases:
        raise Failure("no case matches; --list shows their names")
    if arguments.list:
        print("\n".join(case.name for case in cases))
        return 0

    # A quick run for tuning, or one of another binary, must not overwrite one that can be published.
    is_fit = arguments.rounds >= ROUNDS and arguments.seconds >= SECONDS and not arguments.csimux
    name = "full" if is_fit and cases == EVERY else "partial"
    results = Results(_conditions(arguments.rounds, arguments.seconds))
    if arguments.beside:
        with stores.real_server(arguments.beside) as new_ledger:
            own = [case for case in cases if case.store == arguments.beside]
            _measure(own, arguments, new_ledger, results)
        results.save(arguments.save)
        return 0

    began = time.monotonic()
    here = [case for case in cases if arguments.smoke or not case.store]
    _measure(here, arguments, stores.fake_ledger, results)
    for kind in stores.STORES:
        if any(case.store == kind and case not in here for case in cases):
            measure_beside(kind, results)
    results.conditions["Run"] += f", in {(time.monotonic() - began) / 60:.1f} minutes"
    if arguments.smoke:
        results.conditions["Smoke run"] = "too short to judge by, and with a fake for Nomad"
    _report(results, name)
    return 1 if results.errors else 0


if __name__ == "__main__":
    run_main(main)
