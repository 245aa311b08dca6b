"""grpc.health.v1, which csimux answers itself. Check is in test_http."""
import grpc
import pytest
from harness import csi, frames
from harness.system import until

WATCH, LIST, LATER = (csi.Request(f"/grpc.health.v1.Health/{name}")
                      for name in ("Watch", "List", "NotInventedYet"))
SERVING, NOT_SERVING = b"\x08\x01", b"\x08\x02"


def set_ready(mux, replica, ready):
    replica.on_probe = lambda probe: probe.answer(csi.READY if ready else csi.NOT_READY)
    mux.wait_state("live" if ready else "unready", replica)


def test_a_watch_hears_each_change_and_nothing_else(world):
    a, b = world.raw_replica(), world.raw_replica()
    mux = world.mux(a, b, request_timeout="100ms")
    watch = mux.client.stream(WATCH)
    assert next(watch) == SERVING
    set_ready(mux, a, False)
    set_ready(mux, b, False)
    assert next(watch) == NOT_SERVING
    assert next(mux.client.stream(WATCH)) == NOT_SERVING
    set_ready(mux, a, True)
    assert next(watch) == SERVING
    assert a.calls == b.calls == mux.waits() == []
    mux.client.close()
    mux.wait_metric("buffered_bytes", 0)


def test_a_watch_does_not_hold_up_a_drain(world):
    mux = world.mux(world.raw_replica(), drain_timeout="10m")
    watch = mux.client.stream(WATCH)
    assert next(watch) == SERVING
    mux.signal("SIGTERM")
    assert next(watch) == NOT_SERVING
    with pytest.raises(grpc.RpcError, match="draining"):
        next(watch)
    assert watch.code() == grpc.StatusCode.UNAVAILABLE
    mux.exits(0)


def test_a_watcher_that_does_not_read_is_owed_little_and_ends_on_the_truth(world):
    a = world.raw_replica()
    mux = world.mux(a, probe_fall=1, probe_rise=1)
    client = mux.raw({frames.WINDOW: 3})
    watch = client.start(WATCH)
    until(lambda: watch.size == 3)
    for ready in [False, True] * 4 + [False]:
        set_ready(mux, a, ready)
    watch.grant(1000)
    until(lambda: watch.size > 3)
    client.start(LATER).wait_for_end()
    assert watch.data == (frames.message(SERVING) + frames.message(NOT_SERVING)) * 2


def test_the_other_methods_reach_no_replica(world):
    a = world.raw_replica()
    mux = world.mux(a)
    for ready, status in (True, SERVING), (False, NOT_SERVING):
        set_ready(mux, a, ready)
        assert mux.call(LIST).ok().body == csi.field(1, csi.field(1, "") + csi.field(2, status))
        mux.call(LATER).own_failure("UNIMPLEMENTED")
    assert a.calls == []
