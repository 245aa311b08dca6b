"""The fake servers' volumes, nodes and claims. store_inventory.py has the interface."""
import itertools
import re
import time
import urllib.parse
import uuid

from .csi import PLUGIN
from .store import NAMESPACE
from .store_inventory import EVENTS, LISTS, KubernetesInventory

DENIED = 403, "Permission denied"


def node_uuid(name):
    return str(uuid.uuid5(uuid.NAMESPACE_DNS, name))


class FakeNomadInventory:
    plugin, plugin_id = PLUGIN, "sim"

    def _start_inventory(self):
        self.other_plugins = {}  # id: name
        self.volumes = {}  # (namespace, name): as Nomad gives it
        self._nodes, self._lost = {}, set()

    def add_node(self, name, id=None):
        with self.lock:
            self._nodes[name] = id or name

    def delete_node(self, name):
        with self.lock:
            del self._nodes[name]

    def lose_node(self, name):
        """Its allocations are lost, and its plugin is no longer listed."""
        with self.lock:
            self._lost.add(name)
            for allocation in (each for volume in self.volumes.values() for each in volume["Allocations"]):
                if allocation["NodeName"] == name:
                    allocation.update(ClientStatus="lost", ModifyTime=time.time_ns())

    def add_volume(self, name, id=None, namespace=NAMESPACE, multi_node=False):
        mode = "multi-node-multi-writer" if multi_node else "single-node-writer"
        with self.lock:
            self.volumes[namespace, name] = {
                "ID": name, "Namespace": namespace, "ExternalID": id or name, "Secrets": None,
                "AccessMode": "", "RequestedCapabilities": [{"AccessMode": mode}],
                "PluginID": self.plugin_id, "ReadAllocs": {}, "WriteAllocs": {}, "Allocations": []}

    def delete_volume(self, name, namespace=NAMESPACE):
        with self.lock:
            del self.volumes[namespace, name]

    def claim(self, volume, node, attached=True, namespace=NAMESPACE, status=None, age=0):
        """`status` is another ClientStatus, and `age` the seconds since that was set."""
        with self.lock:
            self.release(volume, node, namespace)
            held, id = self.volumes[namespace, volume], str(uuid.uuid4())
            held["WriteAllocs"][id] = None
            held["AccessMode"] = held["RequestedCapabilities"][0]["AccessMode"]
            held["Allocations"].append({
                "ID": id, "NodeID": node_uuid(node), "NodeName": node, "JobID": f"{volume}-job",
                "ClientStatus": status or ("running" if attached else "pending"),
                "DesiredStatus": "run", "ModifyTime": int((time.time() - age) * 1e9)})
        return f"{volume}-job"

    def release(self, volume, node, namespace=NAMESPACE):
        with self.lock:
            held = self.volumes[namespace, volume]
            for allocation in [each for each in held["Allocations"] if each["NodeName"] == node]:
                held["Allocations"].remove(allocation)
                del held["WriteAllocs"][allocation["ID"]]
            if not held["WriteAllocs"]:
                held["AccessMode"] = ""

    def events(self):
        return []

    @staticmethod
    def _page(query, keys, token_of, describe):
        """As Nomad does, it begins at the first whose token is not less than the one given."""
        size, start = int(query["per_page"]), query.get("next_token", "")
        rest = itertools.dropwhile(lambda key: token_of(key) < start, keys)
        page = list(itertools.islice(rest, size + 1))
        return 200, [describe(key) for key in page[:size]], *(
            f"X-Nomad-NextToken: {token_of(key)}" for key in page[size:])

    def _stub(self, key):
        volume = self.volumes[key]
        return {**{name: volume[name] for name in ("ID", "Namespace", "ExternalID", "PluginID", "AccessMode")},
                "CurrentReaders": len(volume["ReadAllocs"]),
                "CurrentWriters": len(volume["WriteAllocs"])}

    def _list_volumes(self, query):
        skipped = re.findall(r"Namespace != `(.*?)`", query["filter"])
        terms = [(field, re.compile(f"^{re.escape(value)}$"))
                 for field, value in re.findall(r"\b(ExternalID|ID) == `(.*?)`", query["filter"])]
        terms += [(field, re.compile(f"(?i){re.escape(value)}$")) for field, value in re.findall(
            r"\b(ExternalID|ID) matches `\(\?i\)\\Q(.*?)\\E\$`", query["filter"])]
        keys = sorted(key for key, volume in self.volumes.items() if key[0] not in skipped and (
            not terms or any(pattern.search(volume[field]) for field, pattern in terms)))
        return self._page(query, keys, ".".join, self._stub)

    def _answer_inventory(self, request, granted):
        """None for a request about something else."""
        path, query = urllib.parse.unquote(request.path), request.query
        if not re.match("/v1/(plugin|node|volume)", path):
            return None
        if "inventory" not in granted:
            return DENIED
        plugins = {self.plugin_id: self.plugin, **self.other_plugins}
        if path == "/v1/plugins":
            return 200, [{"ID": id, "Provider": name} for id, name in plugins.items()]
        if path == "/v1/nodes":
            return self._page(query, sorted(self._lost if "filter" in query else self._nodes, key=node_uuid), node_uuid,
                              lambda name: {"ID": node_uuid(name), "Name": name})
        if path == "/v1/volumes":
            return self._list_volumes(query)
        _, _, kind, _, name = path.split("/", 4)
        if kind == "volume":
            volume = self.volumes.get((query["namespace"], name))
            return (200, volume) if volume else (404, "volume not found")
        if name not in plugins:
            return 404, "plugin not found"
        return 200, {"ID": name, "Provider": plugins[name], "Nodes": {
            node_uuid(node): {"NodeInfo": {"ID": id}} for node, id in self._nodes.items() if node not in self._lost}}


class FakeKubernetesInventory(KubernetesInventory):
    def _start_inventory(self):
        self._handles, self._posted, self._snapshots = {}, [], {}
        self._lists = {resource: {} for resource in LISTS}

    def put_object(self, resource, object):
        with self.lock:
            self._lists[resource][object["metadata"]["name"]] = object

    def delete_object(self, resource, name):
        with self.lock:
            del self._lists[resource][name]

    def _events(self):
        return list(self._posted)

    def _list(self, resource, query):
        """A list's pages are all of the moment of its first."""
        metadata = {"resourceVersion": str(self._next_version())}
        if "continue" in query:
            items, start = self._snapshots[query["continue"]]
        else:
            start = 0
            only = query.get("fieldSelector", "").removeprefix("metadata.name=")
            objects = self._lists[resource]
            items = [objects[name] for name in sorted(objects) if only in ("", name)]
        end = start + int(query.get("limit", len(items)))
        if end < len(items):
            metadata["continue"] = f"a+b/{self._version}="
            self._snapshots[metadata["continue"]] = items, end
        return 200, {"kind": LISTS[resource][1], "metadata": metadata, "items": items[start:end]}

    def _answer_inventory(self, request, granted):
        """None for a request about something else."""
        group, _, resource = request.path.rpartition("/")
        posting = request.path == EVENTS
        if not posting and LISTS.get(resource, [None])[0] != group:
            return None
        if ("events" if posting else "inventory") not in granted:
            return 403, {"kind": "Status", "message": f'User cannot use resource "{resource}"'}
        if not posting:
            return self._list(resource, request.query)
        self._posted.append(request.body)
        return 201, request.body
