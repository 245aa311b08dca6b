import subprocess

import pytest
from harness.programs import run
from harness.system import BUILD, ROOT


@pytest.fixture
def start(tmp_path):
    """Starts a program outside the checkout, with only the given environment, until the test ends."""
    processes = []

    def start(*command, **environment):
        environment = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
                       "XDG_STATE_HOME": tmp_path / f"state-{len(processes)}", **environment}
        process = subprocess.Popen(command, cwd=tmp_path, env=environment,
                                   stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        processes.append(process)
        return process

    yield start
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture
def replica(start, tmp_path):
    """Starts the simulated controller on a socket; returns a function that lists its attachments."""
    cloud = tmp_path / "cloud"

    def replica(socket):
        start(BUILD / "csi-sim", "--listen", f"unix://{socket}", "--cloud", cloud)
        return lambda: run(BUILD / "csi-sim", "attachments", "--cloud", cloud).splitlines()

    return replica


@pytest.fixture(scope="session")
def pki(tmp_path_factory):
    directory = tmp_path_factory.mktemp("pki")
    run(ROOT / "certs/csimux-certs", directory, "front", "exporter")
    return directory
