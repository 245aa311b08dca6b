"""The parts of Nomad's and Kubernetes' APIs that csimux uses. tests/orchestrators holds these and
the real servers to the same contract."""
import uuid

from .fake_api import FakeApi
from .fake_inventories import FakeKubernetesInventory, FakeNomadInventory, node_uuid
from .store import NAMESPACE


class FakeNomad(FakeNomadInventory, FakeApi):
    kind = "nomad"

    def items(self):
        return self._objects.get(self.name, {}).get("Items")

    def history(self):
        return self._objects.get(f"{self.name}/history", {}).get("Items", {}).get("csimux-ledger")

    def set_items(self, items):
        with self.lock:
            self._put(self.name, NAMESPACE, items)

    def new_place(self):
        self.set_place(place := f"nomad/{uuid.uuid4()}", "running")
        return place

    def end_place(self, place):
        self.set_place(place, "failed")

    def lose_place(self, place):
        self.set_place(place, "lost")

    def purge_node_of(self, place):
        """Each allocation has a node of its own. A purge leaves the allocation listed, as lost."""
        self._purged.add(node_uuid(place))
        self.lose_place(place)

    def _node(self, id, granted):
        if "inventory" not in granted:
            return 403, "Permission denied"
        return (404, "node not found") if id in self._purged else (200, {
            "ID": id, "Status": "down", "CSINodePlugins": {
                self.plugin_id: {"NodeInfo": {"ID": own}} for name, own in self._nodes.items() if node_uuid(name) == id}})

    def _put(self, path, namespace, items):
        self._objects[path] = {"Namespace": namespace, "Path": path, "Items": items,
                               "ModifyIndex": self._next_version()}
        return self._objects[path]

    def _answer(self, request):
        if request.token not in self._tokens:
            return 403, "Permission denied"
        if request.path.startswith("/v1/node/"):
            return self._node(request.path.removeprefix("/v1/node/"), self._tokens[request.token])
        if answer := self._answer_inventory(request, self._tokens[request.token]):
            return answer
        granted, namespace = self._tokens[request.token], request.query["namespace"]
        kind, name = request.path.removeprefix("/v1/").split("/", 1)
        if kind == "allocation":
            if not (state := self._places.get(f"nomad/{name}")):
                return 404, "alloc not found"
            if "places" not in granted:
                return 500, f'Unknown allocation "{name}"'
            return 200, {"ID": name, "ClientStatus": state, "NodeID": node_uuid(f"nomad/{name}")}
        if namespace != NAMESPACE or ("read" if request.method == "GET" else "write") not in granted:
            return 403, "Permission denied"
        held = self._objects.get(name)
        if request.method == "GET":
            return (200, held) if held else (404, "variable not found")
        held = held or {"Namespace": namespace, "Path": name, "ModifyIndex": 0}
        if int(request.query["cas"]) != held["ModifyIndex"]:
            return 409, held
        return 200, self._put(name, namespace, request.body["Items"])


def status(code, reason, resource=None, name=None, message=None):
    return code, {"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code,
                  "reason": reason, "message": message or f'{resource} "{name}": {reason}',
                  "details": {"kind": resource, "name": name}}


class FakeKubernetes(FakeKubernetesInventory, FakeApi):
    denied_verbs = ()
    kind = "kubernetes"

    def config_map(self):
        return self._objects.get(self.name)

    def items(self):
        return (self.config_map() or {}).get("data")

    def history(self):
        return self._objects.get(f"{self.name}-history", {}).get("data", {}).get("csimux-ledger")

    def set_items(self, items, **metadata):
        with self.lock:
            self._put({"kind": "ConfigMap", "apiVersion": "v1", **({"data": items} if items else {}),
                       "metadata": {"namespace": NAMESPACE, "name": self.name, **metadata}})

    def new_place(self):
        uid = str(uuid.uuid4())
        self.set_place(place := f"kubernetes/{NAMESPACE}/pod-{uid[:8]}/{uid}", "Running")
        return place

    def end_place(self, place):
        self.set_place(place, "Failed")

    def lose_place(self, place):
        self.set_place(place, "Unknown")

    def _put(self, config_map):
        config_map["metadata"]["resourceVersion"] = str(self._next_version())
        self._objects[config_map["metadata"]["name"]] = config_map
        return config_map

    def _pod(self, name):
        for place, phase in list(self._places.items()):
            if place.split("/")[2] == name:
                return 200, {"kind": "Pod", "status": {"phase": phase}, "metadata": {
                    "namespace": NAMESPACE, "name": name, "uid": place.split("/")[3],
                    "resourceVersion": "1"}}
        return status(404, "NotFound", "pods", name)

    def _answer(self, request):
        if request.token not in self._tokens:
            return status(401, "Unauthorized", message="Unauthorized")
        if answer := self._answer_inventory(request, self._tokens[request.token]):
            return answer
        namespace, resource, *rest = request.path.removeprefix("/api/v1/namespaces/").split("/")
        name = rest[0] if rest else request.body["metadata"]["name"]
        verb = {"GET": "get", "PUT": "update", "POST": "create"}[request.method]
        needed = "places" if resource == "pods" else "read" if verb == "get" else "write"
        if namespace != NAMESPACE or needed not in self._tokens[request.token] or verb in self.denied_verbs:
            return status(403, "Forbidden", resource, name,
                          f'User "csimux" cannot {verb} resource "{resource}"')
        if resource == "pods":
            return self._pod(name)
        held = self._objects.get(name)
        if verb == "create":
            return status(409, "AlreadyExists", resource, name) if held else (
                201, self._put(request.body))
        if not held:
            return status(404, "NotFound", resource, name)
        if verb == "get":
            return 200, held
        if request.body["metadata"]["resourceVersion"] != held["metadata"]["resourceVersion"]:
            return status(409, "Conflict", resource, name)
        return 200, self._put(request.body)


FAKE_STORES = {"nomad": FakeNomad, "kubernetes": FakeKubernetes}
