"""Reading volumes, claims and nodes from the fake servers, and never a part of them."""
import pytest
from harness.fake_api import response
from harness.inventory_contract import AttachmentContract, InventoryContract
from harness.store import NAMESPACE
from harness.store_shell import Claim, StoreShell, reason
from harness.system import until


class TestContract(InventoryContract, AttachmentContract):
    pass


def fill(store, volumes, claimed):
    store.add_node("n1", "i-1")
    for number in range(volumes):
        store.add_volume(f"v{number}")
    for number in range(claimed):
        store.claim(f"v{number}", "n1")


def problem(world, store, wanted=""):
    return reason(StoreShell(world, store).do(f"inventory {store.plugin} {wanted}"))


@pytest.mark.parametrize("answer", [response(500), response(410), response(404), response(200, {}),
                                    response(200, [{}]), response(200, [1] * 9)[:-4]])
def test_a_fault_in_any_answer_fails_the_read(world, store, answer):
    fill(store, 250, 1)
    shell = StoreShell(world, store)
    shell.inventory()
    for spared in range(len(store.requests)):
        store.answer_with(answer, after=spared)
        reason(shell.do(f"inventory {store.plugin}"))
    assert len(shell.inventory().volumes) == 250


def test_an_expired_page_is_not_followed_into_another_moment(world, kubernetes):
    fill(kubernetes, 250, 1)
    kubernetes.fail(410, {"kind": "Status", "reason": "Expired", "message": "too old",
                          "metadata": {"continue": "inconsistent"}}, after=1)
    assert "HTTP 410: too old" in problem(world, kubernetes)
    assert len(kubernetes.requests) == 2


@pytest.mark.parametrize("times", [3, 4])
def test_a_busy_server_is_asked_again_three_times(world, kubernetes, times):
    fill(kubernetes, 250, 1)
    kubernetes.fail(429, "", ["Retry-After: 1"], times, after=1)
    shell = StoreShell(world, kubernetes)
    if times == 3:
        assert len(shell.inventory().volumes) == 250
    else:
        assert "HTTP 429" in reason(shell.do(f"inventory {kubernetes.plugin}"))


def test_a_page_that_never_comes_is_asked_for_again(world, store):
    fill(store, 250, 1)
    store.answer_with(b"", close=False, after=3)
    assert len(StoreShell(world, store).inventory().volumes) == 250


def test_no_other_read_waits_for_a_listing(world, store):
    fill(store, 10000, 1000)
    shell = StoreShell(world, store)
    shell.send(f"inventory {store.plugin}\n" * 3
               + f"inventory {store.plugin} v7\nsome {store.plugin} v1 v2\nnodes {store.plugin}")
    sizes = [len(shell.event()[2]) for _ in range(6)]
    assert sorted(sizes) == [0, 1, 2, 10000, 10000, 10000] and sizes[-1] == 10000


def test_a_cancelled_read_asks_nothing_more_and_gives_way(world, store):
    fill(store, 250, 1)
    shell = StoreShell(world, store)
    whole, requests = shell.inventory(), len(store.requests)
    store.freeze()
    shell.send(f"inventory {store.plugin}\ninventory {store.plugin}")
    until(lambda: len(store.requests) == requests + 1)
    assert shell.do("cancel") == ["cancelled"]
    store.thaw()
    assert shell.inventory() == whole
    assert len(store.requests) == 2 * requests + 1


def test_the_nodes_alone_take_one_request(world, store):
    fill(store, 3, 3)
    shell = StoreShell(world, store, plugin_id=getattr(store, "plugin_id", None))
    assert shell.nodes().nodes == {"n1" if store.kind == "kubernetes" else "i-1": "i-1"}
    assert len(store.requests) == 1


def test_nomad_is_asked_only_about_the_few_volumes_wanted(world, nomad):
    fill(nomad, 400, 400)
    assert list(StoreShell(world, nomad).some("v1", "v399").volumes) == ["v1", "v399"]
    assert sorted(request.path for request in nomad.requests if request.path.startswith("/v1/volume")) == [
        "/v1/volume/csi/v1", "/v1/volume/csi/v399", "/v1/volumes"]


def test_a_nomad_volume_with_no_external_id_goes_by_its_name(world, nomad):
    nomad.add_volume("data")
    nomad.volumes[NAMESPACE, "data"]["ExternalID"] = ""
    assert list(StoreShell(world, nomad).some("data").volumes) == ["data"]


def test_a_role_that_cannot_list_drivers_does_once_there_is_an_attachment(world, kubernetes):
    fill(kubernetes, 1, 0)
    kubernetes.fail(403, {"kind": "Status", "message": 'User cannot list resource "csidrivers"'},
                    times=2, path="/apis/storage.k8s.io/v1/csidrivers")
    assert '"list" on the resource "csidrivers"' in problem(world, kubernetes)
    holder = kubernetes.claim("v0", "n1")
    assert StoreShell(world, kubernetes).inventory().volumes["v0"].claims == [Claim("i-1", "n1", holder, attached=True)]


