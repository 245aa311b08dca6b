"""What every csimux of the run is given."""
import itertools
import os

from harness.mux import NOTICE_FREEZES
from harness.system import swap_directory

SECONDS, SEED = int(os.environ["CHAOS_SECONDS"]), os.environ["CHAOS_SEED"]
VOLUMES, NODES = [f"vol-{n}" for n in range(12)], [f"node-{n}" for n in range(4)]
PROVIDER_DELAY = 0.15  # seconds, whatever becomes of the driver meanwhile
REPAIRING = {"repair": "cluster", "audit_interval": "400ms"}
LONGEST_FAULT = 3  # seconds; a fence must outlast it, or a late call would be within its rights
SETTINGS = {
    **NOTICE_FREEZES, "probe_interval": "200ms", "hold_timeout": "2s",
    "settle_time": "500ms",
    # ASan's usual quarantine would take minutes to fill, and look like growth.
    "env": {"ASAN_OPTIONS": "quarantine_size_mb=2"},
}


class Certificates:
    def __init__(self, world, name):
        self._world, self._name, self._serials = world, name, itertools.count()
        self._mount = world.path(name)
        self.flags = {f"tls_{part}": self._mount / part for part in ("ca", "key", "cert")}
        self.renew()

    def renew(self):
        identity = self._world.pki.issue(f"{self._name}-{next(self._serials)}")
        swap_directory(self._mount, dict(zip(("ca", "key", "cert"), identity.pem)))
