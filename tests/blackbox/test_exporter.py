"""A front that reaches its replicas through exporters. See also test_fences."""
import pytest
from harness import csi, frames
from harness.mux import NOTICE_FREEZES
from harness.system import until


@pytest.mark.parametrize("fault", ["kill", "freeze"])
@pytest.mark.parametrize("victim", ["replica", "exporter"])
def test_a_fault_behind_or_in_an_exporter_fails_no_call(world, victim, fault):
    a, b = world.replica().hold(), world.raw_replica()
    first, second = world.exporter(a, **NOTICE_FREEZES), world.exporter(b)
    front = world.front(first, second, **NOTICE_FREEZES)
    calls = [front.start(kind(kind.__name__)) for kind in (csi.publish, csi.unpublish, csi.read)]
    creating = front.start(csi.create())
    a.received(4)
    getattr(a if victim == "replica" else first, fault)()
    for call in calls:
        call.ok(by=b)
    creating.answer().own_failure("UNAVAILABLE", retryable=False)
    assert len(b.calls) == 3
    # A replica known to be dead has let go, which leaves the detach to settle.
    assert {(fence["volume"], fence["let_go"]) for fence in front.status()["fences"]} == (
        {("unpublish", True)} if (victim, fault) == ("replica", "kill") else
        {("unpublish", False), ("publish", False)})


def test_a_lost_exporter_sets_a_fence_that_its_return_does_not_lift(world):
    a, b = world.raw_replica().hold(), world.raw_replica()
    exporter = world.exporter(a)
    front = world.front(exporter, b, hold_timeout="200ms")
    detach = front.start(csi.unpublish())
    a.received()
    exporter.kill()
    detach.ok(by=b)
    front.wait_state("live", world.exporter(a, listen=exporter.endpoint))
    front.call(csi.publish()).own_failure("ABORTED")


def test_the_front_sees_the_state_of_the_replica_itself(world):
    a = world.replica()
    exporter = world.exporter(a, **NOTICE_FREEZES)
    front = world.front(exporter)
    assert front.entry(exporter)["exporter"] is True
    assert front.entry(exporter)["plugin_name"] == csi.PLUGIN
    for state, cause in [("unready", lambda: a.answer_probes_with(csi.NOT_READY)),
                         ("live", lambda: a.answer_probes_with(csi.READY)),
                         ("silent", a.freeze), ("down", a.kill), ("live", a.start)]:
        cause()
        front.wait_state(state, exporter)


def test_a_front_may_start_before_the_exporters_replica(world):
    a = world.absent_replica()
    exporter = world.exporter(a, wait=False)
    front = world.front(exporter, wait=False)
    until(lambda: "no such file" in front.entry(exporter)["reason"].lower())
    held = [front.enqueue(request) for request in (csi.Request(csi.PLUGIN_INFO), csi.publish())]
    assert exporter.callers() == 0
    a.start()
    assert held[0].ok().body == csi.identity()[csi.PLUGIN_INFO]
    held[1].ok(by=a)


def test_an_exporter_does_not_hold_and_says_that_the_call_never_ran(world):
    a, b = world.raw_replica(), world.raw_replica()
    exporter = world.exporter(a)
    front = world.front(exporter, b, probe_interval="60m")
    a.close()
    exporter.wait_state("down", a)
    front.call(csi.create()).ok(by=b)
    assert front.metric("replays_total") == 0


def test_only_the_front_replays(world):
    a = world.raw_replica()
    a.on_call = lambda call: call.reset(frames.INTERNAL_ERROR)
    exporter = world.exporter(a)
    front = world.front(exporter)
    front.call(csi.publish()).own_failure("UNAVAILABLE", retryable=False)
    assert len(a.calls) == 2
    assert (front.metric("replays_total"), exporter.metric("replays_total")) == (1, 0)
    front.logged("fence set")


def test_an_exporter_does_not_time_out_a_fronts_call(world):
    a = world.raw_replica().hold()
    front = world.front(world.exporter(a, call_timeout="100ms", hold_timeout="100ms"))
    attach = front.start(csi.publish(), timeout=None)
    call = a.received()
    a.wait_for_probes(10)
    call.answer()
    attach.ok()


