"""Each server starts once, when first needed. Each test gets a ledger and a token of its own."""
import contextlib
import time

import pytest
from harness.real_kubernetes import KubernetesServer, RealKubernetes
from harness.real_nomad import NomadServer, RealNomad


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A server's ports are fixed, and tests freeze it, so one worker runs all of its tests."""
    for item in items:
        chosen = item.callspec.params.get("store") if hasattr(item, "callspec") else None
        needed = {chosen, *item.fixturenames} & {"nomad", "kubernetes"}
        item.add_marker(pytest.mark.xdist_group(needed.pop() if needed else "no-server"))


def pytest_terminal_summary(terminalreporter):
    for report in sorted(terminalreporter.getreports("passed"), key=lambda each: each.nodeid):
        for what, seconds in report.user_properties:
            case = report.nodeid.partition("[")[2].partition("]")[0]
            terminalreporter.write_line(f"{seconds:5.2f} s  {what} ({case})")


@pytest.fixture
def stopwatch(record_property):
    """Times a `with` block for the summary. No test passes or fails by it."""
    @contextlib.contextmanager
    def measure(what):
        began = time.monotonic()
        yield
        record_property(what, time.monotonic() - began)

    return measure


@pytest.fixture(params=["direct", "exported"])
def exported(request):
    return request.param == "exported"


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
