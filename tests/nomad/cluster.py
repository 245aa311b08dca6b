"""The plugin in one of its layouts, from the shipped files by the steps of docs/nomad.md, and its workloads."""

import json
import math
import subprocess
import time
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from agents import NODES, Agents, as_flags, node_at
from harness.orchestrator import wait_until
from harness.programs import get_json, run
from harness.system import BUILD, ROOT, until
from journal import Journal, Use

HERE = Path(__file__).resolve().parent
EXAMPLES = ROOT / "docs/examples/nomad"
CSIMUX = BUILD / "csimux"
TOKEN = "the-clouds-token"
# EBS keeps a disk's operations in order, lists nothing, and refuses with a bare INTERNAL.
# The other lists its attachments, and csimux knows nothing of it.
EBS, LISTING = ("--like", "ebs"), ()


class Layout(NamedTuple):
    drivers: str  # the job that runs the driver
    controllers: str  # the job that Nomad dials, and its group
    group: str


LAYOUTS = {"alone": Layout("alone", "alone", "controller"), "small": Layout("csimux", "csimux", "controller"),
           "full": Layout("csimux-replicas", "csimux-front", "front")}


def named(file, name):
    return (HERE / "jobs" / file).read_text().replace("NAME", name)


def monotonic(timestamp):
    return datetime.fromisoformat(timestamp).timestamp() - time.time() + time.monotonic()


