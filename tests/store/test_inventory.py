"""Reading volumes, claims and nodes from the fake servers, and never a part of them."""
import pytest
from harness.fake_api import response
from harness.fake_inventories import node_uuid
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
    fill(kubernetes, 150, 1)
    kubernetes.fail(410, {"kind": "Status", "reason": "Expired", "message": "too old",
                          "metadata": {"continue": "inconsistent"}}, after=1)
    assert "HTTP 410: too old" in problem(world, kubernetes)
    assert len(kubernetes.requests) == 2


@pytest.mark.parametrize("times", [3, 4])
def test_a_busy_server_is_asked_again_three_times(world, kubernetes, times):
    fill(kubernetes, 150, 1)
    kubernetes.fail(429, "", ["Retry-After: 1"], times, after=1)
    shell = StoreShell(world, kubernetes)
    if times == 3:
        assert len(shell.inventory().volumes) == 150
    else:
        assert "HTTP 429" in reason(shell.do(f"inventory {kubernetes.plugin}"))


def test_a_lookup_does_not_wait_for_a_listing(world, store):
    fill(store, 10000, 1000)
    shell = StoreShell(world, store)
    shell.send(f"inventory {store.plugin}\n" * 2 + f"inventory {store.plugin} v7")
    sizes = [len(shell.event()[2]) for _ in range(3)]
    assert sorted(sizes) == [1, 10000, 10000] and sizes[2] != 1


def test_waiting_reads_are_bounded_and_dropped_at_the_close(world, store):
    store.freeze()
    shell = StoreShell(world, store)
    shell.send("event data text" + f"\ninventory {store.plugin} v" * 261)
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
    command = f"nomad volume detach -namespace={NAMESPACE} 'my data' {node_uuid('n1')}"
    for status, age, facts in [("pending", 700, {"pending": True}), ("complete", 500, {}),
                               ("lost", 700, {"stale": True, "command": command})]:
        holder = nomad.claim("my data", "n1", status=status, age=age)
        assert shell.inventory().volumes["vol-1"].claims == [Claim("i-1", "n1", holder, **facts)]
    nomad.volumes[NAMESPACE, "my data"]["Allocations"].clear()
    [collected] = shell.inventory().volumes["vol-1"].claims
    assert (collected.node, collected.command) == ("", "nomad system gc")


def test_an_old_attachment_on_a_deleted_node_is_stale(world, kubernetes):
    kubernetes.add_volume("data")
    holder = kubernetes.claim("data", "gone", deletionTimestamp="2020-01-01T00:00:00Z")
    assert StoreShell(world, kubernetes).inventory().volumes["data"].claims == [
        Claim("", "gone", holder, stale=True, command=f"kubectl delete volumeattachment {holder}")]


def test_an_attachment_of_no_known_volume_fails(world, kubernetes):
    kubernetes.add_volume("data")
    kubernetes.claim("data", "n1", name="made-by-hand")
    kubernetes.delete_volume("data")
    assert "nothing says which volume" in problem(world, kubernetes)


def test_a_refused_event_is_logged(world, kubernetes):
    kubernetes.deny("events")
    shell = StoreShell(world, kubernetes)
    shell.send("event data text")
    until(lambda: "lacks the RBAC verb" in shell.log.read_text())
