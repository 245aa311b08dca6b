"""Waiting, tools and child processes."""
import os
import re
import shutil
import signal
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("CSIMUX_BUILD", "build")
MIB = 1 << 20

# Seconds to wait for anything that should happen. Only a failing test uses them up.
PATIENCE = 20


def until(condition, what=None, patience=PATIENCE, longest_pause=0.04, tolerated=()):
    """Polls for a true value, and returns it. A `tolerated` exception counts as false."""
    deadline, pause, last_error = time.monotonic() + patience, 0.002, ""
    while True:
        try:
            if value := condition():
                return value
        except tolerated as error:
            last_error = f" (last error: {error})"
        assert time.monotonic() < deadline, (
            f"gave up waiting for {what or 'the condition'}{last_error}")
        time.sleep(pause)
        pause = min(pause * 1.5, longest_pause)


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

    def peak_memory(self):
        return int(re.search(r"VmHWM:\s*(\d+)", self.proc("status").read_text())[1]) * 1024

    def kill(self):
        self.process.kill()
        self.process.wait()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)
