"""Heartbeats, the four states, and calls held while no replica is live."""
import time

import pytest
from harness import csi, frames
from harness.mux import NOTICE_FREEZES
from harness.system import until


@pytest.mark.parametrize("probe", [csi.NOT_READY, "FAILED_PRECONDITION"])
def test_an_unready_replica_gets_no_new_calls_and_keeps_its_own(world, probe):
    a, b = world.replica().hold(), world.raw_replica()
    mux = world.mux(a, b)
    running = mux.start(csi.publish("old"))
    call = a.received()
    a.answer_probes_with(probe)
    mux.wait_state("unready", a)
    mux.call(csi.publish("new")).ok(by=b)
    call.answer()
    running.ok(by=a)
    assert (len(a.calls), len(b.calls)) == (1, 1)
    a.answer_probes_with(b"")
    mux.wait_state("live", a)


def test_fall_and_rise_count_probes_in_a_row(world):
    a = world.raw_replica()
    a.on_probe = lambda probe: None
    mux = world.mux(a, wait=False, probe_fall=3, probe_rise=2, probe_timeout="60s")
    good, bad = csi.READY, csi.NOT_READY
    steps = [(good, "live"), (bad, "live"), (bad, "live"), (good, "live"), (bad, "live"),
             (bad, "live"), (bad, "unready"), (good, "unready"), (bad, "unready"),
             (good, "unready"), (good, "live")]
    until(lambda: a.probes)
    for number, (reply, state) in enumerate(steps):
        a.probes[number].answer(reply)
        until(lambda: len(a.probes) == number + 2)
        assert mux.entry(a)["state"] == state, f"after probe {number}"


def test_late_probes_with_other_traffic_mean_unready_and_not_silent(world):
    a, b = world.raw_replica().hold(), world.raw_replica()
    mux = world.mux(a, b, **NOTICE_FREEZES)
    running = mux.start(csi.publish())
    call = a.received()
    a.on_probe = lambda probe: call.grant(1)
    mux.wait_state("unready", a)
    call.answer()
    running.ok(by=a)
    assert b.calls == []


def test_a_frozen_replica_is_silent_and_rejoins(world):
    a = world.replica()
    mux = world.mux(a, **NOTICE_FREEZES)
    a.freeze()
    mux.wait_state("silent", a)
    assert not mux.client.ready()
    held = mux.enqueue(csi.publish())
    a.thaw()
    held.ok(by=a)


def test_heartbeats_share_the_calls_connection_and_send_no_ping(world):
    a = world.raw_replica()
    world.mux(a).call(csi.publish()).ok()
    a.wait_for_probes(5)
    assert [connection.pings for connection in a.connections] == [0]


def test_a_slow_call_on_a_live_replica_is_left_alone(world):
    a, b = world.raw_replica().hold(), world.raw_replica()
    mux = world.mux(a, b, hold_timeout="100ms", request_timeout="500ms", **NOTICE_FREEZES)
    slow = mux.start(csi.publish())
    call = a.received()
    a.wait_for_probes(30)
    call.answer()
    slow.ok(by=a)
    assert b.calls == []


def test_a_replica_with_all_its_streams_busy_stays_live(world):
    a = world.replica(options={"grpc.max_concurrent_streams": 4}).hold()
    mux = world.mux(a, **NOTICE_FREEZES)
    calls = [mux.enqueue(csi.publish(f"vol-{n}")) for n in range(12)]
    a.received(3)
    until(lambda: mux.status()["calls"][-1]["age_ms"] > 1500)
    assert mux.waits() == [None] * 3 + ["stream"] * 9
    assert len(mux.lines("replica live")) == 1 and mux.entry(a)["state"] == "live"
    a.release()
    for call in a.calls[:3]:
        call.answer()
    for call in calls:
        call.ok()
    assert len(a.calls) == 12


def test_a_replica_that_allows_one_stream_still_serves(world):
    a = world.raw_replica({frames.MAX_STREAMS: 1})
    mux = world.mux(a)
    for call in [mux.start(csi.publish(f"vol-{n}")) for n in range(20)]:
        call.ok()
    assert len(a.calls) == 20


