"""The test's side of `replica_process`."""
import contextlib
import multiprocessing
import subprocess
import sys
import threading
from pathlib import Path

from . import csi
from .system import PATIENCE, Child, until


class Recorder:
    """What both kinds of replica share: `calls` lists arrivals, and each goes to `on_call`."""

    def hold(self):
        """From now on, calls wait for the test to answer them."""
        self.on_call = lambda call: None
        return self

    def release(self):
        """From now on, new calls are answered at once."""
        self.on_call = lambda call: call.answer()

    def received(self, count=1):
        """Waits for the count-th call, and returns it."""
        until(lambda: len(self.calls) >= count, f"call {count} to reach {self.name}")
        return self.calls[count - 1]

    @property
    def requests(self):
        return [call.request for call in self.calls]


class Call:
    def __init__(self, tell, number, request, metadata, time_left, peer):
        self._tell, self._number = tell, number
        self.request, self.metadata, self.peer = request, metadata, peer
        self.time_left = time_left if time_left < 1e15 else None
        self.cancelled = self.finished = False

    def send(self, part, times=1):
        self.answer(part=part, times=times)

    def answer(self, **order):
        """Takes code, message, body (None for no message), headers, trailers and compress."""
        self._tell("order", self._number, order)


class Replica(Child, Recorder):
    """With `locks`, a second call on a volume gets ABORTED, and is not listed in `calls`. With
    `provisions`, creates and deletes reach the provider."""

    def __init__(self, name, endpoint, provider, plugin=csi.PLUGIN, probe=csi.READY, tls=None,
                 options=(), locks=False, provisions=False):
        self.name, self.endpoint, self.calls = name, endpoint, []
        self.process, self._lock = None, threading.Lock()
        self.settings = dict(name=name, provider=provider, plugin=plugin, probe=probe, tls=tls,
                             options=dict(options), locks=locks, provisions=provisions)
        self.release()

    def start(self):
        link, far_end = multiprocessing.Pipe()
        self.process = subprocess.Popen(
            [sys.executable, "-m", "harness.replica_process", str(far_end.fileno())],
            pass_fds=[far_end.fileno()], cwd=Path(__file__).parents[1])
        far_end.close()
        scheme, address = self.endpoint.split("://")
        link.send({**self.settings, "address": self.endpoint if scheme == "unix" else address})
        assert link.poll(PATIENCE), "the replica did not start"
        self.port = link.recv()
        if self.endpoint.endswith(":0"):
            self.endpoint = self.endpoint[:-1] + str(self.port)
        self._link = link
        threading.Thread(target=self._listen, args=[link], daemon=True).start()
        return self

    def _tell(self, *message):
        with self._lock, contextlib.suppress(ConnectionError):  # it may have been killed
            self._link.send(message)

    def _listen(self, link):
        calls = {}
        with contextlib.suppress(EOFError, OSError):
            while True:
                kind, number, *details = link.recv()
                if kind == "arrived":
                    calls[number] = Call(self._tell, number, *details)
                    on_call = self.on_call  # the test may change it once it sees this call
                    self.calls.append(calls[number])
                    on_call(calls[number])
                else:
                    setattr(calls[number], kind, True)

    def answer_probes_with(self, body_or_code):
        self._tell("probe", body_or_code)

    def stop_gracefully(self):
        self._tell("stop")

    def close(self):
        if self.process:
            self.kill()
