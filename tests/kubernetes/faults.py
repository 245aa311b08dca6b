"""The faults of the table. Each returns the seconds that it cost; sleeps are the fault's own length."""
import contextlib
import re
import signal
import time

from harness.orchestrator import sleep_until, wait_until
from rig import layouts
from rig.api import is_deleted
from rig.cluster import soon

ATTACH, DETACH = "ControllerPublishVolume", "ControllerUnpublishVolume"
SLOW_DETACH, FREEZE = 40, 45


def prepare(cluster, layout, delay=0.2, **options):
    cluster.provider.set_pace(delay)
    layouts.install(cluster, layout, **options)
    cluster.add_volume("db")


def settle(cluster):
    """An attacher often sends its attach twice, and the second must not be what a fault catches."""
    cluster.wait_for_renewal()
    soon("each attach to end", lambda: len(cluster.provider.operations("db")) >= cluster.provider.arrivals(ATTACH))


def until_it_arrives(cluster, method, action):
    before = cluster.provider.arrivals(method)
    action()
    soon(f"the driver to get a {method}", lambda: cluster.provider.arrivals(method) > before)


def until_its_detach_is_sent(cluster, pod):
    """By that pod's csimux, where a call has its replica already while it waits for the ledger."""
    soon("the detach to be sent", lambda: any(
        (call["volume"], call["method"], call["waiting_for"]) == ("db", DETACH, None)
        for call in cluster.status(pod)["calls"]))


@contextlib.contextmanager
def calls_going_to(cluster, pod):
    """In the full layout, where a front may use any pod's driver, the others are unready meanwhile."""
    others = [each.container("driver") for each in cluster.pods("csimux-exporter") if each is not pod]
    for driver in others:
        driver.signal(signal.SIGUSR1)
    wait_until("one replica to be left", lambda: not others or [
        each["active"] for each in cluster.status(cluster.leader())["replicas"] if each["state"] == "live"] == [True])
    yield
    for driver in others:
        driver.signal(signal.SIGUSR1)


def move(cluster, start):
    cluster.stop("db")
    cluster.run("db", "w2")
    return time.monotonic() - start


def move_after(cluster, layout, fault, **options):
    """Every fault hits the leader's pod, whose driver has the calls. For the full layout that is the worst case."""
    prepare(cluster, layout, **options)
    cluster.run("db", "w1")
    settle(cluster)
    pod = cluster.leader()
    with calls_going_to(cluster, pod):
        cluster.wait_for_renewal()
        start = time.monotonic()
        fault(pod)
    return move(cluster, start)


def driver_killed(cluster, layout):
    return move_after(cluster, layout, lambda pod: pod.container("driver").kill())


def pod_lost(cluster, layout):
    return move_after(cluster, layout, lambda pod: pod.lose())


def driver_frozen(cluster, layout):
    def hasten_probe(driver):
        if layout == "alone":  # its own would take ten minutes
            driver["livenessProbe"].update(timeoutSeconds=3, failureThreshold=5)

    return move_after(cluster, layout, lambda pod: pod.container("driver").freeze(), edit_driver=hasten_probe)


def strike_during(cluster, method, action, fault):
    """Returns the time of the fault."""
    pod = cluster.leader()
    with calls_going_to(cluster, pod):
        cluster.wait_for_renewal()
        until_it_arrives(cluster, method, action)
        start = time.monotonic()
        fault(pod)
    return start


def pod_lost_during_an_attach(cluster, layout):
    prepare(cluster, layout, delay=1)
    return move(cluster, strike_during(cluster, ATTACH, lambda: cluster.submit("db", "w1"), lambda pod: pod.lose()))


def come_back(cluster):
    cluster.wait_for_detach("db")
    cluster.run("db", "w1")


def strike_during_a_detach(cluster, layout, fault):
    prepare(cluster, layout, delay=1)
    cluster.run("db", "w1")
    settle(cluster)
    start = strike_during(cluster, DETACH, lambda: cluster.begin_to_stop("db"), fault)
    cluster.stop("db")
    return start


def pod_lost_during_a_detach(cluster, layout):
    start = strike_during_a_detach(cluster, layout, lambda pod: pod.lose())
    come_back(cluster)
    return time.monotonic() - start


def node_lost_during_a_detach(cluster, layout):
    return move(cluster, strike_during_a_detach(cluster, layout, lambda pod: pod.node.lose()))


