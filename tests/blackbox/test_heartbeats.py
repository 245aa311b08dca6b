"""Probes that are slow, fail or cost money, and replicas that are not what they were."""
import os

import pytest
from harness import csi
from harness.mux import NOTICE_FREEZES
from harness.system import until

SICK_PROBES = {
    "slow": lambda probe: None,
    "failing": lambda probe: probe.fail(9, "the cloud's API is throttled"),
}


def wait_last_resort(mux, *replicas):
    mux.until(lambda: all(mux.entry(mux.of(each))["last_resort"] for each in replicas), "last resorts")


@pytest.mark.parametrize("from_the_start", [True, False], ids=["at start", "later"])
@pytest.mark.parametrize("sickness", SICK_PROBES)
def test_with_every_probe_sick_calls_succeed_and_health_says_degraded(world, serve, sickness,
                                                                      from_the_start):
    replicas = [world.raw_replica(), world.raw_replica()]
    if not from_the_start:
        mux = serve(*replicas, heartbeats=NOTICE_FREEZES)
    for replica in replicas:
        replica.on_probe = SICK_PROBES[sickness]
    if from_the_start:
        mux = serve(*replicas, wait=False, heartbeats=NOTICE_FREEZES)
    wait_last_resort(mux, *replicas)
    mux.call(csi.publish()).ok()
    assert mux.client.ready()

    health = mux.http("/healthz")
    assert health.status == 200
    assert health.text.startswith("degraded: 0 of 2 replicas live, 2 taking calls as a last resort")
    assert {entry["state"] for entry in mux.replicas().values()} == {"unready"}
    for shown in mux.command("status").stdout, mux.http("/").text:
        assert "(last resort)" in shown
    assert (mux.metric("replicas_live"), mux.metric("replicas_usable")) == (0, 2)
    assert mux.metric(f'replica_last_resort{{replica="{mux.of(replicas[0]).endpoint}"}}') == 1


def test_a_live_replica_comes_before_a_last_resort(world, serve):
    a, b = world.raw_replica(), world.raw_replica()
    mux = serve(a, b)
    a.on_probe = SICK_PROBES["failing"]
    mux.wait_state("unready", mux.of(a))
    mux.call(csi.publish()).ok(by=b)
    assert not mux.entry(mux.of(a))["last_resort"]
    b.close()
    wait_last_resort(mux, a)
    mux.call(csi.unpublish()).ok(by=a)


@pytest.mark.parametrize("refusal", [lambda probe: probe.answer(csi.NOT_READY),
                                     lambda probe: probe.send_headers({":status": "502"}, end=True)],
                         ids=["ready=false", "502"])
def test_one_that_says_no_or_is_not_there_is_no_last_resort(world, serve, refusal):
    a = world.raw_replica()
    mux = serve(a, hold_timeout="100ms")
    a.on_probe = refusal
    mux.wait_state("unready", mux.of(a))
    mux.call(csi.publish()).own_failure("UNAVAILABLE", retryable=True)
    assert (a.calls, mux.client.ready(), mux.http("/healthz").status) == ([], False, 503)


def test_a_slow_probe_is_left_to_finish_and_puts_no_call_in_doubt(world, serve):
    a, b = world.raw_replica().hold(), world.raw_replica()
    mux = serve(a, b, heartbeats=NOTICE_FREEZES)
    detach = mux.start(csi.unpublish())
    call, slow = a.received(), []
    a.on_probe = slow.append
    mux.wait_state("unready", mux.of(a))
    a.on_probe = lambda probe: probe.answer()
    [probe] = slow
    probe.answer()
    mux.wait_state("live", mux.of(a))
    call.answer()
    detach.ok(by=a)
    assert mux.metric("fences_total") == 0


def test_probes_are_as_few_as_asked_and_a_freeze_is_still_noticed(world, serve):
    a = world.raw_replica()
    mux = serve(a, heartbeats={**NOTICE_FREEZES, "ready_interval": "1h"})
    until(lambda: a.asked.count(csi.PLUGIN_INFO) > 10, "ten heartbeats")
    assert (len(a.probes), mux.entry(mux.of(a))["state"]) == (1, "live")
    a.fall_silent()
    mux.wait_state("silent", mux.of(a))
    a.wake()
    mux.wait_state("live", mux.of(a))
    assert len(a.probes) == 1


def test_a_frozen_replicas_successor_serves_and_the_old_fence_stays(world, serve):
    old = world.replica().hold()
    mux = serve(old, heartbeats={"probe_timeout": "1s"}, fence_hold="0s", settle_time="0s")
    detach = mux.start(csi.unpublish())
    old.received()
    old.freeze()
    os.unlink(old.endpoint.removeprefix("unix://"))
    new = world.replica(old.endpoint)
    mux.until(lambda: mux.call(csi.read(), timeout=0.5).by == new.name, "the successor to serve")
    detach.ok(by=new)
    mux.call(csi.publish()).own_failure("ABORTED", "fenced")
    old.kill()
    mux.until(lambda: mux.call(csi.publish()).code == "OK", "the fence to lift")


def test_a_socket_that_nobody_listens_on_is_no_successor(world):
    a = world.raw_replica()
    mux = world.mux(a)
    dead = world.raw_replica()
    dead.close()
    os.rename(*(each.endpoint.removeprefix("unix://") for each in (dead, a)))
    a.wait_for_probes(5)
    mux.call(csi.publish()).ok(by=a)


def assert_loop_is_named(mux, endpoint):
    mux.until(lambda: "loop" in mux.replicas()[endpoint]["reason"], "the loop to be named")
    assert mux.replicas()[endpoint]["state"] == "unready"


@pytest.mark.parametrize("length", [2, 3])
def test_csimuxes_that_list_each_other_are_not_live_once_the_driver_goes(world, length):
    a, sockets = world.raw_replica(), [world.socket() for _ in range(length)]
    ring = [world.mux(listen=here, backend=[a.endpoint, there], hold_timeout="100ms")
            for here, there in zip(sockets, sockets[1:] + sockets)]
    for mux in ring:
        assert_loop_is_named(mux, mux.flags["backend"][1])
        mux.call(csi.publish()).ok(by=a)
    a.close()
    for mux in ring:
        mux.wait_metric("replicas_usable", 0)
    ring[0].call(csi.read()).own_failure("UNAVAILABLE", "loop")
    assert not any("ControllerGetVolume" in mux.http("/metrics").text for mux in ring[1:])


def test_nor_is_one_that_lists_itself_by_another_address(world):
    listen, alias = world.socket(), world.path("alias")
    alias.symlink_to(listen.removeprefix("unix://"))
    mux = world.mux(listen=listen, backend=f"unix://{alias}")
    assert_loop_is_named(mux, f"unix://{alias}")
    assert mux.http("/healthz").status == 503
