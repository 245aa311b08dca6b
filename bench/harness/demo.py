"""Moves volumes through csimux while replicas and csimux itself fail, and tells what happened."""

import time
from collections import Counter

from .cloud import ATTACH, DETACH, Cloud, Replica
from .load import Load
from .proxies import Proxy, start_csimux
from .rig import Failure, Rig, run_main

VOLUMES = 30
DELAY_MS = 500
DUPLICATES = 100


def say(text: str) -> None:
    print(text, flush=True)


class Demo:
    """Its figures come from the client's report and from the cloud, never from csimux."""

    def __init__(self, rig: Rig) -> None:
        self.rig = rig
        self.cloud = Cloud(rig, DELAY_MS, journal=True)
        self.replicas = {replica.name: replica for replica in self.cloud.start_replicas()}
        self.state_dir = rig.directory / "state"
        self.state_dir.mkdir()
        self.front = self.start_front()
        self.endpoint = self.front.endpoint
        self.calls = 0
        self.cut_off = 0
        self.effects_told = 0

    def start_front(self) -> Proxy:
        backends = [replica.endpoint for replica in self.replicas.values()]
        return start_csimux(self.rig, backends, "--state-dir", self.state_dir)

    def start(self, workload: str, node: str) -> Load:
        return Load(
            self.rig, self.endpoint, workload, VOLUMES, (node,), streams=VOLUMES, timeout="30s"
        )

    def start_and_catch(self, workload: str, node: str) -> tuple[Load, Replica]:
        """Returns once the calls are all at work on a replica, along with that replica."""
        method = ATTACH if workload == "attach" else DETACH
        before = self.cloud.arrivals(method)

        def arrived() -> Counter[str]:
            return self.cloud.arrivals(method) - before

        load = self.start(workload, node)
        load.process.wait_until(lambda: arrived().total() >= VOLUMES, "the calls to arrive")
        return load, self.replicas[arrived().most_common(1)[0][0]]

    def finish(self, load: Load, what: str) -> None:
        report = load.finish().checked()
        self.calls += report.calls
        effects = Counter(self.cloud.effects()[self.effects_told :])
        self.effects_told += effects.total()
        work = ", then ".join(
            f"{name} {operation}ed {count}" for (name, operation), count in effects.items()
        )
        say(f"   {what}: {report.calls} OK in {report.seconds:.1f} s. Replica {work}.")

    def expect_attached(self, node: str, count: int) -> None:
        found = Counter(self.cloud.attachments().values())
        if found != {node: count}:
            raise Failure(f"the cloud should have {count} volumes on {node}, and has {dict(found)}")
        say(f"   The cloud has {count} volumes attached, all to {node}.")

    def calm(self) -> None:
        say(f"\n1. Attach {VOLUMES} volumes.")
        self.finish(self.start("attach", "node-1"), "Attach to node-1")
        self.expect_attached("node-1", VOLUMES)

    def kill(self) -> None:
        say("\n2. Move them to node-2, and kill the active replica on the way.")
        load, victim = self.start_and_catch("detach", "node-1")
        victim.process.kill()
        say(f"   Killed replica {victim.name} with {VOLUMES} detaches in flight.")
        self.finish(load, "Detach from node-1")
        self.finish(self.start("attach", "node-2"), "Attach to node-2")
        self.expect_attached("node-2", VOLUMES)

    def freeze(self) -> None:
        say("\n3. Detach and re-attach them, and freeze the active replica on the way.")
        load, sleeper = self.start_and_catch("detach", "node-2")
        sleeper.process.freeze()
        say(f"   Froze replica {sleeper.name} with {VOLUMES} detaches in flight.")
        self.finish(load, "Detach from node-2")
        self.attach_and_thaw(sleeper)

    def kill_front(self) -> None:
        say("\n4. The same again, but kill csimux too, and restart it on its --state-dir.")
        load, sleeper = self.start_and_catch("detach", "node-2")
        sleeper.process.freeze()
        self.front.process.kill()
        say(f"   Froze replica {sleeper.name} with {VOLUMES} detaches in flight. Killed csimux.")
        report = load.finish()
        self.calls += report.calls
        self.cut_off += report.failed
        self.front = self.start_front()
        say(f"   {report.failed} callers lost their connection. Restarted csimux, and they retry.")
        self.finish(self.start("detach", "node-2"), "Detach from node-2")
        say(f"   The old answers are lost, so csimux will repeat the detaches on {sleeper.name}.")
        self.attach_and_thaw(sleeper)

    def attach_and_thaw(self, sleeper: Replica) -> None:
        before = self.cloud.arrivals(ATTACH).total()
        load = self.start("attach", "node-2")
        time.sleep(1)
        through = self.cloud.arrivals(ATTACH).total() - before
        say(f"   Replica {sleeper.name} could still wake, finish its detaches and pull the disks.")
        say(f"   Asked for {VOLUMES} attaches: after 1 s csimux has let {through} through.")
        sleeper.process.thaw()
        say(f"   Thawed replica {sleeper.name}.")
        self.finish(load, "Attach to node-2")
        self.expect_attached("node-2", VOLUMES)

    def storm(self) -> None:
        say(f"\n5. Send the same detach {DUPLICATES} times at once.")
        before = self.cloud.arrivals(DETACH).total()
        load = Load(
            self.rig, self.endpoint, "detach", 1, ("node-2",), copies=DUPLICATES, streams=DUPLICATES
        )
        self.finish(load, "Detach from node-2")
        say(f"   Calls that reached a replica: {self.cloud.arrivals(DETACH).total() - before}.")
        self.expect_attached("node-2", VOLUMES - 1)


def main() -> int:
    with Rig() as rig:
        demo = Demo(rig)
        say("csimux, with only --state-dir set, serves one CSI socket for replicas a, b and c.")
        say(f"Each call takes a replica {DELAY_MS} ms. The client retries only where it says so.")
        demo.calm()
        demo.kill()
        demo.freeze()
        demo.kill_front()
        demo.storm()
        say(f"\n{demo.calls} calls. Only the {demo.cut_off} whose csimux was killed failed.")
    return 0


if __name__ == "__main__":
    run_main(main)
