"""SIGTERM and SIGINT."""
import os
import signal
import socket
import stat

import pytest
from harness import csi, frames
from harness.mux import NOTICE_FREEZES
from harness.system import until


def draining(world, name="SIGTERM", drain_timeout="60s"):
    """A csimux told to stop while an attach runs and a detach waits behind it."""
    a = world.raw_replica().hold()
    mux = world.mux(a, drain_timeout=drain_timeout)
    calls = [mux.enqueue(csi.publish()), mux.enqueue(csi.unpublish())]
    a.received()
    mux.signal(name)
    mux.logged("draining")
    return mux, a, calls


@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT"])
def test_calls_in_flight_finish_and_then_the_socket_goes(world, name):
    mux, a, calls = draining(world, name)
    for count, call in enumerate(calls, 1):
        a.received(count).answer()
        call.ok()
    mux.exits(0)
    assert not os.path.exists(mux.endpoint.removeprefix("unix://"))


def test_a_new_client_hears_probe_and_identity_is_refused_the_rest_and_is_not_waited_for(world):
    mux, a, _ = draining(world)
    late = mux.new_client()
    assert late.ready()
    late.call(csi.Request(csi.PLUGIN_INFO, b"")).ok()
    late.call(csi.read()).own_failure("UNAVAILABLE", retryable=True)
    mux.new_client().call(csi.publish("other")).own_failure("UNAVAILABLE", retryable=True)
    mux.dial()
    a.release()
    a.calls[0].answer()
    mux.exits(0)
    assert len(a.calls) == 2


def test_goaway_comes_in_two_stages(world):
    a = world.raw_replica().hold()
    mux = world.mux(a, drain_timeout="60s")
    client = mux.raw()
    stream = client.start(csi.read())
    call = a.received()
    mux.signal("SIGTERM")
    until(lambda: len(client.goaways) == 2)
    assert client.goaways == [(frames.LARGEST, 0), (stream.id, 0)]
    call.answer()
    stream.answer().ok()
    mux.exits(0)


def test_idle_and_mute_clients_do_not_hold_up_the_exit(world):
    mux = world.mux(world.raw_replica(), drain_timeout="60s", handshake_timeout="60s")
    mux.dial()
    mux.dial().sendall(frames.PREFACE + frames.frame(frames.SETTINGS, 0, 0))
    mux.call(csi.read()).ok()
    mux.stop()


def test_the_drain_timeout_answers_whoever_is_left(world):
    mux, _, (running, queued) = draining(world, drain_timeout="300ms")
    running.answer().own_failure("UNAVAILABLE", retryable=False)
    queued.answer().own_failure("UNAVAILABLE", retryable=True)
    mux.exits(0)


def test_an_attach_with_no_caller_left_is_waited_for(world):
    mux, a, calls = draining(world)
    mux.client.close()
    a.wait_for_probes(5)
    assert a.calls[0].reset_code is None
    a.calls[0].answer()
    mux.exits(0)


def test_sighup_with_nothing_to_reload_stops_nothing(world):
    mux = world.mux(world.raw_replica())
    mux.signal("SIGHUP")
    mux.call(csi.publish()).ok()


def test_a_second_signal_exits_at_once(world):
    mux, _, _ = draining(world)
    mux.signal("SIGINT")
    mux.exits(128 + signal.SIGINT)


def test_a_successor_takes_the_socket_and_the_health_port_at_once_and_keeps_them(world):
    mux, a, calls = draining(world)
    successor = world.mux(world.raw_replica(), listen=mux.endpoint,
                          health_listen=mux.health_address)
    assert successor.http("/healthz").text.startswith("healthy")
    successor.call(csi.read()).ok()
    assert mux.process.poll() is None
    a.release()
    a.calls[0].answer()
    for call in calls:
        call.ok()
    mux.exits(0)
    assert successor.metric("sockets_lost") == 0 and not successor.lines(level="warn")
    successor.new_client().call(csi.read()).ok()
    assert "in use" in world.refused(a, listen=mux.endpoint, code=1)
    assert "in use" in world.refused(a, health_listen=mux.health_address, code=1)


