"""Runs the cases that mostly wait, all at the same time."""

import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack

from .cases import Job, Metrics, Run, Waiting
from .rig import Failure, Rig

MOST_JOBS = 64
# The jobs' bursts come about ten seconds apart. This keeps a dozen of them from meeting.
STAGGER_SECONDS = 0.75


def measure(run: Run, cases: Mapping[str, Waiting]) -> dict[str, Metrics | Exception]:
    outcomes: dict[str, Metrics | Exception] = {}
    jobs: dict[str, Sequence[Job]] = {}
    started: dict[str, list[Future[Metrics]]] = {}
    # The rigs end first. If the run is interrupted, that ends the jobs too.
    with ThreadPoolExecutor(MOST_JOBS) as pool, ExitStack() as rigs:
        for name, case in cases.items():
            try:
                jobs[name] = case.prepare(run, rigs.enter_context(Rig()))
            except (Failure, OSError) as failure:
                outcomes[name] = failure
        for name, own in jobs.items():
            for job in own:
                started.setdefault(name, []).append(pool.submit(job))
                time.sleep(STAGGER_SECONDS * min(1, run.seconds))
        for name, futures in started.items():
            try:
                outcomes[name] = {k: v for each in futures for k, v in each.result().items()}
            except (Failure, OSError) as failure:
                outcomes[name] = failure
    return outcomes
