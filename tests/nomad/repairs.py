"""Audit and repair, where Nomad itself leaves a disk behind and makes its own calls."""

import json
import shlex
import time

import pytest
from agents import NODES
from cluster import EBS, LISTING
from faults import PATIENCE, deploy_with_db
from harness import csi
from harness.client import Client
from harness.orchestrator import wait_until
from harness.sim_driver import SimDriver
from harness.world import World

DRIVERS = {"lists": LISTING, "ebs": EBS}
SLOW_PROVIDER = ("--delay", "60s")  # longer than csimux drains, and shorter than --settle-time


def leave_behind(cluster, layout, driver, **variables):
    """Has Nomad skip the detach of `db` from n2, as it does after a fingerprint that finds no front."""
    deploy_with_db(cluster, layout, like=DRIVERS[driver], csimux=cluster.gated_csimux(), **variables)
    wait_until("the lead to be saved", lambda: any(cluster.directory.glob("n1/alloc/*/alloc/data/**/attachments")))
    cluster.kill_fronts()
    wait_until("a fingerprint to fall in each front's gap", lambda: not any(cluster.can_detach()))
    cluster.stop_job("db")
    cluster.wait_for_release("db")
    assert_left_on(cluster, "n2")
    cluster.revive_fronts()
    cluster.wait_for_plugin()


def assert_left_on(cluster, node):
    assert cluster.leaked() == {"db": node}
    assert node not in [each.node for each in cluster.journal.done("detach", "db")]


def wait_for_repair(cluster, outcome):
    return wait_until(f"a repair to end as {outcome}", lambda: [
        line for line in cluster.logged("repair ") if f"outcome={outcome}" in line.split()], 180)


def assert_audit_finds_db_on(cluster, nodes):
    def find():
        audit = cluster.csimux("audit", "--json")
        assert audit.returncode == 1, audit.stdout + audit.stderr
        findings = sorted(json.loads(audit.stdout)["findings"], key=lambda each: each["node"])
        return len(findings) >= len(nodes) and findings

    # Each time that Nomad tries the job again, its node has a claim for a moment.
    findings = wait_until("an audit between two tries", find)
    assert [(each["kind"], each["volume"], each["node"]) for each in findings] == [
        ("dangling", "db", node) for node in nodes]
    assert all(each["command"].startswith(f"csimux detach db {each['node']}") for each in findings)


@pytest.mark.parametrize("layout, driver, outcome", [("full", "lists", "mended"), ("small", "ebs", "mended_unchecked")])
def test_a_skipped_detach_is_mended(cluster, layout, driver, outcome):
    leave_behind(cluster, layout, driver, repair="cluster")
    start = time.monotonic()
    cluster.submit_workload("db", "n3")
    cluster.allocation("db", "n3")
    print(f"{layout}, {driver}: the job ran {time.monotonic() - start:.1f} s after it was submitted, with a repair")
    [line] = wait_for_repair(cluster, outcome)
    assert "node_name=n2" in line
    assert (cluster.attachments(), cluster.pulled()) == ({"db": "n3"}, [])


def test_two_audits_free_a_disk_that_no_job_wants(cluster):
    leave_behind(cluster, "full", "lists", repair="cluster", audit_interval="20s")
    assert all('trigger="two audits in a row"' in line for line in wait_for_repair(cluster, "mended"))
    cluster.assert_no_harm()


@pytest.mark.parametrize("layout, driver", [("small", "lists"), ("full", "ebs")])
def test_with_repair_off_the_command_is_given_and_frees_the_disk(cluster, layout, driver):
    leave_behind(cluster, layout, driver, repair="off", audit_interval="2s")
    cluster.submit_workload("db", "n3")
    # INTERNAL does not say that the attach was refused, so Nomad's detach after it leaves n3 suspect too.
    nodes = {"lists": ["n2"], "ebs": ["n2", "n3"]}[driver]
    wait_until("the suspects", lambda: len(cluster.fronts()["n1"]["suspects"]) == len(nodes))
    [suspect] = [each for each in cluster.fronts()["n1"]["suspects"] if each["last_attached_to"] == "n2"]
    audits = len(cluster.logged("audit "))
    wait_until("three more audits", lambda: len(cluster.logged("audit ")) >= audits + 3)
    assert_left_on(cluster, "n2")
    assert cluster.logged("repair ") == []
    assert suspect["command"].startswith("csimux detach db n2")
    assert_audit_finds_db_on(cluster, nodes)

    done = cluster.csimux(*shlex.split(suspect["command"])[1:], "--yes")
    assert done.returncode == 0, done.stdout + done.stderr
    cluster.allocation("db", "n3", PATIENCE)
    assert (cluster.attachments(), cluster.pulled()) == ({"db": "n3"}, [])


