"""What an audit finds, what it cannot see, and the checks of `csimux detach`."""
import json
import shlex

import pytest
from harness import csi
from harness.mux import run
from harness.repairs import LISTS_NODES, audit, found
from harness.sim_driver import SimDriver
from harness.system import ROOT, until


def detach(front, *words):
    return run("detach", "--yes", "--listen", front.endpoint, *words)


@pytest.mark.parametrize("like", [None, "gce", "cinder"])
def test_dangling_and_missing_are_found_and_the_rest_is_clean(world, cluster, fleet, like):
    driver = SimDriver(world, like)
    front = fleet.front(driver)
    driver.attach("vol", "i-1")
    driver.attach("unregistered", "i-1")
    cluster.claim("data", "old")
    assert found(front) == (0, [])
    cluster.release("data", "old")
    cluster.add_volume("lost", "vol-2")
    driver.attach("vol-2", "i-2")  # or the driver may not list it
    driver.client.call(csi.unpublish("vol-2", "i-2")).ok()
    cluster.claim("lost", "new")
    assert found(front) == (1, [("dangling", "vol", "i-1"), ("missing", "vol-2", "i-2")])
    assert driver.attachments() == {"vol": "i-1", "unregistered": "i-1"}


def test_a_finding_shows_everywhere_with_its_names_and_its_command_mends_it(world, cluster, fleet):
    driver = SimDriver(world)
    driver.attach("vol", "i-1")
    front = fleet.front(driver, audit_interval="100ms")
    front.wait_metric('audit_findings{kind="dangling"}', 1)
    [finding] = front.status()["audit"]["findings"]
    assert (finding["volume_name"], finding["node_name"], finding["certain"]) == ("data", "old", True)
    for text in run("audit", "--listen", front.endpoint).stdout, front.command("status").stdout, \
            front.http("/").text:
        assert all(word in text for word in ("dangling", "vol (data", "i-1 (old)", "csimux detach"))
    assert [front.command("check", *flag).returncode for flag in ([], ["--strict"])] == [0, 1]
    done = run(*shlex.split(finding["command"])[1:], "--yes")
    assert (done.returncode, done.stderr, driver.attachments()) == (0, "", {})
    assert found(front) == (0, [])


@pytest.mark.parametrize("store", ["nomad"], indirect=True)
def test_only_a_new_finding_is_read_twice_and_under_each_of_its_names(world, cluster, fleet):
    driver = SimDriver(world)
    for name in "well", "lost":
        cluster.add_volume(name)
        cluster.claim(name, "old")
    cluster.add_volume("twin", "lost")
    cluster.claim("twin", "old")
    driver.attach("well", "i-1")
    assert found(fleet.front(driver, audit_interval="off")) == (
        1, [("missing", "lost", "i-1"), ("twins", "lost", None)])
    assert sorted(request.path.removeprefix("/v1/volume/csi/") for request in cluster.requests
                  if request.path.startswith("/v1/volume/")) == ["lost", "lost", "twin", "twin", "well"]


def test_both_lists_are_paged(world, cluster, fleet):
    driver = SimDriver(world, "gce")
    for number in range(1100):
        cluster.add_volume(f"v{number}")
        driver.attach(f"v{number}", "i-1")
    code, report = audit(fleet.front(driver, repair="any"))
    assert (code, len(report["findings"]), report["too_many"]) == (1, 1100, True)


def test_a_driver_that_cannot_tell_says_so_and_leads_are_followed(world, cluster, fleet):
    first, second = fleet.fronts(SimDriver(world, "ebs"), audit_interval="off")
    code, report = audit(first)
    assert code == 0 and "does not say where" in report["unseen"] and "only their claims and likely nodes" in report["summary"]
    first.call(csi.publish("vol", "i-1")).ok()
    code, report = audit(first)
    assert (code, [(each["node"], each["certain"]) for each in report["findings"]]) == (1, [("i-1", False)])
    second.call(csi.unpublish("vol", "i-1")).ok()
    first.call(csi.publish("other")).ok()  # which brings its view of the ledger up to date
    assert found(first) == (0, [])


def test_what_cannot_be_read_is_named_and_is_not_clean(world, cluster, fleet):
    a = world.raw_replica()
    a.identity[csi.CONTROLLER_CAPABILITIES] = LISTS_NODES
    a.on_call = lambda call: call.fail(13, "password=hunter2")
    front = fleet.front(a)
    code, report = audit(front)
    assert (code, report["unseen"]) == (2, "the driver answered ListVolumes with INTERNAL")
    cluster.deny("inventory")
    until(lambda: "token" in audit(front)[1]["unseen"] or "permission" in audit(front)[1]["unseen"])
    assert front.metric("audit_failing") == 1 and "hunter2" not in front.log


@pytest.mark.parametrize("code, outcome", [(0, "no_lead"), (13, "could_not_read")])
def test_repairs_that_wait_for_a_listing_share_the_next(world, cluster, fleet, code, outcome):
    a = world.raw_replica()
    a.identity[csi.CONTROLLER_CAPABILITIES] = LISTS_NODES
    a.on_call = lambda call: call.request.method == csi.PUBLISH and call.fail(9, "in use")
    front = fleet.front(a, repair="any", audit_interval="off")
    refused = [front.start(csi.publish("vol", "i-2"))]
    first = a.received(2)
    refused += [front.start(csi.publish(f"v{number}", "i-2")) for number in range(5)]
    front.until(lambda: front.waits().count("repair") == 6, "six repairs")
    first.answer()
    second = a.received(8)
    second.fail(code, "no") if code else second.answer()
    assert {call.answer().code for call in refused} == {"FAILED_PRECONDITION"}
    assert front.metric(f'repairs_total{{outcome="{outcome}"}}') >= 5 and len(a.calls) == 8


