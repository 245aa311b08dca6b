"""The example jobs under real Nomad. The provider's records judge each outcome, not Nomad's word."""

import time

import pytest
from cluster import NODES, node_id
from faults import detach_past_a_failed_replica, left_attached, stop_six_jobs_during_a_freeze
from harness.orchestrator import sleep_until, wait_until


def wait_for_move(cluster, job, source):
    target = wait_until(f"{job} to leave {source}", lambda: cluster.running(job).keys() - {source}).pop()
    assert cluster.attachments()[job] == target


def test_volume_follows_its_job(cluster):
    cluster.deploy_csimux()
    wait_until("passing /healthz checks", lambda: cluster.health_checks() == ["success"] * 3)
    for front in cluster.fronts().values():
        assert all(replica["endpoint"].startswith("tls://") and replica["exporter"] for replica in front["replicas"])
    cluster.start_workloads(first="n1", second="n1")
    assert cluster.active_replica("first") == "n1"

    cluster.nomad("node", "eligibility", "-disable", node_id("n1"))
    cluster.nomad("alloc", "stop", "-detach", cluster.allocation("first", "n1"))
    wait_for_move(cluster, "first", "n1")
    assert cluster.active_replica("first") == "n1"

    start = time.monotonic()
    cluster.nomad("node", "drain", "-enable", "-yes", "-detach", node_id("n1"))
    wait_for_move(cluster, "second", "n1")
    print(f"csimux: the volume moved {time.monotonic() - start:.1f} s after the drain began")

    # With that node's front and replica gone, the others carry on.
    wait_until("the drain to end", lambda: cluster.live_counts() == [2, 2])
    cluster.stop_workload("first")
    cluster.stop_workload("second")
    assert left_attached(cluster, 30) == {}


@pytest.mark.parametrize("fault", ["killed", "frozen"])
def test_detach(cluster, fault):
    cluster.deploy_csimux()
    seconds = detach_past_a_failed_replica(cluster, fault, patience=10)
    assert seconds is not None and seconds < 10
    print(f"csimux, replica {fault}: the detach took {seconds:.1f} s")


def test_six_jobs(cluster):
    cluster.deploy_csimux()
    frozen = stop_six_jobs_during_a_freeze(cluster)
    assert cluster.attachments() == {}
    cluster.thaw_replica(frozen)
    wait_until("the replica to rejoin", lambda: cluster.live_counts() == [3, 3, 3])
    assert cluster.attachments() == {}


def test_outage_with_restart(cluster):
    cluster.deploy_csimux()
    jobs = {"early": "n1", "late": "n2", "kept": "n3"}
    cluster.start_workloads(**jobs)
    for node in NODES:
        cluster.kill_replica(node)
    start = time.monotonic()
    cluster.stop_workload("early")

    # Early enough that Nomad, which fingerprints every 30 s, asks the new processes who they are.
    sleep_until(start + 15)
    for node in NODES:
        cluster.signal("csimux-front", "csimux", node, "SIGKILL")
        cluster.signal("csimux-replicas", "exporter", node, "SIGKILL")
    sleep_until(start + 52)
    cluster.stop_workload("late")
    sleep_until(start + 60)

    assert cluster.live_counts() == [0, 0, 0]
    assert all(front["uptime_seconds"] < time.monotonic() - start for front in cluster.fronts().values())
    assert cluster.health_checks() == ["failure"] * 3
    assert cluster.attachments() == jobs
    assert cluster.can_detach() == [True] * 3

    for node in NODES:
        cluster.revive_replica(node)
    start = time.monotonic()
    wait_until("both detaches", lambda: cluster.attachments() == {"kept": "n3"}, timeout=420)
    print(f"csimux: both detaches had finished {time.monotonic() - start:.1f} s after the outage")


def test_a_skipped_detach_is_mended(cluster):
    cluster.deploy_csimux(csimux=cluster.gated_csimux(), repair="cluster")
    cluster.start_workloads(db="n2")
    cluster.kill_fronts()
    wait_until("a fingerprint to fall in each front's gap", lambda: not any(cluster.can_detach()))
    cluster.stop_workload("db")
    wait_until("the claim to go", lambda: not cluster.api("volume/csi/db")["Allocations"])
    cluster.revive_fronts()
    wait_until("the next fingerprints", lambda: cluster.can_detach() == [True] * 3)
    assert (cluster.attachments(), cluster.operations("detach", "db")) == ({"db": "n2"}, [])

    start = time.monotonic()
    cluster.submit_workload("db", "n3")
    cluster.allocation("db", "n3")
    assert cluster.attachments() == {"db": "n3"}
    print(f"csimux: the job ran {time.monotonic() - start:.1f} s after it was submitted, with a repair")
