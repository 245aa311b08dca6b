"""What runs for each image that the manifests name."""
import os
import re
import shutil
import sys
from pathlib import Path

from harness.system import BUILD, ROOT
from harness.upgrade import OLD, OLD_COMMIT, TODAY

from .container import Image

REAL_ATTACHER = shutil.which("csi-attacher")
IDLE = Image(["/bin/sh", "-c", "exec /bin/sleep infinity", "sh"], ends_at_once=True)


def csimux(binary):
    """As the Containerfile has it, but for the host's shared libraries."""
    recipe = (ROOT / "docs/examples/Containerfile").read_text()
    [path] = re.findall(r"^COPY csimux (\S+)", recipe, re.MULTILINE)
    return Image([path], {path: binary}, env=dict(re.findall(r"^ENV (\w+)=(\S+)", recipe, re.MULTILINE)))


def stand_in(name):
    tests = Path(__file__).resolve().parents[2]
    return Image([os.path.realpath(sys.executable), "-Bu", f"/tests/kubernetes/sidecars/{name}.py"],
                 {"/tests": tests}, env={"PYTHONPATH": "/tests:/tests/kubernetes"}, ends_at_once=True)


def find(provider, name, pod):
    image, _, tag = name.removeprefix("example.com/").partition(":")
    match image:
        case "csimux":
            return csimux((OLD if tag == OLD_COMMIT else TODAY).csimux)
        case "your-csi-driver":
            return Image(["/csi-sim", *provider.driver_flags(pod.name)], {"/csi-sim": BUILD / "csi-sim"},
                         (provider.directory,), ends_at_once=True)
        case "csi-attacher":
            real = REAL_ATTACHER and Image(["/csi-attacher", "--v=2"], {"/csi-attacher": REAL_ATTACHER})
            return real or stand_in("attacher")
        case "livenessprobe":
            return stand_in("livenessprobe")
        case "csi-provisioner" | "csi-resizer" | "csi-snapshotter":
            return IDLE
    raise LookupError(f"no image {name}")
