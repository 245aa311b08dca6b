"""Seeded workloads, and a healthy driver whose answers depend on what it has done so far."""
import collections
import dataclasses
import random
from typing import NamedTuple

from . import csi
from .frames import CODE_NAMES, message

PUBLISH, UNPUBLISH = "ControllerPublishVolume", "ControllerUnpublishVolume"
CREATE, DELETE, EXPAND = "CreateVolume", "DeleteVolume", "ControllerExpandVolume"
SNAPSHOT, DELETE_SNAPSHOT = "CreateSnapshot", "DeleteSnapshot"
READ, UNKNOWN = "ControllerGetVolume", "NotInventedYet"
MIX = {PUBLISH: 12, UNPUBLISH: 9, CREATE: 2, DELETE: 1, EXPAND: 2, SNAPSHOT: 4, DELETE_SNAPSHOT: 1,
       READ: 1, UNKNOWN: 1}

# Each volume's access mode for each node: 1 is SINGLE_NODE_WRITER, and 3 to 5 are the MULTI_NODE
# ones. Since the mode follows from volume and node, a line of /status tells the whole request.
MODES = {"single": {"n1": 1, "n2": 1, "n3": 1},
         "multi": {"n1": 3, "n2": 4, "n3": 5},
         "mixed": {"n1": 1, "n2": 5, "n3": 5}}
CODE_NUMBERS = {name: number for number, name in CODE_NAMES.items()}


class Op(NamedTuple):
    """What a call asks for. Equal ones make identical requests."""
    method: str
    volume: str
    node: str = ""

    @property
    def mode(self):
        return MODES[self.volume.split(".")[0]][self.node]

    @property
    def multi_node(self):
        return self.mode in (3, 4, 5)

    @property
    def subject(self):
        """The volume, name or snapshot that it changes, if any. Each ends in the volume's id."""
        if self.method in (READ, UNKNOWN):
            return None
        prefixes = {CREATE: "name:", SNAPSHOT: "snapshot-name:", DELETE_SNAPSHOT: "snapshot:"}
        return prefixes.get(self.method, "") + self.volume

    @property
    def request(self):
        if self.method == PUBLISH:
            capability = csi.field(3, b"\x08" + csi.varint(self.mode))
            return csi.publish(self.volume, self.node, extra=csi.field(3, capability))
        if self.method == UNPUBLISH:
            return csi.unpublish(self.volume, self.node)
        if self.method == SNAPSHOT:
            method, source = csi.controller(SNAPSHOT, self.volume)
            return csi.Request(method, source + csi.field(2, self.subject))
        return csi.controller(self.method, self.subject or self.volume)

    def __repr__(self):
        return " ".join(self).strip()


class Step(NamedTuple):
    action: str  # "start", "finish" or "give up"
    number: int
    op: Op


def schedule(seed, calls):
    """Each call starts and finishes once, and some callers give up in between."""
    dice, steps, running, numbers = random.Random(seed), [], {}, list(range(calls))

    def new_op():
        if running and dice.random() < 0.25:
            return dice.choice(list(running.values())[-2:])  # a retry
        method, = dice.choices(list(MIX), MIX.values())
        volume, = dice.choices(list(MODES), weights)
        nodes = {PUBLISH: [*MODES[volume]], UNPUBLISH: [*MODES[volume]] * 2 + [""]}
        return Op(method, volume, dice.choice(nodes.get(method, [""])))

    weights = dice.sample([1, 2, 6], 3)
    while numbers or running:
        if numbers and dice.random() * 7 >= len(running):
            number = numbers.pop(0)
            running[number] = new_op()
            steps.append(Step("start", number, running[number]))
            continue
        if dice.random() < 0.2:
            number = dice.choice(list(running)[-2:])  # the newest are the likeliest to be queued
            steps.append(Step("give up", number, running[number]))
        else:
            pace = [0.4 if op.method == SNAPSHOT else 1 for op in running.values()]
            number, = dice.choices(list(running), pace)
            steps.append(Step("finish", number, running.pop(number)))
    return steps


