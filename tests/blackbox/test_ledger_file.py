"""The ledger under --state-dir: what one life leaves in doubt, the next one knows."""
import shutil
from pathlib import Path

import pytest
from harness import csi
from harness.mux import NOTICE_FREEZES, PLAIN
from harness.system import ROOT, until

DATA = Path(__file__).parent / "data"


@pytest.fixture
def state(world):
    return world.mkdir("state")


def fenced(mux):
    return sorted((fence["method"], fence["volume"], fence["node"])
                  for fence in mux.status()["fences"])


@pytest.mark.parametrize("ending", ["kill", "stop"])
def test_a_call_in_flight_is_a_fence_in_the_next_life(world, state, ending):
    a = world.raw_replica()
    first = world.mux(a, state_dir=state, drain_timeout="0s")
    first.call(csi.publish("done")).ok()
    a.hold()
    first.start(csi.unpublish(secrets=[("key", "hunter2")]))
    a.received(2)
    getattr(first, ending)()
    assert "hunter2" not in (state / "ledger").read_text()

    second = world.mux(a, state_dir=state, fence_hold="0s")
    assert fenced(second) == [("ControllerUnpublishVolume", "vol", "node-1")]
    [fence] = second.status()["fences"]
    assert fence["front"] != second.status()["front"] and "same_call" in fence["lifts_on"]
    second.call(csi.publish()).own_failure("ABORTED", "FailedPrecondition", retryable=False)

    a.release()
    second.call(csi.unpublish()).ok()
    assert second.logged("fence lifted")["proof"] == "same_call"
    second.kill()
    assert fenced(world.mux(a, state_dir=state)) == []


def test_the_retry_goes_to_the_replica_in_doubt_and_is_repeated_there(world, state):
    a, b = world.raw_replica(), world.raw_replica().hold()
    first = world.mux(b, state_dir=state)
    first.start(csi.unpublish())
    b.received()
    first.kill()

    b.on_call = lambda call: call.fail(10)
    second = world.mux(a, b, state_dir=state)
    assert second.call(csi.unpublish()).code == "ABORTED"
    b.release()
    assert second.logged("fence lifted")["proof"] == "same_call"
    assert (a.calls, set(b.requests)) == ([], {csi.unpublish()})
    assert second.status()["suspects"] == []


def test_the_end_of_the_replicas_process_lifts_an_inherited_fence(world, state):
    a, b = world.replica().hold(), world.raw_replica()
    first = world.mux(a, b, state_dir=state)
    first.start(csi.unpublish())
    a.received()
    a.freeze()
    first.kill()
    second = world.mux(a, b, state_dir=state, wait=False, **NOTICE_FREEZES)
    attach = second.start(csi.publish())
    second.wait_waits("fence")
    a.kill()
    attach.ok(by=b)
    assert second.logged("fence lifted")["proof"] == "replica_ended"


def test_a_successor_on_the_same_path_proves_nothing(world, state):
    a = world.replica().hold()
    first = world.mux(a, state_dir=state)
    first.start(csi.unpublish())
    a.received()
    a.freeze()
    first.kill()
    successor = world.replica(a.endpoint)
    second = world.mux(successor, state_dir=state, fence_hold="0s")
    second.call(csi.unpublish()).ok(by=successor)
    second.call(csi.publish()).own_failure("ABORTED")


def test_suspects_outlive_a_restart_until_they_are_cleared(world, state):
    a = world.raw_replica()
    a.on_call = lambda call: call.fail(13)
    first = world.mux(a, state_dir=state)
    first.call(csi.unpublish())
    first.kill()
    second = world.mux(a, state_dir=state)
    [suspect] = second.status()["suspects"]
    assert (suspect["volume"], suspect["code"]) == ("vol", "INTERNAL")
    a.release()
    second.call(csi.unpublish()).ok()
    second.kill()
    assert world.mux(a, state_dir=state).status()["suspects"] == []


@pytest.mark.parametrize("fixture", ["ledger-v1", "ledger-v2"])
def test_each_format_opens_whole(world, state, fixture):
    shutil.copy(DATA / fixture, state / "ledger")
    mux = world.mux(world.raw_replica(), state_dir=state, fence_hold="0s")
    assert fenced(mux) == [("ControllerPublishVolume", "données 100%", "node-2"),
                           ("ControllerUnpublishVolume", "vol-1", "node-1"),
                           ("CreateVolume", "vol-9", None)]
    assert {fence["front_host"] for fence in mux.status()["fences"]} == {"host-a"}
    assert [(each["volume"], each["last_attached_to"], each["code"])
            for each in mux.status()["suspects"]] == [("vol-3", "node-1", "FAILED_PRECONDITION")]
    mux.call(csi.controller("DeleteVolume", "vol-9")).own_failure("ABORTED", "pvc-1")
    assert not mux.lines(level="error")


@pytest.mark.parametrize("fixture, spoil, fences, kept", [
    ("ledger-v1", lambda text: text + '[0,9,"unpubl', 3, False),
    ("ledger-v2", lambda text: text + '{"rows":"AAAA', 3, False),
    ("ledger-v1", lambda text: "", 0, False),
    ("ledger-v1", lambda text: text.replace('"vol-1"', "vol-1"), 2, True),
    ("ledger-v2", lambda text: text + '{"rows":"?"}\n', 3, True),
    ("ledger-v2", lambda text: text.replace('"version":2', '"version":3'), 0, True),
], ids=["1 cut short", "2 cut short", "empty", "1 damaged line", "2 damaged line", "later format"])
def test_a_spoiled_file_costs_no_more_than_it_must_and_is_kept(world, state, fixture, spoil, fences, kept):
    text = spoil((DATA / fixture).read_text())
    (state / "ledger").write_text(text)
    mux = world.mux(world.raw_replica(), state_dir=state)
    assert (len(fenced(mux)), len(mux.lines(level="error"))) == (fences, kept)
    aside = state / "ledger.unreadable"
    assert (aside.exists() and aside.read_text()) == (kept and text)


