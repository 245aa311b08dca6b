"""One real Nomad server and three real clients, over the simulated storage provider."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

from harness import programs
from harness.orchestrator import assert_isolated, wait_until
from harness.programs import get_json
from harness.system import BUILD, ROOT

HERE = Path(__file__).resolve().parent
EXAMPLES = ROOT / "docs/examples/nomad"
NOMAD = os.environ.get("NOMAD", "nomad")
WORK = Path("/run/nomad")  # short, because socket paths hold 107 bytes
NODES = ["n1", "n2", "n3"]
API = "http://127.0.0.1:4646"


def run(*command, stdin=None):
    environment = {"PATH": os.environ["PATH"], "NOMAD_ADDR": API}
    return programs.run(*command, stdin=stdin, env=environment, stderr=subprocess.PIPE)


def node_id(node):
    """Nomad prefers the controller on the lowest id, which this makes n1."""
    return f"{node[1] * 8}-0000-4000-8000-000000000000"


def first_port(node):
    """The clients share an address, so each has its own thousand ports. csimux ranks n1 first."""
    return 20000 + 1000 * int(node[1])


def node_at(port):
    return f"n{(port - 20000) // 1000}"


def named(file, name):
    return (HERE / "jobs" / file).read_text().replace('"NAME"', f'"{name}"')


def sleep_chroot():
    """By default the exec driver copies all of /usr for each task."""
    libraries = re.findall(r"/\S+", run("ldd", "/usr/bin/sleep"))
    return {os.path.realpath(path): path for path in ["/usr/bin/sleep", "/etc/passwd", "/etc/group", *libraries]}


class Cluster:
    def __init__(self):
        assert_isolated()
        WORK.mkdir()
        self.agents = []
        self.replica_job = None

    # Agents

    def start(self):
        self.start_agent("server", 4646, "server {\n enabled = true\n bootstrap_expect = 1\n}")
        wait_until("a leader", lambda: self.api("status/leader"))
        chroot = "\n".join(f'"{source}" = "{target}"' for source, target in sleep_chroot().items())
        for node in NODES:
            (WORK / node / "client").mkdir(parents=True)
            (WORK / node / "client/client-id").write_text(node_id(node))
            port = first_port(node)
            self.start_agent(node, port, f"""client {{
                enabled = true
                servers = ["127.0.0.1:4647"]
                min_dynamic_port = {port + 100}
                max_dynamic_port = {port + 999}
                chroot_env {{\n{chroot}\n}}
            }}""")
        wait_until("three clients", lambda: [node["Status"] for node in self.api("nodes")] == ["ready"] * 3)

    def start_agent(self, name, port, role):
        config = WORK / f"{name}.hcl"
        config.write_text(f"""
            name = "{name}"
            data_dir = "{WORK / name}"
            ports {{\n http = {port}\n rpc = {port + 1}\n serf = {port + 2}\n}}
            advertise {{\n http = "127.0.0.1"\n rpc = "127.0.0.1"\n serf = "127.0.0.1"\n}}
            {role}
        """)
        with open(WORK / f"{name}.log", "w") as log:
            command = [NOMAD, "agent", "-log-level=debug", f"-config={HERE / 'agent.hcl'}", f"-config={config}"]
            self.agents.append(subprocess.Popen(command, env={"PATH": os.environ["PATH"]}, stdout=log, stderr=log))

    def stop(self, logs):
        """Keeps the logs. The tasks end with the namespace."""
        for agent in self.agents:
            agent.kill()
            agent.wait()
        shutil.rmtree(logs, ignore_errors=True)
        logs.mkdir(parents=True)
        for log in WORK.glob("*.log"):
            shutil.copy(log, logs)
        for log in WORK.glob("n?/alloc/*/alloc/logs/*.stderr.0"):
            node, _, allocation = log.relative_to(WORK).parts[:3]
            shutil.copy(log, logs / f"{node}.{log.name.split('.')[0]}.{allocation[:8]}.log")

    def api(self, path):
        return get_json(f"{API}/v1/{path}")

    def nomad(self, *arguments, stdin=None):
        return run(NOMAD, *arguments, stdin=stdin)

    # Plugins

    def run_job(self, path, **variables):
        flags = [f"-var={name}={json.dumps(value) if isinstance(value, list) else value}"
                 for name, value in variables.items()]
        self.nomad("job", "run", "-detach", *flags, path)

    def run_replicas(self, job, path, **variables):
        self.replica_job = job
        name = "$${node.unique.name}"  # escaped for HCL, so that the client fills it in
        arguments = [f"{WORK}/{name}.down", str(BUILD / "csi-sim"), "--name", name, "--delay", "500ms",
                     "--cloud", f"{WORK}/cloud", "--journal", f"{WORK}/provider.log"]
        self.run_job(path, driver_command=HERE / "driver", driver_args=arguments, **variables)

    def run_node_plugin(self):
        self.run_job(HERE / "jobs/node.nomad.hcl", plugin_id="sim", sim=BUILD / "csi-sim", work=WORK)

        def healthy():
            plugin = self.api("plugin/csi/sim")
            return plugin["ControllersHealthy"] == plugin["NodesHealthy"] == len(NODES)

        wait_until("healthy plugins", healthy)

    def deploy_alone(self):
        self.run_replicas("alone", HERE / "jobs/alone.nomad.hcl", plugin_id="sim")
        self.run_node_plugin()

    def deploy_csimux(self, **front_variables):
        """The steps of docs/nomad.md."""
        pki = WORK / "pki"
        run(ROOT / "certs/csimux-certs", pki, "front", "exporter")
        for job, name in [("csimux-front", "front"), ("csimux-replicas", "exporter")]:
            self.nomad("var", "put", f"nomad/jobs/{job}",
                       f"cert=@{pki}/{name}.crt", f"key=@{pki}/{name}.key", f"ca=@{pki}/ca.crt")
        self.run_replicas("csimux-replicas", EXAMPLES / "replicas.nomad.hcl", csimux=BUILD / "csimux")
        self.run_job(EXAMPLES / "front.nomad.hcl", **{"plugin_id": "sim", "csimux": BUILD / "csimux", **front_variables})
        self.run_node_plugin()
        wait_until("every front to see every replica", lambda: self.live_counts() == [3, 3, 3])

    def fronts(self):
        """Each front's /status, by node."""
        return {node_at(service["Port"]):
                get_json(f"http://{service['Address']}:{service['Port']}/status")
                for service in self.api("service/csimux-front")}

    def live_counts(self):
        return [sum(replica["state"] == "live" for replica in front["replicas"]) for front in self.fronts().values()]

    def health_checks(self):
        """What Nomad's service checks say of the fronts."""
        return [check["Status"] for node in NODES for check in
                self.api(f"client/allocation/{self.allocation('csimux-front', node)}/checks").values()]

    def can_detach(self):
        """What Nomad believes of each controller. It skips the detach through one that cannot."""
        return [controller["ControllerInfo"]["SupportsAttachDetach"]
                for controller in self.api("plugin/csi/sim")["Controllers"].values()]

    # Faults

    def signal(self, job, task, node, name):
        self.nomad("alloc", "signal", "-s", name, "-task", task, self.allocation(job, node))

    def kill_replica(self, node):
        (WORK / f"{node}.down").touch()
        self.signal(self.replica_job, "driver", node, "SIGKILL")

    def revive_replica(self, node):
        (WORK / f"{node}.down").unlink()

    def gated_csimux(self):
        """A command for the fronts, which stay down from `kill_fronts` to `revive_fronts`."""
        script = WORK / "gated-csimux"
        script.write_text(f'#!/bin/sh\nexec {HERE}/driver {WORK}/fronts.down {BUILD}/csimux "$@"\n')
        script.chmod(0o755)
        return script

    def kill_fronts(self):
        (WORK / "fronts.down").touch()
        for node in NODES:
            self.signal("csimux-front", "csimux", node, "SIGKILL")

    def revive_fronts(self):
        (WORK / "fronts.down").unlink()

    def freeze_replica(self, node):
        self.signal(self.replica_job, "driver", node, "SIGSTOP")

    def thaw_replica(self, node):
        self.signal(self.replica_job, "driver", node, "SIGCONT")

    # Workloads

    def running(self, job):
        """The job's running allocations, by node."""
        return {allocation["NodeName"]: allocation["ID"] for allocation in self.api(f"job/{job}/allocations")
                if (allocation["DesiredStatus"], allocation["ClientStatus"]) == ("run", "running")}

    def allocation(self, job, node):
        return wait_until(f"{job} on {node}", lambda: self.running(job).get(node))

    def start_workloads(self, **nodes):
        """For each NAME=NODE, creates a volume and runs a job on it there."""
        for name, node in nodes.items():
            self.nomad("volume", "create", "-", stdin=named("volume.hcl", name))
            self.submit_workload(name, node)
        for name, node in nodes.items():
            self.allocation(name, node)
        assert self.attachments() == nodes

    def submit_workload(self, name, node):
        self.nomad("job", "run", "-detach", f"-var=node={node}", "-", stdin=named("workload.nomad.hcl", name))

    def stop_workload(self, name):
        self.nomad("job", "stop", "-detach", name)

    # The provider's own records

    def attachments(self):
        lines = run(BUILD / "csi-sim", "attachments", "--cloud", WORK / "cloud").splitlines()
        return dict(line.split() for line in lines)

    def operations(self, kind, volume):
        """(monotonic time, replica) of each such operation that the provider carried out."""
        rows = [line.split() for line in (WORK / "provider.log").read_text().splitlines()]
        return [(float(row[0]), row[1]) for row in rows if row[2:4] == [kind, volume] and row[5] == "OK"]

    def active_replica(self, volume):
        return self.operations("attach", volume)[-1][1]
