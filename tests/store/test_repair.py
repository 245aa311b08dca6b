"""What a repair frees, and what it leaves alone."""
import pytest
from harness import csi
from harness.repairs import ATTACH_NEW, ATTACH_OLD, assert_left_alone
from harness.sim_driver import SimDriver
from harness.system import until


def left_behind(world, cluster, like=None):
    driver = SimDriver(world, like)
    driver.attach("vol", "i-1")
    cluster.claim("data", "new", attached=False)
    return driver


@pytest.mark.parametrize("like, evidence, outcome", [
    (None, "the driver says", "mended"), ("gce", "the driver says", "mended"),
    ("cinder", "the driver says", "mended"), ("azure-stuck", "refusal names", "mended_unchecked")])
def test_a_refused_attach_frees_the_volume_and_succeeds(world, cluster, fleet, like, evidence, outcome):
    driver = left_behind(world, cluster, like)
    front = fleet.front(driver, repair="cluster")
    front.call(ATTACH_NEW).ok()
    assert driver.attachments() == {"vol": "i-2"}
    line = front.logged("repair", volume="vol", node="i-1", node_name="old", outcome=outcome)
    assert evidence in line["evidence"] and front.status()["suspects"] == []
    if cluster.kind == "kubernetes":
        assert until(cluster.events)[0][:2] == ("data", "Normal")


@pytest.mark.parametrize("like", ["ebs", "hetzner"])
def test_with_a_driver_that_tells_nothing_the_lead_outlasts_a_restart(world, cluster, fleet, like):
    driver, state = SimDriver(world, like), world.mkdir("state")
    first = fleet.front(driver, state_dir=state)
    first.call(ATTACH_OLD).ok()
    until(lambda: (state / "attachments").exists())
    until(lambda: '"ids"' not in cluster.record(), "the entry to be struck out")
    first.kill()
    cluster.claim("data", "new", attached=False)
    fleet.front(driver, state_dir=state, repair="cluster").call(ATTACH_NEW).ok()


def test_where_the_orchestrator_last_had_it_is_a_lead(world, cluster, fleet):
    driver = SimDriver(world, "ebs")
    driver.attach("vol", "i-1")
    cluster.claim("data", "old")
    front = fleet.front(driver, repair="cluster", audit_interval="100ms")
    front.said("only their claims and likely nodes were checked")  # an earlier audit may have come before the driver
    cluster.release("data", "old")
    front.logged("repair", trigger="two audits in a row")
    assert driver.attachments() == {}


def test_with_repair_off_the_suspect_gives_the_command(world, cluster, fleet):
    driver = left_behind(world, cluster)
    front = fleet.front(driver, audit_interval="50ms")
    front.logged("audit", count=4)
    assert front.call(ATTACH_NEW).code == "FAILED_PRECONDITION"
    assert front.status()["suspects"][0]["command"].startswith("csimux detach vol i-1")
    assert driver.attachments() == {"vol": "i-1"}


def test_a_deleted_nodes_volume_takes_repair_any(world, cluster, fleet):
    driver = left_behind(world, cluster)
    cluster.delete_node("old")
    first = fleet.front(driver, repair="cluster", drain_timeout="1m")
    assert_left_alone(first, driver, "foreign_node")
    first.stop()  # or the record may still have its attach, for which a repair gives way
    fleet.front(driver, repair="any").call(ATTACH_NEW).ok()


@pytest.mark.parametrize("node", ["old", "new"], ids=["another's", "its own, already met"])
def test_a_claimed_volume_is_left_alone(world, cluster, fleet, node):
    driver = left_behind(world, cluster)
    cluster.claim("data", node)
    assert_left_alone(fleet.front(driver, repair="any"), driver, "claimed")


def test_so_is_one_that_the_orchestrator_does_not_know(world, cluster, fleet):
    driver = SimDriver(world)
    driver.attach("vol", "i-1")
    cluster.delete_volume("data")
    assert_left_alone(fleet.front(driver, repair="any"), driver, "not_registered")


@pytest.mark.parametrize("fault", ["error", "cut", "plugin id"])
def test_so_is_any_while_the_claims_cannot_be_read(world, cluster, fleet, fault):
    driver = left_behind(world, cluster)
    which = {"path": "volume", "times": 10**6}
    if fault == "error":
        cluster.fail(500, "No cluster leader", **which)
    elif fault == "cut":
        cluster.cut(**which)
    else:
        driver = SimDriver(world, plugin="another.csi.test")
        driver.attach("vol", "i-1")
    front = fleet.front(driver, repair="any", plugin_id="nothing" if fault == "plugin id" else None)
    assert_left_alone(front, driver, "could_not_read")


def test_with_no_lead_the_refusal_stands(world, cluster, fleet):
    driver = left_behind(world, cluster, "ebs")
    assert_left_alone(fleet.front(driver, repair="any"), driver, "no_lead")


def test_a_refusal_that_names_another_node_does_not_undo_an_attach_just_made(world, cluster, fleet):
    a = world.raw_replica()
    front = fleet.front(a, repair="any", fence_scope="volume")
    cluster.claim("data", "new", attached=False)
    front.call(ATTACH_NEW).ok()
    a.on_call = lambda call: call.fail(9, "attached to i-1")
    assert front.call(ATTACH_NEW).code == "FAILED_PRECONDITION"
    assert [call.request for call in a.calls] == [ATTACH_NEW] * 2


def test_an_audit_that_finds_too_many_repairs_none(world, cluster, fleet):
    driver = SimDriver(world)
    for number in range(11):
        cluster.add_volume(f"v{number}")
        driver.attach(f"v{number}", "i-1")
    front = fleet.front(driver, repair="any", audit_interval="50ms")
    assert "a person" in front.logged("audit", count=4)["summary"]
    assert (len(driver.attachments()), front.metric("audit_too_many")) == (11, 1)
    driver.client.call(csi.unpublish("v0", "i-1")).ok()
    until(lambda: not driver.attachments(), "the other ten to be freed")


@pytest.mark.parametrize("own", [True, False], ids=["the attach's", "the file's"])
def test_a_repair_has_secrets_and_holds_back_every_attach_until_it_ends(world, cluster, fleet, own):
    a, secrets = world.replica(), world.path("secrets")
    secrets.write_text("key=from-the-file\n")
    first, second = fleet.fronts(a, repair="cluster", secrets_file=secrets)
    first.call(ATTACH_OLD).ok()
    a.on_call = lambda call: call.request.method == csi.UNPUBLISH or call.answer()
    cluster.claim("data", "new", attached=False)
    refused = first.start(csi.publish("vol", "i-2", secrets=[("key", "from-the-call")] * own))
    detach = a.received(3)
    assert detach.request == csi.unpublish(
        "vol", "i-1", [("key", "from-the-call" if own else "from-the-file")])
    later = second.start(csi.publish("vol", "i-3"))
    second.wait_waits("fence")
    later.cancel()
    second.wait_waits()
    detach.answer()
    refused.ok()
    assert "from-the" not in first.log + first.http("/status").text + cluster.record()


def test_a_front_stops_cleanly_in_the_middle_of_a_repair(world, cluster, fleet):
    a = world.replica()
    front = fleet.front(a, repair="cluster")
    front.call(ATTACH_OLD).ok()
    a.on_call = lambda call: call.request.method == csi.UNPUBLISH or call.answer()
    refused = front.start(ATTACH_NEW)
    a.received(3)
    front.stop()
    assert refused.answer().code != "OK"
