"""The habits of real clients and replicas."""
import gzip
import urllib.parse

import grpc
import pytest
from harness import csi, frames
from harness.system import PATIENCE, until


def test_any_authority_is_accepted_and_a_clean_one_is_sent_on(world):
    a = world.replica()
    mux = world.mux(a)
    client, path = mux.raw(), mux.endpoint.removeprefix("unix://")
    for authority in path, urllib.parse.quote(path, safe=""), "", None:
        client.call(csi.publish(), {":authority": authority}).ok()
    strict = world.raw_replica()
    world.mux(strict).raw().call(csi.publish(), {":authority": path}).ok()
    assert strict.calls[0].blocks[0][":authority"] == "localhost"


def test_a_content_type_with_a_suffix(world):
    a = world.raw_replica()
    client = world.mux(a).raw()
    client.call(csi.publish(), {"content-type": "application/grpc+proto"}).ok()
    assert a.calls[0].blocks[0]["content-type"] == "application/grpc+proto"
    assert a.calls[0].blocks[0]["te"] == "trailers"


def test_every_timeout_unit(world):
    a = world.raw_replica()
    client = world.mux(a).raw()
    for timeout in "2H", "99999999H", "30M", "600S", "99999999m", "99999999u":
        client.call(csi.read(), {"grpc-timeout": timeout}).ok()
        asked = int(timeout[:-1]) * frames.TIMEOUT_UNITS[timeout[-1]]
        assert min(asked, 365 * 86400) - PATIENCE < a.calls[-1].time_left <= asked
    a.hold()
    for timeout in "99999999n", "1n", "0S":
        assert client.call(csi.read(), {"grpc-timeout": timeout}).code == "DEADLINE_EXCEEDED"


def test_compressed_reads_and_replies(world):
    a, text = world.replica(), b"compressible " * 1000
    a.on_call = lambda call: call.answer(body=text, compress=True)
    mux = world.mux(a)
    assert mux.call(csi.read(text), compression=grpc.Compression.Gzip).ok().body == text
    assert a.requests == [csi.read(text)]
    answer = mux.raw().call(csi.publish(), {"grpc-accept-encoding": "identity,gzip"}).ok()
    assert answer.headers["grpc-encoding"] == "gzip" and gzip.decompress(answer.body) == text


def test_a_message_may_be_split_anywhere(world):
    a = world.raw_replica()
    whole = frames.message(csi.unpublish().body)
    client = world.mux(a).raw()
    for at in range(len(whole) + 1):
        a.on_call = lambda call: (call.begin(whole[:at]), call.send_data(whole[at:]), call.finish())
        stream = client.open(csi.UNPUBLISH)
        stream.send_data(whole[:at])
        client.sync()
        stream.send_data(whole[at:], end=True)
        assert stream.answer().ok().body == csi.unpublish().body
    assert a.requests == [csi.unpublish()] * (len(whole) + 1)


def test_a_replica_may_send_its_probe_answer_a_byte_at_a_time(world):
    a = world.raw_replica()
    mux = world.mux(a)

    def dribble(probe):
        probe.begin()
        for byte in frames.message(csi.NOT_READY):
            probe.send_data(bytes([byte]))
        probe.finish()

    a.on_probe = dribble
    mux.wait_state("unready", a)
    assert "ready" in mux.entry(a)["reason"]


def test_an_odd_grpc_message_keeps_its_meaning(world):
    a = world.raw_replica()
    client = world.mux(a).raw()
    for text in "trailing space ", " leading", "caf\xe9 \xff", "100% %zz %", "x" * 20_000:
        a.on_call = lambda call: call.fail(9, text)
        answer = client.call(csi.publish())
        assert answer.code == "FAILED_PRECONDITION"
        assert urllib.parse.unquote(answer.trailers["grpc-message"], "latin-1") == text


