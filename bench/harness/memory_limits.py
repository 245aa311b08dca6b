"""Holds one csimux at all of its limits at once, and fails if its peak memory breaks the rule
that docs/reference.md gives."""

import argparse
import contextlib
import functools
import http.client
import itertools
import re
import resource
import socket
import ssl
import struct
from collections.abc import Callable

from .cloud import Cloud
from .rig import ROOT, Failure, Rig, output_of, program, run_main

KIB, MIB = 1 << 10, 1 << 20
HTTP_CONNECTIONS, OVERFLOW_CONNECTIONS, FLOODERS, STATUS_ASKERS = 256, 64, 12, 3

DATA, HEADERS, SETTINGS, CONTINUATION = 0, 1, 4, 9
END_STREAM, END_HEADERS, LARGEST_FRAME = 1, 4, 16384
PROBE, ATTACH = b"/csi.v1.Identity/Probe", b"/csi.v1.Controller/ControllerPublishVolume"


def allowance(buffered: int, calls: int, connections: int) -> float:
    return 64 * MIB + 2.5 * buffered + 4 * KIB * calls + 96 * KIB * connections


def frame(kind: int, flags: int, stream: int, payload: bytes = b"") -> bytes:
    return struct.pack(">IBI", len(payload) << 8 | kind, flags, stream) + payload


def frames(first: int, later: int, stream: int, payload: bytes) -> bytes:
    return b"".join(
        frame(later if at else first, 0, stream, payload[at : at + LARGEST_FRAME])
        for at in range(0, len(payload), LARGEST_FRAME)
    )


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number: int, value: bytes) -> bytes:
    return varint(number << 3 | 2) + varint(len(value)) + value


def header(name: bytes, value: bytes) -> bytes:
    size = bytes([len(value)]) if len(value) < 127 else b"\x7f" + varint(len(value) - 127)
    return bytes([0, len(name)]) + name + size + value


def opening(stream: int, path: bytes, more: bytes = b"") -> bytes:
    block = b"\x83" + header(b":path", path) + header(b"content-type", b"application/grpc")
    return frame(HEADERS, END_HEADERS, stream, block + more)


def call(stream: int, path: bytes, message: bytes = b"") -> bytes:
    body = frames(DATA, DATA, stream, struct.pack(">BI", 0, len(message)) + message)
    return opening(stream, path) + body + frame(DATA, END_STREAM, stream)


# With a window of 0, so that no answer with a message can be sent.
GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(SETTINGS, 0, 0, struct.pack(">HI", 4, 0))
LONG_HEADERS = header(b"a", b"x" * 60_000) + header(b"b" * 100, b"x" * 65_000)[:-1]
# Ways for a client to tie up memory: unfinished headers, unfinished Probes, and unread answers.
HABITS = [
    frames(HEADERS, CONTINUATION, 1, LONG_HEADERS),
    b"".join(opening(stream, PROBE, header(b"a", b"x" * 2500)) for stream in range(1, 128, 2)),
    b"".join(call(stream, PROBE) for stream in range(1, 128, 2)),
]
FLOOD = b"".join(frame(HEADERS, END_STREAM | END_HEADERS, n, b"\x83") for n in range(1, 60_000, 2))
# A record with the first bytes of a ClientHello that claims to be 128 KiB long.
UNFINISHED_HELLO = bytes.fromhex("16 0301 0006 01 020000 0303")


