"""`csimux why` and `dismiss` with no orchestrator, the history's file, and calls that keep failing."""
import shutil

import pytest
from harness import csi
from harness.mux import NOTICE_FREEZES, run
from harness.repairs import run_as_printed, why
from harness.system import ROOT, until


def failing(replica, code="INTERNAL", only=lambda call: True):
    replica.on_call = lambda call: call.answer(code=code, message="no") if only(call) else call.answer()
    return replica


def test_a_failed_detach_is_running_while_it_is_tried_again(world):
    replica = failing(world.replica(), "ABORTED")
    mux = world.mux(replica)
    mux.call(csi.unpublish())
    assert why(mux)["verdict"] == "dangling" and mux.status()["troubles"][0]["command"] == why(mux)["command"]
    replica.hold()
    retry = mux.enqueue(csi.unpublish())
    attempt = replica.received(2)
    [suspect], answer = mux.status()["suspects"], why(mux)
    assert suspect["cause"].startswith("detach running, for ") and not suspect["command"] and not mux.status()["troubles"]
    assert (answer["verdict"], answer["command"]) == ("running", None) and "has been running for" in answer["by_itself"]
    attempt.answer()
    retry.ok()


def test_a_fence_that_is_settling_gives_the_time_and_no_command(world):
    mux = world.mux(replica := failing(world.replica()), settle_time="1h", fence_hold="1ms")
    mux.call(csi.unpublish())
    replica.release()
    mux.call(csi.publish()).own_failure("ABORTED", "csimux why vol")
    answer = why(mux)
    assert (answer["verdict"], answer["command"]) == ("fenced", None) and "lifts within 59m" in answer["by_itself"]


def test_an_operators_detach_from_no_such_node_leaves_no_suspect(world):
    mux = world.mux(failing(world.replica(), "NOT_FOUND"))
    assert run("detach", "vol", "a-name", "--yes", "--listen", mux.endpoint).returncode == 1
    assert not mux.status()["suspects"] and why(mux)["history"][0]["text"] == "csimux detach: NOT_FOUND"


@pytest.mark.parametrize("ending", ["retry", "dismiss", "delete"])
def test_an_orphan_outlives_a_restart(world, ending):
    replica, state = world.replica(provisions=True).hold(), world.mkdir("kept")
    mux = world.mux(replica, state_dir=state)
    pending = mux.enqueue(csi.create("pvc-1"))
    attempt = replica.received()
    pending.future.cancel()
    mux.wait_callers(0)
    replica.release()
    attempt.answer()
    mux.wait_metric("orphans", 1)
    mux.stop()
    mux = world.mux(replica, state_dir=state)
    answer, [disk] = why(mux, "pvc-1"), world.provider.disks()
    assert (answer["verdict"], answer["volume"]) == ("orphan", disk) and disk in mux.command("status").stdout
    assert mux.command("check", "--strict").returncode == 1
    if ending == "dismiss":
        assert run_as_printed(answer["command"]).returncode == 0
    else:
        mux.call(csi.create("pvc-1") if ending == "retry" else csi.delete(disk)).ok()
    assert mux.metric("orphans") == 0


def test_a_late_answer_to_a_create_that_was_retried_is_no_orphan(world):
    frozen, other = (world.replica(provisions=True) for _ in range(2))
    mux = world.mux(frozen.hold(), other, **NOTICE_FREEZES)
    first = mux.enqueue(csi.create())
    attempt = frozen.received()
    frozen.freeze()
    assert first.answer().code == "UNAVAILABLE"
    mux.call(csi.create()).ok()
    attempt.answer()
    frozen.thaw()
    mux.logged("fence lifted")
    assert mux.metric("orphans") == 0


def test_version_1_of_the_history_opens(world):
    state = world.mkdir("kept")
    shutil.copy(ROOT / "tests/blackbox/data/history-v1", state / "history")
    mux = world.mux(world.replica(), state_dir=state)
    answer = why(mux, "shop/db")
    assert (answer["volume"], answer["volume_name"], answer["history"]) == ("vol%1", "pvc-1", [{
        "time": "2027-01-01T00:00:00.000Z", "kind": "fault", "node": "w1", "count": 3, "front_host": "h",
        "text": "the driver failed a detach with INTERNAL"}])
    assert [(each["volume"], each["name"]) for each in mux.status()["orphans"]] == [("vol-2", "pvc-2")]


@pytest.mark.parametrize("text, is_kept", [
    ('{"format": "csimux-history", "version": 2}', True), ("\0junk", False),
    ('{"format": "csimux-history", "version": 1, "volumes": {"vol": {"events": [1, {"time": -9223372036854775807}]}, "%": 3}}', False)])
def test_a_history_that_cannot_be_read(world, text, is_kept):
    file = world.mkdir("kept") / "history"
    file.write_text(text)
    mux = world.mux(failing(world.replica()), state_dir=file.parent)
    mux.call(csi.unpublish())
    assert bool(why(mux)["history_problem"]) == is_kept and why(mux)["history"]
    mux.stop()
    assert (file.read_text() == text) == is_kept


def test_an_id_stays_text(world):
    volume = "<b>\x1b[2J'$(x)"
    mux = world.mux(failing(world.replica(), "ABORTED"))
    mux.call(csi.unpublish(volume, "<i>\x1b"))
    assert "\x1b" not in run("why", volume, "--listen", mux.endpoint).stdout
    page = mux.http("/").text
    assert "Volumes in trouble" in page and "<b>" not in page and "<i>" not in page


def test_health_says_when_every_call_fails(world):
    replica = failing(world.replica())
    mux = world.mux(replica)
    for _ in range(6):
        mux.call(csi.publish("one"))
    assert mux.status()["health"] == "healthy"
    mux.call(csi.publish("two", "node-2"))
    status = mux.status()
    assert (status["health"], status["failing"]["node"], mux.metric("calls_failing")) == ("degraded", None, 1)
    assert f"every call has failed since {status['failing']['since']}: 7 in a row, the last with INTERNAL" in status["summary"]
    replica.release()
    mux.call(csi.publish("three", "node-3")).ok()
    assert mux.status()["health"] == "healthy"


def test_one_failing_node_is_named_as_that(world):
    replica = failing(world.replica(), "RESOURCE_EXHAUSTED", lambda call: b"full" in call.request.body)
    mux = world.mux(replica)
    for number in range(5):
        mux.call(csi.publish(f"vol-{number}", "full"))
        mux.call(csi.publish(f"other-{number}", "well")).ok()
    assert "every call for node full has failed since" in mux.command("check").stdout
    replica.release()
    mux.call(csi.publish("vol-0", "full")).ok()
    until(lambda: mux.status()["failing"] is None)


@pytest.mark.parametrize("words", [["why"], ["why", "a", "b"], ["why", ""], ["dismiss"], ["dismiss", "a", "b", "c"]])
def test_usage(words):
    done = run(*words, "--listen", "/nowhere.sock")
    assert done.returncode == 2 and done.stderr.startswith(f"csimux: {words[0]} ")


def test_with_no_csimux_it_cannot_tell(world):
    assert run("why", "vol", "--listen", world.socket()).returncode == 2
