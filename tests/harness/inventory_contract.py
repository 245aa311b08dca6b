"""What holds of every store's inventory. The fakes' suite and the real servers' import these."""
import pytest

from .store import NAMESPACE
from .store_shell import Claim, StoreShell, reason
from .system import until


class InventoryContract:
    @pytest.fixture
    def shell(self, world, store):
        return StoreShell(world, store, plugin_id=getattr(store, "plugin_id", None))

    def test_volumes_are_paged_and_sorted(self, shell, store):
        for number in range(210):
            store.add_volume(f"v{number}", f"/disks/{number}")
        assert list(shell.inventory().volumes) == [f"/disks/{number}" for number in range(210)]

    def test_one_volume_is_found_by_id_before_name(self, shell, store):
        odd = 'odd `"\\& é'
        for name, id in ("a", "b"), ("b", "/c/d"), ("e", "/c/d"), ("f", odd):
            store.add_volume(name, id)
        for wanted, found in [("a", ["b"]), ("b", ["b"]), ("/c/d", ["/c/d"]), ("e", ["/c/d"]),
                              (odd, [odd]), ("none", [])]:
            assert list(shell.inventory(wanted).volumes) == found

    @pytest.mark.parametrize("unknown", [[], ["odd`"], [f"none-{number}" for number in range(20)]])
    def test_some_volumes_are_read_by_id_alone(self, shell, store, unknown):
        for name in "abc":
            store.add_volume(name, f"/disks/{name}")
        assert list(shell.some("/disks/c", "b", "/disks/a", "/disks/c", *unknown).volumes) == ["/disks/a", "/disks/c"]
        assert shell.some(*unknown).volumes == {}

    def test_twins_and_access_modes(self, shell, store):
        store.add_volume("alone", "vol-1")
        store.add_volume("first", "vol-2", multi_node=True)
        store.add_volume("second", "vol-2")
        alone, twins = shell.some("vol-1", "vol-2").volumes.values()
        assert (alone.twin_name, alone.multi_node, twins.multi_node) == ("", False, True)
        for volume in twins, shell.inventory().volumes["vol-2"]:
            assert {volume.name, volume.twin_name} == {"first", "second"}
        for name, other in ("first", "second"), ("second", "first"):
            [found] = shell.inventory(name).volumes.values()
            assert (found.name, found.twin_name, found.multi_node) == (name, other, True)

    def test_ids_that_differ_only_in_case_are_claimed_anywhere(self, shell, store):
        alike, distinct = ["vol-a.1", "VOL-A.1", "pool/B", "Pool/b"], ["vol-a-1", "my-vol-a.1", "other/b"]
        for number, id in enumerate(alike + distinct):
            store.add_volume(f"v{number}", id)
        volumes = shell.inventory().volumes
        assert {id for id, volume in volumes.items() if volume.claims} == set(alike)
        for id, volume in volumes.items():
            for read in (shell.some(id), shell.some(id, "odd`"), shell.inventory(id),
                         shell.inventory(volume.name)):
                assert {id: each.claims for id, each in read.volumes.items()} == {id: volume.claims}

    def test_a_refusal_names_the_permission(self, world, store):
        store.deny("inventory")
        expected = {"nomad": 'plugin { policy = "read" }',
                    "kubernetes": '"list" on the resource "persistentvolumes"'}[store.kind]
        assert expected in reason(StoreShell(world, store).do(f"inventory {store.plugin}"))

    def test_a_plugin_that_matches_nothing_fails(self, world, store):
        store.add_volume("data")
        assert "has no" in reason(StoreShell(world, store).do("inventory other"))
        assert "has no" in reason(StoreShell(world, store, plugin_id="other").do("inventory "))

    def test_a_claim_comes_and_goes(self, shell, store):
        store.add_node("n1", "i-1")
        store.add_volume("data", "vol-1")
        store.add_volume("twin", "vol-1")
        holder = store.claim("data", "n1")
        for wanted in "", "vol-1", "twin":
            inventory = shell.inventory(wanted)
            assert inventory.nodes == {"n1": "i-1"}
            assert inventory.volumes["vol-1"].claims == [Claim("i-1", "n1", holder, attached=True)]
        assert shell.some("vol-1").volumes["vol-1"].claims == inventory.volumes["vol-1"].claims
        assert list(shell.nodes().nodes.values()) == ["i-1"] and shell.nodes().volumes == {}
        store.release("data", "n1")
        assert shell.inventory("vol-1").volumes["vol-1"].claims == []
        store.delete_node("n1")
        assert shell.inventory().nodes == {}


