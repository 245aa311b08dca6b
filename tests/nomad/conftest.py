import pytest
from cluster import Cluster
from harness.system import BUILD


@pytest.fixture
def cluster(request):
    """A namespace holds one cluster, so each test needs its own run of pytest."""
    cluster = Cluster()
    logs = BUILD / "nomad-logs" / request.node.name.replace("[", "-").rstrip("]")
    try:
        cluster.start()
        yield cluster
    finally:
        cluster.stop(logs)
        print(f"logs: {logs}")
