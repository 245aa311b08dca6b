"""A replica freezes in a call, and wakes after the next call has come through another front."""
import pytest
from harness import csi
from harness.fleet import (Fleet, first_steps, retry, start_as_far_as_it_goes, wait_fenced,
                           wait_for_reads)
from harness.mux import NOTICE_FREEZES, SETTLE_SOON

# The call that freezes, its opposite, and where the volume must end.
DETACH = csi.unpublish(), csi.publish(), "node-1"
ATTACH = csi.publish(), csi.unpublish(), None
EITHER_CALL = pytest.mark.parametrize("calls", [DETACH, ATTACH], ids=["detach", "attach"])


class Story:
    """The old call freezes on the first of two replicas."""

    def __init__(self, fleet, calls, **flags):
        self.fleet, (self.old, self.opposite, self.wanted) = fleet, calls
        self.sites, self.flags = fleet.sites(2), {**NOTICE_FREEZES, **SETTLE_SOON, **flags}
        self.first = self.another_front()
        self.first.call(self.opposite).ok(by=self.sites[0].replica)

    def another_front(self, **flags):
        return self.fleet.front(*self.sites, **self.flags, **flags)

    def restart_first(self):
        return self.fleet.front(*self.sites, listen=self.first.endpoint, env=self.first.same_state,
                                wait=False, **self.flags)

    def freeze(self):
        self.pending, self.attempt = self.sites[0].catch(self.first, self.old)
        self.sites[0].replica.freeze()

    def fail_over(self):
        self.pending.ok(by=self.sites[1].replica)

    def send_opposite(self, front):
        self.newer = start_as_far_as_it_goes(front, self.opposite)

    def thaw(self):
        """Returns where the volume is, once both calls are over."""
        self.sites[0].wake_and_finish(self.attempt)
        self.newer.ok()
        return self.fleet.world.provider.attached_to()


def through_a_second_front(story):
    second = story.another_front()
    story.freeze()
    story.fail_over()
    second.wait_active(story.sites[1])
    story.send_opposite(second)
    return second


def after_a_kill(story, second=None):
    """The caller retries through the second front, or else through the first one restarted."""
    story.freeze()
    story.first.kill()
    if exporter := story.sites[0].exporter:  # or a new front would take the site for live
        exporter.wait_state("silent", story.sites[0].replica)
    second = second or story.restart_first()
    second.wait_active(story.sites[1])
    retry(second, story.old)
    story.send_opposite(second)
    return second


@EITHER_CALL
def test_a_second_front_waits_for_the_old_call(world, store, exported, calls, stopwatch):
    story = Story(Fleet(world, store, exported), calls)
    second = through_a_second_front(story)
    with stopwatch("from the thaw to the fenced call's answer"):
        assert story.thaw() == story.wanted
    wait_fenced(story.first)
    assert first_steps(story.first, second) == {"exporter" if exported else "awake"}


def assert_still_fenced_after_the_thaw(story, second):
    """For all that this front knows, the other's stream to the replica is open."""
    story.sites[0].wake_and_finish(story.attempt)
    second.wait_state("live", story.sites[0])
    wait_for_reads(second, 3)
    assert second.waits() == ["fence"]


@EITHER_CALL
def test_the_fence_outlives_its_front(world, store, exported, calls, stopwatch):
    story = Story(Fleet(world, store, exported), calls)
    fronts = [after_a_kill(story, story.another_front())]
    if not exported:
        assert_still_fenced_after_the_thaw(story, fronts[0])
        fronts.append(story.restart_first())
    with stopwatch("from the thaw, or the killed front's restart, to the fenced call's answer"):
        assert story.thaw() == story.wanted
    assert first_steps(*fronts) == {"exporter" if exported else "awake"}


def test_if_that_front_never_returns_it_takes_the_exporter_or_the_replicas_end(world, store, exported):
    story = Story(Fleet(world, store, exported), DETACH)
    second = through_a_second_front(story)
    story.first.kill()
    if not exported:
        assert_still_fenced_after_the_thaw(story, second)
        story.sites[0].replica.kill()
    assert story.thaw() == "node-1"
    assert first_steps(second) == {"exporter" if exported else "replica_ended"}


@EITHER_CALL
def test_a_front_restarted_with_no_flags_keeps_the_fence(world, exported, calls, stopwatch):
    story = Story(Fleet(world, None, exported), calls)
    restarted = after_a_kill(story)
    with stopwatch("from the thaw to the fenced call's answer, restarted on its file"):
        assert story.thaw() == story.wanted
    assert first_steps(restarted) == {"exporter" if exported else "awake"}


def test_a_front_restarted_on_a_store_finishes_the_detach(world, store, exported, stopwatch):
    story = Story(Fleet(world, store, exported), DETACH, driver_traits="ordered", settle_time="1h")
    restarted = after_a_kill(story)
    with stopwatch("from the thaw to the fenced call's answer, restarted, on an ordered driver"):
        assert story.thaw() == "node-1"
    assert first_steps(restarted) == ({"exporter"} if exported else {"awake", "same_call"})


@EITHER_CALL
@pytest.mark.parametrize("steps", [through_a_second_front, after_a_kill])
def test_with_no_ledger_in_common_the_old_call_wins(world, exported, calls, steps):
    story = Story(Fleet(world, None, exported), calls, state_dir="off")
    steps(story)
    assert story.thaw() != story.wanted


def disks_after_a_frozen_create(fleet):
    a, b = fleet.sites(2)
    first, second = fleet.fronts(a, b, **NOTICE_FREEZES, **SETTLE_SOON)
    pending, attempt = a.catch(first, csi.create())
    a.replica.freeze()
    pending.cancel()
    second.wait_active(b)
    disk = csi.created_id(retry(second, csi.create()))
    assert fleet.world.provider.disks() == [disk]
    first.wait_active(b)
    delete = start_as_far_as_it_goes(second, csi.delete(disk))
    a.wake_and_finish(attempt)
    delete.ok()
    assert first.metric("fences_expired_total") == second.metric("fences_expired_total") == 0
    return fleet.world.provider.disks()


def test_a_frozen_create_leaves_no_disk_behind(world, store, exported):
    assert disks_after_a_frozen_create(Fleet(world, store, exported)) == []


def test_with_no_ledger_in_common_a_frozen_create_leaves_one(world, exported):
    assert len(disks_after_a_frozen_create(Fleet(world, None, exported))) == 1
