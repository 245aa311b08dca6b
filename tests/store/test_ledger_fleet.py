"""Two fronts that share a ledger in a store that behaves."""
import base64
import json
import socket
import time

import pytest
from harness import csi, mux
from harness.fleet import Fleet, Site, proofs, start_as_far_as_it_goes, wait_fenced, wait_for_reads
from harness.mux import NOTICE_FREEZES
from harness.system import until


@pytest.fixture
def fenced(fleet):
    """Two fronts, the first of which has left a detach in doubt on a frozen replica."""
    def arrange(**flags):
        a, b = fleet.sites(2)
        first, second = fleet.fronts(a, b, **NOTICE_FREEZES, **flags)
        detach, _ = a.catch(first, csi.unpublish())
        a.replica.freeze()
        detach.ok(by=b.replica)
        return first, second

    return arrange


def test_a_fenced_caller_is_not_sent_on_to_the_next_front(fenced):
    _, second = fenced(fence_hold="200ms")
    second.call(csi.publish()).own_failure(
        "ABORTED", "fenced", "FailedPrecondition", socket.gethostname(), retryable=False)


def test_unfence_works_through_any_front(fenced):
    first, second = fenced()
    attach = start_as_far_as_it_goes(first, csi.publish())
    unfence = "unfence", "vol", "--yes", "--listen", second.endpoint
    done = mux.run(*unfence)
    assert (done.returncode, "lifted 1 fence" in done.stdout) == (0, True), done.stderr
    attach.ok()
    assert (proofs(first), proofs(second)) == ({"front"}, {"unfence"})
    wait_fenced(second)
    assert mux.run(*unfence).returncode == 1


def test_another_fronts_fences_and_suspects_are_shown(fleet):
    a, b = fleet.sites(2)
    first, second = fleet.fronts(a, b, **NOTICE_FREEZES)
    refused, attempt = a.catch(first, csi.unpublish("stuck"))
    attempt.answer(code="FAILED_PRECONDITION")
    assert refused.answer().code == "FAILED_PRECONDITION"
    detach, _ = a.catch(first, csi.unpublish("doubted"))
    a.replica.freeze()
    detach.ok(by=b.replica)
    second.until(lambda: [fence["in_doubt"] for fence in second.status()["fences"]] == [True],
                 "the fence alone")

    status, life, host = second.status(), first.status()["front"], socket.gethostname()
    [fence], [suspect] = status["fences"], status["suspects"]
    assert status["front"] != life
    for item, volume in (fence, "doubted"), (suspect, "stuck"):
        assert (item["volume"], item["front"], item["front_host"]) == (volume, life, host)
    assert fence["replica"] == a.endpoint
    assert fence["lifts_on"] == ["replica_ended", "front", "unfence"]
    for text in second.http("/").text, second.command("status").stdout:
        assert text.count(f"{host}/{life[:4]}") == 2
        assert all(word in text for word in ("doubted", "stuck", "csimux unfence", "reachable"))
    origin = f'front="{life}",front_host="{host}"'
    assert second.metric(f"fleet_suspects{{{origin}}}") == 1
    assert second.metric(f'fleet_fences{{{origin},in_doubt="true",'
                         'lifts_on="replica_ended front unfence"}') == 1

    second.call(csi.unpublish("stuck")).ok()
    first.wait_metric("suspect_attachments", 0)


def test_fronts_that_prefer_different_replicas_use_the_same_one(fleet):
    a, b = fleet.sites(2)
    first, second = fleet.front(a, b), fleet.front(b, a)
    first.call(csi.publish("one")).ok(by=a.replica)
    second.call(csi.publish("two")).ok(by=a.replica)
    assert b.replica.calls == []


def test_fronts_fail_back_together_once_neither_has_a_call_in_flight(fleet):
    a, b = fleet.sites(2)
    first, second = fleet.fronts(a, b, failback_after="200ms")
    first.call(csi.publish("one")).ok(by=a.replica)
    a.replica.answer_probes_with(csi.NOT_READY)
    for front in first, second:
        front.wait_active(b)
    running, attempt = b.catch(first, csi.publish("two"))
    wait_fenced(second, "two")
    a.replica.answer_probes_with(csi.READY)
    second.wait_state("live", a)
    wait_for_reads(second, 2)
    second.call(csi.publish("three")).ok(by=b.replica)

    attempt.answer()
    running.ok()
    for front in first, second:
        front.wait_active(a)
        front.call(csi.publish("four")).ok(by=a.replica)
        assert front.metric("failbacks_total") == 1


def test_a_long_attach_does_not_expire_on_another_front(world, fleet):
    [site] = fleet.sites(1)
    first, second = fleet.fronts(site, fence_timeout="1s")
    attach, attempt = site.catch(first, csi.publish())
    detach = start_as_far_as_it_goes(second, csi.unpublish())
    # An entry that is not renewed lasts 6 s, however short the timeout.
    second.until(lambda: detach.done() or second.status()["fences"][0]["age_ms"] > 8000, "8 s")
    assert site.replica.requests == [csi.publish()]
    attempt.answer()
    attach.ok()
    detach.ok()
    assert world.provider.attached_to() is None
    assert second.metric("fences_expired_total") == second.metric("suspect_attachments") == 0


