"""Never worse than the driver alone: the same seeded steps, direct and through csimux.

No call that succeeds direct may fail through csimux. Taken call by call, that cannot hold of any
queue. Direct, a second call on a busy volume gets ABORTED and does nothing; csimux runs it later.
If it was a delete, the next attach then rightly fails. So each schedule goes through csimux twice:

1. With only the calls that succeed direct. The others changed nothing there, so the driver is asked
   for the same work. Every call must succeed, and nothing is excused.
2. Whole. Every answer must be the driver's own, to an identical request, and given after the call
   began. A call that succeeded direct may fail only if `excuse` can name the call that made the two
   runs differ.

After every step of both, each call that is not at the driver must show in /status, with a reason
that the reference lists and that `Rules` finds true. The test holds all other calls meanwhile, so a
needless wait does not pass by itself: it lasts until the test's patience runs out.

DIFFERENTIAL_SEEDS=100-300 runs seeds 100 to 299.
"""
import collections
import functools
import itertools
import os
import re
from typing import NamedTuple

import pytest
from harness import csi
from harness.fake_stores import FakeNomad
from harness.frames import CANCEL, RawClient, dial
from harness.system import ROOT, until
from harness.workload import (CREATE, DELETE, LOCKS, MIX, PUBLISH, READ, SNAPSHOT, UNKNOWN,
                              UNPUBLISH, Driver, Op, schedule)

SEEDS = range(*map(int, os.environ.get("DIFFERENTIAL_SEEDS", "0-3").split("-")))
CALLS = 40
ATTACHMENTS = PUBLISH, UNPUBLISH
SHARED = *ATTACHMENTS, CREATE  # these outlive their callers, and a retry joins them


@functools.cache
def documented_waits():
    text = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    table = text.split("\n| `waiting_for` |")[1].split("\n\n")[0]
    return {None if word == "null" else word for word in re.findall(r"^\| `(\w+)`", table, re.M)}


class Listed(NamedTuple):
    """A mutating call in /status."""
    op: Op
    callers: int
    waiting_for: str | None


class Rules:
    """Which calls have to wait for which, going only by what the driver has seen."""

    def __init__(self):
        self.multi_node = set()  # volumes, by the mode last published
        self.turned_away = set()  # ops that met the driver's lock, and are not over

    def note_finished(self, attempt):
        op = attempt.op
        self.turned_away.discard(op)
        if attempt.code != "OK":
            return
        if op.method == PUBLISH and op.multi_node:
            self.multi_node.add(op.volume)
        elif op.method in (PUBLISH, DELETE) or op == Op(UNPUBLISH, op.volume):
            self.multi_node.discard(op.volume)  # with no attachment left, the mode is unknown

    def _is_for_one_of_many(self, op):
        if op.method == PUBLISH:
            return op.multi_node
        return op.method == UNPUBLISH and op.node and op.volume in self.multi_node

    def may_pass(self, op, other):
        return op.subject != other.subject or (
            op.node != other.node and all(map(self._is_for_one_of_many, (op, other))))

    def to_follow(self, op, earlier):
        """The `earlier` ops that it has to wait for. One that was turned away goes alone."""
        return [other for other in earlier if not self.may_pass(op, other)
                or (op.subject == other.subject and self.turned_away & {op, other})]