def test_the_same_unpublish_from_two_fronts_reaches_the_replica_once(world):
    a = world.replica().hold()
    exporter = world.exporter(a)
    one, two = world.front(exporter), world.front(exporter)
    calls = [one.start(csi.unpublish()), two.start(csi.unpublish())]
    exporter.wait_callers(2)
    calls.append(two.start(csi.publish()))
    two.wait_callers(2)
    a.received().answer()
    a.received(2).answer()
    assert all(call.ok() for call in calls)
    assert a.requests == [csi.unpublish(), csi.publish()]


@pytest.mark.parametrize("ending", ["kill", "stop"])
def test_an_attach_keeps_its_place_when_its_front_ends(world, ending):
    a = world.raw_replica().hold()
    exporter = world.exporter(a)
    one, two = world.front(exporter, drain_timeout="0s"), world.front(exporter)
    one.start(csi.publish())
    attach = a.received()
    getattr(one, ending)()
    detach = two.start(csi.unpublish())
    exporter.wait_waits(None, "queue")
    attach.answer()
    a.received(2).answer()
    detach.ok()


def test_a_replicas_unavailable_passes_and_csimuxs_own_metadata_does_not(world):
    a, b = world.raw_replica(), world.raw_replica()
    front = world.front(world.exporter(a), b)
    client = front.raw()
    answers = [client.call(csi.publish()).ok(), client.call(csi.unknown()).ok(), client.sync()]
    a.on_call = lambda call: call.finish_early(
        {"grpc-status": "14", "grpc-message": "locked", "csimux-outcome": "not-run"})
    answers.append(client.call(csi.create()))
    assert answers[-1][:2] == ("UNAVAILABLE", "locked")
    assert (len(a.calls), b.calls) == (3, [])
    assert "csimux-" not in str(answers)


def test_an_exporters_fence_never_sends_nomad_to_another_front(world):
    a, b = world.raw_replica().hold(), world.raw_replica()
    b.resets_and_stays_busy_with(csi.unpublish())
    first, second = world.exporter(a), world.exporter(b)
    second.new_client(world.pki.issue("client").credentials).call(csi.unpublish())
    world.front(second).call(csi.publish()).own_failure("ABORTED", "FailedPrecondition",
                                                        retryable=False)

    attach = world.front(first, second).start(csi.publish())
    a.received()
    a.close()
    attach.answer().own_failure("ABORTED", retryable=False)


def test_calls_that_an_exporter_turns_back_before_the_front_sees_the_freeze_move_on(world):
    a, b = world.replica(), world.raw_replica()
    first = world.exporter(a, **NOTICE_FREEZES)
    front = world.front(first, world.exporter(b), probe_interval="1h")
    a.freeze()
    first.wait_state("silent", a)
    for call in [front.start(csi.controller("CreateVolume", f"name-{n}")) for n in range(10)]:
        call.ok(by=b)
    assert front.metric("replays_total") == 0


def test_an_exporter_fences_a_cancelled_call_whose_replica_is_silent(world):
    a, b = world.replica().hold(), world.raw_replica()
    exporter = world.mux(a, b, **NOTICE_FREEZES)
    detach = exporter.raw().start(csi.unpublish(), {"csimux-front": "2"})
    a.received()
    a.freeze()
    exporter.wait_state("silent", a)
    detach.reset(8)
    exporter.wait_metric("fences", 1)


def test_the_front_words_an_exporters_fence_from_its_data(world):
    a = world.raw_replica()
    a.on_call = lambda call: call.finish_early({
        "grpc-status": "10", "grpc-message": "words that may change", "csimux-replica": "live",
        "csimux-outcome": "not-run",
        "csimux-fence": '{"call":"unpublish","node":"n 1","expires_in_ms":90500}'})
    answer = world.mux(a).call(csi.publish())
    answer.own_failure("ABORTED", "ControllerUnpublishVolume", '"n 1"', a.endpoint, "1m30s")
    assert "csimux-" not in str(answer.trailers)
