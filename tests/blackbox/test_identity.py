"""Probe, the cached identity calls, and --state-dir."""
import os
import shutil
import threading
from pathlib import Path

import pytest
from harness import csi
from harness.system import until


def assert_identity(mux, plugin=csi.PLUGIN):
    for method, body in csi.identity(plugin).items():
        assert mux.call(csi.Request(method)).ok().body == body


def assert_knows_nothing(mux):
    mux.call(csi.Request(csi.PLUGIN_INFO)).own_failure("UNAVAILABLE")


def test_it_starts_before_any_replica_and_holds_identity_calls(world):
    a = world.absent_replica()
    mux = world.mux(a, wait=False)
    assert not mux.client.ready()
    held = {body: mux.enqueue(csi.Request(method)) for method, body in csi.identity().items()}
    a.start()
    for body, pending in held.items():
        assert pending.ok().body == body
    assert mux.client.ready()


def test_probe_is_answered_locally(world):
    a = world.raw_replica()
    mux = world.mux(a, probe_interval="60m")
    assert all(mux.client.ready() for _ in range(5))
    assert len(a.probes) == 1


def test_identity_is_fetched_on_connecting_and_served_through_an_outage(world):
    a = world.raw_replica()
    mux = world.mux(a)
    a.wait_for_probes(2)
    assert_identity(mux)
    assert sorted(a.asked) == sorted(csi.identity())
    a.close()
    mux.wait_state("down", a)
    assert_identity(mux)
    assert not mux.client.ready()


def test_a_missing_service_stays_unimplemented_through_an_outage(world):
    a = world.raw_replica()
    a.identity[csi.GROUP_CAPABILITIES] = 12
    mux = world.mux(a)
    a.wait_for_probes(2)
    a.close()
    mux.wait_state("down", a)
    assert mux.call(csi.Request(csi.GROUP_CAPABILITIES)).code == "UNIMPLEMENTED"


def test_a_passing_error_is_not_cached(world):
    a = world.raw_replica()
    a.identity[csi.CONTROLLER_CAPABILITIES] = 14
    mux = world.mux(a, wait=False)
    until(lambda: csi.CONTROLLER_CAPABILITIES in a.asked)
    a.wait_for_probes(2)
    a.identity = csi.identity()
    assert_identity(mux)


def test_a_replica_is_not_live_until_it_says_which_plugin_it_is(world):
    a = world.raw_replica()
    a.identity[csi.PLUGIN_INFO] = 14
    mux = world.mux(a, wait=False)
    until(lambda: "GetPluginInfo" in mux.entry(a)["reason"])
    assert not mux.client.ready()
    a.identity = csi.identity()
    assert_identity(mux)


def test_an_upgraded_replica_refreshes_the_cache(world):
    a = world.raw_replica()
    mux = world.mux(a)
    upgraded = a.identity[csi.PLUGIN_INFO] = csi.field(1, csi.PLUGIN) + csi.field(2, "2.0")
    a.connections[0].close()
    until(lambda: mux.call(csi.Request(csi.PLUGIN_INFO)).ok().body == upgraded)


def test_a_driver_upgraded_behind_its_exporter_refreshes_the_fronts_cache(world):
    a = world.raw_replica()
    exporter = world.exporter(a)
    front = world.front(exporter)
    assert_identity(front)
    upgraded = {method: body + csi.field(1, csi.field(1, b"\x08\x03"))
                for method, body in csi.identity().items()}
    upgraded[csi.PLUGIN_INFO] = csi.field(1, csi.PLUGIN) + csi.field(2, "2.0")
    front.freeze()  # so that it misses the restart, as it can between two heartbeats
    a.identity = upgraded
    a.connections[0].close()
    until(lambda: exporter.entry(a)["plugin_version"] == "2.0")
    exporter.wait_state("live", a)
    front.thaw()
    for method, body in upgraded.items():
        until(lambda: front.call(csi.Request(method)).ok().body == body, method)
    assert front.entry(exporter)["plugin_version"] == "2.0"
    asked = len(a.asked)
    a.wait_for_probes(15)
    assert len(a.asked) == asked


def test_another_plugin_is_kept_out_loudly(world):
    stranger, b = world.absent_replica(plugin="other.csi.test"), world.raw_replica()
    mux = world.mux(stranger, b, wait=False, hold_timeout="200ms")
    mux.wait_state("live", b)
    assert_identity(mux)
    stranger.start()
    until(lambda: "different plugin" in mux.entry(stranger)["reason"])
    assert any(line["level"] in ("warn", "error") and "other.csi.test" in str(line)
               for line in mux.lines())
    mux.call(csi.publish()).ok(by=b)
    b.close()
    mux.wait_state("down", b)
    mux.call(csi.publish()).own_failure("UNAVAILABLE", "different plugin")
    assert_identity(mux)
    assert stranger.calls == []


