"""The HTTP routes, and gRPC health."""
import datetime
import http.client
import json
import re
import select
import socket
import subprocess
import time

import pytest
from harness import csi, frames
from harness.system import PATIENCE, tool, until

ROUTES = ["/healthz", "/livez", "/status", "/metrics", "/"]
SERVING, NOT_SERVING = b"\x08\x01", b"\x08\x02"


def seconds_from_now(timestamp):
    return datetime.datetime.fromisoformat(timestamp).timestamp() - time.time()


def test_health_follows_the_replicas_and_liveness_does_not(three_states):
    for mux, state in three_states:
        health = mux.http("/healthz")
        assert health.status == (503 if state == "down" else 200)
        assert re.fullmatch(f"{state}: .+\n", health.text)
        assert mux.status()["health"] == state
        assert mux.http("/livez").status == 200
        assert mux.call(csi.Request(csi.HEALTH_CHECK)).ok().body == (
            NOT_SERVING if state == "down" else SERVING)


def test_routes_are_read_only(world):
    mux = world.mux(world.raw_replica())
    for route in ROUTES:
        assert mux.http(route + "?probe=1").status == 200
        assert mux.http(route, "HEAD").status == 200
        for method in "POST", "PUT", "DELETE":
            assert mux.http(route, method).status in (405, 501)
    assert mux.http("/nothing").status == 404
    for route, kind in [("/status", "application/json"), ("/metrics", "text/plain"),
                        ("/", "text/html")]:
        assert mux.http(route).getheader("Content-Type").startswith(kind)


def test_status_describes_replicas_calls_and_events(world):
    a, b = world.raw_replica(), world.raw_replica().hold()
    exporter = world.exporter(b)
    mux = world.front(a, exporter)
    a.on_call = lambda call: a.close()
    mux.call(csi.create("lost"))
    for request in csi.unpublish(), csi.unpublish(), csi.publish(node="node-2"):
        mux.enqueue(request)
    b.received()

    status = mux.status()
    down, live = status["replicas"]
    assert (down["state"], down["active"], live["state"], live["active"]) == (
        "down", False, "live", True)
    assert down["reason"] and down["certificate_expires"] is None
    assert (live["plugin_name"], live["plugin_version"]) == (csi.PLUGIN, "1.2.3")
    assert 0 <= live["round_trip_ms"] < 5000
    for moment in down["since"], live["last_heartbeat"]:
        assert -3 * PATIENCE < seconds_from_now(moment) < 1
    for moment in status["certificate_expires"], live["certificate_expires"]:
        assert round(seconds_from_now(moment) / 86400) == 365
    assert [[call[key] for key in ("method", "volume", "node", "replica", "callers", "waiting_for")]
            for call in status["calls"]] == [
        ["ControllerUnpublishVolume", "vol", "node-1", exporter.endpoint, 2, None],
        ["ControllerPublishVolume", "vol", "node-2", None, 1, "queue"]]
    assert {"failover", "call_failed"} <= {event["kind"] for event in status["events"]}


@pytest.fixture
def measured(world):
    """A front that has had several kinds of call, and its exporter."""
    a = world.raw_replica()
    exporter = world.exporter(a)
    mux = world.front(exporter, world.absent_replica(f'unix://{world.directory}/q"uo\\te'),
                      wait=False)
    for n in range(3):
        mux.call(csi.publish(f"private-{n}")).ok()
        mux.call(csi.Request(f"/private.Service/Method{n}")).ok()
    a.on_call = lambda call: call.fail(5)
    mux.call(csi.read())
    return mux, exporter


@pytest.mark.viewers
def test_metrics_pass_promtool(measured):
    check = subprocess.run([tool("promtool"), "check", "metrics"], text=True, capture_output=True,
                           input=measured[0].http("/metrics").text)
    assert (check.returncode, check.stderr) == (0, "")


def test_metrics_count_calls_under_bounded_labels(measured):
    mux, exporter = measured
    assert "private" not in mux.http("/metrics").text
    metrics = mux.metrics()
    for name, value in {
        'calls_total{method="ControllerPublishVolume",code="OK"}': 3,
        'calls_total{method="other",code="OK"}': 3,
        'calls_total{method="ControllerGetVolume",code="NOT_FOUND"}': 1,
        'call_duration_seconds_bucket{method="ControllerPublishVolume",le="+Inf"}': 3,
        'call_duration_seconds_count{method="ControllerPublishVolume"}': 3,
        f'replica_state{{replica="{exporter.endpoint}",state="live"}}': 1,
        f'replica_state{{replica="{exporter.endpoint}",state="down"}}': 0,
        f'replica_active{{replica="{exporter.endpoint}"}}': 1,
        f'build_info{{version="{mux.status()["version"]}"}}': 1,
        "replicas_live": 1, "calls_in_flight": 0, "connections": 1,
    }.items():
        assert metrics[f"csimux_{name}"] == value, name
    for certificate in "own", "ca", exporter.endpoint:
        name = f'csimux_certificate_expiry_timestamp_seconds{{certificate="{certificate}"}}'
        assert metrics[name] > time.time()


