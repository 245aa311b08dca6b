"""The ledger's file: what one life leaves in doubt, the next one knows."""
import json
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import csi
from harness.mux import NOTICE_FREEZES, PLAIN, run
from harness.system import ROOT, lacking, tool, until

DATA = Path(__file__).parent / "data"
LOSS = ("ControllerUnpublishVolume", "*", None)


@pytest.fixture
def state(world):
    return world.mkdir("state")


def fenced(mux):
    return sorted((fence["method"], fence["volume"], fence["node"])
                  for fence in mux.status()["fences"])


def seat(state):
    return json.loads((state / "ledger").read_text().splitlines()[0]).get("seat")


def on_a_disk(state, **faults):
    return {"binary": PLAIN, "env": {"LD_PRELOAD": str(ROOT / "build/stalling_disk.so"),
                                     "STALL_DIRECTORY": str(state), **faults}}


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
    assert second.logged("fence settling")["proof"] == "awake"
    [fence] = second.status()["fences"]
    assert fence["front"] != second.status()["front"] and fence["lifts_on"] == ["unfence", "settled"]
    second.call(csi.publish()).own_failure("ABORTED", "FailedPrecondition", retryable=False)
    second.kill()

    a.release()
    third = world.mux(a, state_dir=state, driver_traits="ordered")
    assert [fence["let_go"] for fence in third.status()["fences"]] == [True]
    third.call(csi.unpublish()).ok()
    assert third.logged("fence lifted")["proof"] == "same_call"
    third.kill()
    assert fenced(world.mux(a, state_dir=state)) == []


def test_the_end_of_the_replicas_process_lets_an_inherited_fence_settle(world, state):
    a, b = world.replica().hold(), world.raw_replica()
    first = world.mux(a, b, state_dir=state)
    first.start(csi.unpublish())
    a.received()
    a.freeze()
    first.kill()
    second = world.mux(a, b, state_dir=state, wait=False, settle_time="100ms", **NOTICE_FREEZES)
    attach = second.start(csi.publish())
    second.wait_waits("fence")
    a.kill()
    attach.ok(by=b)
    assert second.logged("fence settling")["proof"] == "replica_ended"
    assert second.logged("fence lifted")["proof"] == "settled"


def test_a_successor_on_the_same_path_proves_nothing(world, state):
    a = world.replica().hold()
    first = world.mux(a, state_dir=state)
    first.start(csi.unpublish())
    a.received()
    a.freeze()
    first.kill()
    successor = world.replica(a.endpoint)
    second = world.mux(successor, state_dir=state, fence_hold="1s", settle_time="0s",
                       driver_traits="ordered")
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


def test_the_newer_members_of_format_2_are_read(world, state):
    shutil.copy(DATA / "ledger-v2-settling", state / "ledger")
    mux = world.mux(world.raw_replica(), state_dir=state)
    assert [(each["volume"], each["let_go"]) for each in mux.status()["fences"]] == [("vol-1", True)]
    mux.stop()
    assert seat(state) == seat_in("ledger-v2-settling") and not mux.lines(level="error")


def seat_in(fixture):
    return json.loads((DATA / fixture).read_text().splitlines()[0]).get("seat")


CLOSED = '{"rows":"KRybW0Ww8wfmVQAA"%s}\n'


@pytest.mark.parametrize("fixture, spoil, fences, is_damage", [
    ("ledger-v1", lambda text: text + '[0,9,"unpubl', 3, False),
    ("ledger-v2", lambda text: text + '{"rows":"AAAA', 3, False),
    ("ledger-v2", lambda text: text + '{"ro' + "\0" * 4096, 3, False),
    ("ledger-v2", lambda text: text + "\0" * 4096 + 'AA"}\n' + CLOSED % "", 3, False),
    ("ledger-v1", lambda text: "", 0, False),
    ("ledger-v1", lambda text: "\0" * 4096, 0, False),
    ("ledger-v1", lambda text: text.replace('"vol-1"', "vol-1"), 2, True),
    ("ledger-v2", lambda text: text + '{"rows":"?"}\n', 3, True),
    ("ledger-v2", lambda text: text + "\0" * 99 + "\n" + CLOSED % ',"synced":true', 3, True),
    ("ledger-v2", lambda text: "\0" * 9 + text[9:], 0, True),
    ("ledger-v2", lambda text: text.replace('"version":2', '"version":3'), 0, True),
], ids=["1 cut short", "2 cut short", "NULs at the end", "NULs among unsynced lines", "empty",
        "only NULs", "1 damaged line", "2 damaged line", "NULs before a synced line",
        "damaged heading", "later format"])
def test_a_spoiled_file_costs_no_more_than_it_must_and_is_kept(world, state, fixture, spoil, fences,
                                                               is_damage):
    text = spoil((DATA / fixture).read_text())
    (state / "ledger").write_text(text)
    mux = world.mux(world.raw_replica(), state_dir=state, fence_hold="0s")
    assert (len(fenced(mux)), LOSS in fenced(mux)) == (fences + is_damage, is_damage)
    assert len(mux.lines(level="error")) == is_damage
    assert mux.call(csi.publish("another")).code == ("ABORTED" if is_damage else "OK")
    aside = state / "ledger.unreadable"
    assert (aside.exists() and aside.read_text()) == (is_damage and text)
    mux.stop()
    assert int(seat(state), 16)
    assert (seat(state) == seat_in(fixture)) == (fixture == "ledger-v2" and not is_damage)


