"""A detach that csimux begins never takes a disk from a workload that came after it."""
import pytest
from harness import csi
from harness.fleet import retry, start_as_far_as_it_goes
from harness.repairs import ATTACH_OLD, audit, found
from harness.sim_driver import SimDriver
from harness.terminal import Terminal


def begin_slow_repair(world, fleet, **flags):
    """The provider is at work on the detach of `vol` from `i-1`, which still has it."""
    quick = SimDriver(world, "gce")
    quick.attach("vol", "i-1")
    slow = SimDriver(world, "gce", cloud=quick.cloud, delay="700ms")
    front = fleet.front(slow, **flags)
    for _ in range(2):
        audit(front)
    slow.wait_accepted(csi.UNPUBLISH)
    return quick, slow, front


@pytest.mark.parametrize("lost", ["driver", "front and driver"])
def test_a_job_that_comes_during_a_repairs_detach_keeps_its_disk(world, cluster, fleet, lost):
    flags = {"repair": "cluster", "audit_interval": "off", "settle_time": "1500ms",
             "state_dir": world.mkdir("state")}
    other, slow, front = begin_slow_repair(world, fleet, **flags)
    if lost != "driver":
        front.kill()
    slow.kill()
    successor = SimDriver(world, "gce", cloud=other.cloud, listen=slow.endpoint)
    if lost != "driver":
        front = fleet.front(successor, **flags)
    cluster.claim("data", "old", attached=False)
    retry(front, ATTACH_OLD)
    assert other.final_attachments() == {"vol": "i-1"}


def test_so_it_does_through_a_front_that_replaces_the_repairs(world, cluster, fleet):
    a = world.replica()
    first, second = fleet.fronts(a, repair="cluster", audit_interval="off", settle_time="1s")
    first.call(ATTACH_OLD).ok()
    a.hold()
    for _ in range(2):
        audit(first)
    detach = a.received(2)
    a.release()
    first.kill()
    cluster.claim("data", "old", attached=False)
    attach = start_as_far_as_it_goes(second, ATTACH_OLD)
    assert not attach.done() and a.requests[1:] == [csi.unpublish("vol", "i-1")]
    detach.answer()
    second.until(lambda: detach.finished, "the detach to land")
    a.kill()
    a.start()
    attach.ok()
    assert world.provider.attached_to() == "i-1"


def ask_to_detach(world, front, *words):
    terminal = Terminal(world, "detach", "vol", "i-1", "--listen", front.endpoint, *words)
    terminal.expect(r"\[y/N\]")
    return terminal


def assert_refused(terminal, driver, reason):
    terminal.type("y\n")
    assert (terminal.finish(), driver.attachments()) == (1, {"vol": "i-1"}), terminal.screen
    assert reason in terminal.screen


@pytest.fixture
def driver(world):
    driver = SimDriver(world)
    driver.attach("vol", "i-1")
    return driver


@pytest.mark.parametrize("through, reason", [(0, "attached since"), (1, "claims have changed")],
                         ids=["the same front", "another"])
def test_a_yes_does_not_cover_a_job_that_came_meanwhile(world, cluster, fleet, driver, through, reason):
    fronts = fleet.fronts(driver)
    terminal = ask_to_detach(world, fronts[0])
    cluster.claim("data", "old")
    fronts[through].call(ATTACH_OLD).ok()
    assert_refused(terminal, driver, reason)


@pytest.mark.parametrize("has_new_claim", [False, True])
def test_force_covers_only_the_claims_that_were_shown(world, cluster, fleet, driver, has_new_claim):
    cluster.claim("data", "new", attached=False)
    terminal = ask_to_detach(world, fleet.front(driver), "--force")
    if has_new_claim:
        cluster.claim("data", "old")
        assert_refused(terminal, driver, "claims have changed")
    else:
        terminal.type("y\n")
        assert (terminal.finish(), driver.attachments()) == (0, {})


def test_a_yes_does_not_outlast_a_restart(world, driver):
    first = world.mux(driver)
    terminal = ask_to_detach(world, first)
    first.call(ATTACH_OLD).ok()
    first.stop()
    world.mux(driver, listen=first.endpoint)
    assert_refused(terminal, driver, "restarted")


def test_with_no_orchestrator_an_attach_is_enough_to_void_a_yes(world, driver):
    mux = world.mux(driver)
    terminal = ask_to_detach(world, mux)
    mux.call(ATTACH_OLD).ok()
    assert_refused(terminal, driver, "attached since")


@pytest.mark.parametrize("store", ["kubernetes"], indirect=True)
def test_a_driver_that_needs_no_attach_is_never_judged(world, cluster, fleet, driver):
    cluster.add_driver(attach_required=False)
    front = fleet.front(driver, repair="any")
    assert [found(front) for _ in range(3)] == [(2, [])] * 3
    assert "needs no attach" in audit(front)[1]["unseen"]
    assert front.call(csi.publish("vol", "i-2")).code == "FAILED_PRECONDITION"
    assert driver.attachments() == {"vol": "i-1"}


def test_ids_that_differ_only_in_case_are_neither_judged_nor_repaired(world, cluster, fleet, driver):
    cluster.add_volume("used", "VOL")
    cluster.claim("used", "old")
    front = fleet.front(driver, repair="any")
    assert [found(front) for _ in range(3)] == [(2, [])] * 3
    assert front.call(csi.publish("vol", "i-2")).code == "FAILED_PRECONDITION"
    assert driver.attachments() == {"vol": "i-1"}
