"""A real etcd and kube-apiserver with RBAC on, and one test's ledger and pods in them."""
import itertools
import secrets

from .orchestrator import wait_until
from .pki import Authority, openssl
from .real_api import RealApi
from .store import NAMESPACE, Store
from .store_inventory import EVENTS, LISTS, KubernetesInventory

CORE = f"/api/v1/namespaces/{NAMESPACE}"
ALL_RBAC = "/apis/rbac.authorization.k8s.io/v1"
RBAC = f"{ALL_RBAC}/namespaces/{NAMESPACE}"
# By permission, where its role goes and the least that csimux needs there.
WIDER_RULES = {
    "inventory": (f"{ALL_RBAC}/cluster", "ClusterRole", [
        {"apiGroups": [""], "resources": ["persistentvolumes", "nodes"], "verbs": ["list"]},
        {"apiGroups": ["storage.k8s.io"], "resources": ["volumeattachments", "csinodes", "csidrivers"],
         "verbs": ["list"]}]),
    "events": (f"{ALL_RBAC}/namespaces/default/", "Role", [
        {"apiGroups": [""], "resources": ["events"], "verbs": ["create"]}])}


def rules(name):
    """By permission, the least that csimux needs. RBAC cannot tie "create" to a name."""
    ledger = {"apiGroups": [""], "resources": ["configmaps"]}
    return {"read": [{**ledger, "resourceNames": [name], "verbs": ["get"]}],
            "write": [{**ledger, "resourceNames": [name], "verbs": ["update"]},
                      {**ledger, "verbs": ["create"]}],
            "update": [{**ledger, "resourceNames": [name], "verbs": ["update"]}],
            "places": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]}


class KubernetesServer(RealApi):
    kind, address, url = "kubernetes", "127.0.0.1", "https://127.0.0.1:6443"
    # These wait for controllers, and none runs.
    flags = ["--disable-admission-plugins=ServiceAccount,StorageObjectInUseProtection"]

    def start(self):
        self.numbers, self.admin_token = itertools.count(1), secrets.token_hex(16)
        identity = Authority(self.directory / "pki").issue("apiserver", self.address)
        self.ca, tokens, key = identity.ca, self.directory / "tokens.csv", self.directory / "sa.key"
        tokens.write_text(f"{self.admin_token},admin,1,system:masters\n")
        openssl("genrsa", "-out", key, "2048")
        self.etcd = self.run("etcd", "etcd", f"--data-dir={self.directory / 'etcd'}", "--unsafe-no-fsync")
        self.daemon = self.run(
            "kube-apiserver", "kube-apiserver", "--etcd-servers=http://127.0.0.1:2379",
            f"--tls-cert-file={identity.cert}", f"--tls-private-key-file={identity.key}",
            f"--bind-address={self.address}", f"--advertise-address={self.address}",
            "--endpoint-reconciler-type=none", "--authorization-mode=RBAC",
            f"--token-auth-file={tokens}", *self.flags,
            f"--service-account-issuer={self.url}", f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}")
        wait_until("kube-apiserver", lambda: self.call("GET", "/api/v1/namespaces/default"))
        self.call("POST", "/api/v1/namespaces", {"metadata": {"name": NAMESPACE}})


class RealKubernetes(KubernetesInventory, Store):
    """No kubelet runs, so a pod's phase is set through the API."""
    kind, url = "kubernetes", KubernetesServer.url

    def __init__(self, world, server):
        super().__init__(world, f"test-{next(server.numbers)}")
        self._numbers, self.call, self.ca = server.numbers, server.call, server.ca
        self._accounts, self._path = {}, f"{CORE}/configmaps/{self.name}"
        self.freeze, self.thaw = server.daemon.freeze, server.daemon.thaw
        self._handles, self._made = {}, set()
        world.callback(self._clear)
        world.callback(self.thaw)
        self.rotate_token()

    def _issue(self, permissions):
        name = f"csimux-{next(self._numbers)}"
        named = {"metadata": {"name": name}}
        granted = [rule for permission in permissions
                   for rule in rules(self.name).get(permission, [])]
        self.call("POST", f"{CORE}/serviceaccounts", named)
        wider = [WIDER_RULES[permission] for permission in permissions if permission in WIDER_RULES]
        for prefix, kind, role in *wider, (f"{RBAC}/", "Role", granted):
            self.call("POST", f"{prefix}roles", {**named, "rules": role})
            self.call("POST", f"{prefix}rolebindings", {
                **named, "roleRef": {"kind": kind, "name": name},
                "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": NAMESPACE}]})
        review = {"spec": {"user": f"system:serviceaccount:{NAMESPACE}:{name}", "resourceAttributes": {
            "namespace": NAMESPACE, "name": self.name, "resource": granted[0]["resources"][0],
            "verb": granted[0]["verbs"][0]}}}
        wait_until("the role to take effect", lambda: self.call(
            "POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)["status"]["allowed"])
        token = self.call("POST", f"{CORE}/serviceaccounts/{name}/token", {})["status"]["token"]
        self._accounts[token] = name
        return token

    def _revoke(self, token):
        """The server remembers a good token for ten seconds more, so its role goes too."""
        self.call("DELETE", f"{RBAC}/rolebindings/{self._accounts[token]}")
        self.call("DELETE", f"{CORE}/serviceaccounts/{self._accounts[token]}")

    def put_object(self, resource, object):
        collection, name = f"{LISTS[resource][0]}/{resource}", object["metadata"]["name"]
        if (resource, name) not in self._made:
            self.call("POST", collection, object)
            self._made.add((resource, name))
        if "status" in object:
            self.call("PATCH", f"{collection}/{name}/status", {"status": object["status"]})

    def delete_object(self, resource, name):
        path = f"{LISTS[resource][0]}/{resource}/{name}"
        self._made.remove((resource, name))
        if self.call("DELETE", path) and self.call("GET", path):
            self.call("PATCH", path, {"metadata": {"finalizers": None}})

    def _events(self):
        return self.call("GET", EVENTS)["items"]

    def _clear(self):
        for resource, name in list(self._made):
            self.delete_object(resource, name)
        self.call("DELETE", EVENTS)

    def config_map(self):
        return self.call("GET", self._path)

    def items(self):
        return (self.config_map() or {}).get("data")

    def set_items(self, items, **metadata):
        method, path = ("PUT", self._path) if self.config_map() else ("POST", f"{CORE}/configmaps")
        self.call(method, path, {"metadata": {"name": self.name, **metadata}, "data": items})

    def delete_record(self):
        self.call("DELETE", self._path)

    @staticmethod
    def _pod(place):
        return f"{CORE}/pods/{place.split('/')[2]}"

    def new_place(self, name=None):
        pod = self.call("POST", f"{CORE}/pods", {
            "metadata": {"name": name or f"pod-{next(self._numbers)}"},
            "spec": {"nodeName": "node", "containers": [{"name": "csimux", "image": "none"}]}})
        place = f"kubernetes/{NAMESPACE}/{pod['metadata']['name']}/{pod['metadata']['uid']}"
        self.set_place(place, "Running")
        return place

    def set_place(self, place, phase):
        self.call("PATCH", f"{self._pod(place)}/status", {"status": {"phase": phase}})

    def end_place(self, place):
        self.set_place(place, "Failed")

    def lose_place(self, place):
        """As when its node is unreachable: it is evicted, and no kubelet confirms the end."""
        self.call("DELETE", self._pod(place))

    def remove_place(self, place):
        self.call("DELETE", f"{self._pod(place)}?gracePeriodSeconds=0")
