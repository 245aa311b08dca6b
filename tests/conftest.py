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
