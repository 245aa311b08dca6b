"""The orchestrator clients with no csimux around them: tests/store/store_shell.c."""
import json
import select
import subprocess
from typing import NamedTuple

from .system import BUILD, PATIENCE, Child


class Claim(NamedTuple):
    node: str
    node_name: str
    holder: str
    pending: bool = False
    attached: bool = False
    stale: bool = False
    command: str = ""
    in_use: bool = True


class Volume(NamedTuple):
    name: str
    claim_name: str
    claims: list
    twin_name: str
    secret: str
    multi_node: bool


class Inventory(NamedTuple):
    nodes: dict  # name: id
    volumes: dict  # by id, in the order given


class StoreShell(Child):
    """An event is a list, such as ["loaded", "text"] or ["failed", "why"]. A flag or variable that
    is None is left out."""

    def __init__(self, world, store, env=(), **flags):
        flags = {"dns_server": world.dns_server, **store.flags, **flags}
        words = [f"{name}={value}" for name, value in flags.items() if value is not None]
        env = {name: str(value) for name, value in {**store.env(), **dict(env)}.items()
               if value is not None}
        self.store, self.log = store, world.path("shell.log")
        with open(self.log, "w") as log:
            self.process = subprocess.Popen([BUILD / "store-shell", store.kind, *words], env=env,
                                            stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                            stderr=log, bufsize=0)
        world.callback(self.close)
        self.opening = self.event()

    def close(self):
        self.process.stdin.close()
        try:
            assert self.process.wait(PATIENCE) == 0, self.log.read_text()
        finally:
            self.kill()
            self.process.stdout.close()

    def send(self, line):
        self.process.stdin.write(f"{line}\n".encode())

    def event(self, patience=PATIENCE):
        assert select.select([self.process.stdout], [], [], patience)[0], "no event came"
        line = self.process.stdout.readline()
        assert line, self.log.read_text()
        return json.loads(line)

    def do(self, line):
        assert self.opening[0] == "opened", self.opening
        self.send(line)
        return self.event()

    def read(self):
        return self.do("read")

    def write(self, record):
        return self.do(f"write {record}")

    def _inventory(self, line):
        event = self.do(line)
        assert event[0] == "inventory", event
        return Inventory(event[1], {id: Volume(name, claim_name, [Claim(*each) for each in claims], *rest)
                                    for id, name, claim_name, claims, *rest in event[2]})

    def inventory(self, volume=""):
        return self._inventory(f"inventory {self.store.plugin} {volume}")

    def some(self, *ids):
        return self._inventory(" ".join(["some", self.store.plugin, *ids]))

    def nodes(self):
        return self._inventory(f"nodes {self.store.plugin}")

    def ask(self, place):
        """The answer, and the problem or None."""
        answer, about, problem = self.do(f"ask {place}")
        assert about == place
        return answer, problem


def reason(event, kind="failed"):
    """Checks that the event is a failure with one printable line, and returns that."""
    assert event[0] == kind and event[1].isascii() and event[1].isprintable(), event
    return event[1]