class Run:
    """One schedule, played through `hops`: each csimux between the client and the driver."""

    def __init__(self, client, replica, lock, hops=(), seen=None):
        self.client, self.hops, self.driver = client, hops, Driver(replica, lock)
        self.seen, self.rules = collections.Counter() if seen is None else seen, Rules()
        self.ops, self.streams, self.gave_up, self.over_at_start = {}, {}, set(), {}

    def play(self, steps, name, patient=False):
        """A `patient` caller gives up only once its call is at the driver."""
        for action, number, op in steps:
            print(name, action, number, op)
            if action == "start":
                self._start(number, op._replace(volume=f"{op.volume}.{name}"))
            elif action == "finish":
                self._finish(number)
            else:
                self._give_up(number, patient)
        while self.driver.running:
            self._let_finish(self.driver.running[0])
        assert not self._callers()
        assert [hop.metric("fences_total") for hop in self.hops] == [0] * len(self.hops)
        return self

    def _start(self, number, op):
        self.over_at_start[number] = set(self.driver.attempts) - set(self.driver.running)
        self.ops[number] = op
        self.streams[number] = self.client.start(op.request, {"call-number": str(number)})
        self._settle(newcomer=op)

    def _finish(self, number):
        """Whatever it waits behind finishes first. So no later step overtakes its answer, just as
        an orchestrator would not act on an answer that it has yet to get."""
        while number in self._callers() and not self._running(number):
            self._let_finish(self._next_in_the_way_of(number))
        for attempt in self._running(number):
            self._let_finish(attempt)

    def _give_up(self, number, patient):
        while patient and number in self._callers() and not self._running(number):
            self._let_finish(self._next_in_the_way_of(number))
        if number in self._callers():
            self.seen["gave up at the driver" if self._running(number) else "gave up waiting"] += 1
            self.gave_up.add(number)
            self.streams[number].reset(CANCEL)
            self._settle()

    def _let_finish(self, attempt):
        if attempt in self._awaited():
            self.rules.note_finished(attempt)
        self.driver.finish(attempt)
        self._settle()

    def _callers(self):
        return [number for number, stream in self.streams.items()
                if not stream.ended and number not in self.gave_up]

    def _running(self, number):
        return [attempt for attempt in self.driver.running if attempt.number == number]

    def _awaited(self):
        """The driver's work that csimux waits for."""
        return [attempt for attempt in self.driver.running
                if attempt.number not in self.gave_up or attempt.op.method in SHARED]

    def _next_in_the_way_of(self, number):
        op = self.ops[number]
        ahead = [attempt for attempt in self._awaited() if attempt.op.subject == op.subject]
        return min(ahead, key=lambda attempt: attempt.op != op)

    def _settle(self, newcomer=None):
        """Waits until nothing more can happen without the test."""
        lists = until(lambda: [self._look(newcomer)], "every wait to have a true reason",
                      tolerated=Unexplained)[0]
        self.rules.turned_away &= {call.op for calls in lists for call in calls}
        if newcomer and lists:
            self._count(newcomer, lists[0])

    def _look(self, newcomer):
        # The test's own facts come first: a status may be newer than they are, but never older.
        self.rules.turned_away |= {attempt.op for attempt in self.driver.take_arrivals(self.ops)
                                   if attempt.lock_holder}
        callers = self._callers()
        for number in callers:
            expect(self._running(number) or (self.hops and self.ops[number].subject),
                   f"call {number} is not at the driver")
        lists = [self._listed(hop) for hop in self.hops]
        if not lists:
            return lists

        waiting = [self.ops[number] for number in callers if self.ops[number].subject]
        expect_same(waiting, [call.op for call in lists[0] for _ in range(call.callers)], "callers")
        started = iter(self.ops.values())
        expect(all(call.op in started for call in lists[0]), f"out of order: {lists[0]}")
        onward = [[call.op for call in calls] for calls in lists[1:]]
        onward.append([attempt.op for attempt in self._awaited() if attempt.op.subject])
        for calls, arrived in zip(lists, onward):
            self._check_waits(calls)
            expect_same(arrived, [call.op for call in calls if not call.waiting_for], "calls sent")
        if newcomer and newcomer.method in SHARED and max(self.ops) in callers:
            self._check_joining(newcomer, lists[0])
        return lists

    def _check_joining(self, newcomer, calls):
        ops = [call.op for call in calls]
        at = max(at for at, op in enumerate(ops) if op == newcomer)
        expect(all(self.rules.may_pass(newcomer, op) for op in ops[at + 1:]),
               f"{newcomer} joined a call ahead of {ops[at + 1:]}")
        is_apart = at == len(ops) - 1 and calls[at].callers == 1
        expect(not is_apart or self.rules.to_follow(newcomer, ops[:at])[-1:] != [newcomer],
               f"{newcomer} waits behind an identical call")

    def _listed(self, hop):
        calls = []
        for call in hop.status()["calls"]:
            word, method = call["waiting_for"], call["method"]
            assert word in documented_waits(), call
            op = Op(method, (call["volume"] or "").split(":")[-1], call["node"] or "")
            assert self._can_be_true(word, op), call
            if method in MIX.keys() - {READ, UNKNOWN}:
                calls.append(Listed(op, call["callers"], word))
        return calls

    def _can_be_true(self, word, op):
        """With one front and one live replica, most reasons never are."""
        if word == "ledger":
            return op.method in (*SHARED, DELETE)
        if word == "repair":  # for the claims, if the disk may have a twin
            return op.method == UNPUBLISH
        return word in (None, "queue", "stream")

    def _check_waits(self, calls):
        for at, call in enumerate(calls):
            earlier = [other.op for other in calls[:at]]
            # The test holds up no ledger or stream, so a wait for one of those has to end.
            expect(call.waiting_for in (None, "queue"), f"{call} still waits")
            expect(not call.waiting_for or self.rules.to_follow(call.op, earlier),
                   f"{call.op} is queued, but may pass all of {earlier}")

    def _count(self, newcomer, calls):
        number, seen = max(self.ops), self.seen
        if number not in self._callers() or not newcomer.subject:
            return
        beside = [each.op for each in self._awaited()
                  if each.op.volume == newcomer.volume and each.op != newcomer]
        if self._running(number):
            seen["side by side"] += any(op.subject == newcomer.subject for op in beside)
            seen["beside a snapshot"] += newcomer.method in ATTACHMENTS and any(
                op.method == SNAPSHOT for op in beside)
        elif [call for call in calls if call.op == newcomer][-1].callers > 1:
            seen[f"joined a {newcomer.method}"] += 1
        else:
            seen["queued"] += 1
            seen["queued after meeting the lock"] += any(
                attempt.number == number for attempt in self.driver.attempts)

    def answered_by(self):
        """For each caller that stayed, the attempt whose answer it got."""
        found = {}
        for number in self.streams.keys() - self.gave_up:
            answer = self.streams[number].answer()
            assert "attempt" in answer.trailers, f"csimux failed call {number}: {answer}"
            attempt = found[number] = self.driver.attempts[int(answer.trailers["attempt"])]
            assert (answer.code, self.ops[number]) == (attempt.code, attempt.op)
            assert attempt not in self.over_at_start[number], f"call {number} got an old answer"
        return found


