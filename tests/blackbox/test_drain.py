"""SIGTERM and SIGINT."""
import os
import signal

import pytest
from harness import csi, frames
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
def test_calls_in_flight_finish_and_no_new_client_gets_in(world, name):
    mux, a, calls = draining(world, name)
    path = mux.endpoint.removeprefix("unix://")
    until(lambda: not os.path.exists(path))
    for count, call in enumerate(calls, 1):
        a.received(count).answer()
        call.ok()
    mux.exits(0)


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


def test_a_successors_socket_is_not_removed(world):
    mux, a, _ = draining(world)
    until(lambda: not os.path.exists(mux.endpoint.removeprefix("unix://")))
    successor = world.mux(a, listen=mux.endpoint)
    a.release()
    a.calls[0].answer()
    mux.exits(0)
    successor.call(csi.read()).ok()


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