def test_an_idle_front_only_reads_and_seldom(store, fleet):
    front = fleet.front(*fleet.sites(1))
    until(store.record, "the record to be made")
    before, began = len(store.requests), time.monotonic()
    until(lambda: len(store.requests) >= before + 2, "two more requests")
    assert [request.method for request in store.requests[before:]] == ["GET", "GET"]
    assert time.monotonic() - began > 5  # a busy machine only makes this longer
    assert front.metric("ledger_writes_total") == 1


def test_no_secret_reaches_the_store(store, fleet):
    a, b = fleet.sites(2)
    front, secrets = fleet.front(a, b, **NOTICE_FREEZES), [("password", "hunter2")]
    context = csi.string_map(6, [("key", "hunter2")])
    refused, attempt = a.catch(front, csi.publish("refused", secrets=secrets, extra=context))
    attempt.answer(code="FAILED_PRECONDITION", message="hunter2 is wrong")
    refused.answer()
    detach, _ = a.catch(front, csi.unpublish("doubted", secrets=secrets))
    a.replica.freeze()
    detach.ok()
    sent = json.dumps([request.body for request in store.requests])
    assert "doubted" in sent
    reader = fleet.front(b)
    reader.wait_metric("suspect_attachments", 1)
    assert [each["cause"] for each in reader.status()["suspects"]] == ["attach refused"]
    for form in "password", "hunter2", b"hunter2".hex(), base64.b64encode(b"hunter").decode():
        assert form not in sent


def test_identical_detaches_still_merge(fleet):
    [site] = fleet.sites(1)
    front = fleet.front(site)
    detach, attempt = site.catch(front, csi.unpublish())
    copies = [front.start(csi.unpublish()) for _ in range(20)]
    front.wait_metric("coalesced_calls_total", 20)
    attempt.answer()
    for pending in detach, *copies:
        pending.ok()
    assert site.replica.requests == [csi.unpublish()]


def test_a_call_may_follow_its_opposite_at_once_through_another_front(world, fleet):
    first, second = fleet.fronts(*fleet.sites(1))
    for _ in range(200):
        first.call(csi.unpublish()).ok()
        second.call(csi.publish()).ok()
        assert world.provider.attached_to() == "node-1"
    assert first.metric("stale_calls_total") == second.metric("stale_calls_total") == 0


def test_another_fronts_calls_that_end_as_usual_are_no_news(world, store):
    fleet = Fleet(world, store, exported=True)
    [site] = fleet.sites(1)
    first, second = fleet.fronts(site)
    attach, attempt = site.catch(first, csi.publish())
    second.call(csi.publish("other")).ok()
    wait_fenced(second, "vol")
    first.freeze()  # so that the exporter's word comes before the front's
    attempt.answer()
    wait_fenced(second)
    first.thaw()
    attach.ok()
    assert (second.lines("fence set"), second.metric("fences_total")) == ([], 0)


def test_a_dead_fronts_fence_is_logged_and_counted_as_it_lifts(fleet):
    a, b = fleet.sites(2)
    first, second = fleet.fronts(a, b, settle_time="100ms")
    a.catch(first, csi.unpublish())
    first.kill()
    attach = start_as_far_as_it_goes(second, csi.publish())
    a.replica.kill()
    attach.ok(by=b.replica)
    assert second.logged("fence settling")["proof"] == "replica_ended"
    assert (proofs(second), second.metric("fences_total")) == ({"settled"}, 1)


@pytest.mark.parametrize("store", ["nomad"], indirect=True)
def test_a_purged_node_has_let_go_and_a_lost_one_has_not(world, store):
    fleet, place = Fleet(world, store, exported=True), store.new_place()
    a, b = Site(fleet, place), Site(fleet)
    front = fleet.front(a, b, settle_time="100ms", **NOTICE_FREEZES)
    detach, _ = a.catch(front, csi.unpublish())
    a.exporter.freeze()
    detach.ok(by=b.replica)
    store.lose_place(place)
    attach = start_as_far_as_it_goes(front, csi.publish())
    until(lambda: sum("/v1/node/" in request.path for request in store.requests) >= 2, "two looks")
    assert not attach.done()
    store.purge_node_of(place)
    attach.ok(by=b.replica)
    assert front.logged("fence settling")["proof"] == "orchestrator"
    a.exporter.kill()


@pytest.mark.parametrize("store", ["kubernetes"], indirect=True)
@pytest.mark.parametrize("audited", [False, True], ids=["unaudited", "audited"])
def test_a_fence_in_the_way_is_one_event_on_its_volume(cluster, fenced, audited):
    first, _ = fenced(fence_hold="200ms", audit_interval="off", fence_timeout=None)
    if audited:
        mux.run("audit", "--listen", first.endpoint)
    until(lambda: first.call(csi.publish()).own_failure("ABORTED") and first.lines("fence in the way"))
    first.call(csi.publish()).own_failure("ABORTED")
    [(volume, kind, message)] = until(cluster.events)
    assert (volume, kind) == ("data", "Warning") and "csimux unfence" in message
