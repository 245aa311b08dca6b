"""Writes container images, from this machine's files, in the form that `ctr images import` reads."""
import hashlib
import io
import json
import re
import subprocess
import tarfile
from pathlib import Path


def with_libraries(files):
    """`files` maps a path in the image to its source. Adds the shared libraries that they need."""
    programs = [source for source in files.values() if Path(source).read_bytes()[:4] == b"\x7fELF"]
    needs = subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout if programs else ""
    return {**{path: path for path in re.findall(r"(/\S+) \(0x", needs)}, **files}


def add(archive, name, content, mode=0o644, mtime=0):
    entry = tarfile.TarInfo(name)
    entry.size, entry.mode, entry.mtime = len(content), mode, int(mtime)
    archive.addfile(entry, io.BytesIO(content))


def layer_of(files):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as layer:
        for path, source in with_libraries(files).items():
            # Python trusts its compiled files only while their sources keep their times.
            add(layer, path.lstrip("/"), Path(source).read_bytes(), 0o755, Path(source).stat().st_mtime)
    return content.getvalue()


def write(path, files, images):
    """The images share one layer. Each is a list of names, and an OCI image's `config`."""
    layer, manifest = layer_of(files), []
    architecture = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
    with tarfile.open(path, "w") as archive:
        add(archive, "layer.tar", layer)
        rootfs = {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]}
        for number, (names, config) in enumerate(images):
            add(archive, f"{number}.json", json.dumps(
                {"os": "linux", "architecture": architecture, "config": config, "rootfs": rootfs}).encode())
            manifest.append({"Config": f"{number}.json", "RepoTags": names, "Layers": ["layer.tar"]})
        add(archive, "manifest.json", json.dumps(manifest).encode())
