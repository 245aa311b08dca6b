"""Waiting, tools and child processes."""
import os
import shutil
import signal
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
MIB = 1 << 20

# Seconds to wait for anything that should happen. Only a failing test uses them up.
PATIENCE = 20


def until(condition, what=None):
    """Polls for a true value, and returns it."""
    deadline, pause = time.monotonic() + PATIENCE, 0.002
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what or 'the condition'}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.04)
    return value


def lacking(reason):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def tool(name):
    path = os.pathsep.join([os.environ["PATH"], "/usr/sbin", "/sbin"])
    return shutil.which(name, path=path) or lacking(f"{name} is not installed")


def replace(path, content):
    """Rewrites a file in one step."""
    new = path.with_name(path.name + ".new")
    new.write_bytes(content.encode() if isinstance(content, str) else content)
    new.rename(path)


def swap_directory(mount, files):
    """Updates `mount` the way Kubernetes updates a mounted ConfigMap or Secret."""
    mount.mkdir(exist_ok=True)
    version = mount / f"..{time.monotonic_ns()}"
    version.mkdir()
    for name, content in files.items():
        (version / name).write_bytes(content)
        os.utime(version / name, (0, 0))  # a watcher cannot count on a newer time
        if not (mount / name).is_symlink():
            (mount / name).symlink_to(f"..data/{name}")
    (mount / "..data_tmp").symlink_to(version.name)
    (mount / "..data_tmp").rename(mount / "..data")


class Child:
    """Signals for `self.process`."""

    def proc(self, name):
        return Path(f"/proc/{self.process.pid}/{name}")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)
