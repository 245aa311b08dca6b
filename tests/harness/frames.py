"""HTTP/2 frame by frame, for clients and replicas that do what no library would let them."""
import contextlib
import socket
import struct
import threading
import urllib.parse

import grpc
import hpack

from . import csi
from .client import Answer
from .replica import Recorder
from .system import PATIENCE, until

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
DATA, HEADERS, _, RST_STREAM, SETTINGS, _, PING, GOAWAY, WINDOW_UPDATE, CONTINUATION = range(10)
END_STREAM, ACK, END_HEADERS = 1, 1, 4
MAX_STREAMS, WINDOW = 3, 4
INTERNAL_ERROR, REFUSED_STREAM, CANCEL = 2, 7, 8
LARGEST, FIRST_WINDOW, FRAME_SIZE = 2**31 - 1, 65535, 16384
CODE_NAMES = {code.value[0]: code.name for code in grpc.StatusCode}
TIMEOUT_UNITS = {"H": 3600, "M": 60, "S": 1, "m": 1e-3, "u": 1e-6, "n": 1e-9}
REPLY_HEADERS = {":status": "200", "content-type": "application/grpc"}


def frame(kind, flags, stream_id, payload=b""):
    return struct.pack(">IBI", len(payload) << 8 | kind, flags, stream_id) + payload


def message(body, compressed=0):
    return struct.pack(">BI", compressed, len(body)) + body


def dial(endpoint):
    scheme, address = endpoint.split("://")
    if scheme == "unix":
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(address)
    else:
        host, port = address.rsplit(":", 1)
        connection = socket.create_connection((host, int(port)))
    connection.settimeout(PATIENCE)
    return connection


def read_to_end(connection):
    """Fails unless the other side closes."""
    received = b""
    with contextlib.suppress(ConnectionResetError):
        while chunk := connection.recv(65536):
            received += chunk
    return received


class Stream:
    def __init__(self, peer, stream_id):
        self.peer, self.id, self.credit = peer, stream_id, 0
        self.blocks, self.data, self.size, self.keep_data = [], bytearray(), 0, True
        self.ended, self.reset_code = False, None

    def send_headers(self, headers, end=False):
        """Leaves out those set to None. Each character stands for one byte."""
        pairs = [(name.encode(), value.encode("latin-1"))
                 for name, value in headers.items() if value is not None]
        with self.peer.writing:
            block = self.peer.encoder.encode(pairs, huffman=False)
            for at in range(0, len(block), FRAME_SIZE):
                kind, flags = (CONTINUATION, 0) if at else (HEADERS, END_STREAM * end)
                flags |= END_HEADERS * (at + FRAME_SIZE >= len(block))
                self.peer.write(frame(kind, flags, self.id, block[at:at + FRAME_SIZE]))

    def send_data(self, data, end=False):
        """Obeys flow control, and gives up once the stream is reset or answered."""
        peer, data = self.peer, memoryview(data)

        def room():
            return min(FRAME_SIZE, peer.credit, peer.settings[WINDOW] + self.credit)

        def over():
            return peer.closed or self.reset_code is not None or (peer.is_client and self.ended)

        while True:
            with peer.changed:
                assert peer.changed.wait_for(lambda: room() > 0 or not data or over(), PATIENCE)
                if over():
                    return
                size = max(0, min(room(), len(data)))
                peer.credit, self.credit = peer.credit - size, self.credit - size
            piece, data = data[:size], data[size:]
            peer.write(frame(DATA, END_STREAM * (end and not data), self.id, bytes(piece)))
            if not data:
                return

    def reset(self, code):
        self.peer.write(frame(RST_STREAM, 0, self.id, struct.pack(">I", code)))

    def grant(self, size):
        self.peer.write(frame(WINDOW_UPDATE, 0, self.id, struct.pack(">I", size)))

    def wait(self, condition):
        with self.peer.changed:
            assert self.peer.changed.wait_for(condition, PATIENCE), f"stream {self.id} is stuck"


