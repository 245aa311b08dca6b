"""The faults that are run both with csimux and with Nomad alone. Sleeps here are the fault's own length."""

import time

from cluster import NODES
from harness.orchestrator import sleep_until, wait_until


def detach_past_a_failed_replica(cluster, fault, patience):
    """Seconds from `nomad job stop` to the provider's detach, or None if there was none in time."""
    cluster.start_workloads(db="n2")
    failed = cluster.active_replica("db")
    {"killed": cluster.kill_replica, "frozen": cluster.freeze_replica}[fault](failed)
    start = time.monotonic()
    cluster.stop_workload("db")
    if left_attached(cluster, patience):
        return None
    finished, replica = wait_until("the journal", lambda: cluster.operations("detach", "db"))[0]
    assert replica != failed
    return finished - start


def stop_six_jobs_during_a_freeze(cluster):
    """Freezes the active replica for two minutes, and stops a job every 20 s of them. Returns its node."""
    jobs = {f"db{i}": NODES[i % len(NODES)] for i in range(6)}
    cluster.start_workloads(**jobs)
    frozen = cluster.active_replica("db0")
    cluster.freeze_replica(frozen)
    start = time.monotonic()
    for i, job in enumerate(jobs):
        sleep_until(start + 5 + 20 * i)
        cluster.stop_workload(job)
    sleep_until(start + 120)
    return frozen


def left_attached(cluster, patience):
    """The provider's attachments, as soon as there are none or after `patience` seconds."""
    deadline = time.monotonic() + patience
    while (attachments := cluster.attachments()) and time.monotonic() < deadline:
        time.sleep(0.5)
    return attachments
