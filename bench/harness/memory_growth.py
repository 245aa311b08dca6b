"""Fails if reloads or TLS connections make a warm csimux grow. It counts events, and times none."""

import os
import re
import signal
import socket
import ssl
from collections.abc import Callable

from .cloud import Cloud
from .rig import ROOT, Failure, Process, Rig, output_of, program, run_main

LIMIT_MIB = 1
RELOADS, CONNECTIONS = 400, 2000
WARM_UP_SHARE = 10  # a tenth as many again go first, unmeasured

GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes.fromhex("000000 04 00 00000000")
SETTINGS_ACK = bytes.fromhex("000000 04 01 00000000")


class Fleet:
    """A front that reaches one replica through an exporter, over mutual TLS."""

    def __init__(self, rig: Rig) -> None:
        self._rig, self._pki = rig, rig.directory / "pki"
        output_of(ROOT / "certs/csimux-certs", self._pki, "front", "exporter,127.0.0.1")
        replica = Cloud(rig).start_replica("a")
        self.exporter = self._start("exporter", "tls://127.0.0.1:0", replica.endpoint)
        self._port = int(re.findall(r"tls://127.0.0.1:(\d+)", self.exporter.log.read_text())[0])
        socket_path = f"{rig.directory}/csi.sock"
        self.front = self._start("front", socket_path, f"tls://127.0.0.1:{self._port}")

        self._client = ssl.create_default_context(cafile=self._pki / "ca.crt")
        self._client.load_cert_chain(self._pki / "front.crt", self._pki / "front.key")
        self._client.set_alpn_protocols(["h2"])

    def _start(self, name: str, listen: str, backend: str) -> Process:
        files = [f"--tls-cert={self._pki}/{name}.crt", f"--tls-key={self._pki}/{name}.key"]
        endpoints = [f"--listen={listen}", f"--backend={backend}"]
        command = [program("csimux"), *endpoints, *files, f"--tls-ca={self._pki}/ca.crt"]
        process = self._rig.start("proxy", [*command, "--state-dir=off"])
        for words in ("listening", "replica live"):
            process.wait_until(lambda: words in process.log.read_text(), f"the {name}: {words}")
        return process

    def reload_front(self, times: int) -> None:
        def reloads() -> int:
            return self.front.log.read_text().count("certificates loaded")

        for done in range(reloads(), reloads() + times):
            # Signals sent together would count as one.
            self.front.handle.send_signal(signal.SIGHUP)
            self.front.wait_until(lambda: reloads() > done, "a reload")

    def connect_to_exporter(self, times: int) -> None:
        def descriptors() -> int:
            return len(os.listdir(f"/proc/{self.exporter.handle.pid}/fd"))

        at_rest = descriptors()
        for _ in range(times):
            self._greet_exporter()
        self.exporter.wait_until(lambda: descriptors() <= at_rest, "the connections to close")

    def _greet_exporter(self) -> None:
        with socket.create_connection(("127.0.0.1", self._port), timeout=15) as plain:
            plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with self._client.wrap_socket(plain, server_hostname="127.0.0.1") as connection:
                connection.sendall(GREETING)
                heard = b""
                while SETTINGS_ACK not in heard:
                    if not (more := connection.recv(4096)):
                        raise Failure(f"the exporter hung up: {self.exporter.last_words()}")
                    heard += more


def stays_flat(process: Process, repeat: Callable[[int], None], times: int, what: str) -> bool:
    repeat(times // WARM_UP_SHARE)
    before = process.memory_mib("VmRSS")
    repeat(times)
    after = process.memory_mib("VmRSS")
    flat = after - before < LIMIT_MIB
    print(
        f"{times:,} {what}: {before:.2f} to {after:.2f} MiB resident, {after - before:+.2f} MiB"
        f" ({'under' if flat else 'NOT under'} {LIMIT_MIB} MiB)"
    )
    return flat


def main() -> int:
    with Rig() as rig:
        fleet = Fleet(rig)
        flat = [
            stays_flat(fleet.front, fleet.reload_front, RELOADS, "reloads with TLS"),
            stays_flat(fleet.exporter, fleet.connect_to_exporter, CONNECTIONS, "TLS connections"),
        ]
    return 0 if all(flat) else 1


if __name__ == "__main__":
    run_main(main)
