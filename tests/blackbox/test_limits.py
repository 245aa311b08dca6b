"""Bad input and overload: a quick answer that names the limit, and no harm to anyone else."""
import contextlib
import os
import random
import resource
import struct

import pytest
from harness import csi, frames
from harness.client import Load
from harness.mux import PLAIN
from harness.system import MIB, tool, until

WHOLE = frames.message(csi.unpublish().body)
BAD_BODIES = [WHOLE[:-3], WHOLE[:2], b"", WHOLE + WHOLE, b"\x07" + WHOLE[1:], b"\x01" + WHOLE[1:]]


def capped():
    return {"binary": PLAIN, "prefix": [tool("prlimit"), f"--as={256 * MIB}"]}


@pytest.fixture(params=["sanitized", "under a 256 MiB cap"])
def build(request):
    return {} if request.param == "sanitized" else capped()


def padded(size):
    """An attach of exactly this many bytes."""
    spare = size - len(csi.publish(extra=csi.field(15, bytes(size))).body)
    request = csi.publish(extra=csi.field(15, bytes(size + spare)))
    assert len(request.body) == size
    return request


def assert_still_answers(mux):
    mux.raw().sync()
    assert mux.http("/livez").status == 200


def test_malformed_calls_get_an_error_and_others_notice_nothing(world, build):
    a = world.raw_replica()
    mux = world.mux(a, request_timeout="5m", **build)
    client = mux.raw()
    with Load(mux.client) as load:
        for body in BAD_BODIES:
            stream = client.open(csi.UNPUBLISH)
            stream.send_data(body, end=True)
            answer = stream.answer()
            assert answer.code in ("INTERNAL", "UNIMPLEMENTED") and "csimux:" in answer.message
        assert client.open(csi.UNPUBLISH, end=True).answer().code in ("INTERNAL", "UNIMPLEMENTED")
        for method in csi.UNPUBLISH, csi.read().method, csi.unknown().method:
            for size in 2**31, 2**32 - 1:
                stream = client.open(method)
                stream.send_data(struct.pack(">BI", 0, size))
                stream.answer().own_failure("RESOURCE_EXHAUSTED", "--max-request-size")
        for headers in [{"content-type": "text/html"}, {"content-type": "application/grpcx"},
                        {"content-type": None}, {":method": "GET"}, {":path": None},
                        {":path": "no-slash"}, {"grpc-timeout": "soon"},
                        {"grpc-timeout": "9" * 30 + "S"}]:
            stream = client.start(csi.unpublish(), headers)
            stream.wait_for_end()
            assert int(stream.blocks[-1]["grpc-status"]) not in (0, 5), headers
        load.advance()
    assert len(a.calls) == len(load.answers)
    client.call(csi.unpublish()).ok()


def test_illegal_headers_never_reach_the_replicas_shared_connection(world):
    a = world.raw_replica()
    client = world.mux(a).raw()
    for name, value in [("Upper", "x"), ("a b", "x"), ("", "x"), ("split", "a\r\nb: c"),
                        ("nul", "\0"),
                        (":made-up", "x"), (":status", "200"), ("connection", "close"),
                        ("transfer-encoding", "chunked"), ("content-length", "1")]:
        client.start(csi.read(), {name: value}).wait_for_end()
        assert not any(name in call.blocks[0] for call in a.calls), name
    client.call(csi.read()).ok()


def test_random_bytes_close_only_their_own_connection(world, build):
    mux, chance = world.mux(world.raw_replica(), handshake_timeout="5m", **build), random.Random(7)
    greeting = frames.PREFACE + frames.frame(frames.SETTINGS, 0, 0)
    with Load(mux.client) as load:
        for opening in [b"", b"GET / HTTP/1.1\r\n\r\n", frames.PREFACE, greeting] * 10:
            with mux.dial() as connection:
                with contextlib.suppress(ConnectionError):
                    connection.sendall(opening + chance.randbytes(4096))
                frames.read_to_end(connection)
        load.advance()


def test_the_default_request_size_is_16_mib(world):
    mux = world.mux(world.replica())
    mux.call(padded(16 * MIB)).ok()
    mux.call(padded(16 * MIB + 1)).own_failure("RESOURCE_EXHAUSTED", "--max-request-size")


def test_the_request_size_can_be_set(world):
    mux = world.mux(world.raw_replica(), max_request_size="1KiB")
    mux.call(padded(1024)).ok()
    for request in padded(1025), csi.unknown(bytes(1025)):
        mux.call(request).own_failure("RESOURCE_EXHAUSTED", "--max-request-size")


def test_a_request_of_millions_of_tiny_fields_is_refused(world, build):
    a = world.raw_replica()
    answer = world.mux(a, **build).call(csi.unpublish(extra=b"\x78\x01" * (4 * MIB)))
    answer.own_failure("RESOURCE_EXHAUSTED", "fields")
    assert a.calls == []


