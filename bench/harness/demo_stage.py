"""The replicas and the caller of a demo, and the steps that its stories share."""

import time
from collections import Counter
from collections.abc import Callable

from .cloud import ATTACH, DETACH, Cloud, Replica
from .load import Load
from .rig import Failure, Rig

VOLUMES = 30
DELAY_MS = 500
SLOW_SECONDS, SETTLE_SECONDS = 2, 3
SETTLE = ("--settle-time", f"{SETTLE_SECONDS}s")
METHODS = {"attach": ATTACH, "detach": DETACH}


def say(text: str) -> None:
    print(text, flush=True)


class Stage:
    """Its figures come from the client's report and from the cloud, never from csimux."""

    endpoint: str  # where the calls go

    def __init__(self, rig: Rig, slow_first: bool = False) -> None:
        self.rig = rig
        self.cloud = Cloud(rig, DELAY_MS, journal=True)
        first = ["--delay", f"{SLOW_SECONDS}s"] if slow_first else []
        flags: dict[str, list[str]] = {"a": first, "b": [], "c": []}
        self.replicas = {
            name: self.cloud.start_replica(name, flags=flags[name], local=True) for name in flags
        }
        self.backends = [replica.endpoint for replica in self.replicas.values()]
        self.calls = 0
        self.cut_off = 0
        self.effects_told = 0

    def start(self, workload: str, node: str) -> Load:
        return Load(
            self.rig, self.endpoint, workload, VOLUMES, (node,), streams=VOLUMES, timeout="30s"
        )

    def start_and_catch(self, workload: str, node: str) -> tuple[Load, Replica]:
        """Returns once the calls are all at work on a replica, along with that replica."""
        method = METHODS[workload]
        before = self.cloud.arrivals(method)

        def arrived() -> Counter[str]:
            return self.cloud.arrivals(method) - before

        load = self.start(workload, node)
        load.process.wait_until(lambda: arrived().total() >= VOLUMES, "the calls to arrive")
        return load, self.replicas[arrived().most_common(1)[0][0]]

    def start_and_see_held(self, workload: str, node: str) -> Load:
        """Returns after a second in which no call has reached a replica."""
        before = self.cloud.arrivals(METHODS[workload])
        load = self.start(workload, node)
        time.sleep(1)
        if through := (self.cloud.arrivals(METHODS[workload]) - before).total():
            raise Failure(f"csimux let {through} calls through that it should have held")
        return load

    def lose_callers(self, load: Load) -> int:
        """How many of these calls failed, their csimux having been killed."""
        report = load.finish()
        self.calls += report.calls
        self.cut_off += report.failed
        return report.failed

    def finish(self, load: Load, what: str) -> None:
        report = load.finish().checked()
        self.calls += report.calls
        effects = Counter(self.cloud.effects()[self.effects_told :])
        self.effects_told += effects.total()
        work = ", then ".join(
            f"{operation}ed {count} for {name}" for (name, operation), count in effects.items()
        )
        say(f"   {what}: {report.calls} OK in {report.seconds:.1f} s. The cloud {work}.")

    def expect_attached(self, node: str, count: int) -> None:
        self.cloud.finish()
        found = Counter(self.cloud.attachments().values())
        if found != {node: count}:
            raise Failure(f"the cloud should have {count} volumes on {node}, and has {dict(found)}")
        say(f"   The cloud has {count} volumes attached, all to {node}.")

    def attach_behind(self, sleeper: Replica, end: Callable[[], None], ended: str) -> None:
        load = self.start_and_see_held("attach", "node-2")
        say(f"   For all csimux knows, replica {sleeper.name} could wake and pull the disks.")
        say(f"   Asked for {VOLUMES} attaches: after 1 s csimux has let none through.")
        end()
        say(f"   {ended} replica {sleeper.name}.")
        self.finish(load, "Attach to node-2")
        self.expect_attached("node-2", VOLUMES)
