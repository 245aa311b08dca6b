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
