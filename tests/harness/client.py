"""A stock gRPC client that never retries, and a steady load made with it."""
import threading
from typing import NamedTuple

import grpc

from . import csi
from .system import PATIENCE, until

OPTIONS = [
    ("grpc.enable_retries", 0),
    ("grpc.enable_http_proxy", 0),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.max_receive_message_length", -1),
    ("grpc.max_metadata_size", 1 << 20),
]


class Answer(NamedTuple):
    code: str
    message: str
    body: bytes
    headers: dict
    trailers: dict

    @property
    def by(self):
        return self.trailers.get("served-by")

    def ok(self, by=None):
        assert self.code == "OK", self.message
        assert by is None or self.by == by.name
        return self

    def own_failure(self, code, *words, retryable=None):
        """Checks that this failure is csimux's own."""
        assert self.code == code, self.message
        assert self.message.startswith("csimux:")
        for word in words:
            assert word in self.message
        assert retryable is None or (csi.RETRYABLE in self.message) == retryable
        return self


class Pending:
    def __init__(self, future):
        self.future, self.done, self.cancel = future, future.done, future.cancel

    def answer(self):
        call = self.future
        body = b"" if call.exception(3 * PATIENCE) else call.result()
        return Answer(call.code().name, call.details() or "", body,
                      dict(call.initial_metadata() or ()), dict(call.trailing_metadata() or ()))

    def ok(self, by=None):
        return self.answer().ok(by)


class Client:
    def __init__(self, endpoint, credentials=None):
        scheme, address = endpoint.split("://")
        family = "unix://" if scheme == "unix" else "ipv6:" if address[0] == "[" else "ipv4:"
        if credentials:
            self.channel = grpc.secure_channel(family + address, credentials, OPTIONS)
        else:
            self.channel = grpc.insecure_channel(family + address, OPTIONS)
        self.close = self.channel.close
        self._pending = []  # grpc cancels a call whose future is collected

    def start(self, request, timeout=2 * PATIENCE, **options):
        method = self.channel.unary_unary(request.method)
        self._pending.append(Pending(method.future(request.body, timeout, **options)))
        return self._pending[-1]

    def call(self, request, timeout=PATIENCE, **options):
        method = self.channel.unary_unary(request.method)
        return Pending(method.future(request.body, timeout, **options)).answer()

    def stream(self, request):
        return self.channel.unary_stream(request.method)(request.body, PATIENCE)

    def ready(self):
        return self.call(csi.Request(csi.PROBE)).ok().body != csi.NOT_READY


class Load:
    """Attaches and detaches fresh volumes during a `with` block. No call may fail."""

    def __init__(self, client):
        self.client, self.answers, self._stopping = client, [], threading.Event()
        self._threads = [threading.Thread(target=self._run, args=[n]) for n in range(3)]

    def _run(self, lane):
        while not self._stopping.wait(0.01):
            volume = f"load-{lane}-{len(self.answers)}"
            for request in csi.publish(volume), csi.unpublish(volume):
                self.answers.append(self.client.call(request))

    def advance(self, calls=6):
        goal = len(self.answers) + calls
        until(lambda: len(self.answers) >= goal, "the load to go on")

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *error):
        self._stopping.set()
        for thread in self._threads:
            thread.join()
        assert self.answers
        assert [answer for answer in self.answers if answer.code != "OK"] == []
