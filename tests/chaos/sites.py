"""A replica, direct or behind an exporter, and its faults."""
import signal
import threading
import time

from harness.system import PATIENCE
from settings import SETTINGS, Certificates


class DirectSite:
    faults = ["freeze_replica", "kill_replica", "freeze_then_kill_replica", "stop_replica",
              "unready_replica"]
    longest_calm, is_local = 6, False
    _starting = threading.Lock()  # the rig numbers its logs

    def __init__(self, cluster, name):
        self.cluster, self.name, self._port = cluster, name, next(cluster.ports)
        self._start_replica()
        self.endpoint = self.replica.endpoint

    def _start_replica(self):
        with self._starting:
            self.replica = self.cluster.cloud.start_replica(self.name, self._port, local=self.is_local)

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
    is_local = True  # or the exporter's next life could not tell when its driver has let go

    def __init__(self, cluster, name):
        super().__init__(cluster, name)
        self.endpoint = f"tls://127.0.0.1:{next(cluster.ports)}"
        self.certificates = Certificates(cluster.world, f"exporter-{name}")
        self._state = cluster.world.mkdir(f"state-{name}")
        self._start_exporter()

    def _start_exporter(self):
        with self.cluster.files_are_sound:
            self.exporter = self.cluster.world.mux(
                self.replica, wait=False, listen=self.endpoint, state_dir=self._state,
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
