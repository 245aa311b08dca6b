"""Being bypassed. The unit tests have the timing, and most of what must not raise it."""
import pytest
from harness import csi
from harness.fleet import Fleet
from harness.mux import run
from harness.system import PATIENCE, until


def assert_bypassed(front, sign, words):
    assert front.status()["bypassed"] == sign and front.metric("bypassed") == 1
    health, check = front.http("/healthz"), front.command("check")
    assert (health.status, check.returncode) == (200, 1)
    for line in health.text, check.stdout:
        assert line.startswith("degraded:") and "bypassed" in line and words in line


def assert_not_bypassed(front):
    status = front.status()
    assert (status["bypassed"], status["health"], front.metric("bypassed")) == (None, "healthy", 0)


def await_audits(front, count):
    goal = front.metric("audits_total") + count
    front.until(lambda: front.metric("audits_total") >= goal, "more audits")


def watching(fleet, replica):
    """A front that is past the audits that it leaves to a rollout."""
    front = fleet.front(replica, audit_interval="100ms")
    await_audits(front, 4)
    return front


@pytest.mark.parametrize("through", ["this front", "another front"])
def test_an_attach_with_no_call_shows_until_a_call_passes(world, cluster, fleet, through):
    replica = world.raw_replica()
    other = fleet.front(replica, audit_interval="off")
    front = watching(fleet, replica)
    cluster.claim("data", "old")
    front.wait_metric("bypassed", 1)
    assert_bypassed(front, "no_calls", "no call through any front")

    (front if through == "this front" else other).call(csi.unpublish("vol", "i-1")).ok()
    front.wait_metric("bypassed", 0)
    assert_not_bypassed(front)


def test_an_attach_through_another_front_is_no_bypass(world, cluster, fleet):
    replica = world.raw_replica()
    other = fleet.front(replica, audit_interval="off")
    front = watching(fleet, replica)
    cluster.claim("data", "old", attached=False)
    other.call(csi.publish("vol", "i-1")).ok()
    cluster.claim("data", "old")
    await_audits(front, 4)
    assert_not_bypassed(front)


def test_a_driver_that_does_not_attach_needs_no_call(world, cluster, fleet):
    replica = world.raw_replica()
    replica.identity[csi.CONTROLLER_CAPABILITIES] = csi.field(1, csi.field(1, b"\x08\x01"))
    front = watching(fleet, replica)
    cluster.claim("data", "old")
    await_audits(front, 4)
    assert_not_bypassed(front)


def test_a_front_that_no_sidecar_dials_is_bypassed(world, kubernetes, nomad):
    """All in one, since it takes the real 90 s. The fronts that must stay silent start first."""
    replica, mortal, state = world.raw_replica(), world.replica(), world.mkdir("state")
    pods, allocations = Fleet(world, kubernetes), Fleet(world, nomad)
    alone = world.mux(replica)
    standby = pods.front(replica)
    assert standby.client.ready()

    hung_up = pods.front(mortal, hang_up_after="1ms")
    hung_up.raw().start(csi.Request(csi.PROBE)).answer().ok()
    mortal.kill()
    hung_up.logged("hanging up")
    mortal.start()
    hung_up.wait_state("live", mortal)

    before = pods.front(replica, state_dir=state)
    until((state / "identity").exists)
    before.kill()
    restarted = pods.front(replica, state_dir=state)

    polled, left = allocations.front(replica), pods.front(replica)
    sidecar = left.new_client()
    assert sidecar.ready()
    sidecar.close()
    forgotten, visited = allocations.front(replica), pods.front(replica)
    visited.raw()
    visited.call(csi.Request(csi.HEALTH_CHECK)).ok()

    def all_have_noticed():
        fingerprint = polled.new_client()
        assert fingerprint.ready()
        fingerprint.close()
        return all(front.metric("bypassed") for front in (left, forgotten, visited))

    until(all_have_noticed, patience=90 + PATIENCE, longest_pause=2)
    assert run("detach", "--yes", "--force", "--listen", visited.endpoint, "vol", "i-1").returncode == 0
    assert_bypassed(visited, "no_sidecar", "no sidecar is connected")
    assert_bypassed(forgotten, "no_sidecar", "csi_plugin")
    for front in alone, standby, hung_up, restarted, polled:
        assert_not_bypassed(front)
    assert visited.client.ready()
    assert_not_bypassed(visited)
