"""What the kubelet does with the probes and hooks that `inject` adds."""
import contextlib
import time

import pytest
from faults import DETACH, until_it_arrives
from harness.orchestrator import wait_until
from rig import layouts
from rig.cluster import soon

both_layouts = pytest.mark.parametrize("layout", ["small", "full"])
PROMISED_SECONDS = 30


def driver_restarts(cluster):
    return sum(pod.container("driver").restarts for pod in cluster.pods("driver"))


def has_ended(container, process):
    with contextlib.suppress(ProcessLookupError):
        return container.process() != process
    return True


@both_layouts
def test_a_frozen_driver_is_ended(cluster, layout):
    cluster.provider.set_pace(delay=1)
    layouts.install(cluster, layout)
    cluster.run("db", "w1")
    driver = cluster.active_replica().container("driver")
    until_it_arrives(cluster, DETACH, lambda: cluster.begin_to_stop("db"))
    process, start = driver.process(), time.monotonic()
    driver.freeze()
    soon("the driver's end", lambda: has_ended(driver, process))
    seconds = time.monotonic() - start
    print(f"{layout}: a frozen driver was ended after {seconds:.1f} s")
    assert seconds < PROMISED_SECONDS
    cluster.stop("db")
    cluster.wait_for_detach("db")
    cluster.run("db", "w1", patience=90)  # less than --settle-time
    wait_until("one restart", lambda: driver_restarts(cluster) == 1)
    assert cluster.harm() == []


@both_layouts
def test_a_frozen_csimux_is_restarted_without_the_driver(cluster, layout):
    layouts.install(cluster, layout)
    cluster.run("db", "w1")
    leader = cluster.leader()
    process, start = leader.container("driver").process(), time.monotonic()
    for container in leader.containers:
        if container.name in ("csimux", "csimux-exporter"):
            container.freeze()
    cluster.stop("db")
    cluster.run("db", "w2")
    seconds = time.monotonic() - start
    print(f"{layout}: a move past a frozen csimux took {seconds:.1f} s")
    assert seconds < PROMISED_SECONDS
    layouts.wait_until_serving(cluster)
    assert (leader.container("csimux").restarts, leader.container("driver").process()) == (1, process)
    assert cluster.harm() == []


def test_a_csimux_that_keeps_crashing_leaves_the_driver_alone(cluster):
    """The kubelet's pauses add up to 70 s, far more than any probe here needs."""
    layouts.install(cluster, "small")
    cluster.run("db", "w1")
    leader = cluster.leader()
    csimux, process = leader.container("csimux"), leader.container("driver").process()
    for restarts in range(1, 5):
        csimux.kill()
        soon("csimux's restart", lambda: csimux.restarts == restarts and csimux.started)
    assert (driver_restarts(cluster), leader.container("driver").process()) == (0, process)
    cluster.stop("db")
    cluster.run("db", "w2")
    assert cluster.harm() == []


@both_layouts
def test_a_driver_that_needs_a_minute_starts(cluster, layout):
    cluster.provider.set_pace(start_seconds=60)
    layouts.install(cluster, layout)
    cluster.run("db", "w1")
    assert driver_restarts(cluster) == 0
    assert cluster.harm() == []


@both_layouts
def test_an_idle_pod_stops_quickly(cluster, layout):
    layouts.install(cluster, layout)
    cluster.run("db", "w1")
    leader, start = cluster.leader(), time.monotonic()
    cluster.api.call("DELETE", leader.path)
    soon("the pod to go", lambda: not leader.exists)
    seconds = time.monotonic() - start
    print(f"{layout}: an idle pod stopped in {seconds:.1f} s")
    assert seconds < leader.spec["terminationGracePeriodSeconds"] / 2
    assert cluster.harm() == []
