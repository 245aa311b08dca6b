"""Whether calls went through csimux: its log of them, against the provider's count of those that arrived."""
import re

METHODS = "ControllerPublishVolume", "ControllerUnpublishVolume"


def logged_by_fronts(cluster, method):
    """A call that was replayed arrives once more each time."""
    logs = "".join(pod.container("csimux").log() for pod in cluster.all_pods()
                   if pod.container("attacher") and pod.container("csimux"))
    return sum(1 + int(replays) for replays in re.findall(rf" call method={method} .*\breplica=.* replays=(\d+)", logs))


def calls_round_csimux(cluster):
    """For a time when no call is under way."""
    counts = {method: (cluster.provider.arrivals(method), logged_by_fronts(cluster, method)) for method in METHODS}
    assert all(arrived for arrived, _ in counts.values()), counts
    return sum(max(0, arrived - logged) for arrived, logged in counts.values())
