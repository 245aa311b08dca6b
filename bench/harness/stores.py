"""The orchestrators' stores, as the tests' harness runs them: real, or stand-ins."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol

from .rig import ROOT, Argument, Failure, Rig, output_of

STORES = {"nomad": "Nomad", "kubernetes": "Kubernetes"}
ISOLATE = ROOT / "tests/harness/isolate"

# The words for tests/harness/conda-program. The first program's version is the store's.
PROGRAMS: dict[str, list[tuple[str, ...]]] = {
    "nomad": [("nomad", "1.11")],
    "kubernetes": [("kube-apiserver", "1.34", "kubernetes-server"), ("etcd",)],
}


class Ledger(Protocol):
    """One record, and a token with the least that csimux needs. See tests/harness/store.py."""

    kind: str
    url: str
    ca: Path | None
    name: str
    token: str
    flags: dict[str, Argument]

    def env(self) -> dict[str, str]: ...
    def record(self) -> str | None: ...


class StandIn(Ledger, Protocol):
    """A fake store, in this process. See tests/harness/fake_api.py."""

    requests: list[Any]

    def freeze(self) -> None: ...
    def thaw(self) -> None: ...


NewLedger = Callable[[Rig], Ledger]


def _harness(module: str) -> Any:
    """It is imported late, since it needs packages that the other cases do without."""
    if str(ROOT / "tests") not in sys.path:
        sys.path.append(str(ROOT / "tests"))
    return import_module(f"harness.{module}")


class _World:
    """As much of the tests' World as a store uses."""

    def __init__(self, rig: Rig) -> None:
        self.path = rig.host().directory.joinpath
        self.callback = rig.on_exit


def fake_ledger(rig: Rig, kind: str = "nomad") -> StandIn:
    ledger: StandIn = _harness("fake_stores").FAKE_STORES[kind](_World(rig))
    return ledger


def records_written(store: StandIn) -> list[str]:
    """The text of the record in each write that the store was sent."""
    member, key = "Items" if store.kind == "nomad" else "data", _harness("store").RECORD_KEY
    return [each.body[member][key] for each in list(store.requests) if each.method != "GET"]


@contextmanager
def real_server(kind: str) -> Iterator[NewLedger]:
    """Runs only under `isolate`."""
    module, word = _harness(f"real_{kind}"), STORES[kind]
    with getattr(module, f"{word}Server")() as server:
        server.start()
        new_ledger: Callable[[_World, object], Ledger] = getattr(module, f"Real{word}")
        yield lambda rig: new_ledger(_World(rig), server)


def find_programs(kind: str) -> list[Path]:
    """Installs them if need be. Fails, saying why, if the server cannot be run here."""
    output_of(ISOLATE, "true")
    finder = ROOT / "tests/harness/conda-program"
    return [Path(output_of(finder, *words).splitlines()[-1]) for words in PROGRAMS[kind]]


def run_isolated(command: Sequence[Argument], programs: Sequence[Path], scratch: Path) -> None:
    path = os.pathsep.join([*(str(each.parent) for each in programs), os.environ["PATH"]])
    inside = subprocess.Popen(
        [str(word) for word in (ISOLATE, *command)],
        env=os.environ | {"PATH": path, "TMPDIR": str(scratch)},
        start_new_session=True,
    )
    try:
        if inside.wait():
            raise Failure(f"its cases ended with status {inside.returncode}")
    finally:
        if inside.poll() is None:
            os.killpg(inside.pid, signal.SIGTERM)  # SIGKILL would leave its cgroups behind
            inside.wait()
