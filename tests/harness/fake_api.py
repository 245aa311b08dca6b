"""An HTTP server on loopback or a unix socket, with the faults that an orchestrator's API has."""
import contextlib
import email.utils
import http.server
import json
import secrets
import socket
import socketserver
import ssl
import threading
import time
import urllib.parse
from typing import NamedTuple

from .store import Store


class Request(NamedTuple):
    method: str
    path: str
    query: dict
    token: str | None
    body: dict | None
    connection: int


def response(status, body="", headers=()):
    """An answer's bytes. A body that is not text is sent as JSON."""
    content = (body if isinstance(body, str) else json.dumps(body)).encode()
    lines = [f"HTTP/1.1 {status} Status", f"Content-Length: {len(content)}", *headers]
    return "\r\n".join([*lines, "", ""]).encode() + content


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def setup(self):
        store = self.server.store
        if store.tls:
            self.request = store.tls.wrap_socket(self.request, server_side=True,
                                                 do_handshake_on_connect=False)
        with store.lock:
            self.number = len(store.connections)
            store.connections.append(self.request)
        super().setup()

    def handle(self):
        with contextlib.suppress(OSError), self.request:
            super().handle()

    def do_GET(self):
        size = int(self.headers.get("Content-Length", 0))
        content, url = self.rfile.read(size), urllib.parse.urlsplit(self.path)
        if len(content) < size:
            raise ConnectionError("the client gave up")
        token = self.headers.get("Authorization", "").removeprefix("Bearer ") or None
        answer, self.close_connection = self.server.store.serve(Request(
            self.command, url.path, dict(urllib.parse.parse_qsl(url.query)), token,
            json.loads(content) if content else None, self.number))
        self.wfile.write(answer)

    do_PUT = do_POST = do_GET


class FakeApi(Store):
    """`transport` is "unix", "http", "http6" or "https". A subclass has `_answer(request)`.

    A fault hits the next `times` requests, or with `writes=True` the next writes. With
    `path`, it counts only those whose path has that text; with `after`, it spares so many first."""

    def __init__(self, world, transport="unix", identity=None, verify_clients=False):
        super().__init__(world, "test")
        self.lock, self._thawed = threading.RLock(), threading.Event()
        self.requests, self.connections, self._faults = [], [], []
        self._tokens, self._places, self._purged = {}, {}, set()
        self._objects, self._version = {}, 0
        self._start_inventory()
        self.tls = self.ca = None
        self.latency = 0  # seconds, each way
        self.write_delay = 0  # seconds more before a write, as with an admission webhook
        if transport == "https":
            identity = identity or world.pki.issue(f"api-{secrets.token_hex(4)}")
            self.tls, self.ca = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), identity.ca
            self.tls.load_cert_chain(identity.cert, identity.key)
            if verify_clients:
                self.tls.load_verify_locations(identity.ca)
                self.tls.verify_mode = ssl.CERT_REQUIRED
        self._listen(world, transport)
        self.thaw()
        self.rotate_token()
        world.callback(self.close)

    def _listen(self, world, transport):
        family, address = {"unix": (socket.AF_UNIX, str(world.path("api.sock"))),
                           "http6": (socket.AF_INET6, ("::1", 0))
                           }.get(transport, (socket.AF_INET, ("127.0.0.1", 0)))

        class Server(socketserver.ThreadingTCPServer):
            address_family, daemon_threads, request_queue_size, store = family, True, 128, self

        self._server = Server(address, Handler)
        if transport == "unix":
            self.url = f"unix://{address}"
        else:
            self.port = self._server.server_address[1]
            base = "http://[::1]" if transport == "http6" else f"{transport}://127.0.0.1"
            self.url = f"{base}:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()
        self.drop_connections()
        self.thaw()

    def serve(self, request):
        """The bytes to send, and whether to close after them."""
        self.requests.append(request)
        time.sleep(self.latency + self.write_delay * (request.method != "GET"))
        self._thawed.wait()
        outcome = self._carry_out(request)
        time.sleep(self.latency)
        return outcome

    def _carry_out(self, request):
        with self.lock:
            for fault in self._faults:
                if fault["times"] and not (fault["writes"] and request.method == "GET"):
                    if fault["path"] not in request.path:
                        continue
                    if fault["after"]:
                        fault["after"] -= 1
                        continue
                    fault["times"] -= 1
                    if fault["applied"]:
                        self._answer(request)
                    return fault["answer"], fault["close"]
            status, body, *headers = self._answer(request)
            date = f"Date: {email.utils.formatdate(usegmt=True)}"
            return response(status, body, [date, *headers]), False

    # Faults

    def answer_with(self, answer, times=1, writes=False, applied=False, close=True, path="",
                    after=0):
        """Sends these bytes instead. With `applied`, the request is carried out all the same."""
        with self.lock:
            self._faults.append({"answer": answer, "times": times, "writes": writes,
                                 "applied": applied, "close": close, "path": path, "after": after})

    def fail(self, status, body="", headers=(), times=1, writes=False, **which):
        self.answer_with(response(status, body, headers), times, writes, close=False, **which)

    def cut(self, **which):
        """The connection closes in the middle of an answer."""
        self.answer_with(response(200, [{}] * 9)[:-9], **which)

    def lose_answer(self, times=1):
        self.answer_with(b"", times, writes=True, applied=True)

    def heal(self):
        with self.lock:
            self._faults.clear()

    def freeze(self):
        """Requests pile up, and are carried out at the thaw even if their clients have gone."""
        self._thawed.clear()

    def thaw(self):
        self._thawed.set()

    def drop_connections(self):
        for connection in list(self.connections):
            with contextlib.suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)

    # State

    def _issue(self, permissions):
        token = secrets.token_hex(16)
        self._tokens[token] = permissions
        return token

    def _revoke(self, token):
        del self._tokens[token]

    def _next_version(self):
        self._version += 1
        return self._version

    def delete_record(self):
        with self.lock:
            self._objects.pop(self.name, None)

    def set_place(self, place, state):
        """`state` is a ClientStatus or a phase."""
        self._places[place] = state

    def remove_place(self, place):
        del self._places[place]
