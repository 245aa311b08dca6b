"""One disk that is registered twice, as `data` and `copy`, with a job on each."""
import pytest
from harness import csi
from harness.repairs import ATTACH_OLD, audit
from harness.sim_driver import SimDriver

DETACH = csi.unpublish("vol", "i-1")


@pytest.fixture
def driver(world, cluster):
    cluster.add_volume("copy", "vol")
    cluster.claim("data", "old")
    return SimDriver(world)


def share_findings(front):
    """Whatever it has yet to write goes with this call's entry."""
    front.call(csi.unpublish("other")).ok()


def assert_kept_until_the_other_job_ends(front, cluster, driver):
    answer = front.call(DETACH)
    answer.own_failure("FAILED_PRECONDITION", "more than once", "data", "copy", "still in use")
    assert driver.attachments() == {"vol": "i-1"} and front.status()["suspects"] == []
    cluster.release("data", "old")
    front.call(DETACH).ok()
    assert driver.attachments() == {}


@pytest.mark.parametrize("through", [0, 1], ids=["the front that audited", "another"])
def test_an_audit_reports_twins_and_nomads_detach_is_refused(store, cluster, fleet, driver, through):
    driver.attach("vol", "i-1")
    fronts = fleet.fronts(driver, audit_interval="off")
    code, report = audit(fronts[0])
    [finding] = report["findings"]
    assert (code, finding["kind"], finding["volume"], finding["command"]) == (1, "twins", "vol", None)
    assert {finding["volume_name"], finding["twin_name"]} == {"data", "copy"}
    share_findings(fronts[0])
    if store.flags["orchestrator"] == "nomad":
        assert_kept_until_the_other_job_ends(fronts[through], cluster, driver)
    else:  # both names share one attachment, which lasts until its own detach has succeeded
        fronts[through].call(DETACH).ok()


@pytest.mark.parametrize("store", ["nomad"], indirect=True)
def test_on_nomad_a_second_attach_is_sign_enough(cluster, fleet, driver):
    front = fleet.front(driver, audit_interval="off")
    for _ in range(2):
        front.call(ATTACH_OLD).ok()
    assert_kept_until_the_other_job_ends(front, cluster, driver)


@pytest.mark.parametrize("through", [0, 1], ids=["the front that audited", "another"])
def test_a_delete_is_refused_until_one_registration_is_left(cluster, fleet, driver, through):
    cluster.release("data", "old")
    fronts = fleet.fronts(driver, audit_interval="off")
    audit(fronts[0])
    share_findings(fronts[0])
    front = fronts[through]
    front.call(csi.delete()).own_failure("FAILED_PRECONDITION", "more than once", "deregister")
    assert driver.arrivals(csi.DELETE) == 0 and front.status()["suspects"] == []
    cluster.delete_volume("copy")
    front.call(csi.delete()).ok()
    assert audit(front)[1]["findings"] == []