class Peer:
    """One end of a connection, read by a thread of its own."""

    def __init__(self, connection, settings):
        self.socket, self.streams, self.goaways, self.pings = connection, {}, [], 0
        self.settings, self.credit = {WINDOW: FIRST_WINDOW}, FIRST_WINDOW
        self.closed = False
        self.encoder, self.decoder = hpack.Encoder(), hpack.Decoder(1 << 20)
        self.writing, self.changed = threading.RLock(), threading.Condition()
        connection.settimeout(None)
        pairs = {WINDOW: 1 << 30, **settings}.items()
        self.write(PREFACE * self.is_client
                   + frame(SETTINGS, 0, 0, b"".join(struct.pack(">HI", *p) for p in pairs))
                   + frame(WINDOW_UPDATE, 0, 0, struct.pack(">I", LARGEST - FIRST_WINDOW)))
        threading.Thread(target=self._read, daemon=True).start()

    def write(self, data):
        with self.writing, contextlib.suppress(OSError):  # the reader notices a close
            self.socket.sendall(data)

    def close(self):
        with contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)
        self.socket.close()

    def _read(self):
        self._block = b""
        with contextlib.suppress(OSError), self.socket.makefile("rb") as source:
            source.read(0 if self.is_client else len(PREFACE))
            while len(head := source.read(9)) == 9:
                size_and_kind, flags, stream_id = struct.unpack(">IBI", head)
                kind, payload = size_and_kind & 255, source.read(size_and_kind >> 8)
                with self.changed:
                    self._record(kind, flags, stream_id, payload)
                    self.changed.notify_all()
                if kind in (SETTINGS, PING) and not flags & ACK:
                    self.write(frame(kind, ACK, 0, payload if kind == PING else b""))
                elif kind in (DATA, HEADERS) and flags & END_STREAM:
                    self.on_end(self.streams[stream_id])
        with self.changed:
            self.closed = True
            self.changed.notify_all()

    def _record(self, kind, flags, stream_id, payload):
        if stream_id and stream_id not in self.streams:
            self.streams[stream_id] = self.stream_type(self, stream_id)
        stream = self.streams.get(stream_id)
        if kind == DATA:
            stream.size += len(payload)
            stream.data += payload * stream.keep_data
        elif kind in (HEADERS, CONTINUATION):
            self._block += payload
            if flags & END_HEADERS:
                pairs, self._block = self.decoder.decode(self._block, raw=True), b""
                stream.blocks.append({n.decode(): v.decode("latin-1") for n, v in pairs})
        elif kind == RST_STREAM:
            stream.reset_code = int.from_bytes(payload, "big")
        elif kind == WINDOW_UPDATE:
            (stream or self).credit += int.from_bytes(payload, "big")
        elif kind == SETTINGS:
            self.settings.update(struct.iter_unpack(">HI", payload))
        elif kind == GOAWAY:
            self.goaways.append(struct.unpack(">II", payload[:8]))
        elif kind == PING:
            self.pings += not flags & ACK
        if kind in (DATA, HEADERS) and flags & END_STREAM:
            stream.ended = True

    def on_end(self, stream):
        pass

    def stalled(self):
        """Within this `with` block, this end reads and acknowledges nothing."""
        return self.changed


class ClientStream(Stream):
    def wait_for_end(self):
        self.wait(lambda: self.ended or self.reset_code is not None or self.peer.closed)

    def answer(self):
        """Waits for the reply, which must be a gRPC status and not a reset or an HTTP error."""
        self.wait_for_end()
        assert self.ended, f"reset {self.reset_code}, GOAWAY {self.peer.goaways}"
        headers, trailers = self.blocks[0], self.blocks[-1]
        assert headers[":status"] == "200"
        assert headers["content-type"].startswith("application/grpc")
        return Answer(CODE_NAMES[int(trailers["grpc-status"])],
                      urllib.parse.unquote(trailers.get("grpc-message", "")),
                      bytes(self.data[5:]), headers, trailers)


