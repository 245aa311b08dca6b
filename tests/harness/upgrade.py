"""What the upgrade tests on both orchestrators share: the two releases, and a suspect to carry over."""
import json
from pathlib import Path
from typing import NamedTuple

from . import csi
from .client import Client
from .programs import run
from .store import RECORD_KEY
from .system import BUILD, ROOT

OLD_COMMIT = "6ffb127"  # nomad.mk and kubernetes.mk have it built
OLD_TREE = ROOT / "build/releases" / OLD_COMMIT


class Release(NamedTuple):
    csimux: Path
    examples: Path
    record_version: int  # of the shared ledger, as this release writes it

    def version(self):
        return run(self.csimux, "--version").split()[1]


OLD = Release(OLD_TREE / "build/csimux", OLD_TREE / "docs/examples", record_version=1)
TODAY = Release(BUILD / "csimux", ROOT / "docs/examples", record_version=2)


def record_version(items):
    """Of a Nomad variable's items or a ConfigMap's data. None if they hold no record."""
    return json.loads(items[RECORD_KEY])["version"] if RECORD_KEY in (items or {}) else None


class StuckDisk(NamedTuple):
    """Left on one node and wanted on another. If its volume is registered, no audit clears the suspect."""
    volume: str
    holder: str
    wanted_on: str

    def leave(self, socket):
        front = Client(f"unix://{socket}")
        front.call(csi.publish(self.volume, self.holder)).ok()
        assert front.call(csi.publish(self.volume, self.wanted_on)).code != "OK"

    def free(self, socket):
        Client(f"unix://{socket}").call(csi.unpublish(self.volume, self.holder)).ok()

    def is_listed(self, status):
        return self in [(each["volume"], each["last_attached_to"], each["node"]) for each in status["suspects"]]
