"""A scratch directory and the processes started in it, all gone when the `with` block ends."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("CSIMUX_BUILD", "build")

Argument = str | int | Path

CHOSEN: dict[str, Path] = {}  # programs that the user has named, in place of those we would find

# The user's own settings could point a proxy at real replicas, a real orchestrator or a real ledger.
FOREIGN_VARIABLES = ("CSIMUX_", "NOMAD_", "POD_", "KUBERNETES_", "STATE_DIRECTORY")


class Failure(Exception):
    """A step did not go as it must. The message says which, and why."""


@dataclass(frozen=True)
class Process:
    handle: subprocess.Popen[bytes]
    log: Path

    def last_words(self) -> str:
        return " | ".join(self.log.read_text(errors="replace").splitlines()[-3:])

    def kill(self) -> None:
        self.handle.kill()
        self.handle.wait()

    def freeze(self) -> None:
        self.handle.send_signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self.handle.send_signal(signal.SIGCONT)

    def memory_mib(self, field: str) -> float:
        """Reads VmRSS (resident now) or VmHWM (its peak)."""
        status = Path(f"/proc/{self.handle.pid}/status").read_text()
        return int(status.split(f"{field}:")[1].split()[0]) / 1024

    def cpu_seconds(self) -> float:
        threads = Path(f"/proc/{self.handle.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9

    def wait_until(self, condition: Callable[[], object], what: str) -> None:
        """Polls the condition, and gives up if this process exits or takes too long."""
        deadline = time.monotonic() + 15
        while not condition():
            if self.handle.poll() is not None or time.monotonic() > deadline:
                raise Failure(f"gave up waiting for {what}: {self.last_words()}")
            time.sleep(0.005)


class Rig:
    def __init__(self, pin: bool = False) -> None:
        """With `pin`, the proxy gets a core to itself, as do the others if there are enough."""
        self.directory = Path(tempfile.mkdtemp(prefix="csimux-bench-"))
        self._pin = pin
        self._processes: list[Process] = []
        self._recipes: dict[Path, Callable[[], Process]] = {}  # by the process's log
        self._clean_up = ExitStack()
        self.on_exit = self._clean_up.callback
        cores = sorted(os.sched_getaffinity(0))
        self._cores = (
            {"proxy": cores[-1], "load": cores[0], "replica": cores[(len(cores) - 1) // 2]}
            if pin
            else {}
        )

    def __enter__(self) -> "Rig":
        return self

    def __exit__(self, *exception: object) -> None:
        for process in reversed(self._processes):
            process.kill()
            for pipe in filter(None, (process.handle.stdin, process.handle.stdout)):
                pipe.close()
        self._clean_up.close()
        shutil.rmtree(self.directory)

    def host(self) -> "Rig":
        """A rig that ends with this one, for a proxy that needs files and a socket of its own."""
        return self._clean_up.enter_context(Rig(self._pin))

    def start(
        self, role: str, command: Sequence[Argument], variables: Mapping[str, str] | None = None
    ) -> Process:
        pinning = ["taskset", "-c", str(self._cores[role])] if self._cores else []
        log = self.directory / f"{len(self._processes)}-{role}.log"
        environment = {k: v for k, v in os.environ.items() if not k.startswith(FOREIGN_VARIABLES)}
        environment["XDG_STATE_HOME"] = str(self.directory / "state-home")
        with log.open("wb") as errors:
            handle = subprocess.Popen(
                pinning + [str(argument) for argument in command],
                bufsize=0,
                stdin=subprocess.PIPE if role == "load" else subprocess.DEVNULL,
                stdout=subprocess.PIPE if role == "load" else errors,
                stderr=errors,
                env=environment | dict(variables or {}),
            )
        self._processes.append(Process(handle, log))
        self._recipes[log] = lambda: self.start(role, command, variables)
        return self._processes[-1]

    def restart(self, process: Process) -> Process:
        """Starts the same command again, as a supervisor would, and waits for nothing."""
        return self._recipes[process.log]()


def program(name: str) -> str:
    """Finds one of ours in the build directory, or an installed one."""
    search = os.pathsep.join([str(BUILD), os.environ.get("PATH", ""), "/usr/sbin"])
    found = shutil.which(str(CHOSEN.get(name, name)), path=search)
    if not found:
        raise Failure(f"{name} is neither built nor installed")
    return found


def output_of(*command: Argument) -> str:
    done = subprocess.run(
        [str(argument) for argument in command],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if done.returncode:
        raise Failure(f"{command[0]} failed: {done.stdout.strip()}")
    return done.stdout


def free_port() -> int:
    with socket.socket() as placeholder:
        placeholder.bind(("127.0.0.1", 0))
        return int(placeholder.getsockname()[1])


def run_main(main: Callable[[], int]) -> None:
    """Runs a command so that rigs are cleaned up however it ends."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, frame: sys.exit(128 + received))
    try:
        sys.exit(main())
    except Failure as failure:
        sys.exit(f"failed: {failure}")
