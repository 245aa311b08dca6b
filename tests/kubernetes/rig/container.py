"""One container of a pod: its process in a sandbox, its probes, and its restarts."""
import contextlib
import http.client
import json
import os
import re
import signal
import subprocess
import threading
import time
from typing import NamedTuple

from harness.programs import run
from harness.system import tool

# The kubelet's own times, in seconds.
RELIST, FIRST_BACKOFF, LONGEST_BACKOFF, LEAST_GRACE = 1, 10, 300, 2
HOST_FILES = ["/usr", "/bin", "/lib", "/lib64", "/etc/ld.so.cache", "/etc/alternatives"]


class Image(NamedTuple):
    entrypoint: list
    files: dict = {}  # by their path in the container
    shared: tuple = ()  # directories that it may write to, at their own path
    env: dict = {}
    ends_at_once: bool = False  # as a program with no handler for SIGTERM does


def expand(text, env):
    return re.sub(r"\$\((\w+)\)", lambda match: env.get(match[1], match[0]), text)


class Container:
    def __init__(self, pod, spec):
        self.pod, self.spec, self.name = pod, spec, spec["name"]
        self.restarts, self.ready, self.frozen = 0, False, False
        self.started, self._ended, self._stopping = threading.Event(), threading.Event(), threading.Event()
        self._lock, self._pidfd = threading.Lock(), None
        self._ended.set()
        self.log = pod.node.logs / f"{pod.name}.{self.name}.log"

    def start(self):
        self.pod.node.spawn(self._supervise)

    def _environment(self):
        env = {**self.image.env, **self.pod.node.service_variables}
        for each in self.spec.get("env", []):
            field = each.get("valueFrom", {}).get("fieldRef")
            env[each["name"]] = self.pod.field(field["fieldPath"]) if field else expand(each["value"], env)
        return env

    def _as_its_user(self, *command):
        context = {**self.pod.spec["securityContext"], **self.spec.get("securityContext", {})}
        return [tool("setpriv"), f"--reuid={context['runAsUser']}", f"--regid={context['runAsGroup']}",
                f"--groups={context['fsGroup']}", "--no-new-privs", *command]

    def _sandbox(self):
        words = [tool("bwrap"), "--unshare-pid", "--as-pid-1", "--unshare-uts", "--hostname", self.pod.name,
                 "--proc", "/proc", "--dev", "/dev", "--chdir", "/"]
        mounts = [("--ro-bind-try", path, path) for path in HOST_FILES]
        mounts += [("--ro-bind", self.pod.node.resolv_conf, "/etc/resolv.conf")]
        mounts += [("--ro-bind", source, path) for path, source in self.image.files.items()]
        mounts += [("--bind", path, path) for path in self.image.shared]
        mounts += [("--ro-bind" if each.get("readOnly") else "--bind", self.pod.volumes[each["name"]],
                    each["mountPath"]) for each in self.spec.get("volumeMounts", [])]
        for how, source, path in mounts:
            words += ["--dir", os.path.dirname(path), how, source, path]
        return [*words, "--remount-ro", "/"]

    def _launch(self):
        self.image = self.pod.node.images(self.spec["image"], self.pod)
        self.env = self._environment()
        command = [expand(word, self.env)
                   for word in [*self.spec.get("command", self.image.entrypoint), *self.spec.get("args", [])]]
        reader, writer = os.pipe()
        with open(self.log, "a") as log:
            process = subprocess.Popen(
                [*self.pod.link.enter, *self._sandbox(), "--info-fd", str(writer), *self._as_its_user(*command)],
                env=self.env, executable=tool("nsenter"), stdout=log, stderr=log, pass_fds=[writer])
        os.close(writer)
        with open(reader) as info:
            self._pid = json.load(info)["child-pid"]
        with contextlib.suppress(ProcessLookupError):
            self._pidfd = os.pidfd_open(self._pid)
        self._ended, self.frozen = threading.Event(), False
        return process

    def _supervise(self):
        backoff = 0
        while True:
            self.pod.node.awake.wait()
            with self._lock:
                if self._stopping.is_set():
                    return
                process = self._launch()
            self.pod.note(f"{self.name} starts")
            self.pod.node.spawn(self._watch_over, self._ended)
            code = process.wait()
            self.ready = False
            self._ended.set()
            self.pod.note(f"{self.name} exits with {code}")
            if self.pod.ending.wait(max(RELIST, backoff)):
                return
            self.restarts += 1
            backoff = min(2 * backoff or FIRST_BACKOFF, LONGEST_BACKOFF)

    def get(self, port, path, timeout):
        """The status and body, from outside the pod, as the kubelet asks."""
        named = {each.get("name"): each["containerPort"] for each in self.spec.get("ports", [])}
        connection = http.client.HTTPConnection(self.pod.link.address, int(named.get(port, port)), timeout=timeout)
        with contextlib.closing(connection):
            connection.request("GET", path)
            answer = connection.getresponse()
            return answer.status, answer.read().decode()

    def _verdicts(self, probe, ended):
        """Yields True for each success, and False for each failure from the threshold on."""
        due, failures = time.monotonic() + probe.get("initialDelaySeconds", 0), 0
        while not ended.wait(due - time.monotonic()):
            self.pod.node.awake.wait()
            self.pod.node.probing.wait()
            due = time.monotonic() + probe["periodSeconds"]
            try:
                good = self.get(probe["httpGet"]["port"], probe["httpGet"]["path"], probe["timeoutSeconds"])[0] < 400
            except (OSError, http.client.HTTPException):
                good = False
            failures = 0 if good else failures + 1
            if not ended.is_set() and (good or failures >= probe["failureThreshold"]):
                yield good

    def _watch_over(self, ended):
        startup, liveness = self.spec.get("startupProbe"), self.spec.get("livenessProbe")
        if startup and not next(self._verdicts(startup, ended), False):
            return self._fail(startup, ended)
        self.started.set()
        self.pod.node.spawn(self._follow_readiness, ended)
        if liveness and not all(self._verdicts(liveness, ended)):
            self._fail(liveness, ended)

    def _follow_readiness(self, ended):
        probe = self.spec.get("readinessProbe")
        for self.ready in self._verdicts(probe, ended) if probe else [not ended.is_set()]:
            pass

    def _fail(self, probe, ended):
        self.pod.node.awake.wait()
        if not ended.is_set() and not self.pod.ending.is_set():
            self.pod.note(f"{self.name} fails its probe of {probe['httpGet']['path']}")
            self._end(probe.get("terminationGracePeriodSeconds", self.pod.spec["terminationGracePeriodSeconds"]))

    def _end(self, grace):
        ended, deadline = self._ended, time.monotonic() + grace
        if hook := self.spec.get("lifecycle", {}).get("preStop"):
            ended.wait(min(hook["sleep"]["seconds"], grace))
        if not ended.is_set():
            self.signal(signal.SIGKILL if self.image.ends_at_once and not self.frozen else signal.SIGTERM)
        if not ended.wait(max(LEAST_GRACE, deadline - time.monotonic())):
            self.kill()
            ended.wait()

    def stop(self, grace):
        with self._lock:
            self._stopping.set()
        self._end(grace)

    def destroy(self):
        with self._lock:
            self._stopping.set()
        self.kill()

    def signal(self, number):
        if self._pidfd is not None:
            with contextlib.suppress(ProcessLookupError):
                signal.pidfd_send_signal(self._pidfd, number)

    def kill(self):
        self.signal(signal.SIGKILL)

    def freeze(self):
        self.frozen = True
        self.signal(signal.SIGSTOP)

    def thaw(self):
        self.frozen = False
        self.signal(signal.SIGCONT)

    def exec(self, *command):
        """What `kubectl exec` would print."""
        return run(tool("nsenter"), f"--target={self._pid}", "--net", "--mount", "--pid", "--uts",
                   *self._as_its_user(*command), env=self.env)