class Unexplained(Exception):
    """A fault if it lasts. For a moment, it is only a message on its way."""


def expect(condition, complaint):
    if not condition:
        raise Unexplained(complaint)


def expect_same(known, listed, what):
    expect(sorted(known) == sorted(listed), f"the {what} are {known}, but /status has {listed}")


def excuse(failure, direct, through):
    """Why the driver could refuse, through csimux, a call that it had carried out direct."""
    failed_direct = {attempt.number for attempt in direct.driver.attempts if attempt.code != "OK"}
    if holder := failure.lock_holder:
        # Had csimux been waiting for the holder in this call's own queue, it should have waited on.
        unseen = holder.op.subject != failure.op.subject or (
            holder.number in through.gave_up and holder.op.method not in SHARED)
        return unseen and holder.number in failed_direct and "locked by a call that failed direct"

    earlier = list(itertools.takewhile(lambda each: each is not failure, through.driver.attempts))
    if any(each.changed_disk and each.number in failed_direct
           and each.op.volume == failure.op.volume for each in earlier):
        return "changed by a call that failed direct"
    locked_out = {each.number for each in earlier
                  if each.lock_holder and excuse(each, direct, through)}
    ran = {each.number for each in earlier if not each.lock_holder}
    missing = (through.gave_up | locked_out) - ran
    return any(each.changed_disk and each.number in missing and each.number < failure.number
               and through.ops[each.number].volume == failure.op.volume
               for each in direct.driver.attempts) and "missing a call given up or locked out"


def alone(world, replica):
    return [world.mux(replica)]


def exported(world, replica):
    exporter = world.exporter(replica)
    return [world.front(exporter), exporter]


def shared_ledger(world, replica):
    store = FakeNomad(world)
    front = world.mux(replica, env=store.env(), **store.flags)
    front.wait_metric("ledger_reachable", 1)
    return [front]


@pytest.mark.parametrize("lock", LOCKS)
@pytest.mark.parametrize("layout", [alone, exported, shared_ledger])
def test_csimux_is_never_worse_than_the_driver_alone(world, layout, lock):
    bare, replica = world.raw_replica(), world.raw_replica()
    hops = layout(world, replica)
    bare_client, client = world.closing(RawClient(dial(bare.endpoint), {})), hops[0].raw()
    client.call(csi.read()).ok()  # the pause just after start is over
    seen = collections.Counter()

    for seed in SEEDS:
        steps = schedule(seed, CALLS)
        direct = Run(bare_client, bare, LOCKS[lock]).play(steps, f"{seed}-direct")
        succeeded = {each.number for each in direct.driver.attempts if each.code == "OK"}

        pruned = Run(client, replica, LOCKS[lock], hops, seen).play(
            [step for step in steps if step.number in succeeded], f"{seed}-pruned", patient=True)
        assert [each for each in pruned.answered_by().values() if each.code != "OK"] == []

        whole = Run(client, replica, LOCKS[lock], hops, seen).play(steps, f"{seed}-whole")
        for number, attempt in whole.answered_by().items():
            if number in succeeded and attempt.code != "OK":
                reason = excuse(attempt, direct, whole)
                assert reason, f"call {number} succeeded direct, but through csimux got {attempt}"
                seen[reason] += 1
            elif attempt.code == "OK":
                seen["OK in both" if number in succeeded else "OK only through csimux"] += 1

    print(dict(seen))
    wanted = ["queued", f"joined a {PUBLISH}", f"joined a {UNPUBLISH}", "gave up waiting",
              "gave up at the driver", "OK only through csimux",
              "side by side" if lock == "node" else "queued after meeting the lock"]
    wanted += ["beside a snapshot"] * (lock != "source")
    assert [case for case in wanted if not seen[case]] == []