NO_STATUS = {
    "502": lambda call: call.send_headers({":status": "502"}, end=True),
    "502 with a page": lambda call: (
        call.send_headers({":status": "502", "content-type": "text/html"}),
        call.send_data(b"<h1>Bad Gateway</h1>", end=True)),
    "404": lambda call: call.send_headers({":status": "404"}, end=True),
    "no trailers": lambda call: (call.begin(), call.send_data(frames.message(b""), end=True)),
    "no status": lambda call: (call.begin(frames.message(b"")), call.finish({"grpc-status": None})),
    "empty status": lambda call: call.fail(""),
    "status in words": lambda call: call.fail("OK"),
    "early status": lambda call: (call.send_headers({**frames.REPLY_HEADERS, "grpc-status": "0"}),
                                  call.send_data(frames.message(b""), end=True)),
    "reset": lambda call: call.reset(frames.INTERNAL_ERROR),
    "polite reset": lambda call: call.reset(0),
}


@pytest.mark.parametrize("habit", NO_STATUS)
def test_a_reply_with_no_status_is_unavailable_and_never_ok(world, habit):
    a = world.raw_replica()
    a.on_call = NO_STATUS[habit]
    mux = world.mux(a)
    client = mux.raw()
    for request, tries in [(csi.unpublish(), 2), (csi.read(), 2), (csi.create(), 1),
                           (csi.unknown(), 1)]:
        client.call(request).own_failure("UNAVAILABLE", retryable=False)
        assert a.requests.count(request) == tries
    assert mux.entry(a)["state"] == "live"


def test_a_replica_may_answer_before_the_request_ends(world):
    a = world.replica()
    stream = world.mux(a).raw().open(csi.unknown().method)
    a.on_call = lambda call: call.answer(code="UNIMPLEMENTED")
    stream.send_data(frames.message(b"first of many"))
    assert stream.answer().code == "UNIMPLEMENTED"


def test_a_replica_that_talks_nonsense_is_failed_over(world):
    a, b = world.raw_replica(), world.raw_replica()
    a.on_call = lambda call: (a.stop_listening(),
                              call.peer.write(b"HTTP/1.1 400 Bad Request\r\n\r\n"))
    mux = world.mux(a, b)
    mux.call(csi.unpublish()).ok(by=b)


def test_a_connection_for_each_call(world):
    mux = world.mux(world.raw_replica())
    before = mux.descriptors()
    for n in range(200):
        client = mux.new_client()
        client.call(csi.publish(f"vol-{n}")).ok()
        client.close()
    until(lambda: mux.descriptors() <= before)


def test_a_sidecar_may_cancel_thousands_of_calls_and_keep_its_connection(world):
    mux = world.mux(world.absent_replica(), wait=False)
    client = mux.raw()
    for n in range(5000):
        client.start(csi.publish(f"vol-{n}")).reset(frames.CANCEL)
    client.sync()
    assert (client.goaways, mux.waits(), mux.metric("buffered_bytes")) == ([], [], 0)


def test_frames_that_nghttp2_counts_as_glitches_do_not_close_a_connection(world):
    """From nghttp2 1.67, which `make test-new-libraries` builds against."""
    a = world.raw_replica().hold()
    client = world.mux(a).raw()
    refused, stream = client.open("/csi.v1.Node/NodeGetInfo"), client.open(csi.PUBLISH)
    assert refused.answer().code == "UNIMPLEMENTED"
    client.write(frames.frame(frames.DATA, 0, refused.id, b"late") * 2000
                 + frames.frame(frames.DATA, 0, stream.id) * 2000)
    stream.send_data(frames.message(csi.publish().body), end=True)
    call = a.received()
    call.begin()
    call.peer.write(frames.frame(frames.DATA, 0, call.id) * 2000)
    call.send_data(frames.message(b""))
    call.finish()
    stream.answer().ok()
    assert client.goaways == [] and len(a.calls) == 1


def test_a_client_may_ping_as_often_as_it_likes(world):
    client = world.mux(world.raw_replica()).raw()
    for _ in range(20):
        client.write(frames.frame(frames.PING, 0, 0, bytes(8)) * 10)
        client.sync()
    assert client.goaways == []


def test_the_way_grpc_go_closes_is_no_cause_for_a_warning(world):
    mux = world.mux(world.raw_replica())
    client = mux.raw()
    client.call(csi.publish()).ok()
    client.write(frames.frame(7, 0, 0, (1).to_bytes(4, "big") + bytes(4)))
    client.wait_closed()
    client.close()
    mux.wait_metric("connections", 0)
    mux.stop()
    assert not mux.lines("client connection failed")
