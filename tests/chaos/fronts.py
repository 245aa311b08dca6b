"""A front and its faults."""
import re
import time
from collections import Counter

from settings import SECONDS, SETTINGS

COUNTERS = ["failovers", "failbacks", "replays", "coalesced_calls", "held_calls", "fences",
            "fences_expired", "stale_calls", "ledger_writes", "ledger_conflicts", "ledger_failures",
            "audits"]


class Front:
    """It lives through the whole run, so that its memory and descriptors can be watched."""
    faults, longest_calm = ["freeze_front"], min(20, SECONDS)

    def __init__(self, cluster, name, flags):
        self.name, self.frozen, self.ended = name, False, []
        self._cluster, self._earlier_counts = cluster, Counter()
        self._flags = {**SETTINGS, **flags, "listen": cluster.world.socket(),
                       "env": {**SETTINGS["env"], **cluster.store.api.env(),
                               "XDG_STATE_HOME": str(cluster.world.path("state"))}}
        self._start()

    def _start(self):
        with self._cluster.files_are_sound:
            self.mux = self._cluster.world.mux(**self._flags)

    def counts(self):
        """Over all its lives."""
        metrics = self.mux.metrics()
        counts = Counter({name: int(metrics[f"csimux_{name}_total"]) for name in COUNTERS})
        counts.update({f"repairs_{found[1]}": int(count) for name, count in metrics.items()
                       if (found := re.fullmatch(r'csimux_repairs_total{outcome="(.*)"}', name))})
        return self._earlier_counts + counts

    def freeze_front(self, seconds):
        self.frozen = True
        self.mux.freeze()
        time.sleep(seconds)
        self.mux.thaw()
        self.frozen = False


class MortalFront(Front):
    faults = Front.faults + ["kill_front", "stop_front"]

    def _restart(self, end, seconds):
        self._earlier_counts = self.counts()
        self.ended.append(self.mux)
        end()
        time.sleep(seconds)
        self._start()

    def kill_front(self, seconds):
        self._restart(self.mux.kill, seconds)

    def stop_front(self, seconds):
        self._restart(self.mux.stop, seconds)
