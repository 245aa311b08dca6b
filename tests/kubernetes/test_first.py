"""The quick scenario."""
from harness.orchestrator import wait_until
from rig import layouts


def test_a_volume_moves_past_a_lost_replica(cluster):
    layouts.install(cluster, "full")
    cluster.run("db", "w1")
    front, lost = cluster.leader().container("csimux"), cluster.active_replica()
    assert "healthy" in front.exec("csimux", "status")
    front.exec("csimux", "check", "--strict")

    lost.container("driver").destroy()
    cluster.stop("db")
    cluster.run("db", "w2")
    assert cluster.provider.operations("db")[-1].replica != lost.name
    wait_until("the ledger", lambda: cluster.status(front.pod)["ledger"]["reachable"])
    assert cluster.harm() == []
