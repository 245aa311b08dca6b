"""The traits in force: by the plugin's name, or by --driver-traits."""
import pytest
from harness import csi
from harness.mux import NOTICE_FREEZES

AZURE, HETZNER = "disk.csi.azure.com", "csi.hetzner.cloud"


def named(world, plugin):
    replica = world.raw_replica()
    replica.identity = csi.identity(plugin)
    return replica


@pytest.mark.parametrize("plugin, flags, traits, minutes", [
    (csi.PLUGIN, {}, [], 2),
    (AZURE, {}, ["whole-volume", "whole-node", "sticky"], 20),
    (AZURE, {"driver_traits": "none"}, [], 20),
    (AZURE, {"driver_traits": "ordered", "call_timeout": "1m"}, ["ordered"], 1),
    (csi.PLUGIN, {"driver_traits": "Sticky, one-per-node"}, ["one-per-node", "sticky"], 2),
    (csi.PLUGIN, {"env": {"CSIMUX_DRIVER_TRAITS": "whole-node"}}, ["whole-volume", "whole-node"], 2),
    (HETZNER, {"fence_scope": "node"}, ["ordered", "one-per-node"], 2),
    (HETZNER, {"driver_traits": "none", "fence_scope": "volume"}, ["whole-volume"], 2),
    (csi.PLUGIN, {"driver_traits": "whole-volume", "fence_scope": "node"}, [], 2)])
def test_status_has_them_and_the_driver_is_told_its_timeout(world, plugin, flags, traits, minutes):
    a = named(world, plugin)
    mux = world.mux(a, **flags)
    status = mux.status()
    assert (status["driver_traits"], status["call_timeout_ms"]) == (traits, minutes * 60_000)
    for shown in mux.command("status").stdout, mux.http("/").text:
        assert (f"{plugin} ({', '.join(traits)})" in shown) == bool(traits)
    mux.call(csi.unpublish()).ok()
    assert minutes * 60 - 20 < a.calls[0].time_left <= minutes * 60 + 1


def test_eight_attaches_to_a_node_that_takes_one_change_at_a_time_go_in_turn(world, serve):
    a = named(world, HETZNER).hold()
    mux = serve(a)
    attaches = [mux.enqueue(csi.publish(f"vol-{number}")) for number in range(8)]
    mux.wait_waits(None, *["node"] * 7)
    assert "an earlier call on the node" in mux.command("status").stdout
    for count, attach in enumerate(attaches, 1):
        call = a.received(count)
        assert len(a.calls) == count
        call.answer()
        attach.ok()


def test_a_sticky_drivers_process_is_kept_out_once_another_has_served_until_it_restarts(world):
    a, b = world.replica(plugin=AZURE), world.replica(plugin=AZURE)
    mux = world.mux(a, b, **NOTICE_FREEZES, policy="spread", failback_after="0s")
    assert mux.status()["policy"] == "active"
    mux.call(csi.publish("one")).ok(by=a)
    a.freeze()
    mux.wait_active(b)
    mux.call(csi.publish("two")).ok(by=b)
    a.thaw()
    mux.until(lambda: "may be stale" in mux.entry(a)["reason"], "it to be kept out")
    assert (mux.entry(a)["state"], mux.status()["fences"]) == ("unready", [])
    a.kill()
    mux.wait_state("live", a.start())
    mux.call(csi.publish("three")).ok(by=b)


@pytest.mark.parametrize("forced, code", [("true", "ABORTED"), ("false", "OK")])
def test_a_failed_attach_by_force_holds_an_attach_elsewhere(world, forced, code):
    a = named(world, "pd.csi.storage.gke.io")
    a.on_call = lambda call: call.fail(13) if len(a.calls) == 1 else call.answer()
    mux = world.mux(a, fence_hold="0s")
    mux.call(csi.publish(extra=csi.string_map(6, [("force-attach", forced)])))
    assert mux.call(csi.publish(node="node-2")).code == code
