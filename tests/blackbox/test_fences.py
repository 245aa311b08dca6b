"""A replica that wakes up cannot undo a later call, directly or behind an exporter."""
import pytest
from harness import csi, frames
from harness.mux import NOTICE_FREEZES
from harness.system import until


@pytest.fixture(params=["unix", "tcp", "exporter"])
def frozen_during(request, world):
    """Freezes the active replica in a call, which then succeeds on another replica."""
    def arrange(doubtful, **flags):
        a = world.replica("tcp://127.0.0.1:0" if request.param == "tcp" else None).hold()
        b = world.replica()
        route = world.exporter(a, **NOTICE_FREEZES) if request.param == "exporter" else a
        mux = world.front(route, b, **NOTICE_FREEZES, **flags)
        pending = mux.start(doubtful)
        a.received()
        a.freeze()
        pending.ok(by=b)
        assert mux.logged("fence set")["replica"] == route.endpoint
        a.release()
        return mux, a

    return arrange


def wake_and_finish(replica):
    replica.calls[0].answer()
    replica.thaw()
    until(lambda: replica.calls[0].finished)


def test_a_late_detach_cannot_pull_a_disk_from_a_workload(world, frozen_during):
    mux, a = frozen_during(csi.unpublish())
    mux.call(csi.publish(node="node-2")).ok()
    mux.call(csi.unpublish(node="node-2")).ok()
    mux.call(csi.unpublish()).ok()
    attach = mux.start(csi.publish())
    mux.wait_waits("fence")
    wake_and_finish(a)
    attach.ok()
    assert world.provider.attached_to() == "node-1"
    assert (mux.metric("fences"), len(mux.lines("fence lifted"))) == (0, 1)


def test_a_late_attach_cannot_leave_a_disk_dangling(world, frozen_during):
    mux, a = frozen_during(csi.publish())
    detach = mux.start(csi.unpublish())
    mux.wait_waits("fence")
    wake_and_finish(a)
    detach.ok()
    assert world.provider.attached_to() is None


def test_a_fence_lifts_when_the_replica_dies(frozen_during):
    mux, a = frozen_during(csi.unpublish())
    attach = mux.start(csi.publish())
    mux.wait_waits("fence")
    a.kill()
    attach.ok()


def test_a_fence_outlasts_the_replicas_recovery(frozen_during):
    mux, a = frozen_during(csi.unpublish(), hold_timeout="300ms")
    a.thaw()
    mux.wait_metric("replicas_live", 2)
    mux.call(csi.publish()).own_failure("ABORTED", "fence", "FailedPrecondition",
                                        retryable=False)
    assert not a.calls[0].cancelled


@pytest.mark.parametrize("victim", ["replica", "exporter"])
def test_a_fence_survives_the_redials_of_a_long_freeze(world, victim):
    a, b = world.replica("tcp://127.0.0.1:0").hold(), world.raw_replica()
    route = a if victim == "replica" else world.exporter(a)
    mux = world.front(route, b, **NOTICE_FREEZES)
    detach = mux.start(csi.unpublish())
    call = a.received()
    a.release()
    route.freeze()
    detach.ok(by=b)
    attach = mux.start(csi.publish())
    until(lambda: mux.status()["fences"][0]["age_ms"] > 4000)
    route.thaw()
    mux.wait_state("live", route)
    assert (mux.waits(), call.cancelled) == (["fence"], False)
    call.answer()
    attach.ok()


def reset_during(world, doubtful, **flags):
    """A reset says nothing of a call's fate, so it leaves a fence."""
    a = world.raw_replica().resets_and_stays_busy_with(doubtful)
    mux = world.mux(a, **flags)
    assert mux.call(doubtful).code == "ABORTED"
    assert mux.metric("fences") == 1
    return mux, a


def test_a_fenced_call_gives_way_to_the_one_behind_it(world):
    mux, a = reset_during(world, csi.unpublish())
    fenced = mux.start(csi.publish())
    mux.wait_waits("fence")
    mux.call(csi.publish(node="node-2")).ok()
    fenced.answer().own_failure("ABORTED", a.endpoint, retryable=False)


@pytest.mark.parametrize("doubtful, fenced", [
    (csi.unpublish(node=""), csi.publish(node="any")),
    (csi.publish(node="any"), csi.unpublish(node="")),
], ids=["doubtful", "fenced"])
def test_no_node_means_every_node(world, doubtful, fenced):
    mux, _ = reset_during(world, doubtful, hold_timeout="200ms")
    mux.call(fenced).own_failure("ABORTED")
    mux.call(csi.publish("other volume", "any")).ok()


def test_a_fence_that_expires_lets_calls_go_and_leaves_a_suspect(world):
    mux, _ = reset_during(world, csi.publish(), fence_timeout="2s")
    [fence] = mux.status()["fences"]
    assert (fence["method"], fence["volume"], fence["node"]) == (
        "ControllerPublishVolume", "vol", "node-1")
    assert 0 < fence["expires_in_ms"] <= 2000
    mux.logged("fence expired")
    assert [suspect["volume"] for suspect in mux.status()["suspects"]] == ["vol"]
    assert mux.metric("fences_expired_total") == 1
    mux.call(csi.unpublish()).ok()


def test_a_reset_does_not_lift_a_fence_but_a_closed_connection_does(world):
    a, b = world.raw_replica().hold(), world.raw_replica()
    mux = world.mux(a, b, **NOTICE_FREEZES)
    detach = mux.start(csi.unpublish())
    call = a.received()
    a.fall_silent()
    detach.ok(by=b)
    call.reset(frames.CANCEL)
    a.wake()
    mux.wait_state("live", a)
    attach = mux.start(csi.publish())
    mux.until(lambda: "fence" in mux.waits(), "the attach to be fenced")  # beside any repeat
    a.close()
    attach.ok(by=b)


def test_an_attach_that_times_out_on_an_unready_replica_is_in_doubt(world):
    a, b = world.raw_replica().hold(), world.raw_replica()
    mux = world.mux(a, b, call_timeout="2s")
    attach = mux.start(csi.publish(), timeout=None)
    call = a.received()
    a.on_probe = lambda probe: probe.answer(csi.NOT_READY)
    attach.ok(by=b)
    assert (mux.metric("fences"), call.reset_code) == (1, None)
    call.answer()
    mux.wait_metric("fences", 0)