def test_an_attachment_that_is_being_deleted_is_not_in_use(world, kubernetes):
    fill(kubernetes, 1, 0)
    kubernetes.set_in_use("n1", "v0")
    holder = kubernetes.claim("v0", "n1", deletionTimestamp="2020-01-01T00:00:00Z")
    [claim] = StoreShell(world, kubernetes).inventory().volumes["v0"].claims
    assert claim._replace(command=None) == Claim("i-1", "n1", holder, stale=True, in_use=False, command=None)


def test_a_volume_keeps_each_of_many_claims(world, store):
    store.add_volume("data", multi_node=True)
    nodes = [f"n{number}" for number in range(9)]
    for node in nodes:
        store.add_node(node)
        store.claim("data", node)
    assert sorted(claim.node for claim in StoreShell(world, store).some("data").volumes["data"].claims) == nodes


def test_waiting_reads_are_bounded_and_dropped_at_the_close(world, store):
    store.freeze()
    shell = StoreShell(world, store)
    shell.send("event data text" + f"\ninventory {store.plugin} v" * 259)
    assert "too many reads" in reason(shell.event())


def test_nomad_is_asked_only_about_claimed_volumes(world, nomad):
    fill(nomad, 400, 3)
    assert len(StoreShell(world, nomad).inventory().volumes) == 400
    assert sum(request.path.startswith("/v1/volume/") for request in nomad.requests) == 3


def test_nomad_plugins_that_share_a_name_need_an_id(world, nomad):
    nomad.other_plugins = {"twin": nomad.plugin, "alien": "another.driver"}
    assert "--plugin-id" in problem(world, nomad)
    assert StoreShell(world, nomad, plugin_id="sim").inventory().volumes == {}
    shell = StoreShell(world, nomad, plugin_id="alien")
    assert "another driver" in reason(shell.do(f"inventory {nomad.plugin}"))


def test_a_name_in_two_namespaces_is_ambiguous(world, nomad):
    nomad.add_volume("data", "vol-1", "a")
    nomad.add_volume("data", "vol-2", "b")
    assert "several volumes" in problem(world, nomad, "data")


@pytest.mark.parametrize("events, is_unmet", [(["Received"], True), (["Received", "Task Setup"], False)])
def test_a_pending_allocation_has_its_disk_once_a_task_is_set_up(world, nomad, events, is_unmet):
    nomad.add_node("n1", "i-1")
    nomad.add_volume("data", "vol-1")
    holder = nomad.claim("data", "n1", attached=False)
    nomad.volumes[NAMESPACE, "data"]["Allocations"][0]["TaskStates"] = {
        "later": {"Events": [{"Type": "Received"}]}, "first": {"Events": [{"Type": each} for each in events]}}
    assert StoreShell(world, nomad).inventory().volumes["vol-1"].claims == [Claim("i-1", "n1", holder, pending=is_unmet)]


def test_what_an_allocations_status_means(world, nomad):
    nomad.add_node("n1", "i-1")
    nomad.add_volume("my data", "vol-1")
    shell = StoreShell(world, nomad)
    command = "nomad system gc"
    for status, age, facts in [("pending", 700, {"pending": True}), ("complete", 5, {"in_use": False}),
                               ("complete", 500, {"in_use": False, "command": command}),
                               ("lost", 5, {"stale": True, "in_use": False, "command": command})]:
        holder = nomad.claim("my data", "n1", status=status, age=age)
        assert shell.inventory().volumes["vol-1"].claims == [Claim("i-1", "n1", holder, **facts)]
    nomad.volumes[NAMESPACE, "my data"]["Allocations"].clear()
    [collected] = shell.inventory().volumes["vol-1"].claims
    assert (collected.node, collected.command) == ("", "nomad system gc")


def test_an_old_attachment_on_a_deleted_node_is_stale(world, kubernetes):
    kubernetes.add_volume("data")
    holder = kubernetes.claim("data", "gone", deletionTimestamp="2020-01-01T00:00:00Z")
    assert StoreShell(world, kubernetes).inventory().volumes["data"].claims == [
        Claim("", "gone", holder, stale=True, in_use=False, command=(
            f"""kubectl patch volumeattachment {holder} --type=merge -p '{{"metadata":{{"finalizers":null}}}}'"""))]


def test_an_attachment_of_no_known_volume_fails(world, kubernetes):
    kubernetes.add_volume("data")
    kubernetes.claim("data", "n1", name="made-by-hand")
    assert StoreShell(world, kubernetes).some("other").volumes == {}
    kubernetes.delete_volume("data")
    assert "nothing says which volume" in problem(world, kubernetes)


def test_a_refused_event_is_logged(world, kubernetes):
    kubernetes.deny("events")
    shell = StoreShell(world, kubernetes)
    shell.send("event data text")
    until(lambda: "lacks the RBAC verb" in shell.log.read_text())
