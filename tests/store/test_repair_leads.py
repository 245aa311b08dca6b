"""Where the driver's list is no help, and what the default --repair mends."""
import pytest
from harness import csi
from harness.fleet import retry
from harness.repairs import ATTACH_NEW, ATTACH_OLD, ListingDriver, audit, found
from harness.sim_driver import SimDriver
from harness.system import until

SPOILERS = {"left out": lambda volume, node: None,
            "in another case": lambda volume, node: (volume.upper(), node)}


@pytest.mark.parametrize("how", SPOILERS)
def test_a_volume_that_is_not_listed_is_unknown_and_leads_apply(world, cluster, fleet, how):
    driver = ListingDriver(world, vol="i-1")
    driver.spell = SPOILERS[how]
    cluster.claim("data", "old")
    front = fleet.front(driver, repair="cluster", audit_interval="off")
    code, report = audit(front)
    assert (code, report["findings"]) == (2, []) and "leaves 1 volume(s) out" in report["unseen"]
    cluster.release("data", "old")
    code, report = audit(front)
    assert [(each["kind"], each["certain"]) for each in report["findings"]] == [("dangling", False)]
    audit(front)
    front.logged("repair", outcome="mended_unchecked")
    assert driver.places == {"vol": None}


def test_a_refusal_that_names_the_holder_mends_a_volume_that_is_not_listed(world, cluster, fleet):
    driver = ListingDriver(world, vol="i-1")
    driver.spell = SPOILERS["left out"]
    cluster.claim("data", "new", attached=False)
    front = fleet.front(driver, repair="cluster", audit_interval="off")
    front.call(ATTACH_NEW).ok()
    assert "refusal names" in front.logged("repair", node="i-1")["evidence"]


def test_a_node_that_is_listed_in_another_case_is_the_same_node(world, cluster, fleet):
    driver = ListingDriver(world, vol="i-1")
    driver.spell = lambda volume, node: (volume, node.upper())
    cluster.claim("data", "old")
    front = fleet.front(driver, repair="cluster", audit_interval="off")
    assert found(front) == (0, [])
    cluster.release("data", "old")
    assert found(front) == (1, [("dangling", "vol", "i-1")])


def test_a_refused_attach_frees_it_from_that_node_by_the_clusters_spelling(world, cluster, fleet):
    driver = ListingDriver(world, vol="i-1")
    driver.spell = lambda volume, node: (volume, node.upper())
    cluster.claim("data", "new", attached=False)
    fleet.front(driver, repair="cluster", audit_interval="off").call(ATTACH_NEW).ok()


@pytest.mark.parametrize("by", ["an audit", "a refused attach"])
def test_the_lead_outlasts_a_front_that_is_killed_just_after_the_attach(world, cluster, fleet, by):
    driver = SimDriver(world, "ebs")
    first, second = fleet.fronts(driver, repair="cluster", audit_interval="off", settle_time="200ms")
    first.call(ATTACH_OLD).ok()
    until(lambda: '"ids"' not in cluster.record(), "the entry to be struck out")
    first.kill()
    if by == "an audit":
        second.call(csi.unpublish("other")).ok()  # which brings its view of the ledger up to date
        until(lambda: audit(second) and not driver.attachments(), "the repair")
    else:
        cluster.claim("data", "new", attached=False)
        second.call(ATTACH_NEW).ok()


def give_up_an_attach(world, cluster, fleet, **flags):
    """It lands after the detach that was to undo it. `stray` dangles for no known reason."""
    cluster.add_volume("stray")
    driver = ListingDriver(world, vol=None, stray="i-1")
    front = fleet.front(driver, settle_time="500ms", **flags)
    driver.intercept = lambda call: call.request.method == csi.PUBLISH and not call.fail(4, "too slow")
    assert front.call(ATTACH_OLD).code == "DEADLINE_EXCEEDED"
    driver.intercept = lambda call: False
    front.call(csi.unpublish("vol", "i-1")).ok()
    driver.places["vol"] = "i-1"
    return driver, front


def assert_stray_is_left_alone(cluster, driver, front):
    for _ in range(3):
        assert ("dangling", "stray", "i-1") in found(front)[1]
    cluster.claim("stray", "new", attached=False)
    assert front.call(csi.publish("stray", "i-2")).code == "FAILED_PRECONDITION"
    assert driver.places["stray"] == "i-1"


def test_by_default_an_audit_undoes_an_unfinished_attach_and_nothing_else(world, cluster, fleet):
    driver, front = give_up_an_attach(world, cluster, fleet)
    front.logged("repair", volume="vol", trigger="an attach was left unfinished", outcome="mended")
    assert driver.places["vol"] is None
    assert_stray_is_left_alone(cluster, driver, front)


def test_so_does_a_refused_attach(world, cluster, fleet):
    driver, front = give_up_an_attach(world, cluster, fleet, audit_interval="off")
    cluster.claim("data", "new", attached=False)
    retry(front, ATTACH_NEW)
    front.logged("repair", volume="vol", node="i-1", trigger="an attach was refused")
    assert_stray_is_left_alone(cluster, driver, front)


def test_with_repair_off_nothing_is_detached(world, cluster, fleet):
    driver, front = give_up_an_attach(world, cluster, fleet, repair="off")
    front.until(lambda: not front.status()["fences"], "the attach to settle")
    assert_stray_is_left_alone(cluster, driver, front)
    cluster.claim("data", "new", attached=False)
    assert front.call(ATTACH_NEW).code == "FAILED_PRECONDITION"
    assert len(driver.calls(csi.UNPUBLISH)) == 1
