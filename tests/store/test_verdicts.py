"""`csimux why`, where there are claims. tests/nomad and tests/kubernetes run the orchestrators' commands."""
import json
import time

import pytest
from harness import csi
from harness.fleet import Site, wait_fenced
from harness.mux import NOTICE_FREEZES, run
from harness.repairs import ATTACH_NEW, ATTACH_OLD, ListingDriver, audit, found, run_as_printed, why
from harness.sim_driver import SimDriver
from harness.store import NAMESPACE
from harness.system import until

on_nomad = pytest.mark.parametrize("store", ["nomad"], indirect=True)
on_kubernetes = pytest.mark.parametrize("store", ["kubernetes"], indirect=True)
LONG_AGO = "2020-01-01T00:00:00Z"


def test_a_volume_that_is_well_by_any_name(world, cluster, fleet):
    driver = SimDriver(world)
    front = fleet.front(driver)
    driver.attach("vol", "i-1")
    cluster.claim("data", "old")
    for name in ["vol", "data"] + ["storage/data-claim"] * (cluster.kind == "kubernetes"):
        answer = why(front, name)
        assert (answer["verdict"], answer["volume"], answer["command"]) == ("ok", "vol", None)
        assert answer["where"] == "on node old (the driver says so)" and "on node old, which has it" in answer["wanted_by"]
    assert why(front, "nothing")["verdict"] == "unknown"
    driver.client.call(csi.unpublish("vol", "i-1")).ok()
    assert why(front)["verdict"] == "missing"
    cluster.add_volume("twin", "vol")
    cluster.release("data", "old")
    assert why(front)["verdict"] == "twins"


@pytest.mark.parametrize("like", [None, "ebs"])
def test_a_dangling_disk_is_freed_with_no_force_while_a_workload_waits(world, cluster, fleet, like):
    driver = SimDriver(world, like)
    front = fleet.front(driver, repair="off")
    front.call(ATTACH_OLD).ok()
    cluster.claim("data", "new", attached=False)
    assert front.call(ATTACH_NEW).code != "OK"
    answer = why(front)
    assert (answer["verdict"], answer["by_itself"]) == ("dangling", "nothing, with this --repair")
    assert "--force" not in answer["command"] and "on node new, which waits" in answer["wanted_by"]
    text = run("why", "data", "--listen", front.endpoint).stdout
    assert all(part in text for part in ("stuck: it was left on a node", answer["command"], "the driver failed an attach"))
    assert run_as_printed(answer["command"]).returncode == 0
    front.call(ATTACH_NEW).ok()
    cluster.claim("data", "new")
    answer = why(front)
    assert (answer["verdict"], [each["kind"] for each in answer["history"]]) == ("ok", ["fault", "manual", "recovery"])


def test_a_detach_that_ignores_its_node_still_takes_force(world, cluster, fleet):
    driver = SimDriver(world)
    driver.attach("vol", "i-1")
    cluster.claim("data", "new", attached=False)
    command = why(fleet.front(driver, driver_traits="whole-volume"))["command"]
    assert run_as_printed(command.replace(" --force", "")).returncode == 1
    assert (run_as_printed(command).returncode, driver.attachments()) == (0, {})


@on_nomad
def test_a_lost_client_is_named_long_before_the_next_audit(world, cluster, fleet):
    driver = SimDriver(world, "ebs")
    driver.attach("vol", "i-1")
    cluster.claim("data", "old")
    front = fleet.front(driver, audit_interval="1h")
    assert found(front) == (0, [])
    cluster.lose_node("old")
    answer = why(front)
    detach, release = answer["command"].split(" && ")
    assert (answer["verdict"], release) == ("node_lost", "nomad system gc")
    assert "sweep releases the claim within" in answer["by_itself"] and "machine is off" in answer["risk"]
    until(lambda: front.lines("finding", volume_name="data", node_name="old"), "the finding", patience=120)
    assert front.command("check", "--strict").returncode == 1
    assert detach.startswith("csimux detach vol i-1 ")
    done = run("detach", "data", "old", "--yes", "--listen", front.endpoint)
    assert (done.returncode, driver.attachments()) == (0, {}) and "has given up on data-job" in done.stderr


