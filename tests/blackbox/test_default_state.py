"""Where the ledger is with no --state-dir."""
import hashlib
import shutil
from pathlib import Path

import pytest
from harness import csi
from harness.fleet import fenced_volumes, start_as_far_as_it_goes
from harness.mux import NOTICE_FREEZES
from harness.system import until

NOWHERE = {"XDG_STATE_HOME": "/dev/null"}


def file_of(mux):
    return Path(mux.status()["ledger"]["name"])


def test_a_restart_while_a_replica_is_frozen_keeps_the_disk(world):
    a, b = world.replica().hold(), world.replica()
    first = world.mux(a, b, **NOTICE_FREEZES)
    detach = first.start(csi.unpublish())
    attempt = a.received()
    a.release()
    a.freeze()
    detach.ok(by=b)
    first.kill()
    second = world.mux(a, b, wait=False, listen=first.endpoint, env=first.same_state,
                       settle_time="2s", **NOTICE_FREEZES)
    attach = start_as_far_as_it_goes(second, csi.publish())
    assert not attach.done()
    attempt.answer()
    a.thaw()
    attach.ok()
    until(lambda: attempt.finished)
    assert world.provider.attached_to() == "node-1"


@pytest.mark.parametrize("first, under", [
    ("STATE_DIRECTORY", "."), ("NOMAD_ALLOC_DIR", "data/csimux"), ("XDG_STATE_HOME", "csimux"),
    ("HOME", ".local/state/csimux")])
def test_the_first_variable_that_names_a_place_has_it(world, first, under):
    order = ["STATE_DIRECTORY", "NOMAD_ALLOC_DIR", "XDG_STATE_HOME", "HOME"]
    env = {name: "" if order.index(name) < order.index(first) else str(world.directory / name)
           for name in order}
    env["STATE_DIRECTORY"] += f":{world.directory}/second" * (first == "STATE_DIRECTORY")
    mux = world.mux(world.raw_replica(), env=env)
    mux.call(csi.publish()).ok()
    file = file_of(mux)
    assert file.parents[1] == world.directory / first / under
    assert (file.parent.stat().st_mode & 0o777, file.stat().st_mode & 0o777) == (0o700, 0o600)


def test_the_folders_name_is_the_same_in_every_release(world):
    mux = world.mux(world.raw_replica(), listen=["z.sock", "tcp://127.0.0.1:0", "y.sock"],
                    prefix=["env", "-C", str(world.directory)])
    socket = f"{world.directory.resolve()}/y.sock"
    hint = "".join(filter(str.isalnum, socket)).lower()[:32]
    assert file_of(mux).parent.name == f"{hint}-{hashlib.sha256(socket.encode()).hexdigest()[:32]}"


def test_each_socket_has_its_own_and_so_on_port_0_has_each_set_of_backends(world):
    a, b = world.raw_replica(), world.raw_replica()
    first = world.mux(a)
    anywhere = {"listen": "tcp://127.0.0.1:0", "env": first.same_state}
    muxes = [first, world.mux(a, env=first.same_state), world.mux(a, **anywhere),
             world.mux(b, **anywhere), world.mux(a, b, **anywhere)]
    for mux in muxes:
        mux.call(csi.publish()).ok()
    files = [file_of(mux) for mux in muxes]
    assert len(set(files)) == len(muxes)
    muxes[-1].stop()
    assert file_of(world.mux(b, a, **anywhere)) == files[-1]


def test_it_does_not_pin_the_plugins_name(world):
    first = world.mux(world.raw_replica())
    first.call(csi.Request(csi.PLUGIN_INFO)).ok()
    first.stop()
    other = world.replica(plugin="another.csi.test")
    second = world.mux(other, listen=first.endpoint, env=first.same_state)
    second.call(csi.publish()).ok(by=other)
    assert [path.name for path in file_of(second).parent.iterdir()] == ["ledger"]


def test_off_is_memory(world):
    mux = world.mux(world.raw_replica(), state_dir="off", prefix=["env", "-C", str(world.directory)])
    mux.call(csi.publish()).ok()
    assert mux.status()["ledger"]["home"] == "memory"
    assert not Path(mux.same_state["XDG_STATE_HOME"]).exists() and not (world.directory / "off").exists()


def test_a_front_with_no_place_holds_calls_until_it_has_one(world):
    a, blocked = world.raw_replica(), world.path("blocked")
    blocked.touch()
    mux = world.mux(a, env={"XDG_STATE_HOME": str(blocked)}, hold_timeout="500ms")
    mux.call(csi.unpublish()).own_failure(
        "UNAVAILABLE", str(blocked), "Not a directory", "--state-dir PATH", "--state-dir off")
    mux.call(csi.read()).ok()
    assert (mux.status()["health"], a.requests) == ("down", [csi.read()])
    assert mux.log.count("Not a directory") == 1
    blocked.unlink()
    mux.logged("ledger reachable")
    mux.call(csi.unpublish()).ok()


def test_an_exporter_with_no_place_uses_memory_and_says_so(world):
    exporter = world.exporter(world.raw_replica(), env=NOWHERE)
    world.front(exporter).call(csi.publish()).ok()
    assert (exporter.status()["ledger"]["home"], exporter.status()["health"]) == ("memory", "healthy")
    assert "--state-dir PATH" in exporter.logged("no state directory; the ledger has no file")["effect"]


def test_a_folder_that_is_cleaned_away_is_made_again_with_its_fences(world):
    a = world.raw_replica().hold()
    first = world.mux(a)
    first.start(csi.unpublish())
    a.received()
    file = file_of(first)
    shutil.rmtree(Path(first.same_state["XDG_STATE_HOME"]).rename(world.path("away")))
    until(file.exists)
    first.kill()
    assert fenced_volumes(world.mux(a, listen=first.endpoint, env=first.same_state)) == ["vol"]