def test_header_size(world):
    a = world.raw_replica()
    client = world.mux(a).raw()
    client.call(csi.read(), {"token": "t" * 60_000}).ok()
    assert a.calls[0].blocks[0]["token"] == "t" * 60_000
    answer = client.call(csi.read(), {f"token-{n}": "t" * 10_000 for n in range(7)})
    answer.own_failure("RESOURCE_EXHAUSTED", "header")
    client.call(csi.read()).ok()


def test_calls_admitted(world):
    a = world.raw_replica().hold()
    mux = world.mux(a, max_calls=5)
    calls = [mux.enqueue(csi.publish(f"vol-{n}")) for n in range(5)]
    mux.call(csi.publish()).own_failure("UNAVAILABLE", "--max-calls", retryable=True)
    assert mux.client.ready() and mux.call(csi.Request(csi.PLUGIN_INFO)).ok()
    assert_still_answers(mux)
    a.received(5)
    a.release()
    a.calls[0].answer()
    calls[0].ok()
    mux.call(csi.publish()).ok()


def test_bytes_buffered_in_all(world):
    mux = world.mux(world.absent_replica(), wait=False, **capped())
    client, request = mux.raw(), padded(15 * MIB)
    streams = [client.start(request, {"authorization": str(n)}) for n in range(20)]  # so none is shared
    streams[-1].answer().own_failure("UNAVAILABLE", "--max-buffered", retryable=True)
    assert 64 * MIB < mux.metric("buffered_bytes") <= 96 * MIB
    assert_still_answers(mux)
    client.close()
    mux.wait_metric("buffered_bytes", 0)


def test_unfinished_requests_cannot_exhaust_memory(world, build):
    mux = world.mux(world.raw_replica(), **build)
    client = mux.raw()
    for _ in range(500):
        client.open(csi.PUBLISH).send_data(struct.pack(">BI", 0, 16 * MIB) + b"x")
    client.sync()
    mux.call(csi.publish()).ok()


def test_headers_count_as_buffered_bytes(world):
    mux = world.mux(world.absent_replica(), wait=False, max_buffered="1MiB",
                    max_request_size="1MiB")
    client = mux.raw()
    streams = [client.start(csi.read(), {"token": "t" * 50_000}) for _ in range(30)]
    streams[-1].answer().own_failure("UNAVAILABLE", "--max-buffered")
    assert_still_answers(mux)


def test_connections(world):
    mux = world.mux(world.raw_replica(), max_connections=3)
    clients = [mux.raw() for _ in range(3)]
    for client in clients:
        client.call(csi.read()).ok()
    extra = mux.raw()
    probe, call = extra.start(csi.Request(csi.PROBE)), extra.start(csi.publish())
    probe.answer().ok()
    call.answer().own_failure("UNAVAILABLE", "--max-connections", retryable=True)
    extra.wait_closed()
    clients[0].close()
    mux.wait_metric("connections", 2)
    mux.call(csi.read()).ok()
    clients[1].call(csi.read()).ok()


def test_time_to_finish_a_handshake(world):
    mux = world.mux(world.raw_replica(), wait=False, handshake_timeout="200ms")
    for opening in b"", frames.PREFACE[:10], frames.PREFACE:
        connection = mux.dial()
        connection.sendall(opening)
        frames.read_to_end(connection)
    mux.wait_metric("connections", 0)


def test_time_to_finish_a_request(world):
    a = world.raw_replica()
    client = world.mux(a, request_timeout="500ms").raw()
    streams = [client.open(csi.UNPUBLISH) for _ in range(3)]
    streams[1].send_data(WHOLE[:8])
    streams[2].send_data(WHOLE)
    for stream in streams:
        answer = stream.answer()
        assert answer.code in ("UNAVAILABLE", "DEADLINE_EXCEEDED")
        assert "--request-timeout" in answer.message
    assert a.calls == []
    client.call(csi.read()).ok()


def crowd_in(world, mux):
    return [world.closing(frames.dial(endpoint)) for _ in range(60)
            for endpoint in (mux.endpoint, f"tcp://{mux.health_address}")]


def test_a_low_limit_of_open_files_leaves_room_for_probe_health_and_replicas(world):
    a = world.raw_replica()
    mux = world.mux(a, prefix=[tool("prlimit"), "--nofile=48:48"])
    mux.call(csi.read()).ok()
    crowd_in(world, mux)
    until(lambda: mux.lines(level="warn")[1:])
    a.connections[0].close()
    until(lambda: a.connections[1:])
    mux.call(csi.read()).ok()
    assert_still_answers(mux)


