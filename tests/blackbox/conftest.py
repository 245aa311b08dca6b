import os

import pytest

# Read when grpc is imported. The tests fork only to exec.
os.environ.update(GRPC_ENABLE_FORK_SUPPORT="0", GRPC_VERBOSITY="NONE")
pytest.register_assert_rewrite("harness")


@pytest.fixture
def world():
    """Starts whatever a test needs, and checks at the end that each csimux exits cleanly."""
    from harness.world import World

    with World() as made:
        yield made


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
