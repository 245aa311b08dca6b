"""What lifts a fence, and what one covers. The shared ledger has its own suites."""
import json

import pytest
from harness import csi
from harness.mux import NOTICE_FREEZES, run
from harness.system import until

VOUCH = "/csimux.v1.Control/Vouch"


def created(volume):
    return csi.field(1, csi.field(2, volume))


def delete(volume):
    return csi.controller("DeleteVolume", volume)


def unfence(mux, *words):
    return run("unfence", "--listen", mux.endpoint, *words)


def in_doubt(world, doubtful, plugin=csi.PLUGIN, **flags):
    """The call has succeeded on a second replica, and the first may still run it."""
    a, b = world.replica(plugin=plugin).hold(), world.replica(plugin=plugin)
    mux = world.mux(a, b, **NOTICE_FREEZES, **{"fence_hold": "0s", **flags})
    pending = mux.start(doubtful)
    a.received()
    a.freeze()
    pending.ok(by=b)
    return mux, a


def test_an_exporter_vouches_to_a_restarted_front_once_the_call_is_over(world):
    a, state = world.raw_replica().hold(), world.mkdir("state")
    exporter = world.exporter(a)
    first = world.front(exporter, state_dir=state)
    first.start(csi.unpublish())
    late = a.received()
    first.kill()
    second = world.front(exporter, state_dir=state)
    attach = second.start(csi.publish())
    until(lambda: exporter.metrics().get('csimux_calls_total{method="Control",code="OK"}', 0) > 1)
    assert second.waits() == ["fence"]
    a.release()
    late.answer()
    attach.ok()
    assert second.logged("fence lifted")["proof"] == "exporter"


def test_an_exporter_refuses_what_it_has_vouched_for(world):
    a = world.raw_replica()
    client = world.mux(a).raw()
    front = {"csimux-front": "2"}
    life = json.loads(client.call(csi.Request(csi.PROBE), front).trailers["csimux-exporter"])["life"]

    def vouched(life):
        question = {"front": "f", "number": 7, "call": "unpublish", "volume": "vol", "node": "node-1"}
        body = json.dumps({"life": life, "attempts": [question]}).encode()
        return json.loads(client.call(csi.Request(VOUCH, body)).ok().body)["over"] == [
            {**question, "settled": True}]

    def send(ticket):
        return client.call(csi.unpublish(), {**front, "csimux-attempt": ticket})

    assert not vouched("1") and vouched(life)
    for ticket in f"f.7.{life}", "f.8.1":
        answer = send(ticket)
        assert (answer.code, answer.trailers["csimux-outcome"]) == ("UNAVAILABLE", "not-run")
    assert (send("f.7").code, a.calls) == ("INTERNAL", [])
    send(f"f.8.{life}").ok()
    assert "csimux-" not in str(a.calls[0].blocks)


@pytest.mark.parametrize(("mark", "reaching_the_driver"), [("", 1), (".1", 2)])
def test_an_exporter_shares_no_detach_that_an_attach_may_land_behind(world, mark, reaching_the_driver):
    a = world.raw_replica().hold()
    exporter = world.mux(a)
    client, front = exporter.raw(), {"csimux-front": "2"}
    life = json.loads(client.call(csi.Request(csi.PROBE), front).trailers["csimux-exporter"])["life"]
    first = client.start(csi.unpublish(), {**front, "csimux-attempt": f"f.1.{life}.0{mark}"})
    running = a.received()
    second = client.start(csi.unpublish(), {**front, "csimux-attempt": f"e.1.{life}.0"})
    until(lambda: sum(call["callers"] for call in exporter.status()["calls"]) == 2)
    a.release()
    running.answer()
    first.answer().ok()
    second.answer().ok()
    assert len(a.calls) == reaching_the_driver


def test_an_exporter_remembers_an_aborted_only_while_the_same_detach_is_settling(world):
    a, b = world.replica().hold(), world.replica().hold()
    first, second = world.exporter(a), world.exporter(b)
    front = world.front(first, second)

    def fail(volume, replica, code):
        count = len(replica.calls) + 1
        detach = front.start(csi.unpublish(volume))
        replica.received(count).answer(code=code)
        assert detach.answer().code == code

    fail("late", a, "INTERNAL")
    first.kill()
    front.wait_state("down", first)
    fail("locked", b, "ABORTED")
    fail("late", b, "ABORTED")
    assert [fence["volume"] for fence in second.status()["fences"]] == ["late"]


def restart_an_exporter_during_a_detach(world, first_life, next_life):
    a, b = world.raw_replica().hold(), world.raw_replica()
    exporter = world.exporter(a, **first_life)
    front = world.front(exporter, b, settle_time="0s")
    detach = front.start(csi.unpublish())
    a.received()
    exporter.kill()
    detach.ok(by=b)
    a.release()
    attach = front.start(csi.publish())
    front.wait_waits("fence")
    successor = world.exporter(a, listen=exporter.endpoint, **next_life)
    front.wait_state("live", successor)
    return front, attach


