"""Reading volumes, claims and nodes from a real Nomad server and a real kube-apiserver."""
from harness.inventory_contract import AttachmentContract, InventoryContract
from harness.store import NAMESPACE
from harness.store_shell import StoreShell, reason


class TestContract(InventoryContract, AttachmentContract):
    pass


def test_namespaces_whose_names_sort_two_ways(world, nomad):
    for namespace in "a", "a-b":
        for number in range(210):
            nomad.add_volume(f"v{number}", f"{namespace}-{number}", namespace)
    assert len(StoreShell(world, nomad, plugin_id=nomad.plugin_id).inventory().volumes) == 420


def test_a_namespace_that_the_token_cannot_read_is_not_left_out(world, nomad):
    nomad.add_volume("data", "vol-1", NAMESPACE)
    nomad.add_volume("data", "vol-1", "hidden")
    nomad.add_volume("more", "vol-2", "hidden")
    nomad.rotate_token({"read", "narrow inventory"})
    shell = StoreShell(world, nomad, plugin_id=nomad.plugin_id)
    assert list(shell.inventory().volumes) == ["vol-1", "vol-2"]
    assert 'namespace "hidden"' in reason(shell.do(f"inventory {nomad.plugin} vol-1"))