def test_health_answers_with_ten_thousand_calls_held_and_other_clients_stalled(world):
    mux = world.mux(world.absent_replica(), wait=False, hold_timeout="5m")
    clients = [mux.raw() for _ in range(20)]
    for n in range(10_000):
        clients[n % 20].start(csi.unpublish(f"vol-{n}"))
    mux.wait_metric("held_calls", 10_000)
    for request in [b"", b"GET /healthz HT", b"GET /status HTTP/1.1\r\n\r\n" * 200] * 5:
        world.closing(frames.dial(f"tcp://{mux.health_address}")).sendall(request)

    assert mux.http("/healthz").status == 503
    assert not mux.client.ready()
    status = mux.status()
    assert len(status["calls"]) == 100
    assert status["calls_total"] == status["calls_held"] == 10_000
    assert mux.metric("held_calls_total") == 10_000
    table = mux.command("status").stdout
    assert table.count(" vol-") + int(re.search(r"and (\d+) more", table)[1]) == 10_000

    def long_answers_are_refused():
        unread = world.closing(frames.dial(f"tcp://{mux.health_address}"))
        unread.sendall(b"GET /status?all HTTP/1.1\r\n\r\n" * 8)
        return mux.http("/status?all").status == 503

    until(long_answers_are_refused, "the bound on unread answers")
    assert mux.http("/livez").status == 200


def test_a_visitor_that_is_still_reading_outlasts_one_that_has_gone_idle(world):
    mux = world.mux(world.absent_replica(), wait=False, hold_timeout="5m")
    clients = [mux.raw() for _ in range(10)]
    for n in range(5000):  # for an answer of 11 MB, which the kernel's buffers cannot swallow
        clients[n % 10].start(csi.unpublish(f"{n:01000}", "n" * 1000))
    mux.wait_metric("held_calls", 5000)

    def ask(path):
        visitor = world.closing(http.client.HTTPConnection(mux.health_address, timeout=PATIENCE))
        visitor.connect()
        visitor.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 256 << 10)
        visitor.request("GET", path)
        return visitor.sock, visitor.getresponse()

    (_, slow), (idle, short) = ask("/status?all"), ask("/livez")
    assert short.read() == b"ok\n"
    body, began = bytearray(), time.monotonic()

    def idle_one_is_closed():
        body.extend(slow.read(max(0, int((time.monotonic() - began) * 400_000) - len(body))))
        return select.select([idle], [], [], 0)[0]

    until(idle_one_is_closed, "the idle connection to be closed")
    assert len(json.loads(body + slow.read())["calls"]) == 5000


def test_oversized_and_garbled_http_requests_are_turned_away(world):
    mux = world.mux(world.raw_replica())
    for request in (b"\0\xff nonsense\r\n\r\n",
                    b"GET / HTTP/1.1\r\nX: " + b"x" * 70_000 + b"\r\n\r\n",
                    b"GET / HTTP/1.1\r\nContent-Length: 2000000000\r\n\r\n"):
        with frames.dial(f"tcp://{mux.health_address}") as connection:
            connection.sendall(request)
            assert b" 200 " not in frames.read_to_end(connection)
    assert mux.http("/healthz").status == 200


def test_idle_http_connections_cannot_lock_out_a_health_check(world):
    mux = world.mux(world.raw_replica())
    before = mux.descriptors()
    for _ in range(400):
        world.closing(frames.dial(f"tcp://{mux.health_address}"))
    assert mux.http("/healthz").status == 200
    until(lambda: mux.descriptors() < before + 400)


def test_a_chunk_size_without_end_closes_its_own_connection_only(world):
    mux = world.mux(world.raw_replica())
    with frames.dial(f"tcp://{mux.health_address}") as visitor:
        visitor.sendall(b"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n" + b"1" * 40000)
        frames.read_to_end(visitor)
    mux.call(csi.publish()).ok()