def test_an_exporter_that_restarts_with_its_state_dir_vouches_for_its_last_life(world):
    state = {"state_dir": world.mkdir("state")}
    front, attach = restart_an_exporter_during_a_detach(world, state, state)
    attach.ok()
    assert front.logged("fence settling")["proof"] == "exporter"


def test_one_that_restarts_with_another_cannot(world):
    front, attach = restart_an_exporter_during_a_detach(
        world, {"state_dir": world.mkdir("old")}, {"state_dir": world.mkdir("new")})
    front.until(lambda: front.status()["fences"][0]["age_ms"] > 3000, "several looks for proof")
    [fence] = front.status()["fences"]
    assert (fence["lifts_on"], fence["expires_in_ms"], attach.done()) == (["unfence"], None, False)


def test_csimuxs_own_methods_never_reach_a_replica(world):
    a = world.raw_replica()
    mux = world.mux(a)
    mux.call(csi.Request("/csimux.v9.Later/Audit")).own_failure("UNIMPLEMENTED")
    for path in VOUCH, "/csimux.v1.Control/Unfence":
        mux.call(csi.Request(path, b"[1")).own_failure("INVALID_ARGUMENT")
    assert a.calls == []


def test_unfence_lifts_only_what_it_names_and_says_so(world):
    mux, a = in_doubt(world, csi.unpublish())
    for words, named in [(["vol"], "--yes"), (["--yes"], "VOLUME"), (["vol", "", "--yes"], "NODE")]:
        done = unfence(mux, *words)
        assert done.returncode == 2 and named in done.stderr
    for words in ["other"], ["vol", "node-2"]:
        done = unfence(mux, *words, "--yes")
        assert done.returncode == 1 and "no fence" in done.stderr
    done = unfence(mux, "vol", "node-1", "--yes")
    assert (done.returncode, done.stdout) == (0, "OK: lifted 1 fence of volume vol on node node-1\n")
    assert mux.logged("fence lifted", level="warn")["proof"] == "unfence"
    mux.call(csi.publish()).ok()


def test_unfence_reaches_an_exporters_own_fence(world):
    a = world.raw_replica().resets_and_stays_busy_with(csi.unpublish())
    exporter = world.exporter(a)
    world.front(exporter).call(csi.unpublish())
    assert unfence(world.front(exporter), "vol", "--yes").returncode == 0
    assert exporter.lines("fence lifted", proof="unfence") and exporter.metric("fences") == 0


@pytest.mark.parametrize("plugin, scope, code", [
    (csi.PLUGIN, None, "OK"), (csi.PLUGIN, "volume", "ABORTED"),
    ("csi.hetzner.cloud", None, "ABORTED"), ("disk.csi.azure.com", None, "ABORTED"),
    ("csi.hetzner.cloud", "node", "OK")])
def test_the_scope_says_whether_an_attach_to_another_node_waits(world, plugin, scope, code):
    mux, _ = in_doubt(world, csi.unpublish(), plugin, fence_scope=scope)
    assert mux.call(csi.publish(node="node-2")).code == code
    mux.call(csi.unpublish(node="node-2")).ok()


def test_under_nomad_a_fenced_call_is_answered_long_before_the_hold_timeout(world):
    mux, _ = in_doubt(world, csi.unpublish(), fence_hold=None, hold_timeout="1h",
                      env={"NOMAD_ALLOC_ID": "0f5b3c1e-8a52-4d0e-9c7a-2b6d41e9f083"})
    mux.call(csi.publish(), timeout=None).own_failure("ABORTED", "FailedPrecondition")


def test_a_doubtful_create_fences_the_delete_of_what_its_retry_made(world):
    a, b = world.replica().hold(), world.raw_replica()
    b.on_call = lambda call: call.answer(created("vol-9"))
    mux = world.mux(a, b, **NOTICE_FREEZES)
    creating = mux.start(csi.create("pvc-1"))
    late = a.received()
    a.freeze()
    creating.answer().own_failure("UNAVAILABLE", retryable=False)
    mux.call(csi.create("pvc-1")).ok(by=b)
    mux.call(delete("another")).ok()
    deleting = mux.start(delete("vol-9"))
    mux.wait_waits("fence")
    assert [(each["name"], each["volume"]) for each in mux.status()["fences"]] == [("pvc-1", "vol-9")]
    a.release()
    late.answer(body=created("vol-9"))
    a.thaw()
    deleting.ok()


def test_creates_that_time_out_leave_nothing_once_one_succeeds(world):
    a = world.raw_replica().hold()
    mux = world.mux(a, max_calls=8, call_timeout="100ms")
    for n in range(1, 7):
        creating = mux.start(csi.create("pvc-1"), timeout=None)
        call = a.received(n)
        creating.cancel()
        until(lambda: call.reset_code is not None)
    a.on_call = lambda call: call.answer(created("vol-9"))
    until(lambda: mux.call(csi.create("pvc-1")).code == "OK" and not mux.status()["fences"])
    mux.call(delete("vol-9")).ok()
