"""The real stores when they stall, and when they are busy."""
from harness import csi
from harness.fleet import Fleet, retry, wait_fenced


def test_a_frozen_store_stops_attaches_until_it_thaws(world, store):
    fleet = Fleet(world, store)
    [site] = fleet.sites(1)
    hasty, patient = fleet.front(site, hold_timeout="1s"), fleet.front(site)
    for front in hasty, patient:
        front.wait_metric("ledger_reachable", 1)
    store.freeze()
    held = patient.enqueue(csi.publish("held"))
    hasty.call(csi.publish()).own_failure("UNAVAILABLE", "the ledger cannot be used", store.name)
    hasty.wait_metric("ledger_reachable", 0)
    hasty.call(csi.unpublish()).own_failure("UNAVAILABLE", "no answer in 3 s")
    assert "no answer in 3 s" in hasty.status()["ledger"]["problem"]
    assert hasty.client.ready()
    hasty.call(csi.read()).ok()
    assert site.replica.requests == [csi.read()]

    store.thaw()
    held.ok()
    retry(hasty, csi.publish())
    assert world.provider.attached_to() == world.provider.attached_to("held") == "node-1"
    assert hasty.status()["ledger"]["reachable"]


def test_a_thousand_attaches_at_once_through_two_fronts(world, store, stopwatch):
    fleet = Fleet(world, store)
    fronts = fleet.fronts(*fleet.sites(1), probe_timeout="20s")
    volumes = [f"vol-{number:017x}" for number in range(1000)]
    with stopwatch("1,000 attaches"):
        for pending in [fronts[number % 2].start(csi.publish(volume))
                        for number, volume in enumerate(volumes)]:
            pending.ok()
    assert {world.provider.attached_to(volume) for volume in volumes} == {"node-1"}
    assert sum(front.metric("ledger_writes_total") for front in fronts) < len(volumes)
    for front in fronts:
        wait_fenced(front)
