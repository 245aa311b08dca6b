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
            if (effect.sequence > own[-1].sequence and effect.time < revoked
                    and effect.operation != call.operation):
                yield f"late {effect.operation}", (call, effect)
