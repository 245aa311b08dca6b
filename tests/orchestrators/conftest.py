"""Each server starts once, when first needed. Each test gets a ledger and a token of its own."""
import pytest
from harness.real_kubernetes import KubernetesServer, RealKubernetes
from harness.real_nomad import NomadServer, RealNomad


@pytest.fixture(scope="session")
def nomad_server():
    with NomadServer() as server:
        server.start()
        yield server


@pytest.fixture(scope="session")
def kubernetes_server():
    with KubernetesServer() as server:
        server.start()
        yield server


@pytest.fixture
def nomad(world, nomad_server):
    return RealNomad(world, nomad_server)


@pytest.fixture
def kubernetes(world, kubernetes_server):
    return RealKubernetes(world, kubernetes_server)


@pytest.fixture(params=["nomad", "kubernetes"])
def store(request):
    return request.getfixturevalue(request.param)