def test_a_listed_attachment_of_no_volume_is_not_clean(world, cluster, fleet):
    a = world.raw_replica()
    a.identity[csi.CONTROLLER_CAPABILITIES] = LISTS_NODES
    a.on_call = lambda call: call.answer(csi.field(1, csi.field(2, csi.field(1, b"i-1"))))
    code, report = audit(fleet.front(a))
    assert (code, report["unseen"]) == (2, "the driver's answer to ListVolumes cannot be read")


@pytest.mark.parametrize("store", ["kubernetes"], indirect=True)
def test_a_disk_in_use_under_another_spelling_is_neither_repaired_nor_clean(world, cluster, fleet):
    real, vague = (f"projects/{project}/zones/z/disks/d" for project in ("p", "UNSPECIFIED"))
    driver = SimDriver(world, "gce")
    driver.attach(real, "i-1")
    cluster.add_volume("idle", real)
    cluster.add_volume("used", vague)
    cluster.claim("used", "old")
    front = fleet.front(driver, repair="cluster")
    assert [found(front) for _ in range(3)] == [(2, [])] * 3
    assert front.call(csi.publish(real, "i-2")).code == "INVALID_ARGUMENT"
    assert "--force" in detach(front, "idle", "old").stderr
    assert driver.attachments() == {real: "i-1"}


def test_without_an_orchestrator_there_is_no_audit_or_repair(world):
    a = world.raw_replica()
    done = run("audit", "--listen", world.mux(a).endpoint)
    assert (done.returncode, a.calls) == (2, []) and "--orchestrator" in done.stderr
    assert "--orchestrator" in world.refused(a, repair="cluster")


def test_one_front_audits_for_the_fleet(world, cluster, fleet):
    fronts = fleet.fronts(SimDriver(world), audit_interval="1h")
    for front in fronts:
        assert found(front) == (0, [])
    until(lambda: fronts[0].call(csi.publish("other")).ok() and
          "another front" in fronts[0].status()["audit"]["summary"], "the first to give way")


def test_a_bare_refusal_is_suspect_if_there_is_a_lead_until_an_audit_disproves_it(world, cluster, fleet):
    driver = SimDriver(world, "gce")
    front = fleet.front(driver)
    front.call(csi.publish("vol", "i-1")).ok()
    assert front.call(csi.publish("vol", "i-2")).code == "INVALID_ARGUMENT"
    audit(front)
    [suspect] = front.status()["suspects"]
    assert suspect["command"].startswith("csimux detach vol i-1")
    driver.client.call(csi.unpublish("vol", "i-1")).ok()
    audit(front)
    assert front.status()["suspects"] == []


def test_all_suspects_can_be_listed_and_those_of_unknown_volumes_go(world, cluster, fleet):
    a = world.raw_replica()
    a.on_call = lambda call: call.fail(13)
    front = fleet.front(a)
    for pending in [front.start(csi.unpublish(f"gone-{number}")) for number in range(120)]:
        pending.answer()
    assert len(json.loads(front.command("status", "--json", "--all").stdout)["suspects"]) == 120
    assert front.command("status", "--all").stdout.count("csimux detach") == 120
    audit(front)
    assert front.status()["suspects"] == []


def test_detach_takes_names_and_needs_force_for_a_claim(world, cluster, fleet):
    driver = SimDriver(world)
    driver.attach("vol", "i-1")
    holder, front = cluster.claim("data", "old"), fleet.front(driver)
    done = detach(front, "data", "old")
    assert (done.returncode, driver.attachments()) == (1, {"vol": "i-1"})
    assert holder in done.stderr and "--force" in done.stderr
    done = detach(front, "data", "old", "--force")
    assert (done.returncode, driver.attachments()) == (0, {})
    assert done.stdout == "OK: detached volume vol from node i-1\n" and "warning" in done.stderr


def test_detach_needs_force_while_the_claims_cannot_be_read(world, cluster, fleet):
    driver = SimDriver(world)
    driver.attach("vol", "i-1")
    cluster.deny("inventory")
    done = detach(fleet.front(driver), "vol", "i-1")
    assert (done.returncode, driver.attachments()) == (1, {"vol": "i-1"})
    assert "cannot be read" in done.stderr


@pytest.mark.parametrize("like, words, code, said", [
    (None, ["i-9"], 1, "the driver has it on i-1"),
    ("cinder", ["--all-nodes"], 1, "said OK, but still has it on i-1"),
    ("ebs", ["--all-nodes"], 1, "most drivers refuse --all-nodes"),
    ("ebs", ["i-9"], 0, "does not confirm"),
])
def test_detach_claims_no_more_than_the_driver_shows(world, like, words, code, said):
    driver = SimDriver(world, like)
    driver.attach("vol", "i-1")
    done = detach(world.mux(driver), "vol", *words)
    assert (done.returncode, driver.attachments()) == (code, {"vol": "i-1"})
    assert said in done.stderr


@pytest.mark.parametrize("damaged", [False, True], ids=["version 1", "damaged"])
def test_stored_leads_are_read(world, cluster, fleet, damaged):
    state, text = world.mkdir("state"), (ROOT / "tests/blackbox/data/attachments-v1").read_text()
    (state / "attachments").write_text(text[:-9] if damaged else text)
    front = fleet.front(SimDriver(world, "ebs"), state_dir=state)
    assert found(front) == ((0, []) if damaged else (1, [("dangling", "vol", "i-1")]))
    assert len(front.lines("state file ignored")) == damaged