def test_a_file_of_two_gibibytes_is_set_aside_unread(world, state):
    with open(state / "ledger", "wb") as file:
        file.truncate(2 << 30)
    mux = world.mux(world.raw_replica(), state_dir=state, binary=PLAIN, prefix=["prlimit", f"--as={256 << 20}"])
    [line] = mux.lines(level="error")
    assert "over 64 MiB" in line["reason"] and line["kept_as"] == str(state / "ledger.unreadable")
    mux.call(csi.publish()).ok()


def test_a_stalled_state_directory_holds_up_only_the_calls_that_need_it(world, state):
    a, gate = world.raw_replica(), world.path("gate")
    gate.touch()
    mux = world.mux(a, state_dir=state, binary=PLAIN, env={
        "LD_PRELOAD": str(ROOT / "build/stalling_disk.so"), "STALL_GATE": str(gate), "STALL_DIRECTORY": str(state)})
    try:
        attach = mux.start(csi.publish())
        mux.wait_metric("ledger_slow", 1)
        assert "a write to the state directory has taken" in mux.http("/healthz").text
        assert (mux.status()["health"], mux.waits(), a.calls) == ("degraded", ["ledger"], [])
        a.wait_for_probes(5)
        assert mux.client.ready() and mux.entry(a)["state"] == "live"
        for method in csi.identity():
            mux.call(csi.Request(method)).ok()
        mux.call(csi.read()).ok()
    finally:
        gate.unlink()
    attach.ok()
    until((state / "identity").exists)
    mux.until(lambda: mux.status()["health"] == "healthy", "a quick write")


def test_a_state_directory_that_hangs_does_not_keep_csimux_from_stopping(world, state):
    gate = world.path("gate")
    gate.touch()
    mux = world.mux(world.raw_replica(), state_dir=state, drain_timeout="0s", binary=PLAIN, env={
        "LD_PRELOAD": str(ROOT / "build/stalling_disk.so"), "STALL_GATE": str(gate), "STALL_DIRECTORY": str(state)})
    mux.signal("SIGTERM")
    mux.exits(1)
    assert "the state directory does not answer" in mux.log


def test_it_serves_on_without_its_files_and_saves_both_once_it_can(world, state):
    a = world.absent_replica().hold()
    mux = world.mux(a, state_dir=state, wait=False)
    away = state.rename(world.path("away"))
    (away / "ledger").unlink()
    mux.wait_metric("ledger_reachable", 0)
    assert "No such file" in mux.command("status").stdout
    a.start()
    mux.start(csi.unpublish())
    a.received()
    mux.logged("state file not saved")

    away.rename(state)
    mux.wait_metric("ledger_reachable", 1)
    until((state / "identity").exists)
    mux.kill()
    assert len(fenced(world.mux(a, state_dir=state))) == 1


def test_a_second_csimux_takes_the_file_over_when_the_first_has_gone(world, state):
    a = world.raw_replica().hold()
    first = world.mux(a, state_dir=state)
    first.start(csi.unpublish())
    a.received()
    second = world.mux(a, state_dir=state)
    assert "another csimux" in second.status()["ledger"]["problem"]
    first.kill()
    second.wait_metric("fences", 1)


@pytest.mark.parametrize("finishes", [True, False], ids=["finishes", "is cut short"])
def test_a_successor_waits_for_the_fences_of_one_that_is_draining(world, state, finishes):
    a = world.raw_replica().hold()
    first = world.mux(a, state_dir=state, drain_timeout="1m")
    first.start(csi.unpublish())
    detach = a.received()
    a.release()
    first.signal("SIGTERM")
    first.logged("draining")
    second = world.mux(a, state_dir=state, drain_timeout="1m")
    attach = second.start(csi.publish())
    second.wait_waits("ledger")
    second.call(csi.read()).ok()
    if finishes:
        detach.answer()
        first.exits()
        attach.ok()
    else:
        first.kill()
        second.wait_waits("fence")
        attach.cancel()


def test_two_that_share_a_directory_for_good_both_serve(world, state):
    a = world.raw_replica()
    first, second = (world.mux(a, state_dir=state) for _ in range(2))
    assert first.call(csi.publish()).ok() and second.call(csi.publish()).ok()
    assert "another csimux is using" in second.status()["ledger"]["problem"]


def test_the_file_stays_small_and_keeps_a_running_call_through_its_rewrites(world, state):
    a = world.raw_replica()
    a.on_call = lambda call: call.request == csi.unpublish() or call.answer()
    mux = world.mux(a, state_dir=state)
    mux.start(csi.unpublish())
    a.received()
    for n in range(40):
        mux.call(csi.publish(f"{n}".ljust(100_000, "v"))).ok()
    assert (state / "ledger").stat().st_size < 2 << 20
    mux.kill()
    assert fenced(world.mux(a, state_dir=state)) == [("ControllerUnpublishVolume", "vol", "node-1")]
