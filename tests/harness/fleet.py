"""Several fronts over the same replicas, and the steps that their scenarios share."""
import functools
import re

from .mux import NOTICE_FREEZES
from .system import until

# No fence may end by the clock, and a fenced caller stays to see how it does end.
PATIENT = {"fence_timeout": "1h", "fence_hold": "1m", "probe_interval": "100ms"}


class Site:
    """A replica that acts as real drivers do, and its exporter if it has one."""

    def __init__(self, fleet, place=None, endpoint=None):
        self._fleet, self._place, self.exporter = fleet, place, None
        self.replica = fleet.world.replica(endpoint, locks=True, provisions=True)
        self._state = fleet.world.mkdir(f"state-{self.replica.name}")
        self.endpoint = "tls://127.0.0.1:0" if fleet.exported else self.replica.endpoint
        if fleet.exported:
            self.start_exporter()

    def start_exporter(self):
        fleet = self._fleet
        self.exporter = fleet.world.mux(
            self.replica, listen=self.endpoint, env=fleet.env(self._place),
            state_dir=self._state, **fleet.identity.flags, **PATIENT, **NOTICE_FREEZES)
        self.endpoint = self.exporter.endpoint

    def catch(self, front, request):
        """Starts a call, and returns it and its attempt, which the replica holds."""
        before = len(self.replica.hold().calls)
        pending = front.start(request)
        attempt = self.replica.received(before + 1)
        self.replica.release()
        return pending, attempt

    def wake_and_finish(self, attempt):
        attempt.answer()
        self.replica.thaw()
        until(lambda: attempt.finished, "the old call to reach the provider")


class Fleet:
    """With no store, each front has a ledger of its own."""

    def __init__(self, world, store, exported=False):
        self.world, self.store, self.exported = world, store, exported

    @functools.cached_property
    def identity(self):
        return self.world.pki.issue("fleet")

    def env(self, place):
        return self.store.env(place) if self.store else {}

    def sites(self, count):
        return [Site(self) for _ in range(count)]

    def front(self, *sites, place=None, env=(), **flags):
        shared = {**(self.store.flags if self.store else {}),
                  **(self.identity.flags if self.exported else {})}
        return self.world.mux(*sites, env={**self.env(place), **dict(env)},
                              **{**PATIENT, **shared, **flags})

    def fronts(self, *sites, **flags):
        """Two, once both can use their ledger."""
        both = [self.front(*sites, **flags) for _ in range(2)]
        for front in both:
            front.wait_metric("ledger_reachable", 1)
        return both


def fenced_volumes(front):
    return sorted(fence["volume"] for fence in front.status()["fences"])


def wait_fenced(front, *volumes):
    front.until(lambda: fenced_volumes(front) == sorted(volumes), f"fences on exactly {volumes}")


def start_as_far_as_it_goes(front, request):
    """Returns once the call has ended, or has met a fence."""
    pending = front.start(request)
    front.until(lambda: pending.done() or "fence" in front.waits(), "an answer or a fence")
    return pending


def retry(front, request):
    """Sends it until it succeeds, as an orchestrator does."""
    def succeeds():
        answer = front.call(request)
        assert answer.code in ("OK", "ABORTED", "UNAVAILABLE"), answer.message
        return answer.code == "OK" and answer

    return until(succeeds, f"{request.method} to succeed")


def proofs(*fronts):
    """What has lifted their fences. The log and the metrics must come to agree on it."""
    def agreed(front):
        counted = {found[1] for name, count in front.metrics().items() if count and (
            found := re.fullmatch(r'csimux_fences_lifted_total\{proof="(\w+)"\}', name))}
        return [counted] * (counted == {line["proof"] for line in front.lines("fence lifted")})

    assert [front.metric("fences_expired_total") for front in fronts] == [0] * len(fronts)
    return set().union(*(front.until(functools.partial(agreed, front), "the same proofs")[0]
                         for front in fronts))


def first_steps(*fronts):
    """What has shown them that a driver had let go, other than each other's word."""
    settling = {line["proof"] for front in fronts for line in front.lines("fence settling")}
    return (proofs(*fronts) | settling) - {"settled", "front"}


def wait_for_reads(front, count):
    """Gives it that many more looks at the ledger, for tests that something does not happen."""
    goal = front.metric("ledger_reads_total") + count
    front.until(lambda: front.metric("ledger_reads_total") >= goal, "more reads of the ledger")
