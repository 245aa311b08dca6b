"""Providers that outlive their drivers, played by csi-sim. The cloud's final state is the judge."""
import pytest
from harness import csi
from harness.mux import NOTICE_FREEZES
from harness.sim_driver import SimDriver
from harness.system import until

QUICK, SLOW = "10ms", "2s"
# Only where nothing but time can settle a detach. Elsewhere the default shows that it is not waited for.
SETTLE = {"settle_time": "2500ms"}
KEPT = {"vol": "node-1"}


@pytest.fixture
def cloud(world):
    """The provider's console: it changes a volume at once, and is no backend."""
    return SimDriver(world)


@pytest.fixture
def driver(world, cloud):
    return lambda like, delay=QUICK, **flags: SimDriver(world, like, None, cloud.cloud, delay=delay, **flags)


def serve(world, first, *others, **flags):
    mux = world.mux(first, *others, **flags)
    mux.wait_active(first)
    return mux


def start_detach(mux, replica, cloud):
    cloud.attach("vol", "node-1")
    detach = mux.start(csi.unpublish())
    replica.wait_accepted(csi.UNPUBLISH)
    return detach


# Hetzner keeps order, but its busy node answers UNAVAILABLE, which is no verdict.
@pytest.mark.parametrize("like, flags", [("digitalocean", {}), ("hetzner", SETTLE), (None, SETTLE)])
def test_an_attach_waits_for_the_detach_of_a_killed_driver(world, cloud, driver, like, flags):
    a = driver(like, SLOW)
    mux = serve(world, a, driver(like), **flags)
    detach = start_detach(mux, a, cloud)
    a.kill()
    detach.answer()
    mux.call(csi.publish()).ok()
    assert cloud.final_attachments() == KEPT


def test_an_attach_waits_for_the_detach_of_a_driver_that_was_frozen_and_then_killed(world, cloud, driver):
    a = driver("digitalocean", "4s")
    mux = serve(world, a, driver("digitalocean"), **NOTICE_FREEZES)
    detach = start_detach(mux, a, cloud)
    a.freeze()
    detach.answer()
    attach = mux.enqueue(csi.publish())
    a.kill()
    attach.ok()
    assert cloud.final_attachments() == KEPT


def test_a_detach_that_the_driver_gave_up_on_cannot_land_after_its_retry_and_an_attach(world, cloud, driver):
    a, b = driver("gce", SLOW, give_up="10ms"), driver("gce")
    mux = serve(world, a, b, **SETTLE)
    cloud.attach("vol", "node-1")
    assert mux.call(csi.unpublish()).code == "INTERNAL"
    a.toggle_readiness()  # so that the retry is quick, and overtakes
    mux.wait_active(b)
    mux.call(csi.unpublish()).ok()
    mux.call(csi.publish()).ok()
    assert cloud.final_attachments() == KEPT


def test_an_attach_of_a_killed_driver_that_lands_after_a_detach_is_a_suspect(world, cloud, driver):
    a = driver("gce", "5s")
    mux = serve(world, a, driver("gce"))
    attach = mux.start(csi.publish())
    a.wait_accepted(csi.PUBLISH)
    a.kill()
    attach.ok()
    mux.call(csi.unpublish()).ok()
    assert cloud.final_attachments() == {"vol": "node-1"}
    assert [(each["volume"], each["node"]) for each in mux.status()["suspects"]] == [("vol", "node-1")]


def test_a_late_detach_on_linode_cannot_follow_the_volume_to_its_next_node(world, cloud, driver):
    a = driver("linode", SLOW)
    mux = serve(world, a, driver("linode"), **SETTLE)
    detach = start_detach(mux, a, cloud)
    a.kill()
    detach.ok()
    mux.call(csi.publish(node="node-2")).ok()
    assert cloud.final_attachments() == {"vol": "node-2"}


def test_azure_does_not_return_to_a_process_with_a_stale_list_of_disks(world, cloud, driver):
    a, b = driver("azure"), driver("azure")
    mux = serve(world, a, b, failback_after="100ms")
    mux.call(csi.publish("first")).ok()
    a.toggle_readiness()
    mux.wait_active(b)
    mux.call(csi.publish("second")).ok()
    a.toggle_readiness()
    enough = a.arrivals(csi.PROBE) + 20  # several times what a failback needs
    until(lambda: a.arrivals(csi.PROBE) >= enough, "good heartbeats")
    mux.call(csi.publish("third")).ok()
    assert cloud.final_attachments() == dict.fromkeys(["first", "second", "third"], "node-1")
    assert a.arrivals(csi.PUBLISH) == 1


def test_azure_is_given_the_time_to_force_a_detach_whatever_the_callers_deadline(world, cloud, driver):
    mux = serve(world, driver("azure", dead_nodes="node-1"))
    cloud.attach("vol", "node-1")
    mux.call(csi.unpublish(), timeout=15).ok()
    assert cloud.final_attachments() == {}


@pytest.mark.parametrize("like", ["digitalocean", "hetzner"])
def test_attaches_to_a_node_that_takes_one_change_at_a_time_all_succeed(world, cloud, driver, like):
    mux = serve(world, driver(like, "100ms"), driver(like, "100ms"))
    volumes = [f"vol-{n}" for n in range(8)]
    codes = [attach.answer().code for attach in [mux.start(csi.publish(volume)) for volume in volumes]]
    assert (codes, mux.metric("demotions_total")) == (["OK"] * 8, 0)
    assert cloud.final_attachments() == dict.fromkeys(volumes, "node-1")


def test_a_node_that_refuses_everything_demotes_nobody(world, cloud, driver):
    outsider, a, b = driver("hetzner", "1h"), driver("hetzner"), driver("hetzner")
    outsider.client.start(csi.publish("endless", "locked"))
    outsider.wait_accepted(csi.PUBLISH)
    mux = serve(world, a, b)
    assert {mux.call(csi.publish(f"vol-{n}", "locked")).code for n in range(12)} == {"UNAVAILABLE"}
    mux.call(csi.publish()).ok()
    assert (mux.metric("demotions_total"), b.arrivals(csi.PUBLISH)) == (0, 0)
    assert cloud.attachments() == KEPT


def test_the_retries_of_a_create_join_it(world, cloud, driver):
    a = driver("cinder", SLOW)
    mux = serve(world, a)
    cloud.client.call(csi.delete()).ok()
    first = mux.start(csi.create())
    a.wait_accepted(csi.CREATE)
    first.cancel()
    mux.wait_callers(0)
    mux.call(csi.create(), timeout=0.1)
    mux.call(csi.create()).ok()
    assert (a.arrivals(csi.CREATE), cloud.client.call(csi.read()).code) == (1, "OK")


@pytest.mark.parametrize("like", ["ebs", "digitalocean"])
def test_after_a_restart_the_thaw_of_an_ordered_driver_lets_the_attach_through(world, cloud, driver, like):
    a, listen = driver(like, SLOW), world.socket()
    first = serve(world, a, listen=listen)
    start_detach(first, a, cloud)
    a.freeze()
    first.kill()
    attach = world.mux(a, wait=False, listen=listen, env=first.same_state).enqueue(csi.publish())
    a.thaw()
    attach.ok()
    assert cloud.final_attachments() == KEPT
