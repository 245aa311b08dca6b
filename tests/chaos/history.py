"""Judges what callers were told against what the provider's journal says happened."""
import math
from collections import defaultdict
from typing import NamedTuple


class Call(NamedTuple):
    operation: str
    node: str
    started: float
    ended: float
    code: str


class Effect(NamedTuple):
    sequence: int
    time: float
    operation: str
    node: str
    status: str


DROPPED = "DROPPED"  # the code of a detach that was never sent, as its claim went without one
NEVER_ATTACHED = Effect(-1, -math.inf, "detach", "", "OK")


def read_journal(text):
    effects = defaultdict(list)
    for line in text.split("\n")[:-1]:
        time, _, operation, volume, node, status, sequence, _ = line.split()
        effects[volume].append(Effect(int(sequence), float(time), operation, node, status))
    return effects


def violations(calls, effects):
    """Takes one volume's calls, in the order sent. Yields each broken promise and its evidence."""
    for node in {call.node for call in calls}:
        yield from _for_node([call for call in calls if call.node == node],
                             sorted(effect for effect in effects if effect.node == node))
    for index, call in enumerate(calls):
        if call.code == "FAILED_PRECONDITION" and not _was_left_elsewhere(calls[:index], call.node):
            yield "refused with no cause", call


def _was_left_elsewhere(calls, node):
    """Whether a claim on another node was dropped, and no detach from there has succeeded since."""
    last = {call.node: call.code for call in calls if call.operation == "detach" and call.code in ("OK", DROPPED)}
    return any(code == DROPPED for other, code in last.items() if other != node)


def _for_node(calls, effects):
    for index, call in enumerate(calls):
        if index == 0 or call.operation != calls[index - 1].operation:
            first_alike = call
        if call.code != "OK":
            continue
        # A call may share the answer of an identical one, if its opposite was not sent between.
        own = [effect for effect in effects if first_alike.started <= effect.time <= call.ended
               and (effect.operation, effect.status) == (call.operation, "OK")]
        # A driver that finds the volume as it is wanted asks nothing of its provider.
        found = [NEVER_ATTACHED, *(effect for effect in effects
                                   if effect.status == "OK" and effect.time < first_alike.started)][-1]
        own = own or [found] * (found.operation == call.operation)
        if not own:
            yield "OK without the effect", call
            continue
        revoked = next((later.started for later in calls[index:]
                        if later.operation != call.operation), math.inf)
        for effect in effects:
            was_refused_before = effect.status != "OK" and effect.time <= call.ended
            if (effect.sequence > own[-1].sequence and effect.time < revoked and not was_refused_before
                    and effect.operation != call.operation):
                yield f"late {effect.operation}", (call, effect)