class Cluster(Agents):
    def __init__(self, logs):
        super().__init__(logs)
        self.journal, self.volumes, self.sim_flags = Journal(self.directory), [], ["--delay", "500ms"]
        self.attachments, self.like = self.journal.attachments, EBS

    # Installing

    def choose(self, layout):
        self.layout = layout
        self.drivers, self.controllers, self.group = LAYOUTS[layout]

    def deploy(self, layout, *sim_flags, like=EBS, **variables):
        self.sim_flags += sim_flags
        self.like = like
        self.run_node_plugin()
        self.install(layout, **variables)
        self.wait_for_plugin()

    def install(self, layout, examples=EXAMPLES, **variables):
        self.choose(layout)
        if layout == "full":
            self.put_certificates()
        if layout != "alone":
            self.apply_policy(examples / "front.policy.hcl")
        self.run_jobs(examples, **variables)

    def put_certificates(self):
        pki = self.directory / "pki"
        run(ROOT / "certs/csimux-certs", pki, "front", "exporter")
        for job, name in [("csimux-front", "front"), ("csimux-replicas", "exporter")]:
            self.nomad("var", "put", "-out", "none", f"nomad/jobs/{job}",
                       f"cert=@{pki}/{name}.crt", f"key=@{pki}/{name}.key", f"ca=@{pki}/ca.crt")

    def apply_policy(self, path=EXAMPLES / "front.policy.hcl"):
        self.nomad("acl", "policy", "apply", "-namespace", "default", "-job", self.controllers,
                   "-group", self.group, "-task", "csimux", self.controllers, path)

    def driver(self):
        name = "$${node.unique.name}"  # escaped for HCL, so that the client fills it in
        return {"driver_command": HERE / "driver", "driver_args": [
            f"{self.directory}/{name}.down", str(BUILD / "csi-sim"), "--name", name, *self.like, *self.sim_flags,
            "--cloud", str(self.journal.cloud), "--journal", str(self.journal.file)]}

    def run_jobs(self, examples=EXAMPLES, **variables):
        if self.layout == "alone":
            self.submit(self.controller_job())
        elif self.layout == "small" and examples == EXAMPLES:
            self.submit(self.injected(self.controller_job(), **variables))
        elif self.layout == "small":  # an earlier release's
            self.run_job(examples / "small.nomad.hcl", plugin_id="sim", **self.driver(), **variables)
        else:
            own = {name: variables.pop(name) for name in {"restart_driver_after"} & set(variables)}
            self.run_replicas(examples, variables.pop("exporter", CSIMUX), **own)
            self.run_fronts(examples, **variables)

    def controller_job(self):
        self.nomad("var", "put", "-force", f"nomad/jobs/{self.controllers}", f"token={TOKEN}")
        return self.nomad("job", "run", "-output", *as_flags(plugin_id="sim", **self.driver()), "-",
                          stdin=named("alone.nomad.hcl", self.controllers))

    @staticmethod
    def inject(job, *words):
        return run(CSIMUX, "inject", *words, stdin=job, stderr=subprocess.PIPE)

    def injected(self, job, csimux=CSIMUX, restart_driver_after=None, **flags):
        job = json.loads(self.inject(job, f"--program={csimux}", "--",
                                     *(f"--{name.replace('_', '-')}={value}" for name, value in flags.items())))
        if restart_driver_after is not None:
            driver = job["Job"]["TaskGroups"][0]["Tasks"][0]
            driver["Services"][0]["Checks"][0]["CheckRestart"]["Limit"] = restart_driver_after
        return json.dumps(job)

    def submit(self, job):
        self.nomad("job", "run", "-detach", "-json", "-", stdin=job)

    def run_replicas(self, examples=EXAMPLES, csimux=CSIMUX, **variables):
        self.run_job(examples / "replicas.nomad.hcl", csimux=csimux, **self.driver(), **variables)

    def run_fronts(self, examples=EXAMPLES, csimux=CSIMUX, **variables):
        self.run_job(examples / "front.nomad.hcl", csimux=csimux, plugin_id="sim", **variables)

    def run_node_plugin(self, **variables):
        self.run_job(HERE / "jobs/node.nomad.hcl", plugin_id="sim", sim=BUILD / "csi-sim", work=self.directory,
                     like=list(self.like), **variables)

    def wait_for_plugin(self):
        def healthy():
            plugin, ours = self.api("plugin/csi/sim"), set(self.running(self.controllers).values())
            controllers = {each["AllocID"] for each in plugin["Controllers"].values() if each["Healthy"]}
            return controllers == ours and len(ours) == plugin["NodesHealthy"] == len(NODES)

        wait_until("healthy plugins", healthy, timeout=180)
        if self.layout == "full":
            wait_until("every front to see every replica", lambda: self.live_counts() == [3, 3, 3])

    # Looking

    def fronts(self):
        """The /status of each csimux that Nomad dials, by node."""
        name = "csimux-front" if self.layout == "full" else "csimux"
        return {node_at(service["Port"]): get_json(f"http://{service['Address']}:{service['Port']}/status")
                for service in self.api(f"service/{name}")}

    def front_socket(self, node="n1"):
        return self.directory / node / "client/csi/plugins" / self.allocation(self.controllers, node) / "csi.sock"

    def live_counts(self):
        return [sum(replica["state"] == "live" for replica in front["replicas"]) for front in self.fronts().values()]

    def health_checks(self):
        """What Nomad's checks of /healthz say."""
        return [check["Status"] for allocation in self.running(self.controllers).values()
                for check in self.api(f"client/allocation/{allocation}/checks").values() if check["Check"] == "serves"]

    def restarts(self, task, node="n1"):
        return self.api(f"allocation/{self.allocation(self.drivers, node)}")["TaskStates"][task]["Restarts"]

    def known_controllers(self):
        return self.api("plugin/csi/sim")["Controllers"]

    def can_detach(self):
        """What Nomad believes of each controller. It asks one at random, and skips the detach if that cannot."""
        return [each["ControllerInfo"]["SupportsAttachDetach"] for each in self.known_controllers().values()]

    def csimux(self, *words, node="n1", job=None, task="csimux"):
        """Runs a command inside an allocation, as an operator would."""
        return self.try_nomad("alloc", "exec", "-task", task, self.allocation(job or self.controllers, node),
                              CSIMUX, *words)

    def logged(self, message):
        """Lines from every life of every front."""
        return [line for log in self.task_logs("csimux") for line in log.read_text().splitlines()
                if line.split(maxsplit=2)[-1].startswith(message)]

    # Faults

    def kill_driver(self, node, stays_down=True):
        if stays_down:
            (self.directory / f"{node}.down").touch()
        self.signal(self.drivers, "driver", node, "SIGKILL")

    def revive_driver(self, node):
        (self.directory / f"{node}.down").unlink()

    def freeze_driver(self, node):
        self.signal(self.drivers, "driver", node, "SIGSTOP")

    def thaw_driver(self, node):
        self.signal(self.drivers, "driver", node, "SIGCONT")

    def gated_csimux(self):
        """A command for the fronts, which stay down from `kill_fronts` to `revive_fronts`."""
        script = self.directory / "gated-csimux"
        script.write_text(f'#!/bin/sh\n[ "$1" = hook ] && exec {CSIMUX} "$@"\n'
                          f'exec {HERE}/driver {self.directory}/fronts.down {CSIMUX} "$@"\n')
        script.chmod(0o755)
        return script

    def kill_fronts(self):
        (self.directory / "fronts.down").touch()
        for node in NODES:
            self.signal(self.controllers, "csimux", node, "SIGKILL")

    def revive_fronts(self):
        (self.directory / "fronts.down").unlink()

    # Workloads: each is a job that holds the volume of its own name

    def create_volume(self, name, namespace="default"):
        self.nomad("volume", "create", "-", stdin=named("volume.hcl", name) + f'namespace = "{namespace}"\n')
        self.volumes.append(name)

    def register_volume(self, name, disk):
        self.nomad("volume", "register", "-", stdin=named("volume.hcl", name) + f'external_id = "{disk}"\n')
        self.volumes.append(name)

    def submit_workload(self, name, node, pinned=True):
        """By the API, since starting the CLI can take seconds on a busy machine."""
        job = self.call("POST", "/v1/jobs/parse", {
            "JobHCL": named("workload.nomad.hcl", name), "Canonicalize": True,
            "Variables": f'node = "{node}"\nallowed = "{node if pinned else ".*"}"\n'})
        self.call("POST", "/v1/jobs", {"Job": job})

    def start_workloads(self, pinned=True, **nodes):
        for name, node in nodes.items():
            self.create_volume(name)
            self.submit_workload(name, node, pinned)
        for name, node in nodes.items():
            self.allocation(name, node)
        assert nodes.items() <= self.attachments().items()

    def stop_until_received(self, name, replica):
        """Stops a workload, and returns while that replica has its detach in hand."""
        before = self.journal.detaches_received(replica)
        self.stop_job(name)
        until(lambda: self.journal.detaches_received(replica) > before, f"the detach to reach {replica}", 60)

    def stop_into_a_freeze(self, name, node, replica):
        """Stops a workload so that its detach waits, unread, in a frozen driver's socket.

        The node plugin holds the detach up until the freeze, so that it comes before a heartbeat fails."""
        stopped = self.allocation(name, node)
        self.signal("node", "node", node, "SIGSTOP")
        self.stop_job(name)
        wait_until("the task to end", lambda: self.api(f"allocation/{stopped}")["TaskStates"]["sleep"]["FinishedAt"])
        self.freeze_driver(replica)
        self.signal("node", "node", node, "SIGCONT")

    def wait_for_release(self, name, timeout=90):
        wait_until(f"the claim on {name} to go", lambda: not self.api(f"volume/csi/{name}")["Allocations"], timeout)

    def wait_for_move(self, name, source):
        target = wait_until(f"{name} to leave {source}", lambda: self.running(name).keys() - {source}, 180).pop()
        assert self.attachments()[name] == target

    # The verdict

    def uses(self):
        # A claim can be released before the client has reported that its task ended.
        wait_until("stopped tasks to be reported", lambda: not any(
            (each["DesiredStatus"], each["ClientStatus"]) == ("stop", "running") for each in self.api("allocations")))
        tasks = [(each, (each["TaskStates"] or {}).get("sleep")) for each in self.api("allocations")]
        return [Use(each["JobID"], each["NodeName"], monotonic(task["StartedAt"]), self._end_of(each, task))
                for each, task in tasks if task and task["StartedAt"]]

    @staticmethod
    def _end_of(allocation, task):
        if task["FinishedAt"]:
            return monotonic(task["FinishedAt"])
        given_up = allocation["ModifyTime"] / 1e9 - time.time() + time.monotonic()
        return given_up if allocation["ClientStatus"] == "lost" else math.inf

    def pulled(self):
        return self.journal.pulls(self.uses())

    def leaked(self):
        """Attachments with no task, once Nomad has no detach left to send."""
        self.journal.wait_until_idle()
        in_use = {(use.volume, use.node) for use in self.uses() if use.ended == math.inf}
        return dict(self.attachments().items() - in_use)

    def assert_no_harm(self, refused=()):
        """`refused` has the volume of each attach that the test itself had refused."""
        assert (self.pulled(), self.leaked()) == ([], {})
        assert [each.volume for each in self.journal.refusals()] == list(refused)