def test_a_successor_takes_one_port_at_several_addresses(world):
    a = world.raw_replica().hold()
    with socket.create_server(("127.0.0.1", 0)) as free:
        listen = [f"tcp://127.0.0.{host}:{free.getsockname()[1]}" for host in (1, 2)]
    mux = world.mux(a, listen=listen, drain_timeout="60s")
    mux.enqueue(csi.publish())
    mux.signal("SIGTERM")
    mux.logged("draining")
    world.mux(world.raw_replica(), listen=listen).call(csi.read()).ok()
    assert mux.process.poll() is None
    mux.kill()


def test_a_drain_keeps_the_mode_that_the_socket_was_given_later(world):
    mux = world.mux(world.raw_replica().hold(), drain_timeout="60s")
    path = mux.endpoint.removeprefix("unix://")
    os.chmod(path, 0o600)
    mux.enqueue(csi.publish())
    mux.signal("SIGTERM")
    until(lambda: os.stat(path).st_mode & stat.S_ISVTX, "the socket to be offered")
    assert os.stat(path).st_mode & 0o777 == 0o600
    mux.kill()


def test_a_draining_exporter_says_so_until_its_successor_has_the_port(world):
    a = world.raw_replica().hold()
    exporter = world.exporter(a, drain_timeout="60s")
    front = world.front(exporter)
    running = front.start(csi.unpublish())
    call = a.received()
    exporter.signal("SIGTERM")
    front.until(lambda: "draining" in front.entry(exporter)["reason"], "word of the drain")
    assert front.entry(exporter)["state"] == "unready"
    held = front.enqueue(csi.create("new"))
    b = world.raw_replica()
    world.exporter(b, listen=exporter.endpoint)
    held.ok(by=b)
    call.answer()
    running.ok(by=a)
    exporter.exits(0)


def test_a_draining_exporter_finishes_its_call_and_sets_no_fence(world):
    a, b = world.raw_replica().hold(), world.raw_replica()
    exporter = world.exporter(a, drain_timeout="60s")
    front = world.front(exporter, b)
    running = front.start(csi.unpublish())
    call = a.received()
    exporter.signal("SIGTERM")
    front.wait_active(b)
    front.call(csi.create("new")).ok(by=b)
    call.answer()
    running.ok(by=a)
    exporter.exits(0)
    assert front.metric("fences_total") == 0


def test_a_draining_exporter_still_reports_a_freeze(world):
    a, b = world.replica().hold(), world.raw_replica()
    exporter = world.exporter(a, drain_timeout="10m", **NOTICE_FREEZES)
    front = world.front(exporter, b)
    running = front.start(csi.unpublish())
    a.received()
    exporter.signal("SIGTERM")
    front.until(lambda: "draining" in front.entry(exporter)["reason"], "word of the drain")
    a.freeze()
    running.ok(by=b)
    assert front.metric("fences") == 1
    exporter.kill()


def test_an_exporter_that_runs_out_of_drain_time_leaves_the_call_in_doubt(world):
    a, b = world.raw_replica().hold(), world.raw_replica()
    exporter = world.exporter(a)
    front = world.front(exporter, b)
    running = front.start(csi.unpublish())
    a.received()
    exporter.stop()
    running.ok(by=b)
    assert front.metric("fences") == 1


def test_a_drain_shows_in_the_health_line(world):
    a = world.raw_replica().hold()
    mux = world.mux(a, drain_timeout="1h")
    call = mux.start(csi.publish())
    running = a.received()
    mux.signal("SIGTERM")
    mux.logged("draining")
    check = mux.command("check")
    assert check.returncode == 1 and "draining" in check.stdout
    running.answer()
    call.ok()
    mux.exits()