@on_nomad
def test_a_disconnected_client_has_no_remedy(world, cluster, fleet):
    cluster.claim("data", "old", status="unknown")
    answer = why(fleet.front(SimDriver(world, "ebs")))
    assert (answer["verdict"], answer["command"]) == ("node_lost", None) and "lost_after" in answer["by_itself"]


def test_a_name_with_no_id_is_never_sent(world, cluster, fleet):
    driver = ListingDriver(world, vol="i-1")
    cluster.claim("data", "gone")
    done = run("detach", "data", "gone", "--force", "--yes", "--listen", fleet.front(driver).endpoint)
    assert (done.returncode, driver.calls(csi.UNPUBLISH)) == (1, []) and "give that id" in done.stderr
    driver.places["vol"] = "gone"  # as with a driver that takes names for ids
    done = run("detach", "data", "gone", "--force", "--yes", "--listen", fleet.front(driver).endpoint)
    assert (done.returncode, driver.places) == (0, {"vol": None})


@on_kubernetes
@pytest.mark.parametrize("fault, metadata, verdict, command", [
    ("lose_node", {}, "node_lost", "kubectl taint node old node.kubernetes.io/out-of-service"),
    ("delete_node", {}, "node_lost", "kubectl delete volumeattachment"),
    ("delete_node", {"deletionTimestamp": LONG_AGO}, "node_lost", "kubectl patch volumeattachment"),
    ("lose_node", {"deletionTimestamp": LONG_AGO}, "node_lost", "kubectl patch volumeattachment"),
    (None, {"deletionTimestamp": LONG_AGO}, "claim_stuck", "csimux detach vol i-1")])
def test_an_attachment_that_will_not_go(world, cluster, fleet, fault, metadata, verdict, command):
    driver = SimDriver(world)
    driver.attach("vol", "i-1")
    cluster.claim("data", "old", creationTimestamp=LONG_AGO, annotations={"csi.alpha.kubernetes.io/node-id": "i-1"}, **metadata)
    cluster.set_in_use("new", "data")
    if fault:
        getattr(cluster, fault)("old")
    front = fleet.front(driver)
    answer = why(front)
    assert (answer["verdict"], answer["wanted_by"]) == (verdict, "a pod on node new, which waits for it")
    assert answer["command"].startswith(command) and ("finalizers" in answer["command"]) == bool(metadata)
    [finding] = audit(front)[1]["findings"]
    assert (finding["kind"], finding["command"]) == ("stale", answer["command"])
    assert ("machine is off" in finding["evidence"]) == ("machine is off" in answer["risk"]) == bool(fault)
    for part in answer["command"].split(" && "):
        assert part.startswith("kubectl") or run_as_printed(part).returncode == 0
    assert driver.attachments() == ({} if metadata else {"vol": "i-1"})


@on_kubernetes
def test_what_a_live_kubelet_still_lists_takes_force(world, cluster, fleet):
    driver = SimDriver(world)
    driver.attach("vol", "i-1")
    cluster.set_in_use("old", "data")
    cluster.claim("data", "old", deletionTimestamp=LONG_AGO)
    assert why(fleet.front(driver))["command"].startswith("csimux detach --force vol i-1")


@on_kubernetes
def test_no_forced_detach_follows_the_release_of_a_claim(world, cluster, fleet):
    driver = SimDriver(world)
    driver.attach("vol", "i-1")
    cluster.claim("data", "old", deletionTimestamp=LONG_AGO, annotations={"csi.alpha.kubernetes.io/node-id": "i-1"})
    cluster.set_in_use("new", "data")
    cluster.delete_node("old")
    assert "detach" not in why(fleet.front(driver, driver_traits="whole-volume"))["command"]


def begin_a_task(cluster):
    cluster.volumes[NAMESPACE, "data"]["Allocations"][-1]["TaskStates"] = {"db": {"Events": [{"Type": "Driver"}]}}


@on_nomad
@pytest.mark.parametrize("multi_node", [False, True])
def test_no_detach_is_given_from_under_a_workload_on_the_same_node(world, cluster, fleet, multi_node):
    driver = SimDriver(world)
    driver.attach("vol", "i-1")
    cluster.add_volume("data", "vol", multi_node=multi_node)
    cluster.claim("data", "old", status="complete", age=120)
    allocations = cluster.volumes[NAMESPACE, "data"]["Allocations"]
    allocations.append({**allocations[0], "ID": "next", "ClientStatus": "pending"})
    begin_a_task(cluster)
    answer = why(fleet.front(driver))
    assert (answer["verdict"], answer["command"]) == (("claim_stuck", "nomad system gc") if multi_node else ("ok", None))


