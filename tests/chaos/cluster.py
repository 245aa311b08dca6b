"""Three fronts, their store, four sites, and an operator who meddles."""
import collections
import contextlib
import random
import socket
import threading
import time

from bench.harness.cloud import Cloud
from bench.harness.rig import Rig
from claims import Claims
from faulty_store import FaultyStore
from fronts import Front, MortalFront
from harness.system import replace
from settings import LONGEST_FAULT, PROVIDER_DELAY, Certificates
from sites import DirectSite, ExportedSite


def spare_ports():
    """Below those that the system hands out, so that none is taken while its owner is down."""
    for port in random.sample(range(20000, 30000), 100):
        with contextlib.suppress(OSError):
            socket.create_server(("127.0.0.1", port)).close()
            yield port


class Operator:
    faults = ["change_list", "break_list", "renew_certificate", "send_sighup"]
    longest_calm = 6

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
        with self._cluster.files_are_sound:
            self._list_for(seconds, "not an endpoint")

    def renew_certificate(self, seconds):
        with self._cluster.files_are_sound:
            self._dice.choice([self._cluster, *self._cluster.sites[2:]]).certificates.renew()

    def send_sighup(self, seconds):
        self._cluster.fronts[0].mux.signal("SIGHUP")


class Cluster:
    def __init__(self, world, store_kind, **flags):
        self.world, self.ports, self.faults = world, spare_ports(), collections.Counter()
        rig = world.enter_context(Rig())
        self.cloud = Cloud(rig, delay_ms=int(1000 * PROVIDER_DELAY), journal=True)
        self.journal = rig.directory / "journal"
        self.files_are_sound = threading.Lock()  # csimux will not start on a broken one
        self.sites = [DirectSite(self, "a"), DirectSite(self, "b"),
                      ExportedSite(self, "c"), ExportedSite(self, "d")]
        self.backends_file, self.certificates = world.path("backends"), Certificates(world, "front")
        self.list_all()
        self.store = FaultyStore(world, store_kind)
        self.claims = Claims(self.store.api)
        flags = {"backends_file": self.backends_file, "failback_after": "2s",
                 **self.certificates.flags, **self.store.api.flags, **flags}
        self.fronts = [kind(self, f"front-{number}", flags)
                       for number, kind in enumerate([Front, MortalFront, MortalFront])]
        self.wait_for_calm()

    def list_all(self):
        replace(self.backends_file, "\n".join(site.endpoint for site in self.sites))

    def wait_for_calm(self):
        for front in self.fronts:
            front.mux.wait_listed(*self.sites)
            for gauge, value in ("ledger_reachable", 1), ("calls_in_flight", 0), ("fences", 0):
                front.mux.wait_metric(gauge, value)

    def counts(self):
        return sum((front.counts() for front in self.fronts), collections.Counter())

    def afflict(self, victim, faults, dice, stopping):
        while not stopping.wait(dice.uniform(0.5, victim.longest_calm)):
            fault = dice.choice(faults or victim.faults)
            getattr(victim, fault)(dice.uniform(0.1, LONGEST_FAULT))
            self.faults[fault] += 1
