import pytest
from tool_lab import Lab


@pytest.fixture
def lab(tmp_path_factory):
    made = Lab(tmp_path_factory.mktemp("t"))  # short enough for socket paths
    yield made
    for process in made.processes:
        process.kill()
        with process:  # closes its pipes, and waits
            pass
