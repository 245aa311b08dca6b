"""A running csimux, and the ways to look at it from outside."""
import functools
import http.client
import json
import os
import re
import signal
import subprocess

from .client import Client
from .frames import RawClient, dial
from .logs import records
from .system import PATIENCE, ROOT, Child, until

SANITIZED = ROOT / os.environ.get("CSIMUX_BUILD", "build/asan") / "csimux"
PLAIN = ROOT / "build/csimux"  # for memory caps, under which a sanitizer cannot start

# For tests that freeze something: silence shows in a second, which a busy machine seldom fakes.
NOTICE_FREEZES = {"probe_timeout": "500ms"}
# For tests that wait out the second step: ample for a held call that is answered before its thaw.
SETTLE_SOON = {"settle_time": "1s"}


def environment(extra=()):
    ours = ("CSI_", "CSIMUX_", "NO_COLOR", "STATE_DIRECTORY", "NOMAD_", "KUBERNETES_")
    return {**{k: v for k, v in os.environ.items() if not k.startswith(ours)}, **dict(extra)}


def arguments(flags):
    """hold_timeout="1s" gives --hold-timeout 1s. A list repeats its flag; None leaves it out."""
    words = []
    for name, values in flags.items():
        for value in values if isinstance(values, list) else [values]:
            if value is not None:
                words += ["--" + name.replace("_", "-")] + ([] if value is True else [str(value)])
    return words


def assert_no_sanitizer_report(text):
    assert not re.search("Sanitizer|runtime error:", text), text


def run(*words, env=(), prefix=(), binary=SANITIZED):
    """Runs csimux to its end."""
    done = subprocess.run([*prefix, binary, *words], env=environment(env), timeout=PATIENCE,
                          stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8")
    assert_no_sanitizer_report(done.stderr)
    return done


class Mux(Child):
    """It has a state home of its own, unless `env` gives it an earlier life's `same_state`."""

    def __init__(self, world, flags, binary, prefix, env, stderr, words=(), pass_fds=()):
        self.world, self.flags, self.prefix, self.checked = world, flags, prefix, False
        self._log_path = world.path("log")
        env = {"XDG_STATE_HOME": str(world.path("state")), **dict(env)}
        self.same_state = {"XDG_STATE_HOME": env["XDG_STATE_HOME"]}
        with open(self._log_path, "ab") as log:
            self.process = subprocess.Popen(
                [*prefix, binary, *arguments(flags), *words], env=environment(env),
                stdin=subprocess.DEVNULL, stdout=log, stderr=log if stderr is None else stderr,
                pass_fds=pass_fds)

    @property
    def log(self):
        return self._log_path.read_text(encoding="utf-8")

    def lines(self, msg=None, **fields):
        """The JSON log lines that have these values."""
        wanted = {"msg": msg, **fields} if msg else fields
        return [line for line in records(self.log) if wanted.items() <= line.items()]

    def logged(self, msg, count=1, **fields):
        self.until(lambda: len(self.lines(msg, **fields)) >= count, f"{count} of {msg} {fields}")
        return self.lines(msg, **fields)[count - 1]

    def said(self, pattern):
        return self.until(lambda: re.search(pattern, self.log), f"{pattern!r} in the log")

    def until(self, condition, what):
        def checked():
            exited = self.process.poll() is not None
            value = condition()
            assert value or not exited, f"csimux exited with {self.process.returncode}"
            return value

        return until(checked, what)

    @functools.cached_property
    def endpoint(self):
        return self.said(r'listening.*endpoint\W+(\w+://[^"\s]+)["\s]')[1]

    @functools.cached_property
    def health_address(self):
        return self.said(r'health listening.*address\W+([\d.]+:\d+)\D')[1]

    @functools.cached_property
    def client(self):
        return self.new_client()

    def new_client(self, credentials=None):
        return self.world.closing(Client(self.endpoint, credentials))

    def call(self, request, **options):
        return self.client.call(request, **options)

    def start(self, request, **options):
        return self.client.start(request, **options)

    def enqueue(self, request, **options):
        """Starts a call that will not end by itself, and returns once csimux has it."""
        before = self.callers()
        pending = self.start(request, **options)
        self.wait_callers(before + 1)
        return pending

    def dial(self):
        return self.world.closing(dial(self.endpoint))

    def raw(self, settings=()):
        return self.world.closing(RawClient(dial(self.endpoint), dict(settings)))

    def http(self, path, method="GET"):
        connection = http.client.HTTPConnection(self.health_address, timeout=PATIENCE)
        try:
            connection.request(method, path)
            response = connection.getresponse()
            response.text = response.read().decode("utf-8")
            return response
        finally:
            connection.close()

    def command(self, *words):
        return run(*words, "--health-listen", self.health_address, prefix=self.prefix)

    def status(self):
        if "nsenter" in str(self.prefix):  # its loopback is not ours
            return json.loads(self.command("status", "--json").stdout)
        return json.loads(self.http("/status").text)

    def metrics(self):
        lines = [line for line in self.http("/metrics").text.splitlines() if line[:1] != "#"]
        return {name: float(value) for name, value in (line.rsplit(" ", 1) for line in lines)}

    def metric(self, name):
        return self.metrics()[f"csimux_{name}"]

    def wait_metric(self, name, value):
        self.until(lambda: self.metric(name) == value, f"{name} to be {value}")

    def replicas(self):
        return {entry["endpoint"]: entry for entry in self.status()["replicas"]}

    def entry(self, replica):
        return self.replicas().get(replica.endpoint, {})

    def wait_state(self, state, *replicas):
        for replica in replicas:
            self.until(lambda: self.entry(replica).get("state") == state,
                       f"{replica.endpoint} to be {state}")

    def wait_active(self, replica):
        self.until(lambda: self.entry(replica).get("active"), f"{replica.endpoint} to be active")

    def wait_listed(self, *replicas):
        """Waits until exactly these are known, and live."""
        wanted = {replica.endpoint: ("live", False) for replica in replicas}
        self.until(lambda: wanted == {endpoint: (entry["state"], entry["removed"])
                                      for endpoint, entry in self.replicas().items()}, wanted)

    def callers(self):
        return sum(call["callers"] for call in self.status()["calls"])

    def wait_callers(self, count):
        self.until(lambda: self.callers() == count, f"{count} callers")

    def waits(self):
        return [call["waiting_for"] for call in self.status()["calls"]]

    def wait_waits(self, *waits):
        self.until(lambda: self.waits() == list(waits), f"calls waiting for {waits}")

    def descriptors(self):
        return len(os.listdir(self.proc("fd")))

    def signal(self, name):
        self.process.send_signal(signal.Signals[name])

    def kill(self):
        assert self.process.poll() is None, "csimux had already exited"
        self.signal("SIGKILL")
        self.exits(-signal.SIGKILL)

    def exits(self, code=0):
        self.checked = True
        try:
            self.process.wait(PATIENCE)
        finally:
            Child.kill(self)
        assert_no_sanitizer_report(self.log)
        assert self.process.returncode == code

    def stop(self):
        self.thaw()
        self.signal("SIGTERM")
        self.exits(0)

    def close(self):
        try:
            if not self.checked:
                self.stop()
        finally:
            print(f"--- csimux {arguments(self.flags)}\n{self.log[-8000:]}")