def test_damage_holds_every_attach_through_restarts_until_it_is_unfenced(world, state):
    a = world.raw_replica()
    (state / "ledger").write_text("rubbish\n")
    (full := world.path("full")).touch()
    world.mux(a, state_dir=state, **on_a_disk(state, FULL_GATE=str(full))).kill()
    world.mux(a, state_dir=state).stop()
    mux = world.mux(a, state_dir=state, fence_hold="0s")
    mux.call(csi.publish()).own_failure("ABORTED", "the ledger was lost", "csimux unfence")
    assert mux.status()["health"] == "degraded" and not mux.lines("ledger not read in full; fences may be missing")
    mux.call(csi.unpublish()).ok()
    assert run("unfence", "*", "--yes", "--listen", mux.endpoint).returncode == 0
    mux.call(csi.publish()).ok()


def test_damage_to_an_exporters_file_costs_only_its_seat(world, state):
    (state / "ledger").write_text((DATA / "ledger-v2").read_text().splitlines()[0] + "\nrubbish\n")
    exporter = world.exporter(world.raw_replica(), state_dir=state)
    world.front(exporter).call(csi.publish()).ok()
    assert fenced(exporter) == [] and (state / "ledger.unreadable").exists()
    assert seat(state) != seat_in("ledger-v2")


def test_a_file_of_two_gibibytes_is_set_aside_unread(world, state):
    with open(state / "ledger", "wb") as file:
        file.truncate(2 << 30)
    mux = world.mux(world.raw_replica(), state_dir=state, binary=PLAIN, prefix=["prlimit", f"--as={256 << 20}"])
    [line] = mux.lines(level="error")
    assert "over 64 MiB" in line["reason"] and line["kept_as"] == str(state / "ledger.unreadable")
    assert fenced(mux) == [LOSS]


def test_a_call_goes_only_once_its_line_is_synced_and_its_end_needs_no_sync(world, state):
    a, gate = world.raw_replica().hold(), world.path("gate")
    mux = world.mux(a, state_dir=state, **on_a_disk(state, SYNC_GATE=str(gate)))
    first = mux.start(csi.publish("first"))
    call = a.received()
    gate.touch()
    try:
        call.answer()
        first.ok()
        second = mux.start(csi.publish("second"))
        until(lambda: '"second"' in (state / "ledger").read_text())
        mux.wait_metric("ledger_slow", 1)
        assert len(a.calls) == 1
        a.release()
    finally:
        gate.unlink()
    second.ok()


def test_a_full_disk_holds_calls_until_there_is_room(world, state):
    """The disk is real, and so is seen only from csimux's own mount namespace."""
    unshare = [tool("unshare"), "--map-root-user", "--mount"]
    if subprocess.run([*unshare, "mount", "-t", "tmpfs", "none", state]).returncode:
        lacking("this user may not mount a tmpfs in a namespace")
    a = world.raw_replica()
    mux = world.mux(a, state_dir=state, hold_timeout="2s", prefix=[
        *unshare, "sh", "-c", 'mount -t tmpfs -o size=64k none "$0" && exec "$@"', state])
    mux.call(csi.publish("before")).ok()
    disk = Path(f"{mux.proc('root')}{state}")
    until((disk / "identity").exists)
    with pytest.raises(OSError, match="No space"):
        (disk / "filler").write_bytes(bytes(1 << 20))

    sent = [csi.publish("before")]
    while (answer := mux.call(detach := csi.unpublish(f"v{len(sent)}"))).code == "OK":
        sent.append(detach)
        assert len(sent) < 2000, "the file's last block never filled"
    answer.own_failure("UNAVAILABLE", "No space left on device", str(state), "--state-dir PATH")
    mux.call(csi.read()).ok()
    check = mux.http("/healthz").text
    assert check.startswith("degraded") and "No space left" in check
    assert run("check", "--strict", "--health-listen", mux.health_address).stdout.count("No space") == 1
    assert [line["msg"] for line in mux.lines(level="error")] == ["ledger unreachable"]
    assert a.requests == [*sent, csi.read()]

    (disk / "filler").unlink()
    mux.logged("ledger reachable")
    mux.call(detach).ok()
    assert (mux.status()["health"], fenced(mux)) == ("healthy", [])


def test_a_stalled_state_directory_holds_up_only_the_calls_that_need_it(world, state):
    a, gate = world.raw_replica(), world.path("gate")
    gate.touch()
    mux = world.mux(a, state_dir=state, **on_a_disk(state, STALL_GATE=str(gate)))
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
    mux = world.mux(world.raw_replica(), state_dir=state, drain_timeout="0s", **on_a_disk(state, STALL_GATE=str(gate)))
    mux.signal("SIGTERM")
    mux.exits(1)
    assert "the state directory does not answer" in mux.log


def test_it_holds_calls_without_its_files_and_saves_both_once_it_can(world, state):
    a = world.absent_replica().hold()
    mux = world.mux(a, state_dir=state, wait=False)
    away = state.rename(world.path("away"))
    (away / "ledger").unlink()
    mux.wait_metric("ledger_reachable", 0)
    assert "No such file" in mux.command("status").stdout
    a.start()
    mux.start(csi.unpublish())
    mux.logged("state file not saved")
    mux.wait_waits("ledger")
    assert a.calls == []

    away.rename(state)
    a.received()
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


def test_of_two_that_share_a_directory_for_good_the_second_holds_its_calls(world, state):
    a = world.raw_replica()
    first, second = (world.mux(a, state_dir=state, hold_timeout="500ms") for _ in range(2))
    first.call(csi.publish()).ok()
    second.logged("ledger unreachable")
    second.call(csi.unpublish()).own_failure("UNAVAILABLE", "another csimux is using", "--state-dir PATH")
    assert (second.status()["health"], a.requests) == ("degraded", [csi.publish()])
    first.stop()
    second.logged("ledger reachable")
    second.call(csi.unpublish()).ok()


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
