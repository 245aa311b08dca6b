"""A shared ledger that is large, busy or slow."""
import threading

import pytest
from harness import csi
from harness.fleet import start_as_far_as_it_goes, wait_for_reads
from harness.mux import NOTICE_FREEZES


def azure_id(kind, number):
    return f"/subscriptions/{0:036}/resourceGroups/{0:090}/providers/Microsoft.Compute/{kind}/{number}"


def detaches(count, nodes):
    return [csi.unpublish(azure_id("disks", n), azure_id("machines", n % nodes)) for n in range(count)]


def start_all(front, requests):
    client = front.raw()
    return [client.start(request) for request in requests]


def test_fences_with_long_ids_hold_up_neither_their_replays_nor_other_volumes(world, fleet):
    a, b = world.raw_replica().hold(), world.raw_replica()
    front = fleet.front(a, b, **NOTICE_FREEZES)
    pending = start_all(front, detaches(200, 200))
    a.received(200)
    a.fall_silent()
    assert all(each.answer().code == "OK" for each in pending)
    front.call(csi.publish("another")).ok(by=b)
    assert front.metric("fences") == 200

    newcomer = fleet.front(b, fence_hold="0s")  # it has only the digests of the last
    volume, node = azure_id("disks", 199), azure_id("machines", 199)
    newcomer.call(csi.publish(volume, node)).own_failure("ABORTED", "fenced")
    assert volume in newcomer.http("/status?all").text


def test_an_id_of_any_length_is_fenced(world, fleet):
    a = world.raw_replica().hold()
    first, second = fleet.fronts(a)
    first.start(csi.unpublish("v" * 5000))
    detach = a.received()
    a.release()
    attach = start_as_far_as_it_goes(second, csi.publish("v" * 5000))
    assert second.waits() == ["fence"]
    detach.answer()
    attach.ok()


def test_dead_nodes_fill_the_ledger_for_themselves_alone_and_health_says_so(world, nomad):
    a = world.raw_replica().hold()
    front = world.mux(a, env=nomad.env(), **nomad.flags, probe_timeout="30s")
    start_all(front, detaches(1600, 20))
    a.received(1500)
    front.until(lambda: front.metric("held_calls") == 100, "the rest to wait")
    assert front.metric("ledger_full") == 1 and front.status()["ledger"]["full"]
    assert front.http("/healthz").text.startswith("degraded: 1 of 1 replicas live; the ledger is full")
    a.release()
    front.call(csi.publish("another", "healthy")).ok()
    for call in a.calls[:1500]:
        call.answer()
    front.wait_metric("calls_in_flight", 0)
    assert (front.metric("ledger_full"), front.status()["health"]) == (0, "healthy")


def test_one_fronts_burst_leaves_anothers_suspects(world, fleet):
    a = world.raw_replica()
    a.on_call = lambda call: call.fail(13)
    first, second = fleet.fronts(a, demote_after="off", probe_timeout="30s")
    stuck = [azure_id("stuck", n) for n in range(5)]
    for volume in stuck:
        first.call(csi.unpublish(volume, azure_id("machines", volume[-1])))
    second.wait_metric("suspect_attachments", 5)
    a.hold()
    start_all(second, detaches(1000, 100))
    a.received(1005)
    wait_for_reads(first, 1)
    for front in first, second, fleet.front(a):
        front.wait_metric("suspect_attachments", 5)
        assert sorted(each["volume"] for each in front.status()["suspects"]) == stuck
    for call in a.calls[5:]:
        call.answer()


def test_a_front_that_drains_while_another_writes_leaves_nothing(world, store, fleet):
    a = world.raw_replica()
    a.on_call = lambda call: call.request == csi.unpublish() or call.answer()
    busy, done = fleet.front(a), threading.Event()
    store.latency = 0.002

    def keep_writing():
        while not done.is_set():
            busy.call(csi.publish("busy")).ok()

    writer = threading.Thread(target=keep_writing)
    writer.start()
    try:
        for round in range(1, 9):
            leaving = fleet.front(a, drain_timeout="1m")
            # A detach that comes before its first reading may be older than the last round's attach.
            leaving.until(lambda: leaving.metric("ledger_record_bytes"), "the record to be read")
            detach = leaving.start(csi.unpublish())
            held = leaving.until(lambda: [call for call in a.calls if call.request == csi.unpublish()][round - 1:],
                                 "the detach")
            leaving.signal("SIGTERM")
            leaving.logged("draining")
            held[0].answer()
            detach.ok()
            leaving.exits()
            busy.call(csi.publish(), timeout=10).ok()
    finally:
        done.set()
        writer.join()
    assert busy.metric("fences_total") == 0


@pytest.mark.parametrize("seconds, words, metric, value", [
    (1.2, "the ledger is slow: a write to the store has taken", "ledger_slow", 1),
    (4, "no answer in 3 s; only writes are affected", "ledger_reachable", 0)], ids=["slow", "too slow"])
def test_a_write_that_a_webhook_holds_up_shows(world, kubernetes, seconds, words, metric, value):
    front = world.mux(world.raw_replica(), env=kubernetes.env(), **kubernetes.flags)
    front.call(csi.publish("earlier")).ok()
    kubernetes.write_delay = seconds
    attach = front.start(csi.publish())
    front.until(lambda: words in front.http("/healthz").text, words)
    assert "admission webhook" in front.status()["health_detail"]
    assert (front.status()["health"], front.metric(metric)) == ("degraded", value)
    kubernetes.write_delay = 0
    attach.ok()
    front.until(lambda: front.status()["health"] == "healthy", "it to be healthy again")
