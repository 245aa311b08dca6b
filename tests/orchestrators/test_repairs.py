"""Repair against a real kube-apiserver, with the test as the attacher. tests/nomad has Nomad's cases."""
import shlex

import pytest
import yaml
from harness import csi, programs
from harness.fleet import Fleet
from harness.mux import SANITIZED, run
from harness.real_kubernetes import ALL_RBAC
from harness.repairs import ATTACH_NEW, ATTACH_OLD, assert_left_alone
from harness.sim_driver import SimDriver
from harness.system import ROOT, replace, until


@pytest.fixture
def fleet(world, kubernetes):
    """The volume `data` is `vol` to the driver, and the nodes `old` and `new` are `i-1` and `i-2`."""
    kubernetes.add_node("old", "i-1")
    kubernetes.add_node("new", "i-2")
    kubernetes.add_volume("data", "vol")
    return Fleet(world, kubernetes)


def attach_to_old(kubernetes, front):
    kubernetes.claim("data", "old", attached=False)
    front.call(ATTACH_OLD).ok()
    kubernetes.claim("data", "old")


def move_with_no_detach(kubernetes):
    kubernetes.release("data", "old")
    kubernetes.claim("data", "new", attached=False)


@pytest.mark.parametrize("like, outcome", [(None, "mended"), ("ebs", "mended_unchecked")],
                         ids=["a driver that lists", "ebs"])
def test_a_pod_gets_the_disk_that_was_left_behind(world, kubernetes, fleet, stopwatch, like, outcome):
    driver, state = SimDriver(world, like), world.mkdir("state")
    first = fleet.front(driver, state_dir=state, repair="cluster")
    attach_to_old(kubernetes, first)
    until(lambda: (state / "attachments").exists(), "the lead to be saved")
    until(lambda: '"ids"' not in kubernetes.record(), "the entry to be struck out")
    first.kill()
    move_with_no_detach(kubernetes)
    front = fleet.front(driver, state_dir=state, repair="cluster")
    with stopwatch("from the attacher's call to the disk, with a repair"):
        front.call(ATTACH_NEW).ok()
    assert driver.attachments() == {"vol": "i-2"}
    front.logged("repair", volume="vol", node="i-1", node_name="old", outcome=outcome)
    [(volume, kind, text)] = until(kubernetes.events, "the Event")
    assert (volume, kind) == ("data", "Normal") and "vol on node old: detached" in text


@pytest.mark.parametrize("like", [None, "ebs"], ids=["a driver that lists", "ebs"])
def test_with_repair_off_the_command_is_given_and_frees_the_disk(world, kubernetes, fleet, like):
    driver = SimDriver(world, like)
    front = fleet.front(driver, repair="off", audit_interval="200ms")
    attach_to_old(kubernetes, front)
    move_with_no_detach(kubernetes)
    assert front.call(ATTACH_NEW).code != "OK"
    front.logged("audit", count=len(front.lines("audit")) + 3)
    assert (driver.attachments(), kubernetes.events()) == ({"vol": "i-1"}, [])
    [suspect] = front.status()["suspects"]
    assert suspect["command"].startswith("csimux detach vol i-1")
    done = run(*shlex.split(suspect["command"])[1:], "--yes")  # the waiting pod's claim takes no --force
    assert done.returncode == 0, done.stderr
    front.call(ATTACH_NEW).ok()


def test_a_deleted_nodes_disk_is_reported_by_cluster_and_mended_by_any(world, kubernetes, fleet):
    driver = SimDriver(world)
    front = fleet.front(driver, repair="cluster")
    attach_to_old(kubernetes, front)
    kubernetes.delete_node("old")
    move_with_no_detach(kubernetes)
    assert_left_alone(front, driver, "foreign_node")
    done = run("audit", "--listen", front.endpoint)
    assert done.returncode == 1 and "csimux detach vol i-1" in done.stdout
    # A repair gives way to another front's attach, while that is on record or is news to its own front.
    front.stop()
    bolder = fleet.front(driver, repair="any")
    bolder.wait_metric("ledger_reachable", 1)
    bolder.call(ATTACH_NEW).ok()
    assert driver.attachments() == {"vol": "i-2"}


def test_two_audits_free_a_disk_that_no_pod_wants(world, kubernetes, fleet):
    driver = SimDriver(world)
    front = fleet.front(driver, repair="cluster", audit_interval="200ms")
    attach_to_old(kubernetes, front)
    front.logged("audit", count=len(front.lines("audit")) + 3)
    assert driver.attachments() == {"vol": "i-1"}
    kubernetes.release("data", "old")
    front.logged("repair", trigger="two audits in a row", outcome="mended")
    assert driver.attachments() == {}


@pytest.mark.parametrize("case, outcome", [
    ("attachment", "claimed"), ("in use", "claimed"), ("unregistered", "not_registered"),
    ("no permission", "could_not_read"), ("another plugin", "could_not_read")])
def test_never_detached(world, kubernetes, fleet, case, outcome):
    driver = SimDriver(world, plugin="another.csi.test" if case == "another plugin" else csi.PLUGIN)
    driver.attach("vol", "i-1")
    if case == "unregistered":
        kubernetes.delete_volume("data")
    else:
        kubernetes.claim("data", "new", attached=False)
    if case == "attachment":
        kubernetes.claim("data", "old")
    elif case == "in use":
        kubernetes.set_in_use("old", "data")
    elif case == "no permission":
        kubernetes.deny("inventory")
    front = fleet.front(driver, repair="any", audit_interval="200ms")
    assert_left_alone(front, driver, outcome)
    for _ in range(3):
        run("audit", "--listen", front.endpoint)
    assert driver.attachments() == {"vol": "i-1"}


def test_the_injected_roles_are_enough(world, kubernetes, fleet):
    name, controller = "csimux-ebs-csi-controller", (ROOT / "tests/inject/controllers/ebs.yaml").read_text()
    for each in yaml.safe_load_all(programs.run(SANITIZED, "inject", "--image=csimux", "--objects", stdin=controller)):
        group = "/api/v1" if each["apiVersion"] == "v1" else ALL_RBAC
        scope = "" if each["kind"].startswith("Cluster") else "/namespaces/kube-system"
        kubernetes.call("POST", f"{group}{scope}/{each['kind'].lower()}s", each)
    replace(kubernetes.token_file, kubernetes.call(
        "POST", f"/api/v1/namespaces/kube-system/serviceaccounts/{name}/token", {})["status"]["token"])
    driver = SimDriver(world)
    front = fleet.front(driver, repair="cluster", ledger=f"kube-system/{name}")
    until(lambda: run("audit", "--listen", front.endpoint).returncode == 0, "a clean audit")
    attach_to_old(kubernetes, front)
    move_with_no_detach(kubernetes)
    front.call(ATTACH_NEW).ok()
    assert until(kubernetes.events, "the Event")[0][:2] == ("data", "Normal")
