"""The stock tools that these tests use. `make test-install` finds them."""

import json
import os

from harness.programs import run
from harness.system import ROOT

UNSHARE = ["unshare"] if os.geteuid() == 0 else ["unshare", "--map-root-user"]


def grpcurl(target, method, **request):
    """`target` is grpcurl's own arguments for reaching the server."""
    return json.loads(run(os.environ.get("GRPCURL", "grpcurl"), "-max-time", "20",
                          "-import-path", ROOT / "proto", "-proto", "csi.proto",
                          "-d", json.dumps(request), *target, f"csi.v1.{method}"))


def unix(socket):
    return ["-plaintext", f"unix://{socket}"]
