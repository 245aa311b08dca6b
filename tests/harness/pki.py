"""Certificates for a test, from the project's own script."""
import subprocess

import grpc

from .system import PATIENCE, ROOT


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
        identity, request = self.issue(name), self.directory / "request"
        openssl("x509", "-x509toreq", "-in", identity.cert, "-key", identity.key,
                "-copy_extensions", "copy", "-out", request)
        openssl("x509", "-req", "-in", request, "-CA", self.ca, "-CAkey", self.directory / "ca.key",
                "-copy_extensions", "copy", "-days", "-1", "-out", identity.cert)
        return identity
