"""Real processes under seeded faults. The seed fixes each actor's choices, but not their timing."""
import contextlib
import http.client
import random
import re
import threading
import time
from collections import Counter
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

import history
import pytest
from claims import HiddenClaims
from cluster import Cluster, Operator
from harness.system import until
from harness.world import World
from history import DROPPED, Call, Effect
from movers import EXPECTED, UNANSWERED, Mover
from settings import REPAIRING, SECONDS, SEED, VOLUMES

# A run goes on past its time until it has had each of these.
MUST_HAPPEN = ["replays", "fences", "coalesced_calls", "ledger_conflicts", "ledger_failures", "repairs_mended"]
WARM_UP = 60  # seconds in which a front's memory may still grow


@pytest.fixture
def world():
    with World() as made:
        yield made


def dice(name):
    return random.Random(f"{SEED} {name}")


class Storm:
    def __init__(self, world, drop_rate=0, claims=None, **flags):
        self.cluster = Cluster(world, "nomad" if int(SEED) // 2 % 2 else "kubernetes", **flags)
        self.movers = [Mover(self.cluster.fronts, claims or self.cluster.claims, volume, dice(volume), drop_rate)
                       for volume in VOLUMES]

    @contextlib.contextmanager
    def raging(self, only=None):
        """Yields a function that lets some seconds pass."""
        cluster, stopping = self.cluster, threading.Event()
        victims = cluster.sites + ([] if only else [
            *cluster.fronts, cluster.store, Operator(cluster, dice("choices"))])

        def let_pass(seconds):
            for actor in wait(actors, seconds, FIRST_EXCEPTION).done:
                actor.result()

        with ThreadPoolExecutor(len(VOLUMES) + len(victims)) as pool:
            actors = [pool.submit(mover.run, stopping) for mover in self.movers]
            actors += [pool.submit(cluster.afflict, victim, only, dice(victim.name), stopping)
                       for victim in victims]
            try:
                yield let_pass
            finally:
                stopping.set()
        let_pass(0)

    def codes(self):
        return Counter(call.code for mover in self.movers for call in mover.calls if call.code not in (None, DROPPED))

    def has_shown_enough(self):
        codes = self.codes()
        return codes["OK"] > codes.total() / 2 and self.cluster.counts().keys() >= set(MUST_HAPPEN)

    def violations(self):
        # An OK is in the journal before it is told, and a call is on record before it is sent.
        now = time.monotonic()
        effects = history.read_journal(self.cluster.journal.read_text())
        return [(*broken, mover.volume) for mover in self.movers
                for broken in history.violations(mover.recorded(now), effects[mover.volume])]


def resident_kib(mux):
    return int(re.search(r"VmRSS:\s*(\d+)", mux.proc("status").read_text())[1])


def descriptors_at_rest(mux, store):
    """The store hangs up first, as whichever front has audited keeps some idle connections to it."""
    store.api.drop_connections()
    return min(mux.descriptors() for _ in range(100))  # with no status request open


def test_an_ok_that_the_provider_never_saw_is_caught():
    calls = [Call("attach", "n", 1, 2, "OK"), Call("detach", "n", 3, 4, "OK")]
    effects = [Effect(1, 1.5, "attach", "n", "OK")]
    assert list(history.violations(calls, effects)) == [("OK without the effect", calls[1])]


def test_an_ok_for_what_was_so_already_must_stay_true():
    calls = [Call("detach", "n", 3, 4, "OK")]
    late = Effect(1, 5, "attach", "n", "OK")
    assert list(history.violations(calls, [])) == []
    assert list(history.violations(calls, [late])) == [("late attach", (calls[0], late))]


@pytest.mark.parametrize("operation, opposite", [("attach", "detach"), ("detach", "attach")])
def test_a_retry_may_share_an_answer_only_while_it_is_true(operation, opposite):
    first, retry = Call(operation, "n", 1, 2, "CANCELLED"), Call(operation, "n", 5, 6, "OK")
    done, undone = Effect(1, 1.5, operation, "n", "OK"), Effect(2, 3.5, opposite, "n", "OK")

    def broken(calls, effects):
        return [kind for kind, _ in history.violations(calls, effects)]

    assert broken([first, retry], [done]) == []
    assert broken([first, retry], [done, undone]) == [f"late {opposite}"]
    between = Call(opposite, "n", 3, 4, "OK")
    assert broken([first, between, retry], [done, undone]) == ["OK without the effect"]


def test_a_repair_may_take_only_a_disk_whose_claim_was_dropped():
    attach, drop = Call("attach", "n", 1, 2, "OK"), Call("detach", "n", 3, 3, DROPPED)
    again = Call("attach", "n", 4, 5, "OK")
    effects = [Effect(1, 1.5, "attach", "n", "OK"), Effect(2, 6, "detach", "n", "OK")]
    assert list(history.violations([attach, drop], effects)) == []
    assert list(history.violations([attach, drop, again], effects)) == [("late detach", (again, effects[1]))]


def test_only_a_dropped_claim_explains_a_refusal():
    drop, refused = Call("detach", "n", 1, 1, DROPPED), Call("attach", "m", 4, 5, "FAILED_PRECONDITION")
    assert list(history.violations([drop, refused], [])) == []
    detach = Call("detach", "n", 2, 3, "OK")
    assert list(history.violations([drop, detach, refused], [])) == [("refused with no cause", refused)]


def test_pulled_disks_are_caught(world):
    storm = Storm(world, claims=HiddenClaims(), **REPAIRING)
    with storm.raging(only=["unready_replica"]) as let_pass:
        until(lambda: let_pass(1) or "late detach" in [kind for kind, _, _ in storm.violations()],
              "a repair to pull a disk", patience=300)


@pytest.mark.parametrize("lacking, flags", [
    ("fence", {"fence_timeout": "0s"}),
    ("shared ledger", {"orchestrator": "off", **dict.fromkeys(
        ["orchestrator_url", "orchestrator_token_file", "ledger"])})])
def test_late_calls_are_caught(world, capsys, lacking, flags):
    storm, found = Storm(world, policy="spread", **flags), Counter()
    with storm.raging(only=["freeze_replica"]) as let_pass:
        for seconds in range(1, 300):
            let_pass(1)
            found = Counter(kind for kind, _, _ in storm.violations())
            if found["late attach"] and found["late detach"]:
                break
    assert set(found) - {"refused with no cause"} == {"late attach", "late detach"}
    with capsys.disabled():
        print(f"\nwith no {lacking}, after {seconds} s: {dict(found)}")


def test_the_promises_hold(world, capsys):
    # Nothing else ends the fence of a killed front's call on a driver that it reached over TCP.
    storm = Storm(world, drop_rate=0.2, policy="spread" if int(SEED) % 2 else "active", fence_timeout="10s",
                  **REPAIRING)
    cluster, front, memory = storm.cluster, storm.cluster.fronts[0].mux, []
    front.wait_metric("connections", len(VOLUMES))
    descriptors = min(descriptors_at_rest(front, cluster.store) for _ in range(3))
    cluster.wait_for_calm()
    with storm.raging() as let_pass:
        for _ in range(10):
            let_pass(SECONDS / 10)
            memory.append(resident_kib(front))
        until(lambda: let_pass(0.2) or storm.has_shown_enough(), f"mostly OKs, and each of {MUST_HAPPEN}",
              patience=120, tolerated=(OSError, http.client.HTTPException))
    cluster.wait_for_calm()
    cluster.cloud.finish()
    until(lambda: not cluster.cloud.attachments(), "every dropped disk to be mended", longest_pause=0.2)
    cluster.cloud.finish()

    codes, counts = storm.codes(), cluster.counts()
    drops = sum(call.code == DROPPED for mover in storm.movers for call in mover.calls)
    with capsys.disabled():
        print(f"\nseed {SEED}, {SECONDS} s: {codes.total()} calls {dict(codes)}",
              f"{cluster.faults.total()} faults {dict(cluster.faults)}",
              f"{sum(mover.moves for mover in storm.movers)} moves, {drops} claims dropped; fronts: {dict(counts)}",
              f"resident KiB: {memory}; descriptors at rest: {descriptors}", sep="\n")

    assert not (broken := storm.violations()), "\n".join(map(str, broken))
    assert set(codes) <= EXPECTED | UNANSWERED
    assert cluster.cloud.attachments() == {}
    assert memory[-1] <= 1.1 * memory[4] or SECONDS / 2 < WARM_UP
    front.until(lambda: descriptors_at_rest(front, cluster.store) <= descriptors, "descriptors to be closed")
    # Leaving `world` stops each csimux, and looks for sanitizer reports, leaks among them.
