"""Each fault in each layout. With csimux none may do harm; table.py compares the times."""
import contextlib
import http.client
import json
import threading
import time

import pytest
from faults import ROWS, come_back_with_no_proof, node_lost_during_a_detach
from rig.images import REAL_ATTACHER


@contextlib.contextmanager
def moments_at_a_fence(cluster):
    """Gathers the times at which some front says that a call waits for proof."""
    moments, done = [], threading.Event()

    def look():
        while not done.wait(0.5):
            for front in cluster.pods("attacher"):
                with contextlib.suppress(OSError, http.client.HTTPException):
                    if front.container("csimux") and front.node and not front.node.is_frozen and any(
                            call["waiting_for"] == "fence" for call in cluster.status(front)["calls"]):
                        moments.append(time.monotonic())

    cluster.spawn(look)
    yield moments
    done.set()


@pytest.mark.parametrize("layout", ["alone", "small", "full"])
@pytest.mark.parametrize("fault", list(ROWS)[::-1], ids=lambda fault: fault.__name__)  # the longest first
def test_fault(cluster, fault, layout):
    with moments_at_a_fence(cluster) as moments:
        seconds = fault(cluster, layout)
    back = come_back_with_no_proof(cluster, layout) if fault is node_lost_during_a_detach else None
    harm = cluster.harm()
    (cluster.logs / "result.json").write_text(json.dumps({
        "fault": fault.__name__, "layout": layout, "seconds": seconds, "back": back, "harm": harm,
        "fenced": moments[-1] - moments[0] if moments else 0, "attacher": "real" if REAL_ATTACHER else "stand-in"}))
    assert layout == "alone" or harm == []
