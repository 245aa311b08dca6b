"""Reading volumes, claims and nodes from a real Nomad server and a real kube-apiserver."""
import base64
import json

from harness.fake_relay import Relay
from harness.inventory_contract import AttachmentContract, InventoryContract
from harness.real_kubernetes import ALL_RBAC
from harness.store import NAMESPACE
from harness.store_inventory import LISTS
from harness.store_shell import Claim, StoreShell, reason
from harness.system import until


class TestContract(InventoryContract, AttachmentContract):
    pass


def problem(shell, wanted=""):
    return reason(shell.do(f"inventory {shell.store.plugin} {wanted}"))


def test_nomads_pages_leave_no_volume_out(world, nomad):
    """Namespace "a" is listed before "a-b", but comes after it in a paging token."""
    for namespace in "a", "a-b":
        for number in range(201):
            nomad.add_volume(f"v{number:03}", f"{namespace}-{number}", namespace)

    def shell(**how):
        return StoreShell(world, nomad, plugin_id=nomad.plugin_id, **Relay(world, nomad, **how).flags)

    def delete_the_next_volume(request):
        if request.query.get("next_token") == "a.v200":
            nomad.delete_volume("v200", "a")

    assert len(shell().inventory().volumes) == 402
    assert len(shell(headers=[]).inventory().volumes) == 402
    assert "changed between two pages" in problem(shell(before=delete_the_next_volume))


def test_an_allocation_that_stays_pending_with_its_disk_has_met_its_claim(world, nomad):
    nomad.add_node("n1", "i-1")
    nomad.add_volume("slow", "vol-1")  # its own name, since the server keeps other tests' allocations
    never_renders = {"DestPath": "local/x", "EmbeddedTmpl": '{{ with nomadVar "nomad/jobs" }}{{ end }}'}
    job = nomad.submit("slow", "n1", Templates=[never_renders])
    shell = StoreShell(world, nomad, plugin_id=nomad.plugin_id)
    until(lambda: shell.inventory().volumes["vol-1"].claims == [Claim("i-1", "n1", job)], "a claim that is met")
    [allocation] = nomad.call("GET", f"/v1/job/{job}/allocations?namespace={NAMESPACE}")
    assert allocation["ClientStatus"] == "pending"
    nomad.release("slow", "n1")


def test_nomad_shows_twins_in_any_namespace_but_no_sign_of_secrets(world, nomad):
    nomad.add_volume("data", "vol-1", NAMESPACE, Secrets={"key": "value"})
    nomad.add_volume("data", "vol-1", "other")
    assert not nomad.call("GET", f"/v1/volume/csi/data?namespace={NAMESPACE}").get("Secrets")
    volume = StoreShell(world, nomad, plugin_id=nomad.plugin_id).some("vol-1").volumes["vol-1"]
    assert volume.name == "data" and volume.twin_name in ("other/data", f"{NAMESPACE}/data")


def test_a_namespace_that_the_token_cannot_read_is_not_left_out(world, nomad):
    nomad.add_volume("data", "vol-1", NAMESPACE)
    nomad.add_volume("data", "vol-1", "hidden")
    nomad.add_volume("more", "vol-2", "hidden")
    nomad.rotate_token({"read", "narrow inventory"})
    shell = StoreShell(world, nomad, plugin_id=nomad.plugin_id)
    assert list(shell.inventory().volumes) == ["vol-1", "vol-2"]
    assert 'namespace "hidden"' in problem(shell, "vol-1")


def test_nomad_refuses_a_token_that_lacks_any_one_rule(world, nomad):
    nomad.add_volume("data")
    rules = ['plugin { policy = "read" }', 'node { policy = "read" }',
             'namespace "*" { capabilities = ["csi-read-volume"] }']
    for number, lacking in enumerate(rules):
        name = f"{nomad.plugin_id}-{number}"
        nomad.call("POST", f"/v1/acl/policy/{name}",
                   {"Name": name, "Rules": "\n".join(rule for rule in rules if rule != lacking)})
        nomad.token_file.write_text(
            nomad.call("POST", "/v1/acl/token", {"Type": "client", "Policies": [name]})["SecretID"])
        assert lacking in problem(StoreShell(world, nomad, plugin_id=nomad.plugin_id))


def test_kubernetes_refuses_a_token_that_may_list_only_some_of_a_kind(world, kubernetes):
    kubernetes.add_volume("data")
    shell = StoreShell(world, kubernetes)
    account = json.loads(base64.urlsafe_b64decode(kubernetes.token.split(".")[1] + "=="))["sub"]
    for narrowed in LISTS:
        kubernetes.call("PATCH", f"{ALL_RBAC}/clusterroles/{account.split(':')[-1]}", {"rules": [
            {"apiGroups": ["", "storage.k8s.io"], "resources": [resource], "verbs": ["list"],
             "resourceNames": ["data"] * (resource == narrowed)} for resource in LISTS]})
        until(lambda: f'"list" on the resource "{narrowed}"' in str(shell.do(f"inventory {kubernetes.plugin}")[1]))


def test_a_claim_that_moves_to_a_page_already_read_is_still_seen(world, kubernetes):
    kubernetes.add_volume("data")
    for number in range(21):
        kubernetes.set_in_use(f"n{number:02}", *["data"] * (number == 20))

    def move_the_claim(request):
        if "continue" in request.query:
            kubernetes.set_in_use("n00", "data")
            kubernetes.set_in_use("n20")

    shell = StoreShell(world, kubernetes, **Relay(world, kubernetes, move_the_claim).flags)
    for node in "n20", "n00":
        assert [claim.node_name for claim in shell.inventory().volumes["data"].claims] == [node]
