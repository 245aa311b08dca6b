"""What audits and repairs ask of the orchestrator, the cloud and a node."""
import json
import time

import pytest
from harness import csi
from harness.repairs import ATTACH_NEW, ListingDriver, audit, found, inventory_reads
from harness.sim_driver import SimDriver
from harness.system import until


def add_wanted_volumes(cluster, count):
    volumes = [f"v{number}" for number in range(count)]
    for volume in volumes:
        cluster.add_volume(volume)
        cluster.claim(volume, "new", attached=False)
    return volumes


def test_a_hundred_refused_attaches_share_their_reads(world, cluster, fleet):
    volumes = add_wanted_volumes(cluster, 100)
    driver = ListingDriver(world, **dict.fromkeys(volumes, "i-1"))
    driver.intercept = lambda call: call.request.method == csi.LIST
    front = fleet.front(driver, repair="cluster", audit_interval="off")
    attaches = [front.start(csi.publish(volume, "i-2")) for volume in volumes]

    def waits():
        status = json.loads(front.command("status", "--json", "--all").stdout)
        return [call["waiting_for"] for call in status["calls"]]

    front.until(lambda: waits().count("repair") == 100, "every refusal")
    driver.intercept = lambda call: False
    driver.serve(until(lambda: driver.calls(csi.LIST))[0])
    for attach in attaches:
        attach.ok()
    assert driver.places == dict.fromkeys(volumes, "i-2")
    assert 1 <= inventory_reads(cluster) <= 3


@pytest.mark.parametrize("store", ["nomad"], indirect=True)
def test_a_read_stops_once_its_callers_have_left(world, cluster, fleet):
    volumes = add_wanted_volumes(cluster, 1)
    driver = ListingDriver(world, v0="i-1")
    for number in range(5000):  # a hundred pages
        cluster.add_node(f"n{number}")
    front = fleet.front(driver, repair="cluster", audit_interval="off")
    cluster.latency = 0.1
    attach = front.start(csi.publish(volumes[0], "i-2"))
    until(lambda: any(request.path == "/v1/nodes" for request in cluster.requests), "the read")
    attach.cancel()
    front.logged("repair stopped", reason="nobody waits for the attach any more")
    cluster.latency = 0
    front.call(csi.publish("other")).ok()
    pages = sum(request.path == "/v1/nodes" for request in cluster.requests)
    front.call(csi.unpublish("other")).ok()
    assert pages == sum(request.path == "/v1/nodes" for request in cluster.requests) < 100
    assert (inventory_reads(cluster), driver.places["v0"]) == (0, "i-1")


def test_a_cloud_that_throttles_is_not_asked_for_more(world, cluster, fleet):
    volumes = add_wanted_volumes(cluster, 60)
    driver = ListingDriver(world, **dict.fromkeys(volumes))
    driver.intercept = lambda call: call.request.method == csi.PUBLISH and not call.fail(8, "slow down")
    front = fleet.front(driver, repair="cluster", audit_interval="off")
    assert {front.call(csi.publish(volume, "i-2")).code for volume in volumes} == {"RESOURCE_EXHAUSTED"}
    assert len(driver.calls(csi.LIST)) <= 2 and inventory_reads(cluster) == 0


def test_a_node_that_takes_one_change_serves_its_job_first(world, cluster, fleet):
    dangling = [f"v{number}" for number in range(4)]
    for volume in dangling:
        cluster.add_volume(volume)
    driver = ListingDriver(world, vol=None, **dict.fromkeys(dangling, "i-2"))
    driver.intercept = lambda call: call.request.method != csi.LIST
    front = fleet.front(driver, repair="cluster", audit_interval="off", driver_traits="one-per-node")
    for _ in range(2):
        audit(front)

    def changes():
        return [call for call in driver.replica.calls if call.request.method != csi.LIST]

    until(changes)
    cluster.claim("data", "new", attached=False)
    attach = front.start(ATTACH_NEW)
    front.until(lambda: front.waits().count("node") == 4, "the job and three repairs to wait")
    for count in range(1, 6):
        until(lambda: len(changes()) >= count)
        assert len(changes()) == count
        driver.serve(changes()[-1])
    attach.ok()
    assert changes()[1].request == ATTACH_NEW
    assert driver.places == {"vol": "i-2", **dict.fromkeys(dangling)}


def test_a_detach_that_lacks_its_secret_backs_off_and_names_it(world, store, fleet):
    store.add_node("old", "i-1")
    store.add_volume("data", "vol", **({"secret": "its-own"} if store.kind == "kubernetes" else {}))
    driver = ListingDriver(world, vol="i-1")
    driver.intercept = lambda call: call.request.method == csi.UNPUBLISH and not call.fail(16, "who?")
    front = fleet.front(driver, repair="cluster", audit_interval="off")
    for tries in 0, 1, 1, 2, 2, 2, 2, 3:
        audit(front)
        front.wait_metric('repairs_total{outcome="detach_failed"}', tries)
    assert len(driver.calls(csi.UNPUBLISH)) == 3
    advice = front.logged("repair", count=3)["advice"]
    named = "Secret storage/its-own" if store.kind == "kubernetes" else "secrets block of the volume data"
    assert "next 7 audit" in advice and named in advice


def test_a_fleet_with_a_blind_driver_reads_the_cluster_once_an_interval(world, cluster, fleet):
    driver, interval = SimDriver(world, "ebs"), 0.2
    fronts = [fleet.front(driver, audit_interval=f"{interval * 1000:.0f}ms") for _ in range(5)]
    for front in fronts:
        front.wait_metric("ledger_reachable", 1)
    began, before = time.monotonic(), inventory_reads(cluster)
    until(lambda: inventory_reads(cluster) >= before + 10, "ten audits")
    assert time.monotonic() - began >= 5 * interval  # five fronts by themselves would take two
    assert found(fronts[0]) == (0, [])
