"""Repair against real servers. On Kubernetes the test plays the attacher; Nomad makes its own calls."""
import shlex

import pytest
import yaml
from harness import csi
from harness.fleet import Fleet
from harness.mux import run
from harness.real_kubernetes import ALL_RBAC
from harness.real_nomad_front import NomadFront
from harness.sim_driver import SimDriver
from harness.system import ROOT, replace, until

ATTACH_OLD, ATTACH_NEW = csi.publish("vol", "i-1"), csi.publish("vol", "i-2")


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


def assert_left_alone(front, driver, outcome):
    answer = front.call(ATTACH_NEW)
    assert answer[:2] == driver.client.call(ATTACH_NEW)[:2] and answer.code != "OK"
    assert driver.attachments() == {"vol": "i-1"}
    assert front.metric(f'repairs_total{{outcome="{outcome}"}}') == 1


@pytest.mark.parametrize("like, outcome", [(None, "mended"), ("ebs", "mended_unchecked")],
                         ids=["a driver that lists", "ebs"])
def test_a_pod_gets_the_disk_that_was_left_behind(world, kubernetes, fleet, stopwatch, like, outcome):
    driver, state = SimDriver(world, like), world.mkdir("state")
    first = fleet.front(driver, state_dir=state, repair="cluster")
    attach_to_old(kubernetes, first)
    until(lambda: (state / "attachments").exists(), "the lead to be saved")
    until(lambda: '"items":[]' in kubernetes.record(), "the entry to be struck out")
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
    front = fleet.front(driver, audit_interval="200ms")
    attach_to_old(kubernetes, front)
    move_with_no_detach(kubernetes)
    assert front.call(ATTACH_NEW).code != "OK"
    front.logged("audit", count=len(front.lines("audit")) + 3)
    assert (driver.attachments(), kubernetes.events()) == ({"vol": "i-1"}, [])
    [suspect] = front.status()["suspects"]
    assert suspect["command"].startswith("csimux detach vol i-1")
    command = [*shlex.split(suspect["command"])[1:], "--yes"]
    assert "on node new; it takes --force" in run(*command).stderr  # the waiting pod's own claim
    done = run(*command, "--force")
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
    fleet.front(driver, repair="any").call(ATTACH_NEW).ok()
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


def test_the_example_manifests_roles_are_enough(world, kubernetes, fleet):
    for each in yaml.safe_load_all((ROOT / "docs/examples/kubernetes/front.yaml").read_text()):
        if each["metadata"]["name"] == "csimux":  # its roles and its ledger, without the sidecars'
            group = "/api/v1" if each["kind"] == "ConfigMap" else ALL_RBAC
            scope = "" if each["kind"].startswith("Cluster") else "/namespaces/kube-system"
            kubernetes.call("POST", f"{group}{scope}/{each['kind'].lower()}s", each)
    accounts = "/api/v1/namespaces/kube-system/serviceaccounts"
    kubernetes.call("POST", accounts, {"metadata": {"name": "csi-front"}})
    replace(kubernetes.token_file,
            kubernetes.call("POST", f"{accounts}/csi-front/token", {})["status"]["token"])
    driver = SimDriver(world)
    front = fleet.front(driver, repair="cluster", ledger="kube-system/csimux")
    until(lambda: run("audit", "--listen", front.endpoint).returncode == 0, "a clean audit")
    attach_to_old(kubernetes, front)
    move_with_no_detach(kubernetes)
    front.call(ATTACH_NEW).ok()
    assert until(kubernetes.events, "the Event")[0][:2] == ("data", "Normal")


def under_nomad(world, nomad, driver):
    """The front, and the names of the nodes `i-1` and `i-2`, once a job has the volume on the first."""
    old, new = f"old-{nomad.plugin_id}", f"new-{nomad.plugin_id}"
    front = NomadFront(world, nomad, driver, {old: "i-1", new: "i-2"}, repair="cluster")
    nomad.add_volume("data", "vol")
    nomad.claim("data", old)
    return front, old, new


def test_a_job_gets_the_disk_whose_detach_nomad_skipped(world, nomad, stopwatch):
    driver = SimDriver(world, "ebs")
    front, old, new = under_nomad(world, nomad, driver)
    front.stop()
    nomad.release("data", old)
    assert driver.attachments() == {"vol": "i-1"}

    front.start()
    with stopwatch("from a job's submission to its running, with a repair, on Nomad with ebs"):
        nomad.claim("data", new)
    assert driver.attachments() == {"vol": "i-2"}
    [repair] = until(front.repairs, "the repair's line")
    assert (repair["node_name"], repair["outcome"]) == (old, "mended_unchecked")
    nomad.release("data", new)


def test_an_ended_allocation_holds_up_no_repair_and_a_running_one_does(world, nomad, stopwatch):
    driver = SimDriver(world)
    front, old, new = under_nomad(world, nomad, driver)
    driver.client.call(csi.unpublish("vol", "i-1")).ok()
    driver.attach("vol", "i-2")
    with stopwatch("from an allocation's stop to its successor's running, with a repair, on Nomad"):
        nomad.replace_claim("data")
    assert driver.attachments() == {"vol": "i-1"}
    [repair] = until(front.repairs, "the repair's line")
    assert (repair["node_name"], repair["outcome"]) == (new, "mended")

    # Nomad guards a volume by its name, so under a second one it asks for a disk that is in use.
    nomad.add_volume("twin", "vol")
    nomad.submit_claim("twin", new)
    stopped = until(lambda: front.repairs()[1:], "the second repair to stop")[0]
    assert (stopped["outcome"], driver.attachments()) == ("claimed", {"vol": "i-1"})
    nomad.release("data", old)
    nomad.release("twin", new)
