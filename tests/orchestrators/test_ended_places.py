"""Two replicas go silent in mid-call. One's pod or allocation ends, and the other's is only lost.

They are frozen and not killed, so that nothing but the orchestrator's word can lift a fence."""
import pytest
from harness import csi
from harness.fleet import (Fleet, Site, fenced_volumes, first_steps, retry, start_as_far_as_it_goes,
                           wait_fenced, wait_for_reads)
from harness.mux import NOTICE_FREEZES, SETTLE_SOON


def behind_exporters(world, store, places):
    fleet = Fleet(world, store, exported=True)
    sites = [Site(fleet, place) for place in [*places.values(), None]]
    first, second = fleet.fronts(*sites, **NOTICE_FREEZES, **SETTLE_SOON)
    for volume, site in zip(places, sites):
        pending, _ = site.catch(first, csi.unpublish(volume))
        site.exporter.freeze()
        site.replica.freeze()
        pending.ok()
    return [second, first]


def small_layout(world, store, places):
    """Each front has a driver of its own, in the same pod or allocation."""
    fleet = Fleet(world, store)
    survivor = fleet.front(Site(fleet), **SETTLE_SOON)
    for volume, place in places.items():
        site = Site(fleet)
        front = fleet.front(site, place=place)
        site.catch(front, csi.unpublish(volume))
        front.freeze()
        site.replica.freeze()
        retry(survivor, csi.unpublish(volume))
    return [survivor]


@pytest.mark.parametrize("layout", [behind_exporters, small_layout])
def test_only_a_place_that_has_ended_lifts_its_fence(world, store, layout, stopwatch):
    places = {"lost": store.new_place(), "ended": store.new_place()}
    front, *others = layout(world, store, places)
    attaches = {volume: start_as_far_as_it_goes(front, csi.publish(volume)) for volume in places}
    front.wait_waits("fence", "fence")
    assert all("orchestrator" in fence["lifts_on"] for fence in front.status()["fences"])

    store.lose_place(places["lost"])
    asked_by = front.status()["uptime_seconds"] + 3  # it asks about each place every second
    front.until(lambda: front.status()["uptime_seconds"] >= asked_by, "it to ask again")
    assert fenced_volumes(front) == ["ended", "lost"]

    (store.end_place if store.kind == "nomad" else store.remove_place)(places["ended"])
    with stopwatch("from the pod's or allocation's end to the fenced call's answer, with 1 s to settle"):
        attaches["ended"].ok()
    wait_for_reads(front, 2)
    wait_fenced(front, "lost")
    assert not attaches["lost"].done()
    assert first_steps(front, *others) == {"orchestrator"}
