"""Replicas that pass Probe and serve nothing."""
import pytest
from harness import csi

INTERNAL, NOT_FOUND, FAILED_PRECONDITION = 13, 5, 9


def failing(replica, code=INTERNAL):
    replica.on_call = lambda call: call.fail(code, "no credentials")
    return replica


def attach_many(mux, count):
    return [mux.call(csi.publish(f"vol-{number}", f"node-{number}")) for number in range(count)]


def test_one_that_fails_every_call_is_left_and_status_says_why(world, serve):
    a, b, c = failing(world.raw_replica()), world.raw_replica(), world.raw_replica()
    mux = serve(a, b, c)
    answers = attach_many(mux, 60)
    assert [answer[:2] for answer in answers[:5]] == [("INTERNAL", "no credentials")] * 5
    assert all(answer.ok(by=b) for answer in answers[5:])

    why = "5 calls failed in a row, the last with INTERNAL"
    entry = mux.entry(mux.of(a))
    assert (entry["state"], entry["demoted"]["reason"]) == ("live", why)
    assert mux.entry(mux.of(b))["demoted"] is None
    assert mux.logged("replica demoted")["reason"] == why
    for shown in mux.command("status").stdout, mux.http("/").text:
        assert "(demoted)" in shown and why in shown
    assert mux.metric(f'replica_demoted{{replica="{entry["endpoint"]}"}}') == 1
    assert (mux.metric("demotions_total"), mux.metric("replicas_live")) == (1, 3)
    strict = mux.command("check", "--strict")
    assert (mux.command("check").returncode, strict.returncode) == (0, 1)
    assert strict.stdout.startswith("degraded: 3 of 3") and why in strict.stdout


def test_one_lost_connection_is_one_failure_however_many_calls_it_had(world):
    a, b = world.replica().hold(), world.raw_replica()
    mux = world.mux(a, b)
    calls = [mux.start(csi.publish(f"vol-{number}", f"node-{number}")) for number in range(20)]
    a.received(20)
    a.kill()
    assert all(call.ok(by=b) for call in calls)
    assert mux.metric("demotions_total") == 0


def test_one_that_hangs_on_every_call_is_left_after_the_first(world, serve):
    a, b = world.replica().hold(), world.raw_replica()
    mux = serve(a, b, call_timeout="300ms")
    mux.call(csi.publish("first"), timeout=None).own_failure("DEADLINE_EXCEEDED", "--call-timeout")
    assert "--call-timeout" in mux.entry(mux.of(a))["demoted"]["reason"]
    assert all(answer.ok(by=b) for answer in attach_many(mux, 3))


def test_one_that_is_demoted_still_serves_when_it_is_the_last(world, serve):
    a, b = failing(world.raw_replica()), world.raw_replica()
    mux = serve(a, b)
    attach_many(mux, 6)[-1].ok(by=b)
    a.release()
    b.close()
    mux.wait_active(mux.of(a))
    mux.call(csi.publish()).ok(by=a)


@pytest.mark.parametrize("varied", ["volume", "node"])
def test_one_node_or_volume_that_always_fails_moves_nothing(world, varied):
    a, b = failing(world.raw_replica()), world.raw_replica()
    mux = world.mux(a, b)
    assert {mux.call(csi.publish(**{varied: str(n)})).code for n in range(20)} == {"INTERNAL"}
    assert (b.calls, mux.metric("demotions_total")) == ([], 0)


@pytest.mark.parametrize("code, flags", [(NOT_FOUND, {}), (FAILED_PRECONDITION, {}),
                                         (INTERNAL, {"demote_after": "off"})])
def test_nor_do_answers_that_any_replica_would_give_or_any_with_the_flag_off(world, code, flags):
    a, b = failing(world.raw_replica(), code), world.raw_replica()
    mux = world.mux(a, b, **flags)
    attach_many(mux, 20)
    assert (len(a.calls), mux.metric("demotions_total")) == (20, 0)


def test_when_all_fail_alike_the_active_one_comes_to_rest(world, serve):
    replicas = [failing(world.raw_replica()) for _ in range(3)]
    mux = serve(*replicas)
    assert {answer[:2] for answer in attach_many(mux, 100)} == {("INTERNAL", "no credentials")}
    assert mux.metric("failovers_total") <= 3
    for replica in replicas:
        replica.release()
    mux.call(csi.publish()).ok()
    assert [entry["demoted"] for entry in mux.replicas().values()] == [None] * 3


@pytest.mark.parametrize("call", [csi.publish(), csi.read()], ids=["attach", "read"])
def test_a_call_that_a_hop_answers_with_502_is_replayed_elsewhere(world, serve, call):
    a, b = world.raw_replica(), world.raw_replica()
    a.on_call = lambda stream: stream.send_headers({":status": "502"}, end=True)
    serve(a, b).call(call).ok(by=b)