def test_a_replica_that_comes_back_as_another_plugin_is_kept_out(world):
    a = world.raw_replica()
    mux = world.mux(a)
    assert_identity(mux)
    a.identity = csi.identity("other.csi.test")
    a.connections[0].close()
    until(lambda: "different plugin" in mux.entry(a)["reason"])
    assert_identity(mux)


@pytest.fixture
def state(world):
    """A directory where a csimux, since stopped, learned a replica's identity."""
    directory, a = world.mkdir("state"), world.raw_replica()
    mux = world.mux(a, state_dir=directory)
    a.wait_for_probes(2)
    mux.call(csi.publish(secrets=[("key", "hunter2")]),
             metadata=[("authorization", "hunter2")]).ok()
    mux.stop()
    return directory


def restart_in_outage(world, directory):
    return world.mux(world.absent_replica(), wait=False, state_dir=directory, hold_timeout="100ms")


def test_identity_survives_a_restart_during_an_outage(world, state):
    mux = restart_in_outage(world, state)
    assert_identity(mux)
    assert not mux.client.ready()
    assert sorted(os.listdir(state)) == ["identity", "ledger"]
    saved = (state / "identity").read_text()
    assert "hunter2" not in saved and b"hunter2".hex() not in saved


def test_identity_is_saved_when_learned_and_not_only_at_exit(world):
    a, directory = world.raw_replica(), world.mkdir("state")
    mux = world.mux(a, state_dir=directory)
    until(lambda: (directory / "identity").exists())
    mux.kill()
    info = restart_in_outage(world, directory).call(csi.Request(csi.PLUGIN_INFO))
    assert info.ok().body == csi.identity()[csi.PLUGIN_INFO]


def test_a_version_1_file_is_still_read(world):
    directory = world.mkdir("state")
    shutil.copy(Path(__file__).parent / "data/identity-v1", directory / "identity")
    assert_identity(restart_in_outage(world, directory))


def test_the_file_is_replaced_and_never_rewritten(world, state):
    file, old = state / "identity", world.path("old")
    os.link(file, old)
    before, a = old.read_bytes(), world.raw_replica()
    a.identity[csi.PLUGIN_INFO] = csi.field(1, csi.PLUGIN) + csi.field(2, "2.0")
    world.mux(a, state_dir=state)
    until(lambda: file.read_bytes() != before)
    assert old.read_bytes() == before


@pytest.mark.parametrize("damage", [
    lambda good: b"",
    lambda good: good[:-2],
    lambda good: good[:len(good) // 2],
    lambda good: good.replace(b"disk".hex().encode(), b"dusk".hex().encode()),
    lambda good: good.replace(b"identity 1", b"identity 2"),
    lambda good: b"\xff" * len(good),
], ids=["empty", "cut short", "half", "altered", "a later version", "noise"])
def test_a_damaged_file_is_ignored_with_a_warning(world, state, damage):
    file = state / "identity"
    file.write_bytes(damage(file.read_bytes()))
    mux = restart_in_outage(world, state)
    assert any(str(file) in str(line) for line in mux.lines(level="warn"))
    assert_knows_nothing(mux)


def test_a_state_directory_is_made_if_missing_and_refused_if_a_file(world):
    path, a = world.path("state"), world.raw_replica()
    world.mux(a, state_dir=path)
    until(lambda: (path / "identity").exists())
    assert "--state-dir" in world.refused(a, state_dir=path / "identity")


def test_an_identity_that_cannot_be_saved_costs_only_a_warning(world):
    a, directory = world.absent_replica(), world.mkdir("state")
    mux = world.mux(a, wait=False, state_dir=directory)
    (directory / "identity/in the way").mkdir(parents=True)
    a.start()
    mux.call(csi.publish()).ok()
    until(lambda: any(str(directory) in str(line) for line in mux.lines(level="warn")))


def test_a_replica_that_is_slower_to_say_its_name_than_a_probe_may_be_gets_in(world):
    a = world.raw_replica()
    dispatch = a.dispatch

    def dispatch_slowly(stream):
        if stream.blocks[0][":path"] == csi.PLUGIN_INFO:
            threading.Timer(0.5, dispatch, [stream]).start()
        else:
            dispatch(stream)

    a.dispatch = dispatch_slowly
    world.mux(a, probe_timeout="200ms").call(csi.publish()).ok()
