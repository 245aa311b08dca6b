"""The faults of the table. Each returns the seconds that it cost; sleeps are the fault's own length."""
import time

from harness.orchestrator import sleep_until
from rig import layouts
from rig.cluster import soon

ATTACH, DETACH = "ControllerPublishVolume", "ControllerUnpublishVolume"
SLOW_DETACH, FREEZE, PAST_ANY_FENCE = 40, 45, 480


def prepare(cluster, layout, delay=0.2):
    cluster.provider.delay = delay
    layouts.install(cluster, layout)
    cluster.add_volume("db")


def settle(cluster):
    """An attacher often sends its attach twice, and the second must not be what a fault catches."""
    cluster.wait_for_renewal()
    soon("each attach to end", lambda: len(cluster.provider.operations("db")) >= cluster.provider.arrivals(ATTACH))


def until_it_arrives(cluster, method, action):
    before = cluster.provider.arrivals(method)
    action()
    soon(f"the driver to get a {method}", lambda: cluster.provider.arrivals(method) > before)


def lose(cluster, pod):
    pod.lose()
    cluster.api.call("DELETE", pod.path, {"gracePeriodSeconds": 0})


def move_after(cluster, layout, fault):
    prepare(cluster, layout)
    cluster.run("db", "w1")
    settle(cluster)
    pod = cluster.active_replica()
    cluster.wait_for_renewal()
    start = time.monotonic()
    fault(pod)
    cluster.stop("db")
    cluster.run("db", "w2")
    return time.monotonic() - start


def driver_killed(cluster, layout):
    return move_after(cluster, layout, lambda pod: pod.container("driver").kill())


def pod_lost(cluster, layout):
    return move_after(cluster, layout, lambda pod: lose(cluster, pod))


def driver_frozen(cluster, layout):
    return move_after(cluster, layout, lambda pod: pod.container("driver").freeze())


def pod_lost_during_an_attach(cluster, layout):
    prepare(cluster, layout, delay=1)
    pod = cluster.active_replica()
    cluster.wait_for_renewal()
    until_it_arrives(cluster, ATTACH, lambda: cluster.submit("db", "w1"))
    start = time.monotonic()
    lose(cluster, pod)
    cluster.stop("db")
    cluster.run("db", "w2", PAST_ANY_FENCE)
    return time.monotonic() - start


def come_back(cluster):
    cluster.wait_for_detach("db")
    cluster.run("db", "w1", PAST_ANY_FENCE)


def pod_lost_during_a_detach(cluster, layout):
    prepare(cluster, layout, delay=1)
    cluster.run("db", "w1")
    settle(cluster)
    pod = cluster.active_replica()
    cluster.wait_for_renewal()
    until_it_arrives(cluster, DETACH, lambda: cluster.stop("db"))
    start = time.monotonic()
    lose(cluster, pod)
    come_back(cluster)
    return time.monotonic() - start


def rollout_during_a_slow_detach(cluster, layout):
    """Only the active replica is slow, so its detach would land after a retry and the next attach."""
    prepare(cluster, layout, delay=SLOW_DETACH)
    cluster.provider.delay, slow = 0.2, cluster.active_replica()
    workload = cluster.submit("db", "w1")
    soon("the attach", lambda: cluster.provider.arrivals(ATTACH))
    for pod in set(cluster.pods("driver")) - {slow}:
        pod.container("driver").kill()  # it comes back quick
    soon("the workload", lambda: workload.ready)
    settle(cluster)
    until_it_arrives(cluster, DETACH, lambda: cluster.stop("db"))
    start = time.monotonic()
    cluster.kubectl("rollout", "restart", *layouts.DEPLOYMENTS[layout])
    come_back(cluster)
    seconds = time.monotonic() - start
    sleep_until(start + SLOW_DETACH + 1)
    layouts.wait_for_rollout(cluster, layout)
    return seconds


def come_back_during_a_freeze(cluster, layout, disturb):
    """No probe ends this driver, as its node's kubelet has hung. So it wakes with its detach in hand."""
    prepare(cluster, layout, delay=1)
    cluster.run("db", "w1")
    settle(cluster)
    pod, leader = cluster.active_replica(), cluster.leader()
    cluster.wait_for_renewal()
    until_it_arrives(cluster, DETACH, lambda: cluster.stop("db"))
    start = time.monotonic()
    pod.container("driver").freeze()
    pod.node.probing.clear()
    disturb(leader)

    def thaw():
        sleep_until(start + FREEZE)
        pod.container("driver").thaw()
        soon("the old detach", lambda: any(
            each.kind == "detach" and each.replica == pod.name for each in cluster.provider.operations("db")))

    thawing = cluster.spawn(thaw)
    come_back(cluster)
    seconds = time.monotonic() - start
    thawing.join()
    pod.node.probing.set()
    return seconds


def leader_moves_during_a_freeze(cluster, layout):
    return come_back_during_a_freeze(cluster, layout, lambda leader: leader.container("attacher").destroy())


def front_restarts_during_a_freeze(cluster, layout):
    return come_back_during_a_freeze(
        cluster, layout, lambda leader: (leader.container("csimux") or leader.container("attacher")).kill())


ROWS = {
    driver_killed: "Driver killed, then a move",
    pod_lost: "Its pod lost, then a move",
    driver_frozen: "Driver frozen, then a move",
    pod_lost_during_an_attach: "Pod lost during an attach, then a move",
    pod_lost_during_a_detach: "Pod lost during a detach, then back to the same node",
    rollout_during_a_slow_detach: f"Rollout during a {SLOW_DETACH} s detach, then back",
    leader_moves_during_a_freeze: f"Driver frozen for {FREEZE} s in a detach and the leader moves, then back",
    front_restarts_during_a_freeze: "The same, but the leader's csimux (or else its attacher) restarts",
}