def test_a_purged_nodes_disk_is_reported_by_cluster_and_mended_by_any(cluster):
    deploy_with_db(cluster, "small", like=LISTING, repair="cluster")
    cluster.kill_node("n2")
    cluster.purge_node("n2")
    wait_until("the allocation to be lost", lambda: not cluster.running("db"))
    cluster.nomad("system", "gc")  # or Nomad keeps the claim until its next sweep
    cluster.wait_for_release("db")
    cluster.submit_workload("db", "n3")
    wait_for_repair(cluster, "foreign_node")
    assert_audit_finds_db_on(cluster, ["n2"])
    assert_left_on(cluster, "n2")

    cluster.run_jobs(repair="any")
    cluster.allocation("db", "n3", PATIENCE)
    wait_for_repair(cluster, "mended")
    assert (cluster.attachments(), cluster.pulled()) == ({"db": "n3"}, [])


def test_an_ended_allocation_holds_up_no_repair_and_a_running_one_does(cluster):
    deploy_with_db(cluster, "small", like=LISTING, repair="cluster")
    socket = cluster.directory / f"n1/alloc/{cluster.allocation('csimux', 'n1')}/alloc/drv.sock"
    driver, ended = Client(f"unix://{socket}"), cluster.allocation("db", "n2")
    driver.call(csi.unpublish("db", "n2")).ok()
    driver.call(csi.publish("db", "n3")).ok()
    cluster.stop_allocation("db", "n2")
    wait_until("the next allocation to run", lambda: cluster.running("db").get("n2", ended) != ended)
    [line] = wait_for_repair(cluster, "mended")
    assert "node_name=n3" in line and cluster.attachments() == {"db": "n2"}

    # Nomad guards a volume by its name, so under a second one it asks for a disk that is in use.
    cluster.register_volume("twin", "db")
    cluster.submit_workload("twin", "n3")
    wait_for_repair(cluster, "claimed")
    assert cluster.attachments() == {"db": "n2"}


def kill_the_driver(cluster, node):
    cluster.kill_driver(node, stays_down=False)


def roll_out(cluster, node):
    """A rollout's step on that node. Nomad would choose the order of the steps itself."""
    cluster.stop_allocation(cluster.drivers, node)


@pytest.mark.parametrize("fault", [kill_the_driver, roll_out])
def test_a_repairs_detach_that_outlives_its_driver_pulls_no_disk(cluster, layout, fault):
    """Until the detach lands, this driver would answer the job's attach with OK at once."""
    cluster.deploy(layout, *SLOW_PROVIDER, like=LISTING, repair="cluster", audit_interval="5s")
    cluster.register_volume("db", "db")
    with World() as world:
        SimDriver(world, cloud=cluster.journal.cloud).attach("db", "n2")
    wait_until("the provider to accept the repair's detach", lambda: cluster.journal.ask("pending"))
    [node] = filter(cluster.journal.detaches_received, NODES)
    fault(cluster, node)

    cluster.submit_workload("db", "n2")
    wait_until("the job to run, or its attach to be held back", lambda: cluster.running("db") or any(
        call["waiting_for"] for front in cluster.fronts().values() for call in front["calls"]
        if call["method"].endswith("ControllerPublishVolume")))
    assert not cluster.journal.done("detach", "db"), "the job came too late to be at risk"
    cluster.allocation("db", "n2", PATIENCE)
    assert (cluster.pulled(), cluster.attachments()) == ([], {"db": "n2"})
    assert cluster.journal.done("detach", "db")[0].replica == node


def test_a_disk_that_is_registered_twice_stays_until_its_last_job_stops(cluster):
    deploy_with_db(cluster, "small", like=LISTING)
    cluster.register_volume("twin", "db")
    cluster.submit_workload("twin", "n2")
    cluster.allocation("twin", "n2")
    audit = cluster.csimux("audit", "--json")
    assert [(each["kind"], each["volume"]) for each in json.loads(audit.stdout)["findings"]] == [("twins", "db")]

    cluster.stop_job("db")
    wait_until("the detach to be refused, or done", lambda: cluster.journal.done("detach", "db") or (
        "still in use by twin on node n2" in (cluster.logs / "n2.log").read_text()))
    cluster.start_workloads(other="n3")  # though Nomad retries that detach with no pause, and runs one call at a time
    assert (cluster.attachments(), cluster.journal.done("detach", "db")) == ({"db": "n2", "other": "n3"}, [])
    assert cluster.running("twin")

    cluster.stop_job("twin")
    for name in "twin", "db":
        cluster.wait_for_release(name, PATIENCE)
    cluster.assert_no_harm()
    deleting = cluster.try_nomad("volume", "delete", "twin")
    assert deleting.returncode and "registered more than once" in deleting.stderr
    assert not cluster.journal.done("delete", "db")

    cluster.nomad("volume", "deregister", "twin")
    cluster.nomad("volume", "delete", "db")
    assert cluster.journal.done("delete", "db")
