"""The storage provider that replicas share: a file for each attached volume, naming its node,
and one for each disk that was created."""
import hashlib

from . import csi


class Provider:
    def __init__(self, directory):
        self.directory = directory

    def _file(self, volume):
        return self.directory / hashlib.sha256(volume).hexdigest()

    def attached_to(self, volume="vol"):
        file = self._file(volume.encode())
        return file.read_text() if file.exists() else None

    def disks(self):
        return sorted(file.name for file in self.directory.glob("disk-*"))

    def provision(self, request):
        """Carries out a create or a delete, and returns the body of its answer."""
        subject = csi.fields(request.body).get(1, b"")
        if request.method == csi.CREATE:
            disk = f"disk-{self._file(subject).name[:16]}"
            (self.directory / disk).touch()
            return csi.field(1, csi.field(2, disk))
        if request.method == csi.DELETE and subject.decode() in self.disks():
            (self.directory / subject.decode()).unlink(missing_ok=True)
        return b""

    def apply(self, request):
        """Returns False for an attach of a volume that is attached elsewhere."""
        if request.method not in (csi.PUBLISH, csi.UNPUBLISH):
            return True
        found = csi.fields(request.body)
        file, node = self._file(found.get(1, b"")), found.get(2, b"")
        holder = file.read_bytes() if file.exists() else None
        if request.method == csi.PUBLISH:
            if holder is None:
                file.write_bytes(node)
            return holder in (None, node)
        if node in (b"", holder):
            file.unlink(missing_ok=True)
        return True