class RawClient(Peer):
    is_client, stream_type, _next_id = True, ClientStream, 1

    def open(self, method, headers=(), end=False):
        stream = self.streams[self._next_id] = ClientStream(self, self._next_id)
        self._next_id += 2
        stream.send_headers({":method": "POST", ":scheme": "http", ":path": method,
                             ":authority": "localhost", "content-type": "application/grpc",
                             "te": "trailers", **dict(headers)}, end)
        return stream

    def start(self, request, headers=()):
        stream = self.open(request.method, headers)
        stream.send_data(message(request.body), end=True)
        return stream

    def call(self, request, headers=()):
        return self.start(request, headers).answer()

    def sync(self):
        """Returns once csimux has read everything sent so far."""
        return self.call(csi.Request(csi.PROBE)).ok()

    def wait_closed(self):
        until(lambda: self.closed, "csimux to close the connection")


class ServerStream(Stream):
    @property
    def request(self):
        return csi.Request(self.blocks[0][":path"], bytes(self.data[5:]))

    @property
    def time_left(self):
        timeout = self.blocks[0]["grpc-timeout"]
        assert len(timeout) <= 9
        return int(timeout[:-1]) * TIMEOUT_UNITS[timeout[-1]]

    def begin(self, data=b""):
        self.send_headers(REPLY_HEADERS)
        if data:
            self.send_data(data)

    def finish(self, trailers=()):
        self.send_headers({"grpc-status": "0", "served-by": self.peer.replica.name,
                           **dict(trailers)}, end=True)

    def answer(self, body=b""):
        self.begin(message(body))
        self.finish()

    def fail(self, code, text=None):
        self.finish_early({"grpc-status": str(code), "grpc-message": text})

    def finish_early(self, headers):
        self.send_headers({**REPLY_HEADERS, **headers}, end=True)


class ServerConnection(Peer):
    is_client, stream_type = False, ServerStream

    def __init__(self, connection, replica):
        self.replica, self.last_id = replica, LARGEST
        super().__init__(connection, replica.settings)

    def go_away(self, last_id):
        self.last_id = last_id
        self.write(frame(GOAWAY, 0, 0, struct.pack(">II", last_id, 0)))

    def on_end(self, stream):
        if stream.id <= self.last_id:
            self.replica.dispatch(stream)


class RawReplica(Recorder):
    """A replica in the test's own process, whose calls are `ServerStream`s."""

    def __init__(self, name, listener, settings):
        self.name, self._listener, self.settings = name, listener, settings
        form = "unix://%s" if listener.family == socket.AF_UNIX else "tcp://%s:%d"
        self.endpoint = form % listener.getsockname()
        self.calls, self.connections, self.probes, self.asked = [], [], [], []
        self.identity, self.on_probe = csi.identity(), lambda stream: stream.answer()
        self.wake()
        self.release()
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                self.connections.append(ServerConnection(self._listener.accept()[0], self))

    def dispatch(self, stream):
        method, on_call = stream.blocks[0][":path"], self.on_call
        if self.is_silent and method in (csi.PROBE, csi.PLUGIN_INFO):
            return
        if method == csi.PROBE:
            self.probes.append(stream)
            self.on_probe(stream)
        elif method in self.identity:
            self.asked.append(method)
            reply = self.identity[method]
            stream.fail(reply, "not here") if isinstance(reply, int) else stream.answer(reply)
        else:
            self.calls.append(stream)
            on_call(stream)

    def resets_and_stays_busy_with(self, request):
        """Resets that call's stream, and answers ABORTED to it from then on, like a driver that
        goes on with the work. Other calls succeed."""
        def on_call(call):
            if call.request != request:
                call.answer()
            elif self.requests.count(request) == 1:
                call.reset(INTERNAL_ERROR)
            else:
                call.fail(10, "an operation on this volume is pending")

        self.on_call = on_call
        return self

    def fall_silent(self):
        """Leaves both kinds of heartbeat unanswered, until `wake`."""
        self.is_silent = True

    def wake(self):
        self.is_silent = False

    def wait_for_probes(self, count):
        goal = len(self.probes) + count
        until(lambda: len(self.probes) >= goal, "more probes")

    def stop_listening(self):
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def close(self):
        self.stop_listening()
        for connection in self.connections:
            connection.close()
