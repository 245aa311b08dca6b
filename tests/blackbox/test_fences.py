"""A replica that wakes up cannot undo a later call, directly or behind an exporter."""
import pytest
from harness import csi, frames
from harness.mux import NOTICE_FREEZES, SETTLE_SOON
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
    mux, a = frozen_during(csi.unpublish(), **SETTLE_SOON)
    mux.call(csi.publish(node="node-2")).ok()
    mux.call(csi.unpublish(node="node-2")).ok()
    mux.call(csi.unpublish()).ok()
    attach = mux.start(csi.publish())
    mux.wait_waits("fence")
    wake_and_finish(a)
    attach.ok()
    assert world.provider.attached_to() == "node-1"
    assert (mux.metric("fences"), len(mux.lines("fence lifted"))) == (0, 1)


def test_a_late_attach_holds_its_detach_until_let_go_and_is_a_suspect_after(world, frozen_during):
    mux, a = frozen_during(csi.publish())
    detach = mux.start(csi.unpublish())
    mux.wait_waits("fence")
    a.thaw()
    detach.ok()
    until(lambda: a.calls[0].cancelled)
    wake_and_finish(a)
    [suspect] = mux.status()["suspects"]
    assert suspect["cause"] == "attach given up, though it may still finish"
    assert world.provider.attached_to() == suspect["node"] == "node-1"


def test_a_fence_settles_once_the_replica_dies(frozen_during):
    mux, a = frozen_during(csi.unpublish(), **SETTLE_SOON)
    attach = mux.start(csi.publish())
    mux.wait_waits("fence")
    a.kill()
    attach.ok()
    assert mux.logged("fence settling")["proof"] in ("replica_ended", "exporter")
    assert mux.logged("fence lifted")["proof"] == "settled"


def test_a_fence_outlasts_the_replicas_recovery(frozen_during):
    mux, a = frozen_during(csi.unpublish(), hold_timeout="300ms")
    a.thaw()
    mux.logged("fence settling")
    mux.call(csi.publish()).own_failure("ABORTED", "fence", "FailedPrecondition",
                                        retryable=False)
    until(lambda: a.calls[0].cancelled)  # since its replay has succeeded


@pytest.mark.parametrize("victim", ["replica", "exporter"])
def test_a_fence_survives_the_redials_of_a_long_freeze(world, victim):
    a, b = world.replica("tcp://127.0.0.1:0").hold(), world.raw_replica()
    route = a if victim == "replica" else world.exporter(a)
    mux = world.front(route, b, **NOTICE_FREEZES, **SETTLE_SOON)
    detach = mux.start(csi.unpublish())
    call = a.received()
    a.release()
    route.freeze()
    detach.ok(by=b)
    attach = mux.start(csi.publish())
    until(lambda: mux.status()["fences"][0]["age_ms"] > 4000)
    assert (mux.waits(), mux.status()["fences"][0]["let_go"]) == (["fence"], False)
    call.answer()
    route.thaw()
    attach.ok()
    assert call.finished and not mux.lines("fence expired")


def reset_during(world, doubtful, **flags):
    """A reset says nothing of a call's fate, so it leaves a fence."""
    a = world.raw_replica().resets_and_stays_busy_with(doubtful)
    mux = world.mux(a, **flags)
    assert mux.call(doubtful).code == "ABORTED"
    mux.logged("fence set")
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
@pytest.mark.parametrize("frozen_during", ["unix"], indirect=True)
def test_no_node_means_every_node(frozen_during, doubtful, fenced):
    mux, _ = frozen_during(doubtful, hold_timeout="200ms")
    mux.call(fenced).own_failure("ABORTED")
    mux.call(csi.publish("other volume", "any")).ok()


@pytest.mark.parametrize("frozen_during", ["unix"], indirect=True)
def test_a_fence_that_expires_lets_calls_go_and_leaves_a_suspect(frozen_during):
    mux, _ = frozen_during(csi.publish(), fence_timeout="2s")
    [fence] = mux.status()["fences"]
    assert (fence["method"], fence["volume"], fence["node"]) == (
        "ControllerPublishVolume", "vol", "node-1")
    assert 0 < fence["expires_in_ms"] <= 2000
    mux.logged("fence expired")
    assert [suspect["volume"] for suspect in mux.status()["suspects"]] == ["vol"]
    assert mux.metric("fences_expired_total") == 1
    mux.call(csi.unpublish()).ok()


def test_a_reset_is_no_letting_go_but_a_closed_connection_is(world):
    a, b = world.raw_replica().hold(), world.raw_replica()
    mux = world.mux(a, b, **NOTICE_FREEZES, settle_time="0s")
    detach = mux.start(csi.unpublish())
    call = a.received()
    a.fall_silent()
    mux.wait_state("silent", a)
    call.reset(frames.CANCEL)
    detach.ok(by=b)
    attach = mux.start(csi.publish())
    mux.wait_waits("fence")
    a.close()
    attach.ok(by=b)
    assert mux.logged("fence settling")["proof"] == "replica_ended"


def test_an_attach_that_times_out_on_an_unready_replica_is_in_doubt(world):
    a, b = world.raw_replica().hold(), world.raw_replica()
    mux = world.mux(a, b, call_timeout="2s")
    attach = mux.start(csi.publish(), timeout=None)
    call = a.received()
    a.on_probe = lambda probe: probe.answer(csi.NOT_READY)
    attach.ok(by=b)
    assert mux.logged("fence set")["replica"] == a.endpoint
    assert mux.logged("fence lifted")["proof"] == "awake"
    assert call.reset_code == frames.CANCEL
