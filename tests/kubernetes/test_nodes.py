"""Trouble with a whole node, or with the way to the driver, while volumes move."""
import contextlib
import signal
import time

import pytest
from faults import DETACH, until_it_arrives, until_its_detach_is_sent
from harness.orchestrator import sleep_until, wait_until
from rig import layouts
from rig.cluster import WORKERS
from rig.movers import Movers

both_layouts = pytest.mark.parametrize("layout", ["small", "full"])


@pytest.mark.parametrize("layout, host_of", [("small", "leader"), ("full", "leader"), ("full", "active_replica")])
def test_a_node_freezes_and_thaws(cluster, layout, host_of):
    """It wakes with a detach in hand, after its lease has run out and the disk is wanted back."""
    cluster.provider.delay = 2
    layouts.install(cluster, layout)
    with Movers(cluster):
        cluster.run("db", "w1")
        leader, node = cluster.leader(), getattr(cluster, host_of)().node
        cluster.stop("db")
        until_its_detach_is_sent(cluster, leader)
        node.freeze()
        start = time.monotonic()
        cluster.wait_for_detach("db")
        workload = cluster.submit("db", "w1")
        sleep_until(start + 45)
        node.thaw()
        wait_until("the disk to come back", lambda: workload.ready)
        layouts.wait_until_serving(cluster, layout)
    assert cluster.harm() == []


@both_layouts
def test_a_drain(cluster, layout):
    """Of the leader's node and the active replica's, each with a workload of its own."""
    cluster.provider.delay = 1
    layouts.install(cluster, layout)
    with Movers(cluster) as movers:
        for host_of in {"small": [cluster.leader], "full": [cluster.leader, cluster.active_replica]}[layout]:
            node = host_of().node
            cluster.run("db", node.name)
            cluster.kubectl("drain", node.name, "--delete-emptydir-data", "--force", "--timeout=150s")
            assert not any(map(cluster.exists, node.pods.values()))
            cluster.run("db", WORKERS[0])
            cluster.kubectl("uncordon", node.name)
            cluster.stop("db")
            layouts.wait_until_serving(cluster, layout)
            movers.advance()
    assert cluster.harm() == []


@contextlib.contextmanager
def cut_off(front):
    """From the replicas, not the API server. A driver in the same pod instead says that it is not ready."""
    if driver := front.container("driver"):
        driver.signal(signal.SIGUSR1)
        yield
        driver.signal(signal.SIGUSR1)
    else:
        front.link.block(9810)
        yield
        front.link.unblock()


@both_layouts
def test_a_leader_with_no_replica_gives_way(cluster, layout):
    layouts.install(cluster, layout)
    cluster.run("db", "w1")
    leader, start = cluster.leader(), time.monotonic()
    wait_until("the attacher's startup probe", leader.container("attacher").started.is_set)
    with cut_off(leader):
        cluster.stop("db")
        wait_until("another leader", lambda: cluster.leader() is not leader, timeout=90)
        print(f"{layout}: a leader with no replica gave way after {time.monotonic() - start:.0f} s")
        cluster.run("db", "w2")
        sleep_until(start + 100)  # time for a second restart, if there were a loop
        assert (leader.container("attacher").restarts, leader.container("csimux").restarts) == (1, 0)
    layouts.wait_until_serving(cluster, layout)
    assert cluster.harm() == []


@both_layouts
def test_the_probe_ends_a_frozen_driver(cluster, layout):
    cluster.provider.delay = 1
    layouts.install(cluster, layout)
    cluster.run("db", "w1")
    pod = cluster.active_replica()
    until_it_arrives(cluster, DETACH, lambda: cluster.stop("db"))
    pod.container("driver").freeze()
    cluster.wait_for_detach("db")
    cluster.run("db", "w1", patience=90)  # less than --settle-time
    wait_until("the driver's restart", lambda: pod.container("driver").restarts)
    assert sum(each.container("driver").restarts for each in cluster.pods("driver")) == 1
    assert cluster.harm() == []
