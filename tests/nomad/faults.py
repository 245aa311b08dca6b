"""Faults that are run on the driver alone and on both layouts. Each is a row of table.py.

n1 has the controller that Nomad prefers, and the replica that csimux does. Each fault returns its
seconds, once Nomad has finished with the volume. A sleep is a fault's length or its moment."""

import json
import time

import pytest
from harness.orchestrator import wait_until
from table import RESULTS, ROWS

# Past Nomad's five-minute sweep of stale claims, so that a late detach is not called a leak.
PATIENCE = 420
KEEPALIVE = 30  # seconds between the pings by which a Nomad server notices a dead client connection
TIME_TO_FREEZE = ("--delay", "2s")  # a driver that waits for the provider's detach


def time_to_release(cluster):
    start = time.monotonic()
    cluster.stop_job("db")
    cluster.wait_for_release("db", PATIENCE)
    return time.monotonic() - start


def deploy_with_db(cluster, layout, *sim_flags, **variables):
    cluster.deploy(layout, *sim_flags, **variables)
    cluster.start_workloads(db="n2")
    assert cluster.journal.done("attach", "db")[-1].replica == "n1"


def driver_crashes(cluster, layout):
    deploy_with_db(cluster, layout)
    cluster.kill_driver("n1", stays_down=False)
    return time_to_release(cluster)


def driver_stays_down(cluster, layout):
    deploy_with_db(cluster, layout)
    cluster.kill_driver("n1")
    return time_to_release(cluster)


def driver_freezes(cluster, layout):
    deploy_with_db(cluster, layout)
    cluster.freeze_driver("n1")
    return time_to_release(cluster)


def driver_freezes_in_a_detach(cluster, layout):
    """The job comes back to the same node, which must wait until the frozen driver has been ended."""
    deploy_with_db(cluster, layout, *TIME_TO_FREEZE)
    if layout != "alone":
        wait_until("the check's grace to pass", lambda: cluster.rolled_out(cluster.drivers))
    cluster.stop_until_received("db", "n1")
    cluster.freeze_driver("n1")
    start = time.monotonic()
    cluster.wait_for_release("db", PATIENCE)
    cluster.submit_workload("db", "n2")
    cluster.allocation("db", "n2", PATIENCE)
    seconds = time.monotonic() - start

    if layout == "alone":
        cluster.thaw_driver("n1")
        wait_until("the driver to wake", lambda: cluster.api("plugin/csi/sim")["ControllersHealthy"] == 3)
    else:
        assert cluster.restarts("driver") == 1
    return seconds


def freeze_n1_in_a_detach(cluster):
    # Nomad waits for a ping to fail, and for the node's heartbeat to lapse, at a random time within 30 s.
    # Soon after a ping, the next one fails last, so that each layout gets the same wait.
    time.sleep((cluster.n1_connected + 4 - time.monotonic()) % KEEPALIVE)
    cluster.stop_until_received("db", "n1")
    cluster.freeze_node("n1")


def node_freezes(cluster, layout):
    """n1 freezes whole with a detach in hand, and thaws when the job is back on the same node."""
    deploy_with_db(cluster, layout, *TIME_TO_FREEZE)
    lost = cluster.allocation(cluster.controllers, "n1")
    freeze_n1_in_a_detach(cluster)
    start = time.monotonic()
    cluster.wait_for_release("db", PATIENCE)
    seconds = time.monotonic() - start

    cluster.submit_workload("db", "n2")
    wait_until("the job to run, or to meet the fence",
               lambda: cluster.running("db") or any("code=ABORTED" in line for line in cluster.logged("call ")))
    cluster.thaw_node("n1")
    wait_until("a new controller on n1", lambda: cluster.running(cluster.controllers).get("n1", lost) != lost, 180)
    cluster.wait_for_plugin()
    cluster.allocation("db", "n2", PATIENCE)
    return seconds


def node_is_lost(cluster, layout):
    """It is frozen for good. The clients share their process ids, so a death would be seen, and be proof."""
    deploy_with_db(cluster, layout, *TIME_TO_FREEZE)
    cluster.callback(cluster.kill_node, "n1")
    freeze_n1_in_a_detach(cluster)
    start = time.monotonic()
    cluster.wait_for_release("db", PATIENCE)
    cluster.submit_workload("db", "n3")
    cluster.allocation("db", "n3", PATIENCE)
    return time.monotonic() - start


def come_back_with_no_proof(cluster, layout):
    """To the node of the lost detach. With csimux, the seconds are from the purge of the lost node."""
    cluster.stop_job("db")
    cluster.wait_for_release("db")
    start = time.monotonic()
    cluster.submit_workload("db", "n2")
    if layout != "alone":
        wait_until("Nomad to be told the way out",
                   lambda: "csimux unfence" in (cluster.logs / "n2.log").read_text())
        wait_until("the fence to be in the way", lambda: cluster.logged("fence in the way"))
        check = cluster.csimux("check", node="n2")
        assert check.returncode == 1 and "csimux unfence" in check.stdout, check.stdout + check.stderr
        assert cluster.attachments() == {}
        start = time.monotonic()
        cluster.purge_node("n1")
    cluster.allocation("db", "n2", PATIENCE)
    seconds = time.monotonic() - start
    assert layout == "alone" or any("proof=orchestrator" in line for line in cluster.logged("fence settling"))
    return seconds


def node_drains(cluster, layout):
    cluster.deploy(layout)
    cluster.start_workloads(db="n1", pinned=False)
    start = time.monotonic()
    cluster.drain("n1")
    cluster.wait_for_move("db", "n1")
    return time.monotonic() - start


def rollout_in_a_slow_detach(cluster, layout):
    """A rollout takes the nodes in random order, so this takes its step for n1: it replaces the allocations there.

    The provider finishes a detach that it has accepted, whatever becomes of the driver."""
    cluster.deploy(layout, "--delay", "40s")
    cluster.register_volume("db", "db")  # a create would take 40 s too
    cluster.submit_workload("db", "n2")
    cluster.allocation("db", "n2")
    cluster.stop_until_received("db", "n1")
    start = time.monotonic()
    for job in {cluster.drivers, cluster.controllers}:
        cluster.stop_allocation(job, "n1")
    cluster.wait_for_release("db", PATIENCE)
    seconds = time.monotonic() - start
    assert seconds > 35, "Nomad let go of the volume before any detach had finished"

    cluster.submit_workload("db", "n2")
    cluster.allocation("db", "n2", PATIENCE)
    cluster.wait_for_plugin()
    return seconds


@pytest.mark.parametrize("layout", [pytest.param("alone", marks=pytest.mark.alone), "small", "full"])
@pytest.mark.parametrize("row", ROWS)
def test_fault(cluster, row, layout):
    result = RESULTS / f"{row}.{layout}.json"
    result.unlink(missing_ok=True)
    seconds = globals()[row](cluster, layout)
    back = come_back_with_no_proof(cluster, layout) if row == "node_is_lost" else None
    outcome = {"seconds": seconds, "back": back, "pulled": bool(cluster.pulled()),
               "leaked": bool(cluster.leaked() or cluster.journal.refusals())}
    print(row, layout, outcome)
    RESULTS.mkdir(exist_ok=True)
    result.write_text(json.dumps(outcome))
    if layout != "alone":
        cluster.assert_no_harm()
