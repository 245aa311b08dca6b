"""Volumes, nodes and claims in a real Nomad. store_inventory.py has the interface.

A node is a client that runs csi-sim as its node plugin and controller, and a claim is a job."""
from .csi import PLUGIN
from .orchestrator import wait_until
from .real_nomad_agent import client_role
from .store import NAMESPACE
from .system import BUILD

MODES = {"AccessMode": "single-node-writer", "AttachmentMode": "file-system"}


class RealNomadInventory:
    plugin = PLUGIN

    def _start_inventory(self):
        self.plugin_id, self._declared = f"sim-{next(self._server.numbers)}", False

    def _run_job(self, name, node, task, namespace=NAMESPACE, **group):
        self.call("POST", f"/v1/jobs?namespace={namespace}", {"Job": {
            "ID": name, "Namespace": namespace, "Type": "service", "Datacenters": ["*"],
            "Constraints": [{"LTarget": "${node.unique.name}", "Operand": "=", "RTarget": node}],
            "TaskGroups": [{"Name": "group", **group, "Tasks": [{
                "Name": "task", "KillSignal": "SIGKILL", "LogConfig": {"Disabled": True},
                "Resources": {"CPU": 20, "MemoryMB": 64}, **task}]}]}})

    def _run_plugin(self, node, *arguments):
        self._declared = True
        self._run_job(f"{self.plugin_id}-{node}", node, {
            "Driver": "raw_exec", "CSIPluginConfig": {"ID": self.plugin_id, "Type": "monolith"},
            "Config": {"command": str(BUILD / "csi-sim"), "args": list(arguments)}})

    def _node(self, name):
        return next(node["ID"] for node in self.call("GET", "/v1/nodes") if node["Name"] == name)

    def add_node(self, name, id=None):
        client = self._server.agent(
            name, 20000 + 3 * next(self._server.numbers), client_role())
        self._world.callback(client.kill)
        self._clients[name], work = client, self._server.directory
        self._run_plugin(name, "--cloud", f"{work}/{self.plugin_id}.cloud", "--name", name,
                         "--node-id", id or name, "--target-root",
                         f"{work}/{name}/client/csi/node/{self.plugin_id}")
        wait_until("the plugin on each node", lambda: self.call(
            "GET", f"/v1/plugin/csi/{self.plugin_id}")["NodesHealthy"] == len(
                [key for key in self._clients if "/" not in key]))
        self.plugin = self.call("GET", f"/v1/plugin/csi/{self.plugin_id}")["Provider"]

    def delete_node(self, name):
        self._clients.pop(name).kill()
        self.call("POST", f"/v1/node/{self._node(name)}/purge")

    def add_volume(self, name, id=None, namespace=NAMESPACE, multi_node=False, **fields):
        capabilities = [MODES] + [{**MODES, "AccessMode": "multi-node-reader-only"}] * multi_node
        if not self._declared:  # a job is enough to make the plugin exist
            self._run_plugin("nowhere")
        if not self.call("GET", f"/v1/namespace/{namespace}"):
            self.call("POST", f"/v1/namespace/{namespace}", {"Name": namespace})
        self.call("PUT", f"/v1/volume/csi/{name}?namespace={namespace}", {"Volumes": [{
            "ID": name, "Name": name, "Namespace": namespace, "ExternalID": id or name,
            "PluginID": self.plugin_id, "RequestedCapabilities": capabilities, **fields}]})
        self._world.callback(self.delete_volume, name, namespace)

    def delete_volume(self, name, namespace=NAMESPACE):
        if self.call("GET", path := f"/v1/volume/csi/{name}?namespace={namespace}"):
            self.call("DELETE", f"{path}&force=true")

    def _statuses(self, volume, namespace):
        held = self.call("GET", f"/v1/volume/csi/{volume}?namespace={namespace}")
        return {each["NodeName"]: each["ClientStatus"] for each in held["Allocations"]}

    def submit(self, volume, node, namespace=NAMESPACE, **task):
        job = f"{volume}-on-{node}"
        self._run_job(job, node, {
            "Driver": "exec", "Config": {"command": "/usr/bin/sleep", "args": ["1h"]}, **task}, namespace,
            Volumes={"data": {"Name": "data", "Type": "csi", "Source": volume, **MODES}})
        return job

    def claim(self, volume, node, attached=True, namespace=NAMESPACE):
        """The plugin really attaches it, so a claim cannot be held pending."""
        assert attached
        job = self.submit(volume, node, namespace)
        wait_until(f"{job} to run", lambda: self._statuses(volume, namespace).get(node) == "running")
        return job

    def release(self, volume, node, namespace=NAMESPACE):
        """Nomad detaches it too, if it has a controller."""
        self.call("DELETE", f"/v1/job/{volume}-on-{node}?namespace={namespace}")
        wait_until("the claim to go", lambda: node not in self._statuses(volume, namespace))

    def events(self):
        return []
