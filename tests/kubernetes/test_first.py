"""The quick scenario."""
from rig import layouts
from rig.control_plane import SYSTEM


def test_a_volume_moves_past_a_dead_replica(cluster):
    layouts.install(cluster, "full")
    cluster.run("db", "w1")
    front, dead = cluster.leader(), cluster.active_replica()
    assert dead.link.address in front.container("csimux").exec("csimux", "status")

    dead.container("driver").destroy()
    cluster.stop("db")
    cluster.run("db", "w2")
    assert cluster.provider.operations("db")[-1].replica != dead.name
    assert "csimux-ledger" in cluster.api.call("GET", f"/api/v1/namespaces/{SYSTEM}/configmaps/csimux")["data"]
    assert cluster.harm() == []
