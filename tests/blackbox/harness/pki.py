"""Certificates for a test, from the project's own script."""
import subprocess
import time

import grpc

from .system import PATIENCE, ROOT, until


def csimux_certs(*words):
    return subprocess.run([ROOT / "certs/csimux-certs", *words], capture_output=True, text=True,
                          timeout=PATIENCE)


def openssl(*words):
    return subprocess.run(["openssl", *words], capture_output=True, text=True, check=True).stdout


class Identity:
    def __init__(self, ca, directory, name):
        self.ca, self.cert, self.key = ca, directory / f"{name}.crt", directory / f"{name}.key"

    @property
    def flags(self):
        return {"tls_cert": self.cert, "tls_key": self.key, "tls_ca": self.ca}

    @property
    def pem(self):
        return self.ca.read_bytes(), self.key.read_bytes(), self.cert.read_bytes()

    @property
    def credentials(self):
        return grpc.ssl_channel_credentials(*self.pem)

    def trusting(self, authority):
        self.ca = authority.ca
        return self


class Authority:
    def __init__(self, directory):
        self.directory, self.ca = directory, directory / "ca.crt"

    def issue(self, name, addresses="127.0.0.1", days=365):
        done = csimux_certs("--days", str(days), self.directory, f"{name},{addresses}")
        assert done.returncode == 0, done.stderr
        return Identity(self.ca, self.directory, name)

    def issue_expired(self, name):
        identity, expired = self.issue(name), self.directory / "expired"
        openssl("x509", "-in", identity.cert, "-CA", self.ca, "-CAkey", self.directory / "ca.key",
                "-days", "0", "-out", expired)
        expired.rename(identity.cert)
        ended = int(time.time())
        until(lambda: time.time() > ended + 1)
        return identity
