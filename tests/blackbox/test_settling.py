"""A detach with no verdict holds its attach until the provider has settled, or csimux finishes it."""
import time

import pytest
from harness import csi
from harness.mux import NOTICE_FREEZES
from harness.system import until

INTERNAL, ABORTED = 13, 10
FINISHED = "detach sent again, to settle an earlier one"


def fail_a_detach(mux, replica, **fields):
    replica.on_call = lambda call: call.fail(INTERNAL, "gave up polling")
    assert mux.call(csi.unpublish(**fields)).code == "INTERNAL"
    replica.release()


def test_by_default_it_takes_two_minutes_and_every_view_says_so(world, serve):
    a = world.raw_replica()
    mux = serve(a, fence_hold="0s")
    fail_a_detach(mux, a)
    mux.call(csi.unpublish()).ok()
    mux.call(csi.publish()).own_failure("ABORTED", "still be under way at the provider", "or in 1m")
    mux.call(csi.publish(node="node-2")).ok()
    [fence] = mux.status()["fences"]
    assert (fence["let_go"], fence["lifts_on"]) == (True, ["unfence", "settled"])
    assert 119_000 < fence["age_ms"] + fence["expires_in_ms"] < 121_000
    for shown in mux.command("status").stdout, mux.http("/").text:
        assert "(settling)" in shown and "--settle-time" in shown
    assert mux.status()["health"] == "healthy"


def test_the_attach_goes_after_the_settle_time_and_nothing_is_sent_meanwhile(world, serve):
    a = world.raw_replica()
    mux = serve(a, settle_time="700ms")
    began = time.monotonic()
    fail_a_detach(mux, a)
    mux.call(csi.publish()).ok()
    assert time.monotonic() - began >= 0.7
    assert a.requests == [csi.unpublish(), csi.publish()]
    assert mux.logged("fence lifted")["proof"] == "settled"
    assert mux.metric('fences_lifted_total{proof="settled"}') == 1


def test_while_the_driver_is_silent_the_fence_promises_no_end(world):
    a, b = world.replica().hold(), world.replica()
    mux = world.mux(a, b, **NOTICE_FREEZES, fence_hold="0s")
    detach = mux.start(csi.unpublish())
    a.received().answer(code="INTERNAL")
    assert detach.answer().code == "INTERNAL"
    a.freeze()
    mux.wait_active(b)
    mux.call(csi.publish()).own_failure("ABORTED", "has fallen silent", "csimux unfence")
    [fence] = mux.status()["fences"]
    assert (fence["expires_in_ms"], fence["lifts_on"]) == (None, ["unfence"])
    mux.logged("fence in the way")
    a.thaw()
    until(lambda: "settled" in mux.status()["fences"][0]["lifts_on"])


def test_a_detach_that_lands_after_its_driver_died_cannot_pull_the_disk(world):
    a, b = world.replica().hold(), world.replica()
    mux = world.mux(a, b)
    detach = mux.start(csi.unpublish())
    a.received()
    a.kill()
    detach.ok(by=b)
    attach = mux.start(csi.publish())
    mux.wait_waits("fence")
    assert (world.provider.attached_to(), attach.done()) == (None, False)


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_the_finishing_detach_has_the_attachs_secrets_and_nothing_else_does(world, serve, log_format):
    a, state = world.raw_replica(), world.mkdir("state")
    mux = serve(a, driver_traits="ordered", log_level="debug", log_format=log_format, state_dir=state)
    fail_a_detach(mux, a, secrets=[("password", "hunter1")])
    secrets = [("password", "hunter2"), ("user", "hunter3")]
    attach = csi.publish(secrets=secrets)
    mux.call(attach).ok()
    assert a.requests[1:] == [csi.unpublish(secrets=secrets), attach]
    shown = [mux.http(route).text for route in ("/status", "/metrics", "/")]
    mux.stop()
    assert FINISHED in mux.log and "same_call" in mux.log
    for text in [*shown, mux.log, *(file.read_text("latin-1") for file in state.iterdir())]:
        assert "hunter" not in text


def test_it_is_sent_again_while_the_driver_says_aborted(world, serve):
    a = world.raw_replica()
    mux = serve(a, driver_traits="ordered")
    fail_a_detach(mux, a)
    a.on_call = lambda call: call.fail(ABORTED) if len(a.calls) < 4 else call.answer()
    mux.call(csi.publish()).ok()
    assert a.requests == [csi.unpublish()] * 4 + [csi.publish()]
    assert [line["code"] for line in mux.lines(FINISHED)] == ["ABORTED", "ABORTED", "OK"]
    assert mux.status()["suspects"] == []


def test_and_never_after_one_with_no_verdict(world, serve):
    a = world.raw_replica()
    mux = serve(a, driver_traits="ordered")
    fail_a_detach(mux, a)
    a.on_call = lambda call: call.fail(INTERNAL)
    mux.start(csi.publish())
    mux.logged(FINISHED, code="INTERNAL")
    until(lambda: mux.status()["fences"][0]["age_ms"] > 2500, "the time for two more")
    assert (a.requests, mux.waits()) == ([csi.unpublish()] * 2, ["fence"])


def test_an_attach_outwaits_the_fence_hold_while_its_detach_is_being_finished(world):
    a = world.raw_replica()
    mux = world.mux(a, driver_traits="ordered", fence_hold="0s")
    fail_a_detach(mux, a)
    a.hold()
    attach = mux.start(csi.publish())
    finishing = a.received(2)
    mux.wait_waits("fence", None)
    a.release()
    finishing.answer()
    attach.ok()
