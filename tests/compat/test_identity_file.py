"""An upgrade or a rollback during an outage still knows the plugin."""
from harness import csi


def test_each_release_reads_the_others_file(world, pair):
    writer, reader = pair
    a, state = world.raw_replica(), world.mkdir("state")
    first = world.mux(a, binary=writer, state_dir=state)
    for method in csi.identity():
        first.call(csi.Request(method)).ok()
    first.stop()

    second = world.mux(world.absent_replica(), wait=False, binary=reader, state_dir=state,
                       hold_timeout="100ms")
    for method, body in csi.identity().items():
        assert second.call(csi.Request(method)).ok().body == body
    assert not second.client.ready()
