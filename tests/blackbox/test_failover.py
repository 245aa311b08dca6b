"""The replay table: what happens to a call when its replica goes."""
import struct
import threading

import grpc
import pytest
from harness import csi, frames
from harness.client import Load
from harness.mux import NOTICE_FREEZES, SETTLE_SOON
from harness.system import until

THIRTY = [kind(f"vol-{kind.__name__}-{n}")
          for kind in (csi.publish, csi.unpublish, csi.read) for n in range(10)]
UNREPEATABLE = [csi.unknown(), csi.Request(csi.PUBLISH, b"")] + [
    csi.controller(method, method) for method in
    ("CreateVolume", "DeleteVolume", "CreateSnapshot", "DeleteSnapshot", "ControllerExpandVolume",
     "ControllerModifyVolume")] + [
    csi.Request(f"/csi.v1.GroupController/{verb}VolumeGroupSnapshot", csi.field(1, verb))
    for verb in ("Create", "Delete")]


@pytest.mark.parametrize("fault", ["kill", "freeze"])
def test_thirty_calls_in_flight_all_succeed(world, fault):
    a, b = world.replica().hold(), world.replica()
    mux = world.mux(a, b, **NOTICE_FREEZES)
    calls = [mux.start(request) for request in THIRTY]
    a.received(30)
    getattr(a, fault)()
    for call in calls:
        call.ok(by=b)
    assert sorted(b.requests) == sorted(THIRTY)
    assert (mux.metric("replays_total"), mux.metric("failovers_total")) == (30, 1)


def test_a_kill_waits_for_no_heartbeat(world):
    a, b = world.replica().hold(), world.raw_replica()
    mux = world.mux(a, b, probe_interval="60m", probe_timeout="60m")
    calls = [mux.start(request) for request in THIRTY]
    a.received(30)
    a.kill()
    assert all(call.ok(by=b) for call in calls)


@pytest.mark.parametrize("fault", ["kill", "freeze"])
def test_calls_that_are_unsafe_to_repeat_are_not_replayed(world, fault):
    a, b = world.replica().hold(), world.raw_replica()
    mux = world.mux(a, b, **NOTICE_FREEZES)
    calls = [mux.start(request) for request in UNREPEATABLE]
    a.received(len(calls))
    getattr(a, fault)()
    for call in calls:
        call.answer().own_failure("UNAVAILABLE", a.endpoint, retryable=False)
    assert b.calls == []


def test_every_read_is_replayed(world):
    a, b = world.raw_replica().hold(), world.raw_replica()
    mux = world.mux(a, b)
    calls = [mux.start(csi.server_stream())] + [mux.start(csi.controller(method)) for method in (
        "ValidateVolumeCapabilities", "ListVolumes", "ListSnapshots", "GetSnapshot", "GetCapacity",
        "ControllerGetVolumeHealth", "ControllerListVolumeHealth")]
    a.received(len(calls))
    a.close()
    for call in calls:
        call.ok(by=b)


def test_a_call_that_crashes_replicas_leaves_one_of_three_standing(world):
    a, b, c = replicas = world.replicas(3)
    for replica in replicas:
        replica.on_call = lambda call, replica=replica: replica.process.kill()
    mux = world.mux(a, b, c)
    mux.call(csi.publish("poison")).own_failure("UNAVAILABLE", retryable=False)
    assert [len(replica.calls) for replica in replicas] == [1, 1, 0]
    c.release()
    mux.call(csi.publish()).ok(by=c)


def test_a_lost_call_that_finds_no_replica_is_not_called_retryable(world):
    a = world.raw_replica()
    a.on_call = lambda call: a.close()
    answer = world.mux(a, hold_timeout="200ms").call(csi.publish())
    answer.own_failure("UNAVAILABLE", a.endpoint, retryable=False)


def test_a_cut_stream_ends_in_an_error_and_is_not_replayed(world):
    a, b = world.replica().hold(), world.raw_replica()
    replies = world.mux(a, b).client.stream(csi.server_stream())
    a.received().send(b"first")
    assert next(replies) == b"first"
    a.kill()
    with pytest.raises(grpc.RpcError):
        next(replies)
    assert replies.code().name == "UNAVAILABLE" and replies.details().startswith("csimux:")
    assert b.calls == []


