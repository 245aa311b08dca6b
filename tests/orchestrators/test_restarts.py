"""A csimux is killed with many calls in flight on a healthy replica. Their fences must not last."""
from harness import csi
from harness.fleet import (Fleet, assert_proved_by_exporter_or_repeat,
                           proofs, retry, start_as_far_as_it_goes, wait_fenced)
from harness.system import until

VOLUMES = [f"vol-{number}" for number in range(50)]


def hold_detaches(front, site):
    site.replica.hold()
    pending = [front.start(csi.unpublish(volume)) for volume in VOLUMES]
    site.replica.received(len(VOLUMES))
    site.replica.release()
    return pending


def finish_and_retry(site, front, retried=VOLUMES):
    attempts = site.replica.calls[:len(VOLUMES)]
    for attempt in attempts:
        attempt.answer()
    until(lambda: all(attempt.finished for attempt in attempts), "the old calls to end")
    for volume in retried:
        retry(front, csi.unpublish(volume))


def assert_all_attach(world, front):
    for pending in [front.start(csi.publish(volume)) for volume in VOLUMES]:
        pending.ok()
    assert {world.provider.attached_to(volume) for volume in VOLUMES} == {"node-1"}


def restart_a_front(fleet, stopwatch, **flags):
    [site] = fleet.sites(1)
    front = fleet.front(site, **flags)
    hold_detaches(front, site)
    front.kill()
    front = fleet.front(site, **flags)
    wait_fenced(front, *VOLUMES)
    assert front.call(csi.unpublish(VOLUMES[0]), timeout=0.3).code != "OK"
    retried = list(VOLUMES)
    if fleet.exported:  # an exporter's word needs no retry, and is logged if a call waits for it
        start_as_far_as_it_goes(front, csi.publish(retried.pop()))
    finish_and_retry(site, front, retried)
    with stopwatch("from the last of 50 retries to no fence, front restarted"):
        wait_fenced(front)
    assert_all_attach(fleet.world, front)
    return front


def test_a_front_restarts(world, store, exported, stopwatch):
    front = restart_a_front(Fleet(world, store, exported), stopwatch)
    assert_proved_by_exporter_or_repeat(front, exported)


def test_a_front_restarts_on_its_state_dir(world, exported, stopwatch):
    front = restart_a_front(Fleet(world, None, exported), stopwatch, state_dir=world.mkdir("state"))
    assert_proved_by_exporter_or_repeat(front, exported)


def test_an_exporter_restarts(world, store, stopwatch):
    fleet = Fleet(world, store, exported=True)
    [site] = fleet.sites(1)
    first, second = fleet.fronts(site)
    pending = hold_detaches(first, site)
    site.exporter.kill()
    site.start_exporter()
    assert "OK" not in {call.answer().code for call in pending}
    wait_fenced(first, *VOLUMES)
    finish_and_retry(site, second)
    with stopwatch("from the last of 50 retries to no fence, exporter restarted"):
        wait_fenced(first)
        wait_fenced(second)
    assert_all_attach(world, second)
    assert proofs(first, second) - {"front"} == {"same_call"}
