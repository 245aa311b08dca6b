"""What is logged, and what a log reader cannot do to the proxy."""
import os
import re
import select
import socket

import pytest
from harness import csi
from harness.system import PATIENCE, until


def test_one_line_for_each_mutating_call_and_state_change(world):
    a, b = world.raw_replica(), world.raw_replica()
    mux = world.mux(a, b)
    for request in csi.read(), csi.publish(), csi.Request(csi.PROBE), csi.unpublish(), csi.create():
        mux.call(request).ok()
    a.close()
    assert mux.logged("failover")["replica"] == b.endpoint
    mux.stop()
    calls = mux.lines("call")
    assert [line["method"] for line in calls] == [
        "ControllerPublishVolume", "ControllerUnpublishVolume", "CreateVolume"]
    assert {"volume": "vol", "node": "node-1", "code": "OK", "replica": a.endpoint,
            "callers": 1}.items() <= calls[0].items()
    assert mux.lines("replica down", replica=a.endpoint)[0]["reason"]
    assert len(mux.lines()) == mux.log.count("\n")
    assert all(line.keys() >= {"time", "level", "msg"} for line in mux.lines())


def test_repeats_are_suppressed(world):
    a = world.raw_replica()
    a.on_probe = lambda probe: probe.answer(csi.NOT_READY)
    mux = world.exporter(a, wait=False)
    for _ in range(200):
        with mux.dial() as connection:
            connection.sendall(b"GET / HTTP/1.1\r\n\r\n")
            connection.recv(1, socket.MSG_PEEK)
    a.wait_for_probes(10)
    mux.stop()
    assert len(mux.lines("replica unready")) == 1
    assert 1 <= mux.log.count("plaintext") < 20


def test_the_level_filters_lines(world):
    mux = world.mux(world.raw_replica())
    quiet = world.spawn(mux, world.absent_replica(), log_level="warn")
    quiet.logged("replica down")
    quiet.stop()
    assert {line["level"] for line in quiet.lines()} == {"warn"}


def test_text_is_the_default_format(world):
    mux = world.mux(world.raw_replica(), log_format=None)
    mux.call(csi.publish()).ok()
    mux.said(r"call .*method=ControllerPublishVolume .*volume=vol .*code=OK")
    assert all(re.match(r"\d{4}-\d\d-\d\dT", line) for line in mux.log.splitlines())


def test_with_stderr_closed_no_line_lands_in_a_connection(world):
    a = world.raw_replica()
    mux = world.spawn(a, health_listen=None, prefix=["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh"])
    a.wait_for_probes(2)
    mux.endpoint = mux.flags["listen"]
    mux.call(csi.publish()).ok()
    assert "socket" not in os.readlink(mux.proc("fd/2"))


@pytest.mark.parametrize("make_pipe", [
    os.pipe, lambda: [end.detach() for end in socket.socketpair()], os.openpty,
], ids=["pipe", "socket", "terminal"])
@pytest.mark.parametrize("reader", ["stalls", "goes away"])
def test_a_log_reader_cannot_stall_or_kill_the_proxy(world, make_pipe, reader):
    a, (near, far) = world.raw_replica(), make_pipe()
    source = world.closing(open(near, "rb", buffering=0))
    mux = world.spawn(a, stderr=far)
    os.close(far)

    def read_up_to(text):
        seen = b""
        while text not in seen:
            assert select.select([source], [], [], PATIENCE)[0] and mux.process.poll() is None
            seen = seen[-4096:] + source.read(65536)
        return seen

    seen = read_up_to(b"replica live")
    mux.endpoint = mux.flags["listen"]
    mux.health_address = re.search(rb'"address": ?"([^"]+)', seen)[1].decode()
    if reader == "goes away":
        source.close()

    client = mux.raw()

    def flood():
        streams = [client.start(csi.publish(f"{n:0200}", "n" * 200)) for n in range(500)]
        assert all(stream.answer().ok() for stream in streams)
        return reader == "goes away" or mux.metric("log_lines_dropped_total")

    until(flood)
    assert mux.http("/healthz").status == 200
    if reader == "stalls":
        read_up_to(b"log lines dropped")
