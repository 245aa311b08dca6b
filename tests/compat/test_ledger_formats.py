"""The ledger as the release itself wrote it, in a file and in a store."""
import json

import pytest
from harness import csi
from harness.fake_stores import FakeKubernetes, FakeNomad
from harness.fleet import PATIENT, start_as_far_as_it_goes, wait_for_reads
from harness.mux import run
from harness.system import until


@pytest.fixture(params=[FakeNomad, FakeKubernetes])
def store(request, world):
    return request.param(world)


def front(world, store, replica, binary, **flags):
    mux = world.mux(replica, binary=binary, env=store.env(), **{**PATIENT, **store.flags, **flags})
    mux.wait_metric("ledger_reachable", 1)
    return mux


def version(store):
    return json.loads(store.record())["version"]


def leave_one_of_everything(mux, replica):
    """Three suspects, and a detach, an attach and a create that may still be running."""
    mux.call(csi.publish("held", "node-1")).ok()
    replica.on_call = lambda call: call.fail(9)
    mux.call(csi.publish("held", "node-2"))
    mux.call(csi.unpublish("données 100%"))
    replica.hold()
    before = len(replica.calls)
    creating = mux.start(csi.create("pvc-1"))
    replica.received(before + 1)
    creating.cancel()
    mux.wait_callers(0)
    replica.on_call = lambda call: call.reset(2)
    mux.call(csi.unpublish("doubted"))
    replica.hold()
    before = len(replica.calls)
    mux.start(csi.publish("running"))
    until(lambda: csi.publish("running") in replica.requests[before:])


def contents(mux):
    status = mux.status()
    return ({(each["method"], each["volume"], each["node"], each["replica"]) for each in status["fences"]},
            {(each["volume"], each["node"], each["cause"], each["code"], each["last_attached_to"], each["front"])
             for each in status["suspects"]})


def assert_opens_whole(world, start, released, today):
    a = world.raw_replica()
    old = start(a, released)
    leave_one_of_everything(old, a)
    suspects = contents(old)[1]
    fences = {("ControllerUnpublishVolume", "doubted", "node-1", a.endpoint),
              ("ControllerPublishVolume", "running", "node-1", a.endpoint)}
    assert len(suspects) == 3
    old.kill()

    b = world.raw_replica()
    b.on_call = lambda call: call.answer(csi.field(1, csi.field(2, "vol-9")))
    new = start(b, today)
    assert contents(new) == (fences, suspects)
    new.call(csi.create("pvc-1")).ok()
    new.call(csi.delete("vol-9")).own_failure("ABORTED", "pvc-1")
    new.stop()
    assert not new.lines(level="error")
    assert contents(start(b, today)) == (fences | {("CreateVolume", "vol-9", None, a.endpoint)}, suspects)


def test_its_file_opens_whole(world, released, today):
    state = world.mkdir("state")
    assert_opens_whole(world, lambda replica, binary: world.mux(
        replica, binary=binary, state_dir=state, fence_hold="0s", demote_after="off"), released, today)
    assert json.loads((state / "ledger").read_text().splitlines()[0])["version"] == 2


def test_its_record_opens_whole(world, store, released, today):
    assert_opens_whole(world, lambda replica, binary: front(
        world, store, replica, binary, fence_hold="0s", demote_after="off"), released, today)
    assert version(store) == 2


def test_a_standby_of_todays_leaves_the_record_to_the_released_leader(world, store, released, today):
    a = world.raw_replica()
    leader = front(world, store, a, released, hold_timeout="1s")
    leader.call(csi.publish()).ok()
    standby = front(world, store, a, today)
    assert run("audit", "--listen", standby.endpoint).returncode != 1
    wait_for_reads(standby, 1)
    assert standby.status()["ledger"]["older_format"]

    a.hold()
    detach, attempt = leader.start(csi.unpublish()), a.received(2)
    a.release()
    attach = start_as_far_as_it_goes(standby, csi.publish())
    assert (standby.waits(), version(store)) == (["fence"], 1)
    attempt.answer()
    assert detach.ok() and attach.ok()
    assert version(store) == 2

    leader.call(csi.unpublish()).own_failure("UNAVAILABLE", "a later release")
    assert (version(store), len(a.calls)) == (2, 3)


def test_after_a_rollback_the_release_sets_todays_file_aside_and_serves(world, released, today):
    a, state = world.raw_replica(), world.mkdir("state")
    world.mux(a, binary=today, state_dir=state).stop()
    world.mux(a, binary=released, state_dir=state).call(csi.publish()).ok()
    assert (state / "ledger.unreadable").exists()