@on_nomad
@pytest.mark.parametrize("like", [None, "ebs"])
def test_nor_one_that_ignores_its_node_while_another_has_the_disk(world, cluster, fleet, like):
    front = fleet.front(SimDriver(world, like), driver_traits="whole-volume")
    front.call(ATTACH_OLD).ok()
    cluster.claim("data", "new", attached=False)
    begin_a_task(cluster)
    assert why(front)["command"] is None


def test_a_fault_is_over_once_a_retry_has_succeeded(world, cluster, fleet):
    replica = world.replica()
    replica.on_call = lambda call: call.answer(code="RESOURCE_EXHAUSTED")
    front = fleet.front(replica)
    cluster.claim("data", "old", attached=False)
    front.call(ATTACH_OLD)
    assert why(front)["verdict"] == "failing"
    replica.release()
    front.call(ATTACH_OLD).ok()
    assert why(front)["verdict"] == "waiting"


@on_kubernetes
def test_in_a_pod_the_command_enters_it(world, cluster, fleet):
    driver, place = SimDriver(world), cluster.new_place()
    driver.attach("vol", "i-1")
    _, namespace, pod, _ = place.split("/")
    assert why(fleet.front(driver, place=place))["command"].startswith(f"kubectl exec -it -n {namespace} {pod} -c csimux -- ")


def test_a_running_detach_and_then_its_fence_from_any_front(world, cluster, fleet):
    site, spare = Site(fleet), Site(fleet)
    first, second = fleet.fronts(site, spare, **NOTICE_FREEZES)
    pending, _ = site.catch(first, csi.unpublish("vol", "i-1"))
    wait_fenced(second, "vol")
    assert [why(each)["verdict"] for each in (first, second)] == ["running"] * 2
    site.replica.freeze()
    pending.ok()
    cluster.claim("data", "old", attached=False)
    answer = until(lambda: (each := why(second))["verdict"] == "fenced" and each, "the fence")
    attach = first.enqueue(ATTACH_OLD)
    assert run_as_printed(answer["command"]).returncode == 0
    attach.ok()


def test_a_slow_listing_is_waited_for_only_if_it_matters(world, cluster, fleet):
    driver, held = ListingDriver(world, vol="i-1"), []
    driver.intercept = lambda call: not held.append(call)
    front = fleet.front(driver, audit_interval="off")
    cluster.claim("data", "old")
    assert why(front)["where"] == "on node old (the orchestrator says so)"
    cluster.release("data", "old")
    cluster.claim("data", "new", attached=False)
    driver.intercept = lambda call: time.sleep(1)
    driver.serve(held[0])
    assert why(front)["verdict"] == "dangling"


def test_with_no_driver_or_no_store(world, cluster, fleet):
    replica = world.replica()
    front = fleet.front(replica)
    cluster.claim("data", "new", attached=False)
    assert why(front)["verdict"] == "waiting"
    replica.kill()
    front.wait_metric("replicas_live", 0)
    assert why(front)["verdict"] == "no_driver"
    front.enqueue(ATTACH_NEW)
    cluster.fail(500, times=10**6)
    answer = until(lambda: (each := why(front))["verdict"] == "no_ledger" and each, "the store's failure")
    assert answer["history_problem"] and "attach to node" in answer["wanted_by"]


def test_history_outlives_its_front_and_holds_no_secret(world, cluster, fleet):
    driver = ListingDriver(world, vol=None)
    driver.intercept = lambda call: call.request.method == csi.PUBLISH and not call.fail(8, "hunter2 is over its quota")
    first = fleet.front(driver, drain_timeout="1m")
    audit(first)
    for _ in range(3):
        first.call(csi.publish("vol", "i-1", secrets=[("key", "hunter2")]))
    assert first.logged("call", volume_name="data")
    first.stop()
    cluster.claim("data", "old", attached=False)
    second = fleet.front(driver)
    answer = why(second)
    [event] = answer["history"]
    assert (answer["verdict"], event["node"], event["count"]) == ("failing", "old", 3)
    assert "RESOURCE_EXHAUSTED" in answer["blocked_by"] and "hunter2" not in cluster.history()
    cluster.delete_volume("data")
    assert why(second, "data")["history"] == [event]