def lock_volume(op):
    """A snapshot has a lock of its own."""
    return ("snapshot", op.volume) if op.method in (SNAPSHOT, DELETE_SNAPSHOT) else op.volume


def lock_volume_for_snapshots_too(op):
    return op.volume if op.method == SNAPSHOT else lock_volume(op)


def lock_volume_and_node(op):
    return lock_volume(op), op.node


LOCKS = {"volume": lock_volume, "source": lock_volume_for_snapshots_too,
         "node": lock_volume_and_node}


@dataclasses.dataclass
class Disk:
    exists: bool = True
    has_snapshot: bool = False
    attachments: dict = dataclasses.field(default_factory=dict)  # node: whether it would share

    def apply(self, op):
        """Returns the status code. A call that fails changes nothing."""
        if op.method in (PUBLISH, EXPAND, READ) and not self.exists:
            return "NOT_FOUND"
        if op.method == PUBLISH:
            others = [shares for node, shares in self.attachments.items() if node != op.node]
            if others and not (op.multi_node and all(others)):
                return "FAILED_PRECONDITION"
            self.attachments[op.node] = op.multi_node
        elif op.method == UNPUBLISH:
            self.attachments = {node: shares for node, shares in self.attachments.items()
                                if op.node not in ("", node)}
        elif op.method in (CREATE, DELETE):
            if op.method == DELETE and self.attachments:
                return "FAILED_PRECONDITION"
            self.exists = op.method == CREATE
        elif op.method in (SNAPSHOT, DELETE_SNAPSHOT):
            if op.method == SNAPSHOT and not (self.exists or self.has_snapshot):
                return "NOT_FOUND"
            self.has_snapshot = op.method == SNAPSHOT
        return "OK"


@dataclasses.dataclass(eq=False)
class Attempt:
    """One arrival at the driver."""
    number: int  # of the call that it was sent for
    op: Op
    stream: object = dataclasses.field(repr=False)
    code: str = "ABORTED"
    changed_disk: bool = False
    lock_holder: "Attempt | None" = None


class Driver:
    """Answers ABORTED at once if the call's lock is taken. Otherwise it acts at once, and keeps
    the lock and the answer until `finish`, even if the call is cancelled.

    It does all this in the test's thread, and each answer names its attempt in a trailer."""

    def __init__(self, replica, lock):
        self._replica, self._lock, self._read = replica.hold(), lock, len(replica.calls)
        self._disks = collections.defaultdict(Disk)
        self.attempts, self.running = [], []

    def take_arrivals(self, ops):
        """`ops` has each call that was started, by its number. Returns the new attempts."""
        known = len(self.attempts)
        for stream in self._replica.calls[self._read + known:]:
            number = int(stream.blocks[0]["call-number"])
            assert stream.request == ops[number].request
            self._take(Attempt(number, ops[number], stream))
        return self.attempts[known:]

    def _take(self, attempt):
        op, disk = attempt.op, self._disks[attempt.op.volume]
        self.attempts.append(attempt)
        for other in self.running:
            if op.subject and other.op.subject and self._lock(op) == self._lock(other.op):
                attempt.lock_holder = other
                self._answer(attempt)
                return
        before = repr(disk)
        attempt.code = disk.apply(op)
        attempt.changed_disk = repr(disk) != before
        self.running.append(attempt)

    def finish(self, attempt):
        self.running.remove(attempt)
        self._answer(attempt)

    def _answer(self, attempt):
        trailers = {"attempt": str(self.attempts.index(attempt))}
        if attempt.code != "OK":
            status = {"grpc-status": str(CODE_NUMBERS[attempt.code])}
            attempt.stream.finish_early({**status, **trailers})
            return
        created = csi.field(1, csi.field(2, attempt.op.volume))
        attempt.stream.begin(message(created if attempt.op.method == CREATE else b""))
        attempt.stream.finish(trailers)
