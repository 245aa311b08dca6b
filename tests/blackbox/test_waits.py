"""Calls that need not wait for each other, and the deadline that a driver is told."""
import pytest
from harness import csi

ABORTED, DEADLINE_EXCEEDED = 10, 4
NODES = [f"node-{number}" for number in range(12)]


def test_a_multi_node_volumes_calls_for_different_nodes_run_side_by_side(world, serve):
    a = world.raw_replica().hold()
    mux = serve(a)
    for count, make in (12, csi.multi_node_publish), (24, csi.unpublish):
        calls = [mux.start(make(node=node)) for node in NODES]
        a.received(count)
        for call in a.calls[-12:]:
            call.answer()
        assert all(call.ok() for call in calls)


def test_a_dead_node_blocks_no_other_but_keeps_its_own_order(world, serve):
    a = world.raw_replica()
    mux = serve(a)
    mux.call(csi.multi_node_publish(node="dead")).ok()
    a.hold()
    stuck = mux.enqueue(csi.unpublish(node="dead"))
    behind = mux.enqueue(csi.multi_node_publish(node="dead"))
    call = a.received(2)
    a.release()
    mux.call(csi.multi_node_publish(node="other")).ok()
    mux.call(csi.unpublish(node="other")).ok()
    assert mux.waits() == [None, "queue"]
    call.answer()
    assert stuck.ok() and behind.ok()


@pytest.mark.parametrize("first, second", [
    (csi.publish(node="n1"), csi.publish(node="n2")),
    (csi.unpublish(node="n1"), csi.unpublish(node="n2")),
    (csi.multi_node_publish(node="n1"), csi.unpublish(node="")),
    (csi.multi_node_publish(node="n1"), csi.controller("DeleteVolume")),
    (csi.snapshot("vol"), csi.snapshot("other")),
], ids=["single node", "mode unknown", "every node", "delete", "one snapshot name"])
def test_these_still_go_one_at_a_time(world, first, second):
    mux = world.mux(world.raw_replica().hold())
    mux.enqueue(first), mux.enqueue(second)
    mux.wait_waits(None, "queue")


def test_a_driver_that_locks_the_whole_volume_still_gets_every_attach_through(world, serve):
    a = world.raw_replica().hold()
    mux = serve(a)
    calls = [mux.enqueue(csi.multi_node_publish(node=node)) for node in NODES]
    a.received(12)
    a.release()
    for call in a.calls[1:12]:
        call.fail(ABORTED, "an operation on this volume is pending")
    a.calls[0].answer()
    assert all(call.ok() for call in calls)


def test_a_snapshot_neither_holds_up_its_volume_nor_waits_for_it(world, serve):
    a = world.raw_replica().hold()
    mux = serve(a)
    requests = [csi.snapshot(name="one"), csi.unpublish(), csi.snapshot(name="two")]
    for count, request in enumerate(requests, 1):
        mux.start(request)
        a.received(count)
    assert a.requests == requests


def test_a_retried_attach_joins_the_one_that_its_caller_left(world, serve):
    a = world.raw_replica().hold()
    mux = serve(a)
    context = [("zone", "z"), ("type", "t"), ("class", "c")]
    for _ in range(3):
        context.append(context.pop(0))
        attach = csi.publish(extra=csi.string_map(6, context))
        mux.enqueue(attach).cancel()
        mux.wait_callers(0)
    last = mux.enqueue(attach)
    a.received().answer(b"device")
    assert (last.ok().body, len(a.calls)) == (b"device", 1)


def test_a_retried_create_joins_the_one_that_its_caller_left(world, serve):
    a = world.raw_replica().hold()
    mux = serve(a)
    parameters = [("zone", "z"), ("type", "t"), ("class", "c")]
    for _ in range(6):
        parameters.append(parameters.pop(0))
        create = csi.Request(csi.CREATE, csi.field(1, "pvc-1") + csi.string_map(4, parameters))
        pending = mux.enqueue(create)
        call = a.received()
        pending.cancel()
        mux.wait_callers(0)
    last = mux.enqueue(create)
    a.release()
    call.answer(csi.field(1, csi.field(2, "vol-9")))
    assert (csi.created_id(last.ok()), len(a.calls), call.reset_code) == ("vol-9", 1, None)
    mux.call(csi.delete("vol-9")).ok()


@pytest.mark.parametrize("driver_says_so", [False, True], ids=["ignored", "obeyed"])
def test_a_detach_that_is_given_up_at_its_deadline_fences(world, serve, driver_says_so):
    a = (world.replica() if driver_says_so else world.raw_replica()).hold()
    mux = serve(a, call_timeout="300ms", fence_hold="0s", driver_traits="ordered")
    mux.call(csi.unpublish(), timeout=None).own_failure("DEADLINE_EXCEEDED", "--call-timeout")
    assert a.received().time_left < 0.31
    a.on_call = lambda call: call.answer(code="ABORTED") if driver_says_so else call.fail(ABORTED)
    mux.call(csi.publish()).own_failure("ABORTED", "fenced")
    mux.logged("fence settling")
    mux.wait_waits()
    strict = mux.command("check", "--strict")
    assert (mux.command("check").returncode, strict.returncode) == (0, 1)
    assert "1 fence" in strict.stdout and mux.metric("fences_in_doubt") == 1

    a.release()
    mux.call(csi.unpublish()).ok()
    mux.call(csi.publish()).ok()
    assert mux.command("check", "--strict").returncode == 0


def test_an_attach_that_is_given_up_can_be_detached_and_stays_a_suspect(world, serve):
    a = world.raw_replica().hold()
    mux = serve(a, call_timeout="300ms")
    mux.call(csi.publish(), timeout=None).own_failure("DEADLINE_EXCEEDED", "--call-timeout")
    [suspect] = mux.status()["suspects"]
    assert suspect["cause"].startswith("attach given up")
    mux.logged("fence lifted")
    strict = mux.command("check", "--strict")
    assert (strict.returncode, strict.stdout) == (
        1, "degraded: 1 of 1 replicas live; 1 suspect attachment\n")
    a.release()
    mux.call(csi.unpublish()).ok()
    assert [each["cause"] for each in mux.status()["suspects"]] == [suspect["cause"]]  # it may yet land