def test_ordinary_calls_write_no_history_and_a_storm_stays_in_bounds(world, cluster, fleet):
    replica = world.replica()
    front = fleet.front(replica, audit_interval="off")
    for request in ATTACH_OLD, csi.unpublish("vol", "i-1"), csi.create():
        front.call(request).ok()
    front.stop()
    assert not [request for request in cluster.requests if request.path.endswith("history")]
    replica.on_call = lambda call: call.answer(code="NOT_FOUND")
    front = fleet.front(replica, audit_interval="off", drain_timeout="1m")
    for pending in [front.start(csi.publish(f"{number:0900}")) for number in range(200)]:
        pending.answer()
    front.call(csi.publish("last"))
    front.stop()
    assert 60_000 < len(cluster.history()) <= 128 * 1024 and list(json.loads(cluster.history())["volumes"])[-1] == "last"


def test_two_fronts_lose_none_of_each_others_history(world, cluster, fleet):
    replica = world.replica()
    replica.on_call = lambda call: call.answer(code="NOT_FOUND")
    fronts = fleet.fronts(replica, audit_interval="off")
    cluster.latency = 0.1
    for number, front in enumerate(fronts):
        front.start(csi.publish("vol", f"node-{number}")).answer()
    until(lambda: all(len(why(front)["history"]) == 2 for front in fronts), "both events at both fronts")


def test_a_role_from_before_history_keeps_it_in_memory(world, cluster, fleet):
    cluster.fail(403, "Permission denied", times=10**6, path="history")
    driver = SimDriver(world)
    driver.attach("vol", "i-1")
    front = fleet.front(driver)
    front.call(ATTACH_NEW)
    answer = why(front)
    assert answer["history"] and answer["history_problem"] and front.status()["health"] == "healthy"


def test_every_front_has_the_last_audits_findings(world, cluster, fleet):
    driver = SimDriver(world)
    driver.attach("vol", "i-1")
    first, second = fleet.fronts(driver, audit_interval="1h")
    findings = audit(first)[1]["findings"]
    status = second.until(lambda: (each := second.status())["audit"]["findings"] and each, "the findings")
    assert (status["audit"]["findings"], second.metric("audits_total")) == (findings, 0)
    assert [each["verdict"] for each in status["troubles"]] == ["dangling"]
    assert second.command("check", "--strict").returncode == 1 and "stuck: it was left on a node" in second.http("/").text


def test_dismiss_is_for_the_fleet(world, cluster, fleet):
    replica = world.replica()
    replica.on_call = lambda call: call.answer(code="NOT_FOUND")
    first, second = fleet.fronts(replica, audit_interval="off")
    audit(second)
    for node in "i-1", "i-2":
        first.call(csi.unpublish("vol", node))
    second.until(lambda: second.status()["suspects_total"] == 2, "both suspects")
    assert run("dismiss", "data", "old", "--listen", second.endpoint).stdout.startswith("OK: dismissed 1 suspect ")
    first.until(lambda: [each["node"] for each in first.status()["suspects"]] == ["i-2"], "one to go")
    assert [run("dismiss", "vol", "--listen", second.endpoint).returncode for _ in range(2)] == [0, 1]
    first.until(lambda: not first.status()["suspects"], "the other to go")


def test_an_orphan_is_listed_until_it_is_registered(world, cluster, fleet):
    site = Site(fleet)
    first, second = fleet.fronts(site, audit_interval="off")
    pending, attempt = site.catch(first, csi.create("pvc-1"))
    pending.future.cancel()
    first.wait_callers(0)
    attempt.answer()
    disk = until(lambda: world.provider.disks())[0]
    until(lambda: why(second, "pvc-1")["verdict"] == "orphan", "the other front to know")
    assert [each["volume"] for each in second.status()["orphans"]] == [disk]
    assert [each["command"] for each in second.status()["troubles"]] == [None]  # since no claim was read for it
    cluster.add_volume("pvc-1", disk)
    audit(second)
    until(lambda: why(first, disk)["verdict"] == "ok" and not first.status()["orphans"], "it to be forgotten")
