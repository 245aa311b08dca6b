"""A csimux is killed with many calls in flight on a healthy replica. Their fences must not last."""
from harness import csi
from harness.fleet import Fleet, first_steps, retry, wait_fenced
from harness.system import until

# The replica's lock keeps each volume's calls in order, and only that can end a fence in time.
ORDERED = {"driver_traits": "ordered", "settle_time": "1h"}
VOLUMES = [f"vol-{number}" for number in range(50)]


def hold_detaches(front, site):
    site.replica.hold()
    pending = [front.start(csi.unpublish(volume)) for volume in VOLUMES]
    site.replica.received(len(VOLUMES))
    site.replica.release()
    return pending


def finish_and_retry(site, front):
    attempts = site.replica.calls[:len(VOLUMES)]
    for attempt in attempts:
        attempt.answer()
    until(lambda: all(attempt.finished for attempt in attempts), "the old calls to end")
    for volume in VOLUMES:
        retry(front, csi.unpublish(volume))


def assert_all_attach(world, front):
    for pending in [front.start(csi.publish(volume)) for volume in VOLUMES]:
        pending.ok()
    assert {world.provider.attached_to(volume) for volume in VOLUMES} == {"node-1"}


def restart_a_front(fleet, stopwatch):
    [site] = fleet.sites(1)
    front = fleet.front(site, **ORDERED)
    hold_detaches(front, site)
    front.kill()
    front = fleet.front(site, listen=front.endpoint, env=front.same_state, **ORDERED)
    wait_fenced(front, *VOLUMES)
    assert front.call(csi.publish(VOLUMES[0]), timeout=0.3).code != "OK"
    finish_and_retry(site, front)
    with stopwatch("from the last of 50 retries to 50 attaches, front restarted"):
        assert_all_attach(fleet.world, front)
    wait_fenced(front)


def test_a_front_restarts(world, store, exported, stopwatch):
    restart_a_front(Fleet(world, store, exported), stopwatch)


def test_a_front_restarts_on_its_file(world, exported, stopwatch):
    restart_a_front(Fleet(world, None, exported), stopwatch)


def test_an_exporter_restarts(world, store, stopwatch):
    fleet = Fleet(world, store, exported=True)
    [site] = fleet.sites(1)
    first, second = fleet.fronts(site, **ORDERED)
    pending = hold_detaches(first, site)
    site.exporter.kill()
    site.start_exporter()
    assert "OK" not in {call.answer().code for call in pending}
    wait_fenced(first, *VOLUMES)
    finish_and_retry(site, second)
    with stopwatch("from the last of 50 retries to 50 attaches, exporter restarted"):
        assert_all_attach(world, second)
    wait_fenced(first)
    assert first_steps(first, second) - {"answer"} == {"exporter", "same_call"}