class Siege(contextlib.ExitStack):
    def __init__(self, rig: Rig, buffered: int, calls: int, connections: int) -> None:
        super().__init__()
        self._buffered, self._calls, self._connections = buffered, calls, connections
        self._socket, pki = rig.directory / "csi.sock", rig.directory / "pki"
        output_of(ROOT / "certs/csimux-certs", pki, "both,127.0.0.1")
        replica = Cloud(rig, delay_ms=3_600_000).start_replica("a")
        flags = (
            f"--listen={self._socket} --listen=tls://127.0.0.1:0 --backend={replica.endpoint}"
            f" --health-listen=127.0.0.1:0 --tls-cert={pki}/both.crt --tls-key={pki}/both.key"
            f" --tls-ca={pki}/ca.crt --max-buffered={buffered} --max-calls={calls}"
            f" --max-request-size={min(buffered, 16 * MIB)} --max-connections={connections}"
            " --call-timeout=1h --handshake-timeout=1h --request-timeout=1h --state-dir=off"
        )
        self.mux = rig.start("proxy", [program("csimux"), *flags.split()])
        for words in ("health listening", "replica live"):
            self.mux.wait_until(lambda: words in self.mux.log.read_text(), words)
        log = self.mux.log.read_text()
        if "open files" in log:
            raise Failure("the limit of open files is too low for that many connections")
        self._tls_port = int(re.findall(r"tls://127.0.0.1:(\d+)", log)[0])
        self._http_port = int(re.findall(r"address=127.0.0.1:(\d+)", log)[0])
        self._tls = ssl.create_default_context(cafile=pki / "ca.crt")
        self._tls.load_cert_chain(pki / "both.crt", pki / "both.key")
        self._tls.set_alpn_protocols(["h2"])
        self._crowd = self.enter_context(contextlib.ExitStack())

    def _get(self, route: str) -> str:
        connection = http.client.HTTPConnection("127.0.0.1", self._http_port, timeout=300)
        with contextlib.closing(connection):
            connection.request("GET", route)
            return connection.getresponse().read().decode()

    def metric(self, name: str) -> int:
        return int(re.findall(rf"^csimux_{name} (\d+)", self._get("/metrics"), re.MULTILINE)[0])

    def _dial(self, port: int) -> socket.socket:
        connection = self._crowd.enter_context(socket.create_connection(("127.0.0.1", port), 60))
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection

    def _dial_unix(self, owner: contextlib.ExitStack) -> socket.socket:
        connection = owner.enter_context(socket.socket(socket.AF_UNIX))
        connection.connect(str(self._socket))
        return connection

    def fill_calls(self) -> None:
        """Attaches that never end, of a size that fills the buffers as the last call is taken."""
        sidecar = self._dial_unix(self)
        sidecar.sendall(GREETING)
        # Beside its fixed cost, a request is held with a quarter to spare, and its key twice.
        padding = field(15, bytes(max(0, (self._buffered // self._calls - 2400) // 4)))
        for n in range(self._calls):
            attach = field(1, b"vol-%017x" % n) + field(2, b"node-1") + padding
            sidecar.sendall(call(2 * n + 1, ATTACH, attach))
        self.mux.wait_until(
            lambda: self.metric("calls_in_flight") == self._calls, "--max-calls to be reached"
        )
        # What room is left goes to requests that are never finished.
        for stream in itertools.count(2 * self._calls + 1, 2):
            if self.metric("buffered_bytes") > self._buffered - 16 * KIB:
                break
            sidecar.sendall(opening(stream, ATTACH, header(b"a", b"x" * 8000)))

    def _greet(self, habit: bytes) -> None:
        plain = self._dial(self._tls_port)
        secure = self._crowd.enter_context(self._tls.wrap_socket(plain, False, True, True, "both"))
        secure.sendall(GREETING + habit)
        socket.socket.send(secure, bytes.fromhex("17 0303 4000") + bytes(16000))  # half a record

    def _stall_handshake(self) -> None:
        self._dial(self._tls_port).sendall(UNFINISHED_HELLO)

    def _flood(self) -> None:
        connection = self._dial_unix(self._crowd)
        connection.settimeout(0.05)
        connection.sendall(GREETING + FLOOD)

    def _ask_and_never_read(self) -> None:
        self._dial(self._http_port).sendall(b"GET /status?all HTTP/1.1\r\nHost: x\r\n\r\n")

    def _begin_http_request(self) -> None:
        self._dial(self._http_port).sendall(b"GET / HTTP/1.1\r\nA: " + b"x" * 16000)

    def crowds(self) -> dict[str, list[Callable[[], None]]]:
        count = self._connections + OVERFLOW_CONNECTIONS - 1
        idle: Callable[[], None] = functools.partial(self._greet, b"")
        habits: list[Callable[[], None]] = [self._stall_handshake]
        habits += [functools.partial(self._greet, habit) for habit in HABITS]
        # Idle ones are never closed, so the worst is many of them and enough of the others.
        mixed = [habits[n // 4 % len(habits)] if n % 4 == 0 else idle for n in range(count)]
        return {
            "idle connections": [idle] * count,
            "a quarter of them stalling, floods and HTTP": mixed[FLOODERS:]
            + [self._flood] * FLOODERS
            + [self._begin_http_request] * (HTTP_CONNECTIONS - STATUS_ASKERS - 1)
            + [self._ask_and_never_read] * STATUS_ASKERS,
        }

    def withstand(self, crowd: list[Callable[[], None]]) -> int:
        """Returns how many connections csimux kept."""
        with self._crowd:
            for arrive in crowd:
                with contextlib.suppress(OSError):  # csimux may close it, or stop reading
                    arrive()
            kept = self.metric("connections")
        self.mux.wait_until(lambda: self.metric("connections") == 1, "only the sidecar to be left")
        if self.metric("calls_in_flight") != self._calls:
            raise Failure("the sidecar's calls did not survive")
        return kept


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--max-buffered", type=int, default=96, metavar="MIB")
    parser.add_argument("--max-calls", type=int, default=16384)
    parser.add_argument("--max-connections", type=int, default=4096)
    given = parser.parse_args()
    limits = given.max_buffered * MIB, given.max_calls, given.max_connections
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    allowed = allowance(*limits) / MIB
    with Rig() as rig, Siege(rig, *limits) as siege:
        siege.fill_calls()
        peak = siege.mux.memory_mib("VmHWM")
        print(f"{given.max_calls:,} calls, in {given.max_buffered} MiB: peak {peak:.0f} MiB")
        for name, crowd in siege.crowds().items():
            kept = siege.withstand(crowd)
            peak = siege.mux.memory_mib("VmHWM")
            print(f"with {name}: peak {peak:.0f} MiB, {kept:,} connections kept", flush=True)
            if peak > allowed:
                raise Failure(f"that is over the {allowed:.0f} MiB that the rule allows")
    print(f"The rule allows {allowed:.0f} MiB.")
    return 0


if __name__ == "__main__":
    run_main(main)