def test_running_out_of_descriptors_neither_spins_nor_crashes(world):
    a = world.raw_replica()
    mux = world.mux(a)
    early = mux.raw()
    early.sync()
    resource.prlimit(mux.process.pid, resource.RLIMIT_NOFILE, (32, 32))
    crowd = crowd_in(world, mux)
    mux.said("Too many open files")

    def cpu_seconds():
        return sum(map(int, mux.proc("stat").read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")

    before = cpu_seconds()
    a.wait_for_probes(20)
    assert cpu_seconds() - before < 0.2, "a spin would take most of this second"
    early.call(csi.publish()).ok()
    for connection in crowd:
        connection.close()
    until(lambda: mux.metric("connections") == 1)
    mux.call(csi.publish()).ok()
    assert mux.log.count("\n") < 50


def test_a_250_mib_stream_to_a_stalled_reader(world):
    a = world.replica().hold()
    mux = world.mux(a, binary=PLAIN)
    client = mux.raw({frames.WINDOW: frames.FIRST_WINDOW})
    stream = client.start(csi.server_stream())
    stream.keep_data = False
    call = a.received()
    a.release()
    call.send(bytes(MIB), times=250)
    call.answer(body=None)
    until(lambda: stream.size == frames.FIRST_WINDOW)
    until(lambda: client.call(csi.publish()).ok() and mux.status()["calls"][0]["age_ms"] > 1500)
    assert not call.finished and mux.entry(a)["state"] == "live"

    stream.grant(1 << 30)
    stream.answer().ok()
    assert stream.size == 250 * (MIB + 5)
    assert mux.peak_memory() < 32 * MIB


def test_a_client_that_stops_reading_its_socket_holds_up_nobody(world):
    a = world.replica().hold()
    mux = world.mux(a, binary=PLAIN)
    client = mux.raw()
    client.start(csi.server_stream()).keep_data = False
    call = a.received()
    a.release()
    with client.stalled():
        call.send(bytes(MIB), times=250)
        until(lambda: mux.call(csi.publish()).ok() and mux.status()["calls"][0]["age_ms"] > 1500)
        assert mux.peak_memory() < 32 * MIB
    client.close()
    until(lambda: call.cancelled)


def test_many_stalled_streams_stay_within_the_buffer_limit(world):
    a = world.replica()
    a.on_call = lambda call: call.send(bytes(MIB), times=4)
    mux = world.mux(a, max_buffered="1MiB", max_request_size="1MiB")
    client = mux.raw({frames.WINDOW: 0})
    streams = [client.start(csi.server_stream()) for _ in range(40)]
    until(lambda: any(call.cancelled for call in a.calls))
    assert mux.metric("buffered_bytes") < 8 * MIB
    assert_still_answers(mux)
    for stream in streams:
        stream.grant(8 * MIB)
    until(lambda: any(stream.ended for stream in streams))
    for stream in [stream for stream in streams if stream.ended]:
        stream.answer().own_failure("UNAVAILABLE", "--max-buffered")
    client.close()
    mux.wait_metric("buffered_bytes", 0)


def test_a_flood_from_a_client_that_never_reads_is_bounded(world):
    mux = world.mux(world.raw_replica(), **capped())
    connection = mux.dial()
    connection.sendall(frames.PREFACE + frames.frame(frames.SETTINGS, 0, 0))
    connection.settimeout(1)
    with pytest.raises((TimeoutError, ConnectionError)):
        for first in range(1, 4_000_000, 2000):  # each is a bare `:method: POST`
            connection.sendall(b"".join(
                frames.frame(frames.HEADERS, frames.END_STREAM | frames.END_HEADERS, number,
                             b"\x83")
                for number in range(first, first + 2000, 2)))
    assert_still_answers(mux)
    connection.close()
    until(lambda: mux.metric("buffered_bytes") == 0)
    mux.call(csi.publish()).ok()


def test_an_endless_reply_to_an_attach_cannot_exhaust_memory(world, build):
    a = world.replica()
    a.on_call = lambda call: call.send(bytes(MIB), times=300)
    answer = world.mux(a, **build).call(csi.publish())
    assert answer.code != "OK" and answer.message.startswith("csimux:")


def test_clients_that_tie_up_memory_lose_their_connections_and_others_do_not(world):
    a = world.raw_replica().hold()
    mux = world.mux(a, max_buffered="1MiB", max_request_size="1MiB")
    sidecar, idle = mux.raw(), mux.raw()
    attach = sidecar.start(csi.publish())
    call = a.received()
    field = b"\0\1x\x7f\xe1\xd3\x03" + bytes(9000)  # the start of a value of 60,000 bytes
    for _ in range(700):  # about 500 reach the ceiling, depending on the release of nghttp2
        mux.dial().sendall(frames.PREFACE + frames.frame(frames.SETTINGS, 0, 0)
                           + frames.frame(frames.HEADERS, 0, 1, field))
    mux.said("far past --max-buffered")
    call.answer()
    attach.answer().ok()
    idle.sync()


def test_answers_that_a_client_does_not_take_cannot_pile_up(world):
    a = world.raw_replica().hold()
    mux = world.mux(a, max_buffered="1MiB", max_request_size="1MiB")
    client = mux.raw({frames.WINDOW: 0})
    for _ in range(400):
        client.start(csi.read())
    a.received(400)
    for call in a.calls:
        call.answer(bytes(60_000))
    client.wait_closed()
    mux.wait_metric("buffered_bytes", 0)
    assert_still_answers(mux)