class AttachmentContract:
    @pytest.fixture
    def claims(self, world, kubernetes):
        kubernetes.add_node("n1", "i-1")
        kubernetes.add_volume("data", "vol-1")
        shell = StoreShell(world, kubernetes)

        def read(wanted=""):
            volume = shell.inventory(wanted).volumes["vol-1"]
            assert shell.some("vol-1").volumes == {"vol-1": volume}
            return volume.claims

        return read

    def test_a_volume_names_its_secret(self, world, kubernetes):
        kubernetes.add_volume("own", secret="key")
        kubernetes.add_volume("plain")
        volumes = StoreShell(world, kubernetes).inventory().volumes
        assert [volume.secret for volume in volumes.values()] == [f"{NAMESPACE}/key", ""]

    @pytest.mark.parametrize("required", [True, False])
    def test_a_driver_that_needs_no_attach_may_have_its_disks_anywhere(self, claims, kubernetes, required):
        kubernetes.add_driver(attach_required=required)
        guard = Claim("", "", "a CSIDriver with attachRequired: false", in_use=False)
        assert claims() == ([] if required else [guard])

    def test_a_volume_in_use_is_claimed_even_with_no_attachment(self, claims, kubernetes):
        holder = kubernetes.claim("data", "n1", attached=False)
        assert claims(f"{NAMESPACE}/data-claim") == [Claim("i-1", "n1", holder, pending=True)]
        kubernetes.set_in_use("n1", "data")
        assert claims() == [Claim("i-1", "n1", holder, pending=True)]
        kubernetes.release("data", "n1")
        assert claims() == [Claim("i-1", "n1", "")]

    def test_an_attachment_outlives_its_persistent_volume(self, claims, kubernetes):
        expected = [Claim("i-1", "n1", kubernetes.claim("data", "n1"), attached=True)]
        kubernetes.delete_volume("data")
        assert claims("vol-1") == expected
        kubernetes.add_volume("again", "vol-1")
        kubernetes.add_volume("data", "vol-2")
        assert claims() == claims("again") == expected

    def test_an_inline_attachment_on_a_deleted_node(self, claims, kubernetes):
        holder = kubernetes.claim("data", "n1", inline=True,
                                  annotations={"csi.alpha.kubernetes.io/node-id": "i-0"})
        old = Claim("i-0", "n1", holder, attached=True)
        assert claims() == [Claim("i-1", "n1", holder), old]
        kubernetes.delete_volume("data")
        kubernetes.delete_node("n1")
        assert claims() == [old._replace(command=f"kubectl delete volumeattachment {holder}")]

    def test_an_in_tree_disk_may_be_in_use_anywhere(self, world, kubernetes):
        kubernetes.plugin = "ebs.csi.aws.com"
        kubernetes.add_node("n1", "i-1")
        kubernetes.add_volume("old", "vol-1", {"awsElasticBlockStore": {"volumeID": "aws://z/vol-1"}})
        kubernetes.add_volume("twin", "vol-1")
        kubernetes.add_volume("alien", "d", {"gcePersistentDisk": {"pdName": "d"}})
        shell = StoreShell(world, kubernetes)
        assert list(shell.inventory().volumes) == ["vol-1"]
        assert shell.inventory("twin").volumes["vol-1"].claims == [
            Claim("", "", "an in-tree PersistentVolume", in_use=False)]
        assert shell.some("vol-1") == shell.inventory()

    def test_ids_that_may_name_one_disk_are_claimed_anywhere(self, world, kubernetes):
        kubernetes.plugin = "pd.csi.storage.gke.io"
        kubernetes.add_node("n1", "i-1")
        migrated = "projects/UNSPECIFIED/zones/z/disks/a"
        kubernetes.add_volume("old", migrated, {"gcePersistentDisk": {"pdName": "a"}},
                              labels={"topology.kubernetes.io/zone": "z"})
        alike = ["projects/p/zones/z/disks/a", "/groups/g/disks/b", "/groups/G/Disks/B"]
        distinct = ["/groups/h/disks/b", "projects/p/zones/z/disks/c", "pool/a"]
        for number, id in enumerate(alike + distinct):
            kubernetes.add_volume(f"v{number}", id)
        shell = StoreShell(world, kubernetes)
        volumes = shell.inventory().volumes
        assert {id for id, volume in volumes.items() if volume.claims} == {migrated, *alike}
        for id, volume in volumes.items():
            assert shell.some(id).volumes == {id: volume}

    def test_an_event_is_posted(self, world, kubernetes):
        kubernetes.add_volume("data")
        shell = StoreShell(world, kubernetes)
        shell.send("event data it worked\nevent data it failed")
        until(lambda: len(kubernetes.events()) == 2)
        assert sorted(kubernetes.events()) == [("data", "Normal", "it worked"),
                                               ("data", "Warning", "it failed")]
