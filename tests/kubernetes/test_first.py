"""The quick scenario."""
from rig import layouts
from rig.control_plane import SYSTEM
from rig.witness import calls_round_csimux


def test_a_volume_moves_through_csimux_past_a_dead_driver(cluster):
    layouts.install(cluster, "small")
    workload = layouts.workload(cluster.driver)
    assert "healthy" in cluster.kubectl("exec", workload, "-c", "csimux", "--", "csimux", "status")
    cluster.run("db", "w1")

    leader = cluster.leader()
    leader.container("driver").kill()
    cluster.stop("db")
    cluster.run("db", "w2")
    assert (leader.container("driver").restarts, leader.container("attacher").restarts) == (1, 0)
    ledger = cluster.api.call("GET", f"/api/v1/namespaces/{SYSTEM}/configmaps/{layouts.own_name(workload)}")
    assert "csimux-ledger" in ledger["data"]
    assert cluster.harm() == []
    assert calls_round_csimux(cluster) == 0
