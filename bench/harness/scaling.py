"""How csimux's cost per call grows with its load, and what it uses with none."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from .cases import Case, Metrics, Run
from .cloud import Cloud
from .cost import timed_load
from .proxies import start_csimux
from .rig import Rig


@dataclass(frozen=True)
class Setting:
    workload: str
    shape: tuple[int, int]
    delay_ms: int = 0
    replicas: int = 1
    policy: str = "active"


@dataclass(frozen=True)
class Pair:
    words: str
    small: Setting
    large: Setting
    has_target: bool = True


# The delay keeps the calls in flight. It grows with their number, so that both sides of a pair
# offer csimux about the same calls a second.
PAIRS = {
    "volumes": Pair(
        "1,000 → 10,000 volumes in flight",
        Setting("cycle", (10, 100), delay_ms=25),
        Setting("cycle", (10, 1000), delay_ms=250),
    ),
    "callers": Pair(
        "100 → 10,000 callers sharing a detach",
        Setting("storm", (10, 10), delay_ms=2),
        Setting("storm", (10, 1000), delay_ms=200),
    ),
    "replicas": Pair(
        "3 → 30 replicas",
        Setting("cycle", (4, 32), replicas=3),
        Setting("cycle", (4, 32), replicas=30),
    ),
    "spread": Pair(
        "3 → 30 replicas, `--policy spread`",
        Setting("cycle", (4, 32), replicas=3, policy="spread"),
        Setting("cycle", (4, 32), replicas=30, policy="spread"),
        has_target=False,
    ),
}


def _cost(setting: Setting, run: Run, rig: Rig) -> Metrics:
    cloud = Cloud(rig, setting.delay_ms)
    backends = [cloud.start_replica(f"r{n}").endpoint for n in range(setting.replicas)]
    proxy = start_csimux(rig, backends, "--policy", setting.policy)
    report = timed_load(rig, proxy, setting.workload, setting.shape, run.seconds, run.seconds / 5)
    return {"cpu_us": report.cpu_us_per_call}


def _idle(run: Run, rig: Rig) -> Metrics:
    csimux = start_csimux(rig, [each.endpoint for each in Cloud(rig).start_replicas()]).process
    window = 5 * run.seconds
    before = csimux.cpu_seconds()
    time.sleep(window)
    return {"percent": 100 * (csimux.cpu_seconds() - before) / window}


def cases() -> Iterator[Case]:
    for name, pair in PAIRS.items():
        yield Case(f"scaling/{name}/small", partial(_cost, pair.small))
        yield Case(f"scaling/{name}/large", partial(_cost, pair.large))
    yield Case("idle/cpu/csimux", _idle, most_rounds=3)
