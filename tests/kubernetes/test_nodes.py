"""Trouble with a whole node, or with the way to the driver, while volumes move."""
import contextlib
import signal
import time

import pytest
from faults import calls_going_to, until_its_detach_is_sent
from harness.orchestrator import sleep_until, wait_until
from rig import layouts
from rig.cluster import WORKERS
from rig.movers import Movers

both_layouts = pytest.mark.parametrize("layout", ["small", "full"])


@pytest.mark.parametrize("layout, has_the_leader", [("small", True), ("full", True), ("full", False)])
def test_a_node_freezes_and_thaws(cluster, layout, has_the_leader):
    """It wakes with a detach in hand, after its lease has run out and the disk is wanted back."""
    cluster.provider.set_pace(delay=2)
    layouts.install(cluster, layout)
    with Movers(cluster):
        cluster.run("db", "w1")
        leader = cluster.leader()
        [pod] = [each for each in cluster.pods() if (each is leader) == has_the_leader]
        with calls_going_to(cluster, pod):
            cluster.begin_to_stop("db")
            until_its_detach_is_sent(cluster, leader)
            pod.node.freeze()
        start = time.monotonic()
        cluster.stop("db")
        cluster.wait_for_detach("db")
        workload = cluster.submit("db", "w1")
        sleep_until(start + 45)
        pod.node.thaw()
        wait_until("the disk to come back", lambda: workload.ready)
        layouts.wait_until_serving(cluster)
    assert cluster.harm() == []


@both_layouts
def test_a_drain(cluster, layout):
    """Of the leader's node, which has a workload of its own, and then of the next leader's."""
    cluster.provider.set_pace(delay=1)
    layouts.install(cluster, layout)
    with Movers(cluster) as movers:
        for _ in range(2):
            node = cluster.leader().node
            cluster.run("db", node.name)
            cluster.kubectl("drain", node.name, "--delete-emptydir-data", "--force", "--timeout=150s")
            assert node not in [pod.node for pod in cluster.pods()]
            cluster.run("db", WORKERS[0])
            cluster.kubectl("uncordon", node.name)
            cluster.stop("db")
            layouts.wait_until_serving(cluster)
            movers.advance()
    assert cluster.harm() == []


@contextlib.contextmanager
def cut_off(front):
    """From the replicas, not the API server. In the small layout the driver instead says that it is not ready."""
    if front.container("csimux-exporter"):
        front.block(9810)
        yield
        front.unblock()
    else:
        front.container("driver").signal(signal.SIGUSR1)
        yield
        front.container("driver").signal(signal.SIGUSR1)


@both_layouts
def test_a_leader_with_no_replica_gives_way(cluster, layout):
    layouts.install(cluster, layout, edit_driver=layouts.drop_liveness_probe)  # a restart would cure this driver
    cluster.run("db", "w1")
    leader, start = cluster.leader(), time.monotonic()
    with cut_off(leader):
        cluster.stop("db")
        wait_until("another leader", lambda: cluster.leader() is not leader, timeout=90)
        print(f"{layout}: a leader with no replica gave way after {time.monotonic() - start:.0f} s")
        cluster.run("db", "w2")
        sleep_until(start + 100)  # time for a second restart, if there were a loop
        assert (leader.container("attacher").restarts, leader.container("csimux").restarts) == (1, 0)
    layouts.wait_until_serving(cluster)
    assert cluster.harm() == []
