"""One node, with a real kubelet, containerd and runc."""
import contextlib
import os
import signal
import subprocess
from pathlib import Path

from harness.orchestrator import wait_until
from harness.programs import run
from harness.system import ROOT, replace, tool

from . import node_settings

CGROUPS = next(path for path in map(Path, ["/sys/fs/cgroup/pids", "/sys/fs/cgroup"]) if path.exists())


def processes_in(cgroup):
    found = set()
    for directory, _, _ in os.walk(cgroup):
        with contextlib.suppress(OSError):  # its container has just ended
            found.update(map(int, Path(directory, "cgroup.procs").read_text().split()))
    return found


def send(processes, number):
    for process in processes:
        with contextlib.suppress(ProcessLookupError):
            os.kill(process, number)


class Node:
    def __init__(self, cluster, name, schedulable):
        self.name, self.note, self.schedulable, self.is_frozen = name, cluster.note, schedulable, False
        self._cluster, self.link = cluster, cluster.network.join(name)
        self.directory, self.logs = cluster.directory / name, cluster.logs / name

    def start(self, images):
        cluster = self._cluster
        self.logs.mkdir()
        for name, text in node_settings.files(cluster.network, self.link, cluster.kubeconfig.read_text(),
                                              self.schedulable).items():
            (self.directory / name).parent.mkdir(parents=True, exist_ok=True)
            (self.directory / name).write_text(text)
        for name in "provider", "images":
            (self.directory / name).mkdir()
        run("mount", "--bind", cluster.provider.directory, self.directory / "provider")
        for number, archive in enumerate(images):
            (self.directory / f"images/{number}.tar").symlink_to(archive)

        programs = {os.path.dirname(tool(name)) for name in ("kubelet", "containerd", "runc", "ip")}
        with open(self.logs / "node.log", "w") as log:
            process = subprocess.Popen(
                ["unshare", "--uts", "--ipc", ROOT / "tests/harness/isolate", Path(__file__).with_name("run-node"),
                 self.name, self.logs], cwd=self.directory, stdout=log, stderr=log,
                env={"PATH": ":".join([*programs, "/usr/bin"]), "GOGC": "400"})
        self.cgroup = CGROUPS / f"csimux-test.{process.pid}"  # isolate's name for it

    def plug_in(self):
        self.link.plug_in(wait_until(f"{self.name}'s namespaces", lambda: min(processes_in(self.cgroup), default=0)))
        replace(self.directory / "plugged-in", self.link.address)

    def freeze(self):
        """With signals, since what the freezer holds would outlive a test that is killed."""
        self.note(f"{self.name} freezes")
        self.is_frozen, stopped = True, set()
        while running := processes_in(self.cgroup) - stopped:
            send(running, signal.SIGSTOP)
            stopped |= running

    def thaw(self):
        self.note(f"{self.name} thaws")
        send(processes_in(self.cgroup), signal.SIGCONT)
        self.is_frozen = False

    def lose(self):
        """The API server goes on listing its pods."""
        self.freeze()
        self.link.unplug()

    def shut_down(self):
        send(processes_in(self.cgroup), signal.SIGKILL)
