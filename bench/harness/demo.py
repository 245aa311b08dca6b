"""Moves volumes through csimux while replicas and csimux itself fail, and tells what happened."""

from .cloud import DETACH
from .demo_stage import DELAY_MS, SETTLE, SETTLE_SECONDS, SLOW_SECONDS, VOLUMES, Stage, say
from .load import Load
from .proxies import Proxy, start_csimux
from .rig import Rig, run_main
from .stores import fake_ledger

DUPLICATES = 100


class OneFront(Stage):
    def __init__(self, rig: Rig) -> None:
        super().__init__(rig, slow_first=True)
        self.front = self.start_front()
        self.endpoint = self.front.endpoint

    def start_front(self) -> Proxy:
        return start_csimux(self.rig, self.backends, *SETTLE)

    def calm(self) -> None:
        say(f"\n1. Attach {VOLUMES} volumes.")
        self.finish(self.start("attach", "node-2"), "Attach to node-2")
        self.expect_attached("node-2", VOLUMES)

    def kill(self) -> None:
        say("\n2. Detach and re-attach them, and kill the active replica on the way.")
        load, victim = self.start_and_catch("detach", "node-2")
        victim.process.kill()
        say(f"   Killed replica {victim.name}. The cloud has its {VOLUMES} detaches, and carries on.")
        self.finish(load, "Detach from node-2")
        say(f"   An attach now would be undone by {victim.name}'s detach, so csimux makes it wait.")
        self.finish(self.start("attach", "node-2"), "Attach to node-2")
        self.expect_attached("node-2", VOLUMES)

    def kill_front(self) -> None:
        say("\n3. The same again, but freeze the active replica, and kill and restart csimux.")
        load, sleeper = self.start_and_catch("detach", "node-2")
        sleeper.process.freeze()
        self.front.process.kill()
        say(f"   Froze replica {sleeper.name} with {VOLUMES} detaches in flight. Killed csimux.")
        lost = self.lose_callers(load)
        self.front = self.start_front()
        say(f"   {lost} callers lost their connection. Restarted csimux, and they retry.")
        self.finish(self.start("detach", "node-2"), "Detach from node-2")
        self.attach_behind(sleeper, sleeper.process.thaw, "Thawed")

    def storm(self) -> None:
        say(f"\n4. Send the same detach {DUPLICATES} times at once.")
        before = self.cloud.arrivals(DETACH).total()
        load = Load(
            self.rig, self.endpoint, "detach", 1, ("node-2",), copies=DUPLICATES, streams=DUPLICATES
        )
        self.finish(load, "Detach from node-2")
        say(f"   Calls that reached a replica: {self.cloud.arrivals(DETACH).total() - before}.")
        self.expect_attached("node-2", VOLUMES - 1)


class TwoFronts(Stage):
    def __init__(self, rig: Rig) -> None:
        super().__init__(rig)
        # Under Nomad a fenced call is soon sent back, and this client does not retry it.
        self.store = fake_ledger(rig, "kubernetes")
        self.first, self.second = (
            start_csimux(rig.host(), self.backends, *SETTLE, ledger=self.store) for _ in range(2)
        )

    def freeze_store(self) -> None:
        say(f"\n5. Attach {VOLUMES} new volumes, and move them while the store hangs.")
        self.endpoint = self.first.endpoint
        self.finish(self.start("attach", "node-1"), "Attach to node-1 through front 1")
        self.store.freeze()
        load = self.start_and_see_held("detach", "node-1")
        say("   Froze the store. Front 1 cannot enter the detaches, and after 1 s has sent none.")
        self.store.thaw()
        say("   Thawed the store.")
        self.finish(load, "Detach from node-1 through front 1")
        self.endpoint = self.second.endpoint
        self.finish(self.start("attach", "node-2"), "Attach to node-2 through front 2")
        self.expect_attached("node-2", VOLUMES)

    def lose_front(self) -> None:
        say("\n6. Detach and re-attach them. Freeze the active replica, and lose front 1 for good.")
        self.endpoint = self.first.endpoint
        load, sleeper = self.start_and_catch("detach", "node-2")
        sleeper.process.freeze()
        self.first.process.kill()
        say(f"   Froze replica {sleeper.name} with {VOLUMES} detaches in flight. Killed front 1.")
        say(f"   {self.lose_callers(load)} callers lost their connection, and retry at front 2.")
        self.endpoint = self.second.endpoint
        self.finish(self.start("detach", "node-2"), "Detach from node-2")
        say("   Front 2 knows of front 1's detaches only from the ledger.")
        self.attach_behind(sleeper, sleeper.process.kill, "Killed")


def main() -> int:
    with Rig() as rig:
        one = OneFront(rig)
        say("csimux serves one CSI socket for replicas a, b and c of a simulated driver.")
        say(f"The cloud takes {SLOW_SECONDS} s over a call of a's, and {DELAY_MS} ms over any other.")
        say(f"So --settle-time is cut to {SETTLE_SECONDS} s. The client retries only where it says so.")
        one.calm()
        one.kill()
        one.kill_front()
        one.storm()
    with Rig() as rig:
        two = TwoFronts(rig)
        say("\nNow two fronts, with three new replicas, share a ledger in a ConfigMap.")
        say("The store is the tests' stand-in for Kubernetes' API. No cluster is running.")
        two.freeze_store()
        two.lose_front()
    calls, cut_off = one.calls + two.calls, one.cut_off + two.cut_off
    say(f"\n{calls} calls. Only the {cut_off} whose csimux was killed failed.")
    return 0


if __name__ == "__main__":
    run_main(main)
