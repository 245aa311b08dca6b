import os
import tempfile

import pytest

# Read when grpc is imported. The tests fork only to exec.
os.environ.update(GRPC_ENABLE_FORK_SUPPORT="0", GRPC_VERBOSITY="NONE")
# Where the tests themselves run must not decide where a csimux keeps its ledger.
for name in [*os.environ]:
    if name.startswith(("STATE_DIRECTORY", "NOMAD_", "KUBERNETES_")):
        del os.environ[name]
pytest.register_assert_rewrite("harness")


@pytest.fixture(autouse=True)
def state_home(monkeypatch):
    """Keeps out of the user's home any csimux that is started without a `world`."""
    with tempfile.TemporaryDirectory(prefix="csimux-state-") as directory:
        monkeypatch.setenv("XDG_STATE_HOME", directory)
        yield directory


@pytest.fixture
def world():
    """Starts whatever a test needs, and checks at the end that each csimux exits cleanly."""
    from harness.world import World

    with World() as made:
        yield made
