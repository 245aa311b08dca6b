"""One volume, one queue, and identical calls sharing a call."""
import gzip
import itertools

import pytest
from harness import csi, frames
from harness.system import until

SECRETS = [("user", "u"), ("password", "p"), ("region", "r")]


def test_a_hundred_identical_unpublishes_share_one_call(world):
    a = world.replica().hold()
    mux = world.mux(a)
    orders = itertools.cycle(itertools.permutations(SECRETS))
    clients = [mux.client, mux.new_client()]
    calls = [clients[n % 2].start(csi.unpublish(secrets=next(orders)), metadata=[("trace", str(n))])
             for n in range(100)]
    mux.wait_callers(100)
    a.received().answer(trailers=[("extra", "x")])
    assert [call.ok().trailers["extra"] for call in calls] == ["x"] * 100
    assert (len(a.calls), mux.metric("coalesced_calls_total")) == (1, 99)


def test_sharers_get_the_same_error_and_no_result_is_cached(world):
    a = world.raw_replica().hold()
    mux = world.mux(a)
    calls = [mux.enqueue(csi.unpublish()) for _ in range(3)]
    a.received().fail(13, "cloud says no")
    assert [call.answer()[:2] for call in calls] == [("INTERNAL", "cloud says no")] * 3
    a.release()
    for count in 2, 3:
        mux.call(csi.unpublish()).ok()
        assert len(a.calls) == count


DIFFERENT = {
    "node": (csi.unpublish(node="n1"), csi.unpublish(node="n2")),
    "all nodes": (csi.unpublish(node="n1"), csi.unpublish(node="")),
    "secret": (csi.unpublish(secrets=[("k", "1")]), csi.unpublish(secrets=[("k", "2")])),
    "extra secret": (csi.unpublish(secrets=SECRETS[:2]), csi.unpublish(secrets=SECRETS)),
    "secret boundary": (csi.unpublish(secrets=[("ab", "c")]), csi.unpublish(secrets=[("a", "bc")])),
    "repeated key": (csi.unpublish(secrets=[("k", "1"), ("k", "2")]),
                     csi.unpublish(secrets=[("k", "2"), ("k", "1")])),
    "unknown field": (csi.unpublish(), csi.unpublish(extra=b"\x78\x01")),
    "unknown value": (csi.unpublish(extra=b"\x78\x01"), csi.unpublish(extra=b"\x78\x02")),
    "volume after NUL": (csi.unpublish(b"v\0a"), csi.unpublish(b"v\0b")),
    "node after NUL": (csi.unpublish(node=b"n\0a"), csi.unpublish(node=b"n\0b")),
    "secret after NUL": (csi.unpublish(secrets=[("k", "\0a")]),
                         csi.unpublish(secrets=[("k", "\0b")])),
    "long id": (csi.unpublish("v" * 5000 + "a"), csi.unpublish("v" * 5000 + "b")),
    "long secret": tuple(csi.unpublish(secrets=[("k", "s" * 20000 + end)]) for end in "ab"),
    "attach secret": tuple(csi.publish(secrets=[("k", value)]) for value in "12"),
    "attach context": tuple(csi.publish(extra=csi.string_map(6, [("k", value)])) for value in "12"),
    "attach mode": (csi.publish(), csi.multi_node_publish()),
    "attach read-only": (csi.publish(), csi.publish(extra=b"\x20\x01")),
}


def assert_not_shared(world, *requests_and_headers):
    a = world.raw_replica().hold()
    client = world.mux(a).raw()
    streams = [client.start(*each) for each in requests_and_headers]
    client.sync()
    for count, stream in enumerate(streams, 1):
        a.received(count).answer(b"%d" % count)
        assert stream.answer().ok().body == b"%d" % count
    assert a.requests == [each[0] for each in requests_and_headers]


@pytest.mark.parametrize("difference", DIFFERENT)
def test_calls_that_differ_are_never_shared(world, difference):
    assert_not_shared(world, *[[request] for request in DIFFERENT[difference]])


@pytest.mark.parametrize("call", [csi.publish(), csi.unpublish()], ids=["attach", "detach"])
def test_calls_with_different_authorization_are_never_shared(world, call):
    assert_not_shared(world, *[(call, {"authorization": who}) for who in ("x", "y", None)])


def test_unpublish_publish_unpublish_are_three_calls_in_order(world):
    assert_not_shared(world, [csi.unpublish()], [csi.publish()], [csi.unpublish()])


def test_an_unpublish_joins_the_waiting_tail(world):
    a = world.raw_replica().hold()
    mux = world.mux(a)
    calls = [mux.enqueue(request) for request in (csi.publish(), csi.unpublish(), csi.unpublish())]
    a.received(1).answer()
    a.received(2).answer()
    assert all(call.ok() for call in calls) and len(a.calls) == 2