def test_calls_wait_out_a_five_second_outage(world):
    a = world.replica()
    mux = world.mux(a, probe_interval=None, probe_timeout=None)
    a.kill()
    mux.wait_state("down", a)
    held = [mux.enqueue(request) for request in (csi.publish(), csi.read(), csi.create("new"))]
    until(lambda: mux.status()["calls"][0]["age_ms"] >= 5000)
    assert mux.waits() == ["replica"] * 3
    a.start()
    for call in held:
        call.ok(by=a)


def test_with_every_replica_gone_the_answer_names_each_and_why(world):
    missing, killed, unready = world.absent_replica(), world.replica(), world.raw_replica()
    unready.on_probe = lambda probe: probe.answer(csi.NOT_READY)
    killed.kill()
    mux = world.mux(missing, killed, unready, wait=False, hold_timeout="300ms")
    mux.wait_state("unready", unready)
    began = time.monotonic()
    answer = mux.call(csi.unpublish())
    assert time.monotonic() - began >= 0.29
    reasons = [mux.entry(replica)["reason"] for replica in (missing, killed, unready)]
    answer.own_failure("UNAVAILABLE", *mux.replicas(), *reasons, retryable=True)
    for reason, word in zip(reasons, ["no such file", "refused", "ready"]):
        assert word in reason.lower()


def test_a_held_caller_hears_the_reason_and_not_its_deadline(world):
    a = world.absent_replica()
    answer = world.mux(a, wait=False).call(csi.publish(), timeout=3)
    answer.own_failure("UNAVAILABLE", a.endpoint, retryable=True)


def test_a_held_call_whose_caller_left_is_never_sent(world):
    a = world.absent_replica()
    mux = world.mux(a, wait=False)
    mux.enqueue(csi.publish()).cancel()
    mux.wait_waits()
    a.start()
    mux.call(csi.read()).ok()
    assert a.requests == [csi.read()]


def test_redialling_backs_off_but_never_gives_up(world):
    a = world.raw_replica()
    a.dispatch, a.identity = lambda stream: stream.peer.close(), {}
    began = time.monotonic()
    mux = world.mux(a, wait=False)
    until(lambda: len(a.connections) >= 7)
    assert time.monotonic() - began > 0.5
    a.identity = csi.identity()
    del a.dispatch
    mux.wait_state("live", a)


def test_a_probe_cut_off_by_a_goaway_is_no_failure(world):
    a = world.raw_replica()
    mux = world.mux(a, probe_fall=1)
    a.on_probe = lambda probe: (probe.answer() if probe.peer is not a.connections[0]
                                else probe.peer.go_away(probe.id - 2))
    a.wait_for_probes(4)
    assert len(a.connections) == 2
    assert mux.lines("replica unready") + mux.lines("replica down") == []


def test_a_replica_that_sends_goaway_on_every_connection_is_down(world):
    a, b = world.raw_replica(), world.raw_replica()
    mux = world.mux(a, b)
    a.dispatch = lambda stream: stream.peer.go_away(0)
    mux.wait_state("down", a)
    assert "GOAWAY" in mux.logged("replica down", replica=a.endpoint)["reason"]
    mux.call(csi.create()).ok(by=b)


@pytest.mark.parametrize("reply", [
    lambda probe: probe.answer(b"\xff"),
    lambda probe: probe.fail(0),
    lambda probe: probe.reset(frames.INTERNAL_ERROR),
], ids=["garbled", "no message", "reset"])
def test_an_unreadable_probe_answer_is_not_readiness(world, reply):
    a = world.raw_replica()
    mux = world.mux(a)
    a.on_probe = reply
    mux.wait_state("unready", a)
    assert "Probe" in mux.entry(a)["reason"]


def test_the_route_for_a_drivers_liveness_fails_only_while_none_responds(world):
    a = world.replica()
    mux = world.mux(a, **NOTICE_FREEZES)
    a.answer_probes_with(csi.NOT_READY)
    mux.wait_state("unready", a)
    assert mux.http("/livez/replicas").status == 200
    a.freeze()
    mux.wait_state("silent", a)
    answer = mux.http("/livez/replicas")
    assert answer.status == 503 and "frozen" in answer.text
