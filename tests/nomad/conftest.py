import pytest
from cluster import Cluster
from harness.system import BUILD


@pytest.fixture
def cluster(request):
    """A namespace holds one cluster, so each test needs its own run of pytest."""
    logs = BUILD / "nomad-logs" / request.node.name.replace("[", "-").rstrip("]")
    print(f"logs: {logs}")
    with Cluster(logs) as cluster:
        cluster.start()
        yield cluster


@pytest.fixture(params=["small", "full"])
def layout(request):
    return request.param


def pytest_configure(config):
    config.addinivalue_line("markers", "alone: measures the driver with no csimux, and sets no bar")
