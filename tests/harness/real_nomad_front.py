"""csimux as the controller plugin's task in a real Nomad, with the example's ACL policy."""
from .logs import records
from .mux import SANITIZED, arguments, assert_no_sanitizer_report
from .orchestrator import wait_until
from .system import ROOT

POLICY = ROOT / "docs/examples/nomad/front.policy.hcl"


class NomadFront:
    """Adds `nodes`, a map from names to the driver's ids, and runs on the last of them."""

    def __init__(self, world, nomad, driver, nodes, **flags):
        self._nomad, self._log, self._node = nomad, world.path("log"), list(nodes)[-1]
        self._job = f"{nomad.plugin_id}-front"
        self._words = arguments({
            "backend": driver.endpoint, "orchestrator": "nomad", "plugin_id": nomad.plugin_id,
            "ledger": nomad.name, "state_dir": world.mkdir("state"), "log_format": "json",
            "dns_server": world.dns_server, **flags})
        self._log.touch()
        world.callback(self._check_log)
        nomad.call("POST", f"/v1/acl/policy/{self._job}", {
            "Name": self._job, "Rules": POLICY.read_text(),
            "JobACL": {"Namespace": "default", "JobID": self._job}})
        for name, id in nodes.items():
            nomad.start_node(name, id, driver.cloud, "--plugin-name", nomad.plugin, kind="node")
        self.start()
        nomad.wait_for_nodes()

    def _check_log(self):
        print(f"--- csimux under Nomad\n{self._log.read_text()[-8000:]}")
        assert_no_sanitizer_report(self._log.read_text())

    def _plugin(self):
        return self._nomad.call("GET", f"/v1/plugin/csi/{self._nomad.plugin_id}")

    def start(self):
        self._nomad.run_job(self._job, self._node, {
            "Driver": "raw_exec", "KillSignal": "SIGTERM", "Identity": {"File": True},
            "CSIPluginConfig": {"ID": self._nomad.plugin_id, "Type": "controller"},
            "Resources": {"CPU": 20, "MemoryMB": 512},
            "Config": {"command": "/bin/sh", "args": [
                "-c", f'exec "$@" 2>>{self._log}', "sh", str(SANITIZED), *self._words]}}, "default")
        wait_until("a healthy controller", lambda: self._plugin()["ControllersHealthy"])

    def stop(self):
        """With no controller, Nomad releases a claim and detaches nothing."""
        self._nomad.call("DELETE", f"/v1/job/{self._job}")
        wait_until("the controller to go", lambda: not self._plugin()["Controllers"])

    def repairs(self):
        return [line for line in records(self._log.read_text())
                if line["msg"] in ("repair", "repair stopped")]
