"""Running the programs that these tests need. `make test-install` builds and finds them."""

import json
import os
import subprocess
import threading
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("BUILD", "build")
EXAMPLES = ROOT / "docs/examples"
UNSHARE = ["unshare"] if os.geteuid() == 0 else ["unshare", "--map-root-user"]


def run(*command):
    """Its stdout and stderr together, if it succeeds."""
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=300)
    assert result.returncode == 0, f"{command}: {result.stdout}"
    return result.stdout


def await_log(csimux, *messages):
    """Reads the JSON log until each message has come, and returns those lines."""
    watchdog = threading.Timer(30, csimux.kill)
    watchdog.start()
    found, lines = {}, []
    try:
        for line in csimux.stderr:
            lines.append(line)
            if line.startswith("{"):
                record = json.loads(line)
                found[record["msg"]] = record
            if found.keys() >= set(messages):
                return [found[message] for message in messages]
    finally:
        watchdog.cancel()
    raise AssertionError(f"csimux ended without logging {messages}:\n{''.join(lines)}")


def grpcurl(target, method, **request):
    """`target` is grpcurl's own arguments for reaching the server."""
    return json.loads(run(os.environ.get("GRPCURL", "grpcurl"), "-max-time", "20", "-import-path", ROOT / "proto",
                          "-proto", "csi.proto", "-d", json.dumps(request), *target, f"csi.v1.{method}"))


def unix(socket):
    return ["-plaintext", f"unix://{socket}"]
