"""A front and four sites, two of them behind exporters, and the faults that they suffer."""
import collections
import contextlib
import itertools
import random
import signal
import socket
import threading
import time

from bench.harness.cloud import Cloud
from bench.harness.rig import Rig
from harness.mux import NOTICE_FREEZES
from harness.system import PATIENCE, replace, swap_directory

LONGEST_FAULT = 3  # seconds; a fence must outlast it, or a late call would be within its rights
SETTINGS = {
    **NOTICE_FREEZES, "probe_interval": "200ms", "hold_timeout": "2s",
    # ASan's usual quarantine would take minutes to fill, and look like growth.
    "env": {"ASAN_OPTIONS": "quarantine_size_mb=2"},
}


def spare_ports():
    """Below those that the system hands out, so that none is taken while its owner is down."""
    for port in random.sample(range(20000, 30000), 100):
        with contextlib.suppress(OSError):
            socket.create_server(("127.0.0.1", port)).close()
            yield port


class Certificates:
    def __init__(self, world, name):
        self._world, self._name, self._serials = world, name, itertools.count()
        self._mount = world.path(name)
        self.flags = {f"tls_{part}": self._mount / part for part in ("ca", "key", "cert")}
        self.renew()

    def renew(self):
        identity = self._world.pki.issue(f"{self._name}-{next(self._serials)}")
        swap_directory(self._mount, dict(zip(("ca", "key", "cert"), identity.pem)))


class DirectSite:
    faults = ["freeze_replica", "kill_replica", "freeze_then_kill_replica", "stop_replica",
              "unready_replica"]
    _starting = threading.Lock()  # the rig numbers its logs

    def __init__(self, cluster, name):
        self.cluster, self.name, self._port = cluster, name, next(cluster.ports)
        self._start_replica()
        self.endpoint = self.replica.endpoint

    def _start_replica(self):
        with self._starting:
            self.replica = self.cluster.cloud.start_replica(self.name, self._port)

    def freeze_replica(self, seconds):
        self.replica.process.freeze()
        time.sleep(seconds)
        self.replica.process.thaw()

    def kill_replica(self, seconds):
        self.replica.process.kill()
        time.sleep(seconds)
        self._start_replica()

    def freeze_then_kill_replica(self, seconds):
        self.replica.process.freeze()
        time.sleep(seconds)
        self.kill_replica(0)

    def stop_replica(self, seconds):
        self.replica.process.handle.terminate()
        self.replica.process.handle.wait(PATIENCE)
        self.kill_replica(seconds)

    def unready_replica(self, seconds):
        self.replica.process.handle.send_signal(signal.SIGUSR1)
        time.sleep(seconds)
        self.replica.process.handle.send_signal(signal.SIGUSR1)


class ExportedSite(DirectSite):
    faults = DirectSite.faults + ["freeze_exporter", "kill_exporter", "stop_exporter"]

    def __init__(self, cluster, name):
        super().__init__(cluster, name)
        self.endpoint = f"tls://127.0.0.1:{next(cluster.ports)}"
        self.certificates = Certificates(cluster.world, f"exporter-{name}")
        self._start_exporter()

    def _start_exporter(self):
        self.exporter = self.cluster.world.mux(self.replica, wait=False, listen=self.endpoint,
                                               **self.certificates.flags, **SETTINGS)

    def freeze_exporter(self, seconds):
        self.exporter.freeze()
        time.sleep(seconds)
        self.exporter.thaw()

    def kill_exporter(self, seconds):
        self.exporter.kill()
        time.sleep(seconds)
        self._start_exporter()

    def stop_exporter(self, seconds):
        self.exporter.stop()
        time.sleep(seconds)
        self._start_exporter()


class Operator:
    faults = ["change_list", "break_list", "renew_certificate", "send_sighup"]

    def __init__(self, cluster, dice):
        self.name, self._cluster, self._dice = "operator", cluster, dice

    def _list_for(self, seconds, text):
        replace(self._cluster.backends_file, text)
        time.sleep(seconds)
        self._cluster.list_all()

    def change_list(self, seconds):
        kept = self._dice.sample(self._cluster.sites, self._dice.randrange(4))
        self._list_for(seconds, "\n".join(site.endpoint for site in kept))

    def break_list(self, seconds):
        self._list_for(seconds, "not an endpoint")

    def renew_certificate(self, seconds):
        self._dice.choice([self._cluster, *self._cluster.sites[2:]]).certificates.renew()

    def send_sighup(self, seconds):
        self._cluster.front.signal("SIGHUP")


class Cluster:
    def __init__(self, world, **flags):
        self.world, self.ports, self.faults = world, spare_ports(), collections.Counter()
        rig = world.enter_context(Rig())
        self.cloud, self.journal = Cloud(rig, delay_ms=50, journal=True), rig.directory / "journal"
        self.sites = [DirectSite(self, "a"), DirectSite(self, "b"),
                      ExportedSite(self, "c"), ExportedSite(self, "d")]
        self.backends_file, self.certificates = world.path("backends"), Certificates(world, "front")
        self.list_all()
        self.front = world.mux(backends_file=self.backends_file, failback_after="2s",
                               **self.certificates.flags, **SETTINGS, **flags)
        self.wait_for_calm()

    def list_all(self):
        replace(self.backends_file, "\n".join(site.endpoint for site in self.sites))

    def wait_for_calm(self):
        self.front.wait_listed(*self.sites)
        for gauge in "calls_in_flight", "fences":
            self.front.wait_metric(gauge, 0)

    def afflict(self, victim, faults, dice, stopping):
        while not stopping.wait(dice.uniform(0.5, 6)):
            fault = dice.choice(faults or victim.faults)
            getattr(victim, fault)(dice.uniform(0.1, LONGEST_FAULT))
            self.faults[fault] += 1
