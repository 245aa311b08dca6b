import pytest


@pytest.fixture
def three_states(world):
    """Yields one csimux while it is healthy, then degraded, then down, with that word."""
    def states():
        replicas = [world.raw_replica(), world.raw_replica()]
        mux = world.mux(*replicas)
        yield mux, "healthy"
        for replica, state in zip(replicas, ["degraded", "down"]):
            replica.close()
            mux.wait_state("down", replica)
            yield mux, state

    return states()


@pytest.fixture(params=["direct", "exported"])
def serve(request, world):
    """Starts a front over the replicas, directly or through an exporter each. `front.of(replica)`
    is then what the front lists for one."""
    def start(*replicas, wait=True, heartbeats=(), **flags):
        backends = replicas if request.param == "direct" else [
            world.exporter(replica, wait=wait, **dict(heartbeats)) for replica in replicas]
        front = world.front(*backends, wait=wait, **dict(heartbeats), **flags)
        front.of = dict(zip(replicas, backends)).get
        return front

    return start