@pytest.mark.parametrize("request_", [csi.publish(), csi.read()], ids=["publish", "read"])
def test_half_an_answer_does_not_leak_into_the_replay(world, request_):
    a, b = world.raw_replica(), world.raw_replica()
    a.on_call = lambda call: (call.begin(frames.message(b"stale answer")[:9]), a.close())
    b.on_call = lambda call: call.answer(b"fresh")
    assert world.mux(a, b).call(request_).ok(by=b).body == b"fresh"


@pytest.mark.parametrize("endpoint", [None, "tcp://127.0.0.1:0"], ids=["unix", "tcp"])
def test_a_call_in_doubt_stays_put_while_no_other_replica_is_live(world, endpoint):
    a = world.replica(endpoint).hold()
    mux = world.mux(a, world.absent_replica(), wait=False, **NOTICE_FREEZES)
    calls = [mux.start(csi.publish()), mux.start(csi.create("new"))]
    a.received(2)
    a.freeze()
    mux.wait_waits("doubt", "doubt")
    if endpoint:  # long enough for csimux to try a new connection
        until(lambda: mux.status()["calls"][0]["age_ms"] > 4500)
    a.thaw()
    mux.wait_waits(None, None)
    for call in a.calls:
        call.answer()
    for call in calls:
        call.ok(by=a)
    assert len(a.calls) == 2


def test_a_call_in_doubt_moves_once_another_replica_is_live(world):
    a, b = world.replica().hold(), world.absent_replica()
    mux = world.mux(a, b, wait=False, **NOTICE_FREEZES)
    call = mux.start(csi.unpublish())
    a.received()
    a.freeze()
    mux.wait_waits("doubt")
    b.start()
    call.ok(by=b)


def test_a_call_on_a_half_open_connection_is_replayed_on_a_new_one_and_fenced(world):
    a = world.raw_replica(tcp=True).hold()
    mux = world.mux(a, **NOTICE_FREEZES, **SETTLE_SOON)
    detach, creating = mux.enqueue(csi.unpublish()), mux.enqueue(csi.create("new"))
    a.received(2)
    old = a.calls[0]
    a.release()
    with old.peer.stalled():
        detach.ok()
        creating.answer().own_failure("UNAVAILABLE", retryable=False)
        attach = mux.start(csi.publish())
        mux.wait_waits("fence")
    attach.ok()
    assert old.reset_code is not None and mux.logged("fence settling")["proof"] == "awake"
    assert a.requests[2:] == [csi.unpublish(), csi.publish()]


def test_a_refused_stream_is_tried_again_whatever_the_method(world):
    a = world.raw_replica()
    a.on_call = lambda call: (call.reset(frames.REFUSED_STREAM) if len(a.calls) % 3
                              else call.answer())
    mux = world.mux(a)
    for request in csi.create(), csi.unknown(b"body"), csi.publish():
        mux.call(request).ok()
        assert a.requests[-3:] == [request] * 3
    assert (mux.metric("retries_total"), mux.metric("replays_total")) == (6, 0)


def test_a_replica_that_refuses_everything_is_passed_over(world):
    a, b = world.raw_replica(), world.raw_replica()
    a.on_call = lambda call: call.reset(frames.REFUSED_STREAM)
    mux = world.mux(a, b, hold_timeout="1s")
    mux.call(csi.create()).ok(by=b)
    b.close()
    mux.wait_state("down", b)
    mux.call(csi.create()).own_failure("UNAVAILABLE", retryable=True)
    assert len(a.calls) < 50


def test_a_call_above_a_goaway_is_tried_again_and_one_below_it_finishes(world):
    a, b = world.raw_replica().hold(), world.raw_replica()
    mux = world.mux(a, b)
    below = mux.start(csi.create("below"))
    kept = a.received()
    above = mux.start(csi.create("above"))
    a.received(2)
    a.release()
    kept.peer.go_away(kept.id)
    above.ok(by=a)
    assert a.calls[2].peer is not kept.peer
    kept.answer()
    below.ok(by=a)
    assert (len(a.calls), b.calls, mux.metric("failovers_total")) == (3, [], 0)
    until(lambda: kept.peer.closed)


