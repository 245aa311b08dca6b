"""The images that the manifests name. Run as a module, it writes those that `make image` does not."""
import functools
import os
import re
import shutil
import sys
from pathlib import Path

from harness.programs import run
from harness.system import BUILD, ROOT
from harness.upgrade import OLD, OLD_COMMIT, TODAY

from . import archive

TESTS, ARCHIVES = ROOT / "tests", BUILD / "kubernetes-images"
OUTLINES = TESTS / "inject/controllers"
PAUSE, OLD_CSIMUX = "example.com/pause:1", f"example.com/csimux:{OLD_COMMIT}"
REAL_ATTACHER = shutil.which("csi-attacher")
DRIVER_VERSIONS = ["1", "2", "3"]
# By a part of an image's name. Any other image is a driver.
ROLES = {"csimux": "csimux", "pause": "pause", "attacher": "attacher", "livenessprobe": "livenessprobe",
         "provisioner": "sidecar", "resizer": "sidecar", "snapshotter": "sidecar", "modifier": "sidecar"}
STAND_INS = ["attacher", "driver", "livenessprobe", "sidecar"]
PYTHON = os.path.realpath(sys.executable)


@functools.cache
def csimux():
    return f"localhost/csimux:{TODAY.version()}"


def role_of(image):
    return next((role for word, role in ROLES.items() if word in image.rpartition("/")[2]), "driver")


def archives(schedulable):
    return [*sorted(ARCHIVES.glob("*.tar")), BUILD / "csimux-image.tar"] if schedulable else [ARCHIVES / "pause.tar"]


def names(role):
    manifests = [*OUTLINES.glob("*.yaml"), *OLD.examples.glob("kubernetes/*/*.yaml")]
    named = {name for path in manifests for name in re.findall(r"image: (example\.com/[\w-]+)", path.read_text())}
    return [f"{name}:{tag}" for name in sorted(named) if role_of(name) == role
            for tag in (DRIVER_VERSIONS if role == "driver" else ["1"])]


def python_files():
    """Only the modules that the stand-ins load, as each node of each cluster unpacks them."""
    loaded = run(PYTHON, "-c", f"import sys, encodings.idna, grpc._channel, grpc.experimental, {', '.join(STAND_INS)}\n"
                 "for module in [*sys.modules.values()]:\n"
                 "    print(getattr(module, '__file__', ''), getattr(module, '__cached__', ''))",
                 env={"PYTHONPATH": f"{TESTS}:{TESTS}/kubernetes:{TESTS}/kubernetes/sidecars"}).split()
    return {path.replace(str(TESTS), "/tests"): path for path in [PYTHON, *loaded] if Path(path).is_file()}


def main():
    shutil.rmtree(ARCHIVES, ignore_errors=True)
    ARCHIVES.mkdir()
    archive.write(ARCHIVES / "pause.tar", {"/pause": BUILD / "pause"}, [([PAUSE], {"Entrypoint": ["/pause"]})])

    files = {**python_files(), "/csi-sim": BUILD / "csi-sim"}
    entrypoints = {role: [PYTHON, "-Bu", f"/tests/kubernetes/sidecars/{role}.py"] for role in STAND_INS}
    if REAL_ATTACHER:
        files["/csi-attacher"], entrypoints["attacher"] = REAL_ATTACHER, ["/csi-attacher"]
    archive.write(ARCHIVES / "stand-ins.tar", files, [
        (names(role), {"Entrypoint": words, "Env": ["PYTHONPATH=/tests:/tests/kubernetes"]})
        for role, words in entrypoints.items()])

    if OLD.csimux.exists():  # the quick scenario does without
        archive.write(ARCHIVES / "old-csimux.tar", {"/csimux": OLD.csimux},
                      [([OLD_CSIMUX], {"Entrypoint": ["/csimux"], "Env": ["PATH=/"], "User": "65532:65532"})])


if __name__ == "__main__":
    main()