def come_back_with_no_proof(cluster, layout):
    """To the node of the lost detach. With csimux, the seconds are from the deletion of the lost pod."""
    cluster.stop("db")
    cluster.wait_for_detach("db")
    start, workload = time.monotonic(), cluster.submit("db", "w1")
    if layout != "alone":
        wait_until("the attachment's error to give the way out", lambda: any(
            "csimux unfence" in each["status"].get("attachError", {}).get("message", "")
            for each in cluster.attachments_of("db")))
        wait_until("an Event to give it too", lambda: re.search("Warning .* persistentvolume/db .*csimux unfence", (
            cluster.kubectl("get", "events", "-n", "default", "--field-selector", "reason=VolumeFenced"))))
        [lost] = [pod for pod in cluster.all_pods() if pod.node and pod.node.is_frozen]
        soon("the lost pod's eviction, which proves nothing", lambda: lost.is_ending)
        layouts.wait_for_rollout(cluster)
        status = cluster.status(cluster.leader())
        assert status["health"] == "degraded" and "csimux unfence" in status["health_detail"], status
        assert lost.name in cluster.kubectl("get", "pods", "--field-selector", f"spec.nodeName={lost.node.name}")
        assert cluster.provider.attachments() == {}
        start = time.monotonic()
        cluster.kubectl("delete", "pod", lost.name, "--force", "--grace-period=0")
    soon("the disk to come back", lambda: workload.ready)
    return time.monotonic() - start


def rollout_during_a_slow_detach(cluster, layout):
    """Only the active replica is slow, but the provider keeps order, so a retry lands after its detach."""
    prepare(cluster, layout, delay=SLOW_DETACH)
    cluster.provider.set_pace(0.2)
    slow = cluster.active_replica()
    # The rollout takes it first. Left to chance, it might be spared until its detach is over, and get the attach.
    cluster.kubectl("annotate", "pod", slow.name, "controller.kubernetes.io/pod-deletion-cost=-1")
    workload = cluster.submit("db", "w1")
    soon("the attach", lambda: cluster.provider.arrivals(ATTACH))
    for pod in set(cluster.pods("driver")) - {slow}:
        pod.container("driver").kill()  # it comes back quick
    soon("the workload", lambda: workload.ready)
    settle(cluster)
    until_it_arrives(cluster, DETACH, lambda: cluster.stop("db"))
    start = time.monotonic()
    cluster.kubectl("rollout", "restart", layouts.workload(cluster.driver))
    come_back(cluster)
    seconds = time.monotonic() - start
    sleep_until(start + SLOW_DETACH + 1)
    layouts.wait_for_rollout(cluster)
    return seconds


def stop_into_a_freeze(cluster, pod):
    """Leaves a detach unread in the frozen driver's socket, so that the provider gets it only after the thaw.

    The attacher is held up until the freeze, so that the detach comes before a heartbeat fails."""
    pod.container("attacher").freeze()
    cluster.stop("db")
    soon("the detach to be wanted", lambda: all(map(is_deleted, cluster.attachments_of("db"))))
    pod.container("driver").freeze()
    pod.container("attacher").thaw()
    if pod.container("csimux"):
        until_its_detach_is_sent(cluster, pod)
    else:
        cluster.wait_for_renewal()


def come_back_during_a_freeze(cluster, layout, disturb):
    """No probe ends this driver. So it wakes, and carries out its detach."""
    prepare(cluster, layout, delay=1, edit_driver=layouts.drop_liveness_probe)
    cluster.run("db", "w1")
    settle(cluster)
    pod = cluster.leader()
    with calls_going_to(cluster, pod):
        cluster.wait_for_renewal()
        stop_into_a_freeze(cluster, pod)
    start = time.monotonic()
    disturb(pod)

    def thaw():
        sleep_until(start + FREEZE)
        pod.container("driver").thaw()
        soon("the old detach", lambda: any(
            each.kind == "detach" and each.replica == pod.name for each in cluster.provider.operations("db")))

    thawing = cluster.spawn(thaw)
    come_back(cluster)
    seconds = time.monotonic() - start
    thawing.join()
    return seconds


def leader_moves_during_a_freeze(cluster, layout):
    return come_back_during_a_freeze(cluster, layout, lambda leader: leader.container("attacher").freeze())


def front_restarts_during_a_freeze(cluster, layout):
    return come_back_during_a_freeze(
        cluster, layout, lambda leader: (leader.container("csimux") or leader.container("attacher")).kill())


ROWS = {
    driver_killed: "Driver killed, then a move",
    pod_lost: "Its pod lost, then a move",
    driver_frozen: "Driver frozen, then a move",
    pod_lost_during_an_attach: "Pod lost during an attach, then a move",
    pod_lost_during_a_detach: "Pod lost during a detach, then back to the same node",
    node_lost_during_a_detach: "The leader's whole node lost during a detach, then a move",
    rollout_during_a_slow_detach: f"Rollout during a {SLOW_DETACH} s detach, then back",
    leader_moves_during_a_freeze: f"Driver frozen for {FREEZE} s in a detach and the leader moves, then back",
    front_restarts_during_a_freeze: "The same, but the leader's csimux (or else its attacher) restarts",
}