def test_a_goaway_with_an_error_loses_the_calls_below_it(world):
    a, b = world.raw_replica().hold(), world.raw_replica()
    call = world.mux(a, b).start(csi.create())
    a.received().peer.write(frames.frame(frames.GOAWAY, 0, 0,
                                         struct.pack(">II", frames.LARGEST, 2)))
    a.close()
    call.answer().own_failure("UNAVAILABLE", retryable=False)
    assert b.calls == []


def test_a_replica_that_stops_gracefully_finishes_its_call(world):
    a, b = world.replica().hold(), world.raw_replica()
    mux = world.mux(a, b, **NOTICE_FREEZES)
    running = mux.start(csi.publish("old"))
    call = a.received()
    a.stop_gracefully()
    mux.wait_active(b)
    b.wait_for_probes(100)  # longer than a connection may stay mute
    mux.call(csi.publish("new")).ok(by=b)
    call.answer()
    running.ok(by=a)
    assert b.requests == [csi.publish("new")]
    assert (mux.metric("replays_total"), mux.metric("fences_total")) == (0, 0)


def test_replicas_that_age_out_connections_every_400_ms(world):
    aging = {"grpc.max_connection_age_ms": 400}
    a, b = (world.replica("tcp://127.0.0.1:0", options=aging) for _ in range(2))
    a.on_call = lambda call: threading.Timer(0.03, call.answer).start()
    mux = world.mux(a, b)
    with Load(mux.client) as load:
        until(lambda: len({call.peer for call in a.calls}) >= 8, "eight connections")
    assert len(a.calls) == len(set(a.requests)) == len(load.answers)
    assert (b.calls, mux.metric("failovers_total"), mux.metric("replays_total")) == ([], 0, 0)
    assert len(mux.lines("replica live")) == 2


def test_a_call_on_a_frozen_predecessor_is_fenced_and_replayed(world):
    a = world.raw_replica().hold()
    mux = world.mux(a, **NOTICE_FREEZES)
    detach = mux.start(csi.unpublish())
    predecessor = a.received().peer
    predecessor.go_away(2**31 - 1)
    predecessor.write = lambda data: None
    a.received(2).answer()
    detach.ok()
    assert mux.metric("fences") == 1


def test_a_replica_that_sends_every_new_connection_away_is_down(world):
    a = world.raw_replica()
    mux = world.mux(a)
    dispatch = a.dispatch

    def answer_and_go_away_in_one_write(stream):
        peer, written = stream.peer, []
        write, peer.write = peer.write, written.append
        dispatch(stream)
        peer.go_away(stream.id)
        peer.write = write
        write(b"".join(written))

    a.dispatch = answer_and_go_away_in_one_write
    a.connections[0].go_away(2**31 - 1)
    mux.logged("replica down", reason="it sends GOAWAY on each new connection")


def test_a_call_that_arrives_past_its_deadline_is_not_sent(world):
    a = world.raw_replica()
    client = world.mux(a).raw()
    assert client.call(csi.publish(), {"grpc-timeout": "0n"}).code == "DEADLINE_EXCEEDED"
    client.call(csi.unpublish()).ok()
    assert a.requests == [csi.unpublish()]


def test_a_replica_that_freezes_while_stopping_gives_up_its_call(world):
    a, b = world.raw_replica().hold(), world.raw_replica()
    mux = world.mux(a, b, **NOTICE_FREEZES)
    detach = mux.start(csi.unpublish())
    stopping = a.received().peer
    a.stop_listening()
    stopping.go_away(2**31 - 1)
    stopping.write = lambda data: None
    detach.ok(by=b)
    assert mux.metric("fences") == 1


def test_a_predecessor_that_answers_does_not_hide_a_frozen_successor(world):
    a, b = world.raw_replica().hold(), world.raw_replica()
    mux = world.mux(a, b, **NOTICE_FREEZES)
    mux.start(csi.publish("old"))
    a.received().peer.go_away(2**31 - 1)
    until(lambda: len(a.connections) > 1)
    detach = mux.start(csi.unpublish())
    successor = a.received(2).peer
    assert successor is not a.calls[0].peer
    successor.write = lambda data: None
    detach.ok(by=b)
