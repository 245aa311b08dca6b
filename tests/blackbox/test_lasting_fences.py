"""A fence that guards a live disk does not expire, so whoever it holds up is told the way out."""
import os
import pty
import re
import subprocess

import pytest
from harness import csi
from harness.mux import NOTICE_FREEZES, SANITIZED, SETTLE_SOON
from harness.system import PATIENCE, tool, until

HOSTILE = b"-v\"'<img src=x>\n\r\x1b[2J\xc2\x9b\xff\\$(touch ran)`touch ran`; *"
CONTROL = re.compile("[\x00-\x1f\x7f-\x9f]")


def frozen_in_a_detach(world, volume="vol", **flags):
    a, b = world.replica().hold(), world.replica()
    mux = world.mux(a, b, **NOTICE_FREEZES, **{"fence_hold": "0s", **flags})
    detach = mux.start(csi.unpublish(volume))
    a.received()
    a.freeze()
    detach.ok(by=b)
    return mux, a


def command_in(text):
    return text.partition("it is safe to run: ")[2]


def run_and_agree(world, command):
    keyboard, terminal = pty.openpty()
    world.callback(os.close, keyboard)
    world.callback(os.close, terminal)
    os.write(keyboard, b"y\n")
    subprocess.run([tool("bash"), "-c", command], check=True, cwd=world.directory, stdin=terminal,
                   env={"PATH": SANITIZED.parent}, timeout=PATIENCE)


def test_every_view_says_that_it_never_expires(world):
    mux, _ = frozen_in_a_detach(world)
    [fence] = mux.status()["fences"]
    assert (fence["expires_in_ms"], fence["let_go"]) == (None, False)
    assert re.search(r"^ *vol +node-1 .* never ", mux.command("status").stdout, re.MULTILINE)
    assert ">never<" in mux.http("/").text


def test_health_names_it_once_a_call_has_waited_and_until_it_is_lifted(world):
    mux, a = frozen_in_a_detach(world, settle_time="90s")
    assert "unfence" not in mux.http("/healthz").text
    refusal = mux.call(csi.publish()).own_failure("ABORTED", "gone for 1m30s").message
    command = f"csimux unfence --listen {mux.endpoint} vol"
    line = mux.logged("fence in the way", level="error", volume="vol")
    assert mux.status()["fences"][0]["age_ms"] >= 5000  # time for a live replica's own proof
    check = mux.command("check")
    assert check.returncode == 1 and check.stdout.startswith("degraded")
    assert command_in(refusal).startswith(command + " # ")
    for text in line["detail"], check.stdout, mux.http("/healthz").text:
        assert command_in(text).rstrip("\n") == command and a.endpoint in text
    run_and_agree(world, command)
    assert "unfence" not in mux.http("/healthz").text
    mux.call(csi.publish()).ok()


@pytest.mark.parametrize("volume", [HOSTILE, "l'été \\ 💾\u202e", "vol."],
                         ids=["hostile", "utf-8", "a full stop"])
def test_the_command_in_the_error_runs_as_printed(world, volume):
    mux, _ = frozen_in_a_detach(world, volume)
    refusal = mux.call(csi.publish(volume)).own_failure("ABORTED").message
    mux.logged("fence in the way")
    health = mux.http("/healthz").text.removesuffix("\n")
    assert not CONTROL.search(refusal + health) and "\u202e" not in refusal + health
    assert "<img" not in mux.http("/").text
    assert command_in(refusal).startswith(command_in(health) + " # ")
    run_and_agree(world, command_in(refusal))
    assert not (world.directory / "ran").exists()
    mux.call(csi.publish(volume)).ok()


@pytest.mark.parametrize("volume", [b"a\0b", b"\xff" * 401, b"\xff" * 400], ids=["nul", "long", "longest"])
def test_an_id_that_no_command_can_hold_leaves_the_error_whole(world, volume):
    mux, _ = frozen_in_a_detach(world, volume)
    answer = mux.raw().call(csi.publish(volume))
    assert answer.code == "ABORTED" and len(answer.message) < 4096
    assert (" VOLUME #" in answer.message) == (len(volume) != 400)


@pytest.mark.parametrize("timeout, holder", [(None, "node-1"), ("500ms", None)])
def test_a_replica_that_wakes_late_can_pull_the_disk_only_if_a_timeout_was_given(world, timeout, holder):
    mux, a = frozen_in_a_detach(world, fence_timeout=timeout, fence_hold="1m", **SETTLE_SOON)
    attach = mux.start(csi.publish())
    until(lambda: attach.done() or any(each["age_ms"] > 2000 for each in mux.status()["fences"]))
    a.release()
    a.calls[0].answer()
    a.thaw()
    until(lambda: a.calls[0].finished)
    attach.ok()
    assert world.provider.attached_to() == holder
    assert mux.metric("fences_expired_total") == bool(timeout)
