"""One csimux in which one allocation fails."""
import ctypes
import http.client
import mmap

from harness import csi
from harness.mux import PLAIN
from harness.system import ROOT, until

NEVER = 1 << 60


class Gone(Exception):
    """csimux has stopped answering. That is allowed only if it ran out of memory and said so."""


class Trial:
    def __init__(self, world, failing):
        self.world, self._failing, self._file = world, failing, world.path("countdown")
        with open(self._file, "w+b") as file:
            file.truncate(8)
            self._countdown = ctypes.c_int64.from_buffer(mmap.mmap(file.fileno(), 8))
        self._countdown.value = NEVER
        self.a, self.b = world.raw_replica(), world.raw_replica()

    def arm(self):
        """Allocations count from here."""
        self._countdown.value = self._failing

    def disarm(self):
        """Returns whether the allocation has failed. csimux is held still for a true reading."""
        running = self.mux.process.poll() is None
        if running:
            self.mux.signal("SIGSTOP")
            until(lambda: self.mux.process.poll() is not None
                  or self.mux.proc("stat").read_text().split()[2] == "T")
        failed, self._countdown.value = self._countdown.value <= 0, NEVER
        self.mux.thaw()
        return failed

    def start(self, *backends, env=(), **flags):
        """There is one heartbeat, at the start, so that every trial allocates alike."""
        backends = backends or (self.a, self.b)
        self.mux = self.world.spawn(
            *backends, binary=PLAIN, probe_interval="1h", probe_timeout="1h", **flags,
            env={"LD_PRELOAD": ROOT / "build/failing_malloc.so", "COUNTDOWN_FILE": self._file,
                 **dict(env)})
        self.wait_logged("replica live", len(backends))

    def wait(self, condition):
        until(lambda: condition() or self.mux.process.poll() is not None)
        if not condition():
            raise Gone

    def wait_logged(self, message, count=1):
        self.wait(lambda: len(self.mux.lines(message)) >= count)

    def connect(self):
        try:
            return self.mux.raw()
        except ConnectionError:
            raise Gone

    def arrival(self, replica, count=1):
        self.wait(lambda: len(replica.calls) >= count)
        return replica.calls[count - 1]

    def answer(self, stream):
        stream.wait_for_end()
        if not stream.ended and stream.reset_code is None:
            raise Gone
        return stream.answer()

    def sync(self, client):
        assert self.answer(client.start(csi.Request(csi.PROBE))).ok().body == csi.READY

    def page(self, path):
        try:
            response = self.mux.http(path)
        except (ConnectionError, http.client.IncompleteRead):
            raise Gone
        assert response.status == 200
        return response.text
