"""Calls pass through unchanged."""
import queue
import random

import grpc
import pytest
from harness import csi
from harness.system import MIB, PATIENCE, until


@pytest.mark.parametrize("method", [csi.unknown().method, "/other.v9.Service/Do", csi.PUBLISH])
def test_bytes_and_metadata_pass_both_ways(world, method):
    a = world.replica().hold()
    mux = world.mux(a)
    request = csi.Request(method, csi.publish(extra=csi.field(99, b"\0\xff") + b"\x20\x01").body)
    sent = [("authorization", "Bearer t"), ("trace-bin", b"\0\xff"), ("two", "1"), ("two", "2")]
    pending = mux.start(request, metadata=sent)

    call = a.received()
    assert call.request == request
    assert [pair for pair in call.metadata if pair[0] != "user-agent"
            and not pair[0].startswith("csimux-")] == sent
    call.answer(body=b"\0any\xff", headers=[("early", "x")], trailers=[("late-bin", b"\xfe")])
    answer = pending.ok()
    assert (answer.body, answer.headers) == (b"\0any\xff", {"early": "x"})
    assert answer.trailers == {"served-by": "a", "late-bin": b"\xfe"}


def test_a_replicas_own_status_is_the_answer(world):
    a, b = world.replica(), world.raw_replica()
    mux = world.mux(a, b, demote_after="off")
    text = "locked: 100% sûr\n"
    codes = [code.name for code in grpc.StatusCode if code.name != "OK"]
    for code in codes:
        a.on_call = lambda call: call.answer(
            code=code, message=text, trailers=[("grpc-status-details-bin", b"\x01")])
        for request in csi.unpublish(), csi.read():
            answer = mux.call(request)
            assert (answer.code, answer.message, answer.by) == (code, text, "a")
            assert answer.trailers["grpc-status-details-bin"] == b"\x01"
    assert (len(a.calls), b.calls) == (2 * len(codes), [])
    assert mux.entry(a)["state"] == "live" and mux.metric("failovers_total") == 0


def test_a_trailers_only_error_stays_one(world):
    a = world.raw_replica()
    a.on_call = lambda call: call.fail(5, "no such volume")
    stream = world.mux(a).raw().start(csi.unpublish())
    assert stream.answer()[:2] == ("NOT_FOUND", "no such volume")
    assert len(stream.blocks) == 1


@pytest.mark.parametrize("method", [csi.PUBLISH, csi.read().method, csi.unknown().method])
def test_large_messages(world, method):
    a = world.replica()
    a.on_call = lambda call: call.answer(body=call.request.body)
    body = csi.publish(extra=csi.field(15, random.Random(1).randbytes(4 * MIB))).body
    mux = world.mux(a)
    assert mux.call(csi.Request(method, body)).ok().body == body
    mux.wait_metric("buffered_bytes", 0)


def test_the_remaining_deadline_is_passed_on_but_a_call_that_outlives_its_caller_gets_csimuxs_own(world):
    a = world.replica()
    mux = world.mux(a)
    for request in csi.read(), csi.delete(), csi.unknown():
        mux.call(request, timeout=100).ok()
        assert 100 - PATIENCE < a.calls[-1].time_left < 102  # grpc rounds up
    for request in csi.publish(), csi.unpublish():
        for timeout, limit in (None, 120), (50, 120), (500, 500):
            mux.call(request, timeout=timeout).ok()
            assert limit - PATIENCE < a.calls[-1].time_left < limit + 2
    mux.call(csi.create(), timeout=50).ok()
    assert 120 - PATIENCE < a.calls[-1].time_left < 122
    for request in csi.read(), csi.create():
        mux.call(request, timeout=None).ok()
        assert a.calls[-1].time_left is None


def test_time_spent_in_the_queue_comes_off_the_deadline(world):
    a = world.raw_replica().hold()
    mux = world.mux(a)
    client = mux.raw()
    client.start(csi.publish())
    client.start(csi.controller("DeleteVolume"), {"grpc-timeout": "60S"})
    client.sync()
    until(lambda: mux.status()["calls"][1]["age_ms"] > 300)
    a.received().answer()
    assert 60 - PATIENCE < a.received(2).time_left < 59.71


def test_csimux_enforces_a_deadline_that_the_client_does_not(world):
    a = world.raw_replica().hold()
    answer = world.mux(a).raw().call(csi.read(), {"grpc-timeout": "300m"})
    answer.own_failure("DEADLINE_EXCEEDED", retryable=False)
    until(lambda: a.received().reset_code)


def test_a_server_stream_flows_before_it_ends(world):
    a = world.replica().hold()
    replies = world.mux(a).client.stream(csi.server_stream())
    for part in b"one", b"", b"three":
        a.received().send(part)
        assert next(replies) == part
    a.received().answer(code="OUT_OF_RANGE", message="past the end")
    with pytest.raises(grpc.RpcError):
        next(replies)
    assert (replies.code().name, replies.details()) == ("OUT_OF_RANGE", "past the end")


def test_an_unknown_method_may_stream_both_ways(world):
    requests, channel = queue.SimpleQueue(), world.mux(world.replica()).client.channel
    replies = channel.stream_stream(csi.CHAT)(iter(requests.get, None), PATIENCE)
    for word in b"ping", b"x" * MIB, b"pong":
        requests.put(word)
        assert next(replies) == word.upper()
    requests.put(None)
    assert list(replies) == []


def test_node_calls_are_never_forwarded(world):
    a = world.raw_replica()
    mux = world.mux(a)
    for method in "NodePublishVolume", "NodeGetInfo", "NodeNotInventedYet":
        answer = mux.call(csi.Request(f"/csi.v1.Node/{method}", csi.field(1, "vol")))
        answer.own_failure("UNIMPLEMENTED", "node plugin", retryable=False)
    assert a.calls == []


def test_an_idle_client_outlasts_every_timeout(world):
    a = world.raw_replica()
    mux = world.mux(a, handshake_timeout="500ms", request_timeout="500ms", hold_timeout="500ms")
    client = mux.raw()
    client.call(csi.read()).ok()
    a.wait_for_probes(30)
    client.call(csi.read()).ok()
    assert client.goaways == []
