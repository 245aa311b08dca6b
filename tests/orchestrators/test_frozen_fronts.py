"""A front freezes with a detach that it has not sent, and wakes after the volume is back in use."""
import time

import pytest
from harness import csi
from harness.fleet import Fleet
from harness.orchestrator import sleep_until
from harness.system import until


def in_hand(front, site):
    """The detach waits in the volume's queue, behind a call that ends during the freeze."""
    _, attempt = site.catch(front, csi.controller("ControllerExpandVolume"))
    detach = front.enqueue(csi.unpublish())
    front.freeze()
    attempt.answer()
    until(lambda: attempt.finished)
    return detach


def unread(front, site):
    client = front.raw()
    client.sync()
    front.freeze()
    return client.start(csi.unpublish())


def answer_after_the_thaw(fleet, freeze_with_detach, seconds):
    [site] = fleet.sites(1)
    first, second = fleet.fronts(site)
    first.call(csi.publish()).ok()
    if fleet.store:  # the answer comes first, and an entry left in the record would fence
        until(lambda: '"ids"' not in fleet.store.record(), "the entry to be struck out")
    detach = freeze_with_detach(first, site)
    thaw_at = time.monotonic() + seconds
    second.call(csi.unpublish()).ok()
    second.call(csi.publish()).ok()
    sleep_until(thaw_at)
    first.thaw()
    return first, detach.answer()


@pytest.mark.parametrize("seconds", [0, 2], ids=["at-once", "after-a-while"])
@pytest.mark.parametrize("where", [in_hand, unread])
def test_its_detach_is_refused(world, store, exported, where, seconds):
    first, answer = answer_after_the_thaw(Fleet(world, store, exported), where, seconds)
    assert world.provider.attached_to() == "node-1"
    answer.own_failure("ABORTED", "stale", retryable=False)
    assert first.metric("stale_calls_total") == 1


@pytest.mark.parametrize("where", [in_hand, unread])
def test_with_no_ledger_in_common_it_pulls_the_disk(world, where):
    _, answer = answer_after_the_thaw(Fleet(world, None), where, 0)
    assert (answer.code, world.provider.attached_to()) == ("OK", None)
