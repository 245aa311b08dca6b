"""A rolling upgrade: each release as the other's exporter."""
import functools
from types import SimpleNamespace

import pytest
from harness import csi, frames
from harness.mux import NOTICE_FREEZES, SETTLE_SOON, run

ALLOCATION = "5f3a9c0d-11e2-4b7a-8d1e-0b7c2a944f10"


@pytest.fixture
def fleet(world, pair):
    settle_soon = {"CSIMUX_SETTLE_TIME": SETTLE_SOON["settle_time"]}  # a release ignores it
    return SimpleNamespace(front=functools.partial(world.front, binary=pair[0], env=settle_soon),
                           exporter=functools.partial(world.exporter, binary=pair[1]),
                           exporters_program=pair[1])


def test_calls_and_their_answers_pass_unchanged(world, fleet):
    a = world.replica()
    exporter = fleet.exporter(a)
    front = fleet.front(exporter)
    assert front.entry(exporter)["exporter"] is True
    for method, body in csi.identity().items():
        assert front.call(csi.Request(method)).ok().body == body
    requests = [csi.create(), csi.publish(secrets=[("key", "value")]), csi.read(), csi.unknown()]
    for request in requests:
        front.call(request).ok(by=a)
    assert (a.requests, world.provider.attached_to()) == (requests, "node-1")
    a.on_call = lambda call: call.answer(code="UNAVAILABLE", message="100% locked")
    assert front.call(csi.unpublish())[:2] == ("UNAVAILABLE", "100% locked")


def test_the_front_sees_each_state_of_the_replica_and_why(world, fleet):
    a = world.replica()
    exporter = fleet.exporter(a, **NOTICE_FREEZES)
    front = fleet.front(exporter)
    for state, why, cause in [
            ("unready", "ready=false", lambda: a.answer_probes_with(csi.NOT_READY)),
            ("live", "", lambda: a.answer_probes_with(csi.READY)),
            ("silent", "no answer", a.freeze), ("down", "behind its exporter", a.kill)]:
        cause()
        front.wait_state(state, exporter)
        front.until(lambda: why in front.entry(exporter)["reason"], f"the reason {why!r}")


@pytest.mark.parametrize("victim, fences", [("replica", 0), ("exporter", 1)])
def test_a_kill_fails_over(world, fleet, victim, fences):
    a, b = world.replica().hold(), world.raw_replica()
    first = fleet.exporter(a)
    front = fleet.front(first, fleet.exporter(b))
    detach, creating = front.start(csi.unpublish()), front.start(csi.create("other"))
    a.received(2)
    (a if victim == "replica" else first).kill()
    detach.ok(by=b)
    creating.answer().own_failure("UNAVAILABLE", retryable=False)
    assert b.requests == [csi.unpublish()]
    assert sum(not fence.get("let_go") for fence in front.status()["fences"]) == fences
    front.wait_metric("fences", fences)


def test_a_call_that_never_ran_moves_on_without_a_replay(world, fleet):
    a, b = world.raw_replica(), world.raw_replica()
    exporter = fleet.exporter(a)
    front = fleet.front(exporter, b, probe_interval="60m")
    a.close()
    exporter.wait_state("down", a)
    front.call(csi.create()).ok(by=b)
    assert front.metric("replays_total") == 0


@pytest.mark.parametrize("ending", ["thaw", "kill"])
def test_a_freeze_sets_a_fence_that_lifts_on_proof(world, fleet, ending):
    a, b = world.replica().hold(), world.replica()
    front = fleet.front(fleet.exporter(a, **NOTICE_FREEZES), fleet.exporter(b))
    detach = front.start(csi.unpublish())
    late = a.received()
    a.freeze()
    detach.ok(by=b)
    attach = front.start(csi.publish())
    front.wait_waits("fence")
    a.release()
    late.answer()
    getattr(a, ending)()
    attach.ok()
    assert (world.provider.attached_to(), front.metric("fences")) == ("node-1", 0)


def test_an_exporters_own_fence_aborts_another_fronts_call(world, fleet):
    a = world.raw_replica().resets_and_stays_busy_with(csi.unpublish())
    exporter = fleet.exporter(a)
    exporter.new_client(world.pki.issue("client").credentials).call(csi.unpublish())
    other = fleet.front(exporter)
    other.call(csi.publish()).own_failure("ABORTED", "fence", "node-1", exporter.endpoint)
    assert (csi.publish() in a.requests, other.metric("fences")) == (False, 0)

    done = run("unfence", "vol", "--yes", "--listen", other.endpoint,
               binary=fleet.exporters_program)
    assert (done.returncode, done.stderr) == (0, "")
    assert exporter.logged("fence lifted")["proof"] == "unfence"


def test_an_exporter_vouches_for_a_ticket_only_once_its_call_is_over(world, fleet):
    a, state = world.raw_replica().hold(), world.mkdir("state")
    exporter = fleet.exporter(a)
    first = fleet.front(exporter, state_dir=state)
    first.start(csi.unpublish())
    late = a.received()
    first.kill()
    second = fleet.front(exporter, state_dir=state)
    attach = second.start(csi.publish())
    second.wait_waits("fence")
    asked = 'csimux_calls_total{method="Control",code="OK"}'
    exporter.until(lambda: exporter.metrics().get(asked, 0) > 1, "two questions")
    assert second.waits() == ["fence"]
    a.release()
    late.answer()
    attach.ok()
    assert second.lines(proof="exporter")  # a release's word is only that the driver has let go


def test_the_front_learns_where_the_exporter_is(world, fleet):
    exporter = fleet.exporter(world.raw_replica(), env={"NOMAD_ALLOC_ID": ALLOCATION})
    entry = fleet.front(exporter).entry(exporter)
    assert entry["host_name"] == exporter.status()["front_host"] and ALLOCATION in entry["place"]


def test_csimuxs_own_metadata_reaches_neither_client_nor_driver(world, fleet):
    a = world.raw_replica()
    client = fleet.front(fleet.exporter(a)).raw()
    answers = [client.call(request, {"x-kept": "1"}).ok()
               for request in (csi.publish(), csi.unpublish("other"), csi.unknown())]
    a.on_call = lambda call: call.fail(5)
    answers.append(client.call(csi.read()))
    a.on_call = lambda call: call.reset(frames.INTERNAL_ERROR)
    answers += [client.call(csi.create()).own_failure("UNAVAILABLE"), client.sync()]

    # Not the heartbeats: those carry csimux-front, which is how a front finds an exporter.
    sent = [name for call in a.calls for block in call.blocks for name in block]
    heard = [name for answer in answers for name in (*answer.headers, *answer.trailers)]
    assert "x-kept" in sent and "served-by" in heard
    assert [name for name in sent + heard if name.startswith("csimux-")] == []
