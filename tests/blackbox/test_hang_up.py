"""--hang-up-after."""
from harness import csi, frames
from harness.system import until


def connected(mux):
    client = mux.raw()
    client.start(csi.Request(csi.PROBE)).answer().ok()
    return client


def test_each_outage_closes_the_connections_once(world):
    a = world.replica()
    mux = world.mux(a, hang_up_after="100ms", hold_timeout="300ms")
    for outage in 1, 2:
        before = connected(mux)
        a.kill()
        mux.logged("hanging up", outage)
        until(lambda: before.closed, "the connection to close")

        since = connected(mux)
        since.start(csi.read()).answer().own_failure("UNAVAILABLE", "no replica is live")
        a.start()
        mux.wait_state("live", a)
        since.start(csi.read()).answer().ok()
        assert len(mux.lines("hanging up")) == outage


def test_a_waiting_call_is_answered_first_and_a_watch_does_not_keep_the_connection(world):
    a = world.raw_replica().hold()
    mux = world.mux(a, hang_up_after="100ms", hold_timeout="5m")
    client = connected(mux)
    client.start(csi.Request("/grpc.health.v1.Health/Watch"))
    detach = client.start(csi.unpublish())
    a.received()
    a.close()
    detach.answer().own_failure("UNAVAILABLE", "--hang-up-after")
    until(lambda: client.closed, "the connection to close")
    assert mux.waits() == ["replica"]  # a detach outlives its callers


def test_a_driver_that_has_yet_to_start_is_no_outage(world):
    a = world.absent_replica()
    mux = world.mux(a, wait=False, hang_up_after="1ms", hold_timeout="300ms")
    client = connected(mux)
    client.start(csi.read()).answer().own_failure("UNAVAILABLE", "no replica is live")
    a.start()
    mux.wait_state("live", a)
    client.start(csi.read()).answer().ok()


def test_a_failover_is_no_outage(world):
    a, b = world.raw_replica(), world.raw_replica()
    mux = world.mux(a, b, hang_up_after="1ms")
    client = connected(mux)
    a.close()
    mux.wait_active(b)
    client.start(csi.read()).answer().ok()
    assert not mux.lines("hanging up")


def test_clients_over_the_network_stay(world):
    a, socket = world.raw_replica(), world.socket()
    mux = world.mux(a, listen=["tcp://127.0.0.1:0", socket], hang_up_after="1ms")
    remote, local = connected(mux), world.closing(frames.RawClient(frames.dial(socket), {}))
    local.start(csi.read()).answer().ok()
    a.close()
    until(lambda: local.closed, "the local connection to close")
    remote.start(csi.Request(csi.PROBE)).answer().ok()
