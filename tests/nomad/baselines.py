"""Nomad with no csimux, under the faults of scenarios.py. These measure and print; they set no bar."""

import pytest
from faults import detach_past_a_failed_replica, left_attached, stop_six_jobs_during_a_freeze

# Past Nomad's five-minute sweep of stale claims, so that a late detach is not called a leak.
PATIENCE = 360


def claims(cluster, volumes):
    return {volume: len(cluster.api(f"volume/csi/{volume}")["WriteAllocs"] or {}) for volume in volumes}


@pytest.mark.parametrize("fault", ["killed", "frozen"])
def test_alone_detach(cluster, fault):
    cluster.deploy_alone()
    seconds = detach_past_a_failed_replica(cluster, fault, PATIENCE)
    outcome = f"took {seconds:.1f} s" if seconds else f"had not happened after {PATIENCE} s"
    print(f"Nomad alone, controller {fault}: the detach {outcome}; Nomad's claims: {claims(cluster, ['db'])}")


def test_alone_six_jobs(cluster):
    cluster.deploy_alone()
    frozen = stop_six_jobs_during_a_freeze(cluster)
    print(f"Nomad alone: {len(cluster.attachments())} of 6 volumes attached when the freeze ended")
    cluster.thaw_replica(frozen)
    leaked = left_attached(cluster, PATIENCE)
    print(f"Nomad alone: {len(leaked)} of 6 still attached {PATIENCE} s later;",
          f"Nomad's claims: {claims(cluster, leaked)}")
