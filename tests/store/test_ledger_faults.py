"""Whole fronts, over a store that misbehaves."""
import json

import pytest
from harness import csi
from harness.fleet import retry, start_as_far_as_it_goes, wait_fenced, wait_for_reads
from harness.mux import NOTICE_FREEZES, run
from harness.system import until


@pytest.fixture
def site(fleet):
    return fleet.sites(1)[0]


@pytest.fixture
def front(fleet, site):
    """It has made the record."""
    started = fleet.front(site)
    started.call(csi.publish("earlier")).ok()
    until(lambda: not entered(fleet.store), "the entry to be struck out")
    site.replica.calls.clear()
    return started


def entered(store):
    """The volumes whose ids the record has, which are those of open rows and suspects."""
    return [id for id in json.loads(store.record()).get("ids", []) if not id.startswith("node-")]


@pytest.mark.parametrize("writes", [False, True], ids=["everything", "writes"])
@pytest.mark.parametrize("status, body", [
    (429, "Too many requests"), (500, "No cluster leader"), (503, "etcdserver: leader changed")])
def test_a_call_waits_out_errors_and_goes_once(store, site, front, status, body, writes):
    store.fail(status, body, times=10**6, writes=writes)
    attach = front.enqueue(csi.publish())
    front.until(lambda: front.metric("ledger_failures_total") >= 2, "it to try again")
    assert f"HTTP {status}: {body}" in front.status()["ledger"]["problem"]
    assert (front.metric("ledger_reachable"), site.replica.calls) == (0, [])
    store.heal()
    attach.ok()
    assert site.replica.requests == [csi.publish()]
    front.logged("ledger reachable")


def test_a_fence_stands_through_a_leader_election(world, store, fleet):
    a, b = fleet.sites(2)
    first, second = fleet.fronts(a, b, settle_time="100ms", **NOTICE_FREEZES)
    detach, attempt = a.catch(first, csi.unpublish())
    store.answer_with(b"", times=2)
    store.fail(500, "No cluster leader", times=6)
    store.drop_connections()
    a.replica.freeze()
    detach.ok(by=b.replica)
    attach = start_as_far_as_it_goes(second, csi.publish())
    a.wake_and_finish(attempt)
    attach.ok()
    assert world.provider.attached_to() == "node-1"
    assert first.metric("ledger_failures_total")
    assert first.logged("fence settling")["proof"] in ("answer", "awake")  # it wakes to a reset too


def test_a_write_whose_answer_is_lost_sends_once_and_leaves_nothing(store, site, front):
    store.lose_answer(times=3)
    front.call(csi.publish()).ok()
    assert (site.replica.requests, front.metric("ledger_failures_total")) == ([csi.publish()], 3)
    until(lambda: not entered(store), "every entry to be struck out")
    assert front.metric("fences_total") == 0


def test_a_rotated_token_costs_no_call(store, front):
    for volume in "one", "two":
        store.rotate_token()
        front.call(csi.publish(volume)).ok()
        assert store.requests[-1].token == store.token and store.token not in front.log


def test_a_deleted_record_is_rebuilt_with_its_fence_and_one_for_what_may_be_lost(world, store, fleet):
    a, b = fleet.sites(2)
    flags = {"settle_time": "100ms", **NOTICE_FREEZES}
    first, second = fleet.fronts(a, b, **flags)
    detach, attempt = a.catch(first, csi.unpublish())
    a.replica.freeze()
    detach.ok(by=b.replica)
    wait_fenced(second, "vol")
    store.delete_record()
    for front in first, second:
        front.said("record was deleted or replaced")
    until(lambda: store.record() and entered(store) == ["vol"], "the fence to be put back")
    newcomer = fleet.front(b, **flags)
    wait_fenced(newcomer, "*", "vol")
    other = start_as_far_as_it_goes(newcomer, csi.publish("other"))
    assert not other.done() and "the ledger was lost" in newcomer.status()["health_detail"]
    assert run("unfence", "*", "--yes", "--listen", newcomer.endpoint).returncode == 0
    other.ok()
    attach = start_as_far_as_it_goes(newcomer, csi.publish())
    assert not attach.done()
    a.wake_and_finish(attempt)
    attach.ok()
    assert world.provider.attached_to() == "node-1"


@pytest.mark.parametrize("spoil, why", [
    (lambda text: text[:-9], "damaged"),
    (lambda text: json.dumps({**json.loads(text), "rows": "gAAAAAAA"}), "damaged"),
    (lambda text: json.dumps({**json.loads(text), "version": 99}), "a later release"),
], ids=["cut", "bad-item", "later-format"])
def test_an_unreadable_record_is_never_overwritten(store, fleet, site, front, spoil, why):
    good = store.record()
    store.set_record(spoiled := spoil(good))
    held = front.enqueue(csi.publish())
    newcomer = fleet.front(site, hold_timeout="500ms")
    newcomer.call(csi.publish("other")).own_failure("UNAVAILABLE", "left as it is", why)
    wait_for_reads(front, 2)
    assert why in front.status()["ledger"]["problem"]
    assert (store.record(), site.replica.calls) == (spoiled, [])
    store.set_record(good)
    held.ok()


@pytest.mark.parametrize("permission, verb", [("read", "get"), ("write", "create")])
def test_a_missing_permission_is_named(store, fleet, site, permission, verb):
    store.deny(permission)
    front = fleet.front(site, hold_timeout="500ms")
    named = f'capabilities = ["{permission}"]' if store.kind == "nomad" else f'verb "{verb}"'
    front.call(csi.publish()).own_failure("UNAVAILABLE", named)
    assert named in front.status()["ledger"]["problem"] and named in front.command("status").stdout
    assert site.replica.calls == []
    store.rotate_token()
    retry(front, csi.publish())


def test_creates_that_were_given_up_cannot_fill_the_record(world, fleet):
    a = world.raw_replica().hold()
    front = fleet.front(a)
    creates = [csi.create(f"pvc-{number:036}") for number in range(200)]
    for done in range(0, 200, 25):
        batch = [front.start(create) for create in creates[done:done + 25]]
        a.received(done + 25)
        for pending in batch:
            pending.cancel()
        front.wait_callers(0)
    a.release()
    front.call(csi.publish()).ok()
    assert front.metric("create_fences_dropped_total") == 0
    retries = [front.start(create) for create in creates]
    front.wait_metric("coalesced_calls_total", 200)
    for call in a.calls[:200]:
        call.answer()
    assert all(pending.ok() for pending in retries) and len(a.calls) == 201


def test_an_unfence_that_the_store_has_yet_to_take_says_so(store, fleet):
    a, b = fleet.sites(2)
    front = fleet.front(a, b, **NOTICE_FREEZES)
    detach, _ = a.catch(front, csi.unpublish())
    a.replica.freeze()
    detach.ok()
    until(lambda: entered(store) == ["vol"], "the replay's entry to be struck out")
    store.fail(500, "No cluster leader", times=10**6, writes=True)
    done = run("unfence", "vol", "--yes", "--listen", front.endpoint)
    assert (done.returncode, "other fronts follow" in done.stderr) == (0, True)
    store.heal()
    until(lambda: not entered(store), "the other fronts to be told")