def test_mutations_of_a_volume_run_one_at_a_time_and_nothing_else_waits(world):
    a = world.replica().hold()
    mux = world.mux(a)
    requests = [csi.unpublish(), csi.publish(node="node-2"),
                csi.controller("ControllerExpandVolume"),
                csi.controller("ControllerModifyVolume"), csi.controller("DeleteVolume")]
    calls = [mux.enqueue(request) for request in requests]
    a.received()
    a.release()
    for bystander in csi.publish("other"), csi.read("vol"), csi.controller("DeleteSnapshot", "vol"):
        mux.call(bystander).ok()
    a.hold()
    del a.calls[1:]
    for count, call in enumerate(calls, 1):
        running = a.received(count)
        assert mux.waits() == [None] + ["queue"] * (len(calls) - count)
        running.answer()
        call.ok()
    assert a.requests == requests
    assert world.provider.attached_to() == "node-2"


def test_a_caller_that_times_out_and_retries_joins_the_running_detach(world):
    a = world.replica().hold()
    mux = world.mux(a)
    assert mux.call(csi.unpublish(), timeout=1).code == "DEADLINE_EXCEEDED"
    mux.wait_callers(0)
    retry = mux.enqueue(csi.unpublish())
    a.received().answer()
    retry.ok()
    assert [call.cancelled for call in a.calls] == [False]


def test_each_sharer_keeps_its_own_deadline(world):
    a = world.raw_replica().hold()
    mux = world.mux(a)
    patient = mux.enqueue(csi.unpublish())
    call = a.received()
    hasty = mux.raw().call(csi.unpublish(), {"grpc-timeout": "100m"})
    hasty.own_failure("DEADLINE_EXCEEDED", retryable=False)
    call.answer()
    patient.ok()


@pytest.mark.parametrize("leave", ["timeout", "cancel", "disconnect"])
def test_a_detach_comes_after_an_attach_whose_caller_left(world, leave):
    a = world.replica().hold()
    mux = world.mux(a)
    client = mux.new_client()
    attach = client.start(csi.publish(), timeout=1 if leave == "timeout" else 60)
    call = a.received()
    {"timeout": attach.answer, "cancel": attach.cancel, "disconnect": client.close}[leave]()
    mux.wait_callers(0)
    a.release()
    detach = mux.enqueue(csi.unpublish())
    assert mux.waits() == [None, "queue"]
    call.answer()
    detach.ok()
    assert call.finished and not call.cancelled
    assert world.provider.attached_to() is None


def test_a_queued_call_whose_caller_left_is_never_sent(world):
    a = world.raw_replica().hold()
    mux = world.mux(a)
    first = mux.enqueue(csi.unpublish())
    mux.enqueue(csi.publish()).cancel()
    late = mux.raw().call(csi.publish(), {"grpc-timeout": "100m"})
    late.own_failure("DEADLINE_EXCEEDED", retryable=True)
    mux.wait_waits(None)
    a.received().answer()
    first.ok()
    assert (mux.waits(), len(a.calls)) == ([], 1)


def test_any_other_call_is_cancelled_when_its_caller_leaves(world):
    a = world.replica().hold()
    mux = world.mux(a)
    for count, request in enumerate([csi.read(), csi.delete(), csi.unknown()], 1):
        pending = mux.start(request)
        call = a.received(count)
        pending.cancel()
        until(lambda: call.cancelled)


def test_the_call_timeout_cancels_an_attach_and_frees_its_queue(world):
    a = world.replica().hold()
    mux = world.mux(a, call_timeout="300ms")
    mux.call(csi.publish(), timeout=None).own_failure("DEADLINE_EXCEEDED", "--call-timeout",
                                                      retryable=False)
    until(lambda: a.received().cancelled)
    a.release()
    mux.call(csi.unpublish()).ok()


def test_a_later_deadline_extends_the_call_timeout(world):
    a = world.raw_replica().hold()
    pending = world.mux(a, call_timeout="100ms").start(csi.publish())
    call = a.received()
    a.wait_for_probes(8)
    call.answer()
    pending.ok()


@pytest.mark.parametrize("body", [b"", b"\xff\xff\xff", csi.field(2, "node")])
def test_a_request_with_no_readable_volume_is_forwarded_with_no_queue(world, body):
    a = world.raw_replica().hold()
    mux = world.mux(a)
    calls = [mux.start(csi.Request(csi.UNPUBLISH, body)) for _ in range(2)]
    a.received(2)
    for call in a.calls:
        assert call.request.body == body
        call.fail(3, "volume id missing")
    assert [call.answer().code for call in calls] == ["INVALID_ARGUMENT"] * 2


def test_a_compressed_mutating_call_is_refused(world):
    a = world.raw_replica()
    client = world.mux(a).raw()
    for request in csi.publish(), csi.unpublish(), csi.create():
        stream = client.open(request.method, {"grpc-encoding": "gzip"})
        stream.send_data(frames.message(gzip.compress(request.body), compressed=1), end=True)
        answer = stream.answer().own_failure("UNIMPLEMENTED", "compress")
        assert answer.headers["grpc-accept-encoding"] == "identity"
    assert a.calls == []
    client.call(csi.publish(), {"grpc-encoding": "gzip"}).ok()  # offered, but not used
