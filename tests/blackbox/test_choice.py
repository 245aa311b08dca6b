"""Which replica gets a call: rank, failback, and --policy spread."""
import collections

from harness import csi
from harness.system import until


def fail_over(mux, first, second):
    mux.call(csi.publish()).ok(by=first)
    first.on_probe = lambda probe: probe.answer(csi.NOT_READY)
    mux.wait_active(second)


def recover(mux, replica):
    replica.on_probe = lambda probe: probe.answer()
    mux.wait_state("live", replica)


def test_rank_is_flag_order_and_then_the_sorted_file(world):
    a, b, c, d = replicas = [world.raw_replica() for _ in range(4)]
    file = world.path("backends")
    file.write_text(f"{b.endpoint}\n{a.endpoint}\n")
    mux = world.mux(d, c, backends_file=file)
    mux.wait_listed(*replicas)
    for expected in d, c, a, b:
        for request in csi.publish(), csi.unpublish(), csi.read(), csi.unknown():
            mux.call(request).ok(by=expected)
        expected.close()
        mux.wait_state("down", expected)


def test_until_the_first_mutating_call_the_best_live_replica_is_active(world):
    a, b = world.absent_replica(), world.raw_replica()
    mux = world.mux(a, b, wait=False, failback_after="off")
    mux.call(csi.read()).ok(by=b)
    a.start()
    mux.wait_state("live", a)
    mux.call(csi.publish()).ok(by=a)


def test_failback_can_be_off(world):
    a, b = world.raw_replica(), world.raw_replica()
    mux = world.mux(a, b, failback_after="off")
    fail_over(mux, a, b)
    recover(mux, a)
    a.wait_for_probes(10)
    mux.call(csi.publish()).ok(by=b)


def test_failback_needs_unbroken_health(world):
    a, b = world.raw_replica(), world.raw_replica()
    mux = world.mux(a, b, failback_after="1s", probe_rise=1)
    fail_over(mux, a, b)
    a.on_probe = lambda probe: probe.answer(b"" if len(a.probes) % 3 else csi.NOT_READY)
    a.wait_for_probes(30)
    assert mux.entry(a)["state"] == "live"
    mux.call(csi.publish()).ok(by=b)
    recover(mux, a)
    mux.logged("failback")
    mux.call(csi.publish()).ok(by=a)
    assert mux.metric("failbacks_total") == 1


def test_a_returning_replica_waits_for_a_slow_attach_elsewhere(world):
    a, b = world.raw_replica(), world.raw_replica().hold()
    mux = world.mux(a, b, failback_after="100ms")
    fail_over(mux, a, b)
    slow = mux.start(csi.publish("slow"))
    call = b.received()
    b.release()
    recover(mux, a)
    a.wait_for_probes(8)
    mux.call(csi.publish("other")).ok(by=b)
    call.answer()
    slow.ok(by=b)
    mux.wait_active(a)
    mux.call(csi.publish("later")).ok(by=a)


def test_a_stream_of_an_unknown_method_neither_blocks_failback_nor_is_cut_by_it(world):
    a, b = world.raw_replica(), world.raw_replica().hold()
    mux = world.mux(a, b, failback_after="100ms")
    fail_over(mux, a, b)
    stream = mux.start(csi.unknown())
    call = b.received()
    recover(mux, a)
    mux.wait_active(a)
    call.answer()
    stream.ok(by=b)


def placement(mux):
    """The one replica that serves each of 40 nodes."""
    calls = [(n, mux.start(kind(f"vol-{n}-{v}", f"node-{n}")))
             for n in range(40) for v, kind in enumerate([csi.publish, csi.publish, csi.unpublish])]
    pairs = {(node, call.ok().by) for node, call in calls}
    assert len(pairs) == 40
    return dict(pairs)


def test_spread_gives_each_node_one_replica_and_moves_only_a_lost_ones_nodes(world):
    a, b, c = [world.raw_replica() for _ in range(3)]
    mux = world.mux(a, b, c, policy="spread")
    before = placement(mux)
    assert set(before.values()) == {"a", "b", "c"}, collections.Counter(before.values())
    assert placement(world.mux(c, b, a, policy="spread")) == before
    b.close()
    until(lambda: mux.entry(b)["state"] == "down")
    after = placement(mux)
    assert {n for n in before if after[n] != before[n]} == {n for n in before if before[n] == "b"}


def test_spread_sends_everything_else_to_the_active_replica(world):
    a, b, c = [world.raw_replica() for _ in range(3)]
    mux = world.mux(a, b, c, policy="spread")
    for n in range(10):
        for kind in csi.read, csi.create:
            mux.call(kind(f"vol-{n}")).ok(by=a)
