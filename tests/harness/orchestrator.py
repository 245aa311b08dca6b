"""For suites that run a real orchestrator, inside the namespaces that `isolate` makes."""
import json
import os
import time

from .programs import run
from .system import until


def assert_isolated():
    links = [link["ifname"] for link in json.loads(run("ip", "-json", "link", "show", "up"))]
    isolated = os.environ.get("ISOLATE_STAGE") == "inside" and links == ["lo"]
    assert isolated, "an orchestrator runs only under tests/harness/isolate"


def wait_until(what, condition, timeout=90):
    """`until` at a cluster's pace. An OSError means not listening, or not registered, yet."""
    return until(condition, what, patience=timeout, longest_pause=0.25, tolerated=OSError)


def sleep_until(moment):
    """For the length of a fault, never for an outcome."""
    time.sleep(max(0, moment - time.monotonic()))
