"""A real Nomad server with ACLs on, and one test's ledger and allocations in it."""
import uuid

from .orchestrator import wait_until
from .real_nomad_agent import NomadServer, client_role
from .real_nomad_inventory import RealNomadInventory
from .store import NAMESPACE, PERMISSIONS, Store

IN_NAMESPACE = f"?namespace={NAMESPACE}"


def policy(path, permissions=PERMISSIONS):
    """With every permission, the least that csimux needs."""
    on_variable = ", ".join(f'"{name}"' for name in ("read", "write") if name in permissions)
    # The rule for "*" does not reach a namespace that has one of its own.
    audits = bool({"inventory", "narrow inventory"} & set(permissions))
    capabilities = ['"read-job"'] * ("places" in permissions) + ['"csi-read-volume"'] * audits
    wider = 'plugin { policy = "read" }\nnode { policy = "read" }\n' * audits
    wider += 'namespace "*" { capabilities = ["csi-read-volume"] }\n' * ("inventory" in permissions)
    return f"""{wider}namespace "{NAMESPACE}" {{
  capabilities = [{", ".join(capabilities)}]
  variables {{
    path "{path}" {{ capabilities = [{on_variable}] }}
  }}
}}"""


class RealNomad(RealNomadInventory, Store):
    """Each place has a client of its own, so that it can be lost alone."""
    kind, url, ca = "nomad", NomadServer.url, None

    def __init__(self, world, server):
        super().__init__(world, f"test-{next(server.numbers)}")
        self._world, self._server, self.call = world, server, server.call
        self._accessors, self._clients = {}, {}
        self._variable = f"/v1/var/{self.name}{IN_NAMESPACE}"
        self.freeze, self.thaw = server.daemon.freeze, server.daemon.thaw
        self._start_inventory()
        world.callback(self.thaw)
        self.rotate_token()

    def _add_policy(self, permissions, **more):
        name = str(uuid.uuid4())
        self.call("POST", f"/v1/acl/policy/{name}",
                  {"Name": name, "Rules": policy(self.name, permissions), **more})
        return name

    def _issue(self, permissions):
        token = self.call("POST", "/v1/acl/token",
                          {"Type": "client", "Policies": [self._add_policy(permissions)]})
        self._accessors[token["SecretID"]] = token["AccessorID"]
        return token["SecretID"]

    def _revoke(self, token):
        self.call("DELETE", f"/v1/acl/token/{self._accessors[token]}")

    def items(self):
        return (self.call("GET", self._variable) or {}).get("Items")

    def set_items(self, items):
        self.call("PUT", self._variable, {"Items": items})

    def delete_record(self):
        self.call("DELETE", self._variable)

    def _allocation(self, place):
        return self.call("GET", f"/v1/allocation/{place.removeprefix('nomad/')}")

    def _wait_for(self, place, status):
        wait_until(f"{place} to be {status}",
                   lambda: self._allocation(place)["ClientStatus"] == status)

    def new_place(self):
        number = next(self._server.numbers)
        name = f"client-{number}"
        client = self._server.agent(name, 20000 + 3 * number, client_role())
        self._world.callback(client.kill)
        self._add_policy(PERMISSIONS, JobACL={"Namespace": NAMESPACE, "JobID": name})
        self.call("POST", f"/v1/jobs{IN_NAMESPACE}", {"Job": {
            "ID": name, "Namespace": NAMESPACE, "Type": "service", "Datacenters": ["*"],
            "Constraints": [{"LTarget": "${node.unique.name}", "Operand": "=", "RTarget": name}],
            "TaskGroups": [{
                "Name": "group", "RestartPolicy": {"Attempts": 0, "Mode": "fail"},
                "ReschedulePolicy": {"Attempts": 0, "Unlimited": False},
                "Tasks": [{"Name": "task", "Driver": "raw_exec", "Identity": {"File": True},
                           "LogConfig": {"Disabled": True},
                           "Config": {"command": "sleep", "args": ["3600"]}}]}]}})
        allocations = wait_until("an allocation", lambda: self.call(
            "GET", f"/v1/job/{name}/allocations{IN_NAMESPACE}"))
        place = f"nomad/{allocations[0]['ID']}"
        self._clients[place] = client
        self._wait_for(place, "running")
        return place

    def secrets_directory(self, place):
        """The task's NOMAD_SECRETS_DIR, which has the Task API's socket and the workload's token."""
        allocation = self._allocation(place)
        return (self._server.directory / allocation["NodeName"] / "alloc" / allocation["ID"] /
                "task/secrets")

    def end_place(self, place):
        self.call("POST", f"/v1/client/allocation/{place.removeprefix('nomad/')}/signal",
                  {"Signal": "SIGKILL", "Task": "task"})
        self._wait_for(place, "failed")

    def lose_place(self, place):
        """This server would take ten minutes to miss a client. So its node is purged, which leaves
        the allocation just as lost, and the token may no longer read nodes to see that."""
        self.deny("inventory")
        self.purge_node_of(place)

    def purge_node_of(self, place):
        """Its client freezes, while the task runs on."""
        self._clients[place].freeze()
        self.call("POST", f"/v1/node/{self._allocation(place)['NodeID']}/purge")
        self._wait_for(place, "lost")

    def stop_job(self, place, purge=False):
        job = self._allocation(place)["JobID"]
        self.call("DELETE", f"/v1/job/{job}{IN_NAMESPACE}&purge={str(purge).lower()}")

    def remove_place(self, place):
        self.stop_job(place, purge=True)
        wait_until(f"{place} to be collected",
                   lambda: self.call("PUT", "/v1/system/gc") or not self._allocation(place))
