"""One real Nomad server and three real clients, with ACLs on, and the jobs that run on them."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

from harness import programs
from harness.orchestrator import wait_until
from harness.real_nomad_agent import NOMAD, NomadServer, client_role
from harness.system import until

NODES = ["n1", "n2", "n3"]
DEBUG = '\nlog_level = "debug"'


def node_id(node):
    """Nomad prefers the controller on the lowest id, which this makes n1."""
    return f"{node[1] * 8}-0000-4000-8000-000000000000"


def first_port(node):
    """The clients share an address, so each has its own thousand ports. csimux ranks n1 first."""
    return 20000 + 1000 * int(node[1])


def as_flags(**variables):
    return [f"-var={name}={json.dumps(value) if isinstance(value, list) else value}"
            for name, value in variables.items()]


def node_at(port):
    return f"n{(port - 20000) // 1000}"


def with_descendants(pid):
    parents = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            parents[int(stat.parent.name)] = int(stat.read_text().rpartition(")")[2].split()[1])
    family = [pid]
    for member in family:
        family += [child for child, parent in parents.items() if parent == member]
    return family


class Agents(NomadServer):
    def __init__(self, logs):
        super().__init__()
        shutil.rmtree(logs, ignore_errors=True)
        logs.mkdir(parents=True)
        self.logs, self.clients = logs, {}
        self.callback(self.keep_logs)  # the tasks end with the namespace

    def start(self):
        super().start(heartbeat="10s")  # Nomad's default
        for node in NODES:
            (self.directory / node / "client").mkdir(parents=True)
            (self.directory / node / "client/client-id").write_text(node_id(node))
            port = first_port(node)
            self.clients[node] = self.agent(node, port, client_role(
                f"min_dynamic_port = {port + 100}", f"max_dynamic_port = {port + 999}"))
        until(lambda: self.call("GET", f"/v1/node/{node_id('n1')}"), "n1 to register", 90)
        self.n1_connected = time.monotonic()
        wait_until("three clients", lambda: [node["Status"] for node in self.api("nodes")] == ["ready"] * 3)

    def agent(self, name, port, role):
        return super().agent(name, port, role + DEBUG)

    def task_logs(self, task="*"):
        return sorted(self.directory.glob(f"n?/alloc/*/alloc/logs/{task}.stderr.0"))

    def keep_logs(self):
        for log in self.directory.glob("*.log"):
            shutil.copy(log, self.logs)
        for log in self.task_logs():
            node, _, allocation = log.relative_to(self.directory).parts[:3]
            shutil.copy(log, self.logs / f"{node}.{log.name.split('.')[0]}.{allocation[:8]}.log")

    def api(self, path):
        if (answer := self.call("GET", f"/v1/{path}")) is None:
            raise OSError(f"Nomad has no {path}")
        return answer

    def environment(self):
        return {"PATH": os.environ["PATH"], "NOMAD_ADDR": self.url, "NOMAD_TOKEN": self.admin_token}

    def nomad(self, *arguments, stdin=None):
        return programs.run(NOMAD, *arguments, stdin=stdin, env=self.environment(), stderr=subprocess.PIPE)

    def try_nomad(self, *arguments):
        return subprocess.run([NOMAD, *arguments], env=self.environment(), stdin=subprocess.DEVNULL,
                              capture_output=True, text=True, timeout=300)

    # Jobs

    def run_job(self, path, **variables):
        self.nomad("job", "run", "-detach", *as_flags(**variables), path)

    def stop_job(self, job):
        self.call("DELETE", f"/v1/job/{job}")

    def running(self, job):
        """The job's running allocations, by node."""
        return {allocation["NodeName"]: allocation["ID"] for allocation in self.api(f"job/{job}/allocations")
                if (allocation["DesiredStatus"], allocation["ClientStatus"]) == ("run", "running")}

    def allocation(self, job, node, timeout=90):
        return wait_until(f"{job} on {node}", lambda: self.running(job).get(node), timeout)

    def stop_allocation(self, job, node):
        """Has it replaced, which for a system job takes a second evaluation."""
        stopped = self.allocation(job, node)
        self.call("POST", f"/v1/allocation/{stopped}/stop")
        wait_until(f"{job} to stop on {node}", lambda: self.running(job).get(node) != stopped)
        self.call("POST", f"/v1/job/{job}/evaluate", {"JobID": job})

    def rolled_out(self, job):
        deployment, version = self.api(f"job/{job}/deployment"), self.api(f"job/{job}")["Version"]
        return (deployment["JobVersion"], deployment["Status"]) == (version, "successful")

    def signal(self, job, task, node, name):
        self.call("POST", f"/v1/client/allocation/{self.allocation(job, node)}/signal",
                  {"Task": task, "Signal": name})

    # Whole nodes

    def signal_node(self, node, number):
        """The agent, and every task that it started."""
        for pid in with_descendants(self.clients[node].process.pid):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)

    def freeze_node(self, node):
        self.signal_node(node, signal.SIGSTOP)

    def thaw_node(self, node):
        self.signal_node(node, signal.SIGCONT)

    def kill_node(self, node):
        self.signal_node(node, signal.SIGKILL)

    def purge_node(self, node):
        self.call("POST", f"/v1/node/{node_id(node)}/purge")

    def make_ineligible(self, node):
        self.call("POST", f"/v1/node/{node_id(node)}/eligibility", {"Eligibility": "ineligible"})

    def drain(self, node):
        self.call("POST", f"/v1/node/{node_id(node)}/drain", {"DrainSpec": {"Deadline": 3600 * 10**9}})
