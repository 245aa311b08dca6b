"""A CSI controller on grpcio, in a process of its own so that it can be killed and frozen.

It answers identity calls itself. It reports every other call to the test, waits to be told the
answer, and only then acts on the provider. Like a real driver, it does so even if the call was
cancelled in the meantime.
"""
import itertools
import os
import queue
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection

import grpc

from . import csi

LOCKING = {csi.PUBLISH, csi.UNPUBLISH, csi.CREATE, csi.DELETE}


class Controller(grpc.GenericRpcHandler):
    def __init__(self, link, settings):
        self.link, self.settings = link, settings
        self.lock, self.numbers, self.orders = threading.Lock(), itertools.count(), {}
        self.busy_volumes = {}

    def report(self, *event):
        with self.lock:
            self.link.send(event)

    def service(self, details):
        method, identity = details.method, csi.identity(self.settings["plugin"])
        if method == csi.PROBE:
            return grpc.unary_unary_rpc_method_handler(self.probe)
        if method in identity:
            return grpc.unary_unary_rpc_method_handler(lambda body, context: identity[method])
        if method == csi.CHAT:
            return grpc.stream_stream_rpc_method_handler(
                lambda bodies, context: (body.upper() for body in bodies))
        return grpc.unary_stream_rpc_method_handler(
            lambda body, context: self.run(csi.Request(method, body), context))

    def probe(self, body, context):
        if isinstance(self.settings["probe"], str):
            context.abort(grpc.StatusCode[self.settings["probe"]], "the cloud is unreachable")
        return self.settings["probe"]

    def lock_volume(self, request, number, context):
        """Returns the volume that it locked, if any."""
        if not self.settings["locks"] or request.method not in LOCKING:
            return None
        volume = csi.fields(request.body).get(1, b"")
        if self.busy_volumes.setdefault(volume, number) != number:
            context.abort(grpc.StatusCode.ABORTED, "an operation on this volume is pending")
        return volume

    def run(self, request, context):
        number, finished = next(self.numbers), threading.Event()
        locked = self.lock_volume(request, number, context)
        orders = self.orders[number] = queue.SimpleQueue()
        self.report("arrived", number, request, [tuple(m) for m in context.invocation_metadata()],
                    context.time_remaining(), context.peer())

        def ended():
            if not finished.is_set():
                self.report("cancelled", number)

        if not context.add_callback(ended):
            ended()
        while "part" in (order := orders.get()):
            yield from itertools.repeat(order["part"], order["times"])

        code = order.get("code", "OK")
        if code == "OK" and not self.settings["provider"].apply(request):
            code = "FAILED_PRECONDITION"
        if code == "OK" and self.settings["provisions"]:
            order.setdefault("body", self.settings["provider"].provision(request))
        self.busy_volumes.pop(locked, None)
        finished.set()
        self.report("finished", number)
        if order.get("compress"):
            context.set_compression(grpc.Compression.Gzip)
        if "headers" in order:
            context.send_initial_metadata(order["headers"])
        context.set_trailing_metadata(
            [("served-by", self.settings["name"]), *order.get("trailers", ())])
        context.set_code(grpc.StatusCode[code])
        context.set_details(order.get("message", ""))
        if code == "OK" and order.get("body", b"") is not None:
            yield order.get("body", b"")


def main():
    link = Connection(int(sys.argv[1]))
    settings = link.recv()
    controller = Controller(link, settings)
    options = {"grpc.max_receive_message_length": -1, "grpc.max_metadata_size": 1 << 20,
               **settings["options"]}
    server = grpc.server(ThreadPoolExecutor(256), [controller], options=list(options.items()))
    if settings["tls"]:
        ca, key, certificate = settings["tls"]
        credentials = grpc.ssl_server_credentials([(key, certificate)], ca, True)
        port = server.add_secure_port(settings["address"], credentials)
    else:
        port = server.add_insecure_port(settings["address"])
    server.start()
    link.send(port)
    while True:
        kind, *rest = link.recv()
        if kind == "order":
            controller.orders[rest[0]].put(rest[1])
        elif kind == "probe":
            settings["probe"] = rest[0]
        else:
            threading.Thread(target=lambda: (server.stop(60).wait(), os._exit(0))).start()


if __name__ == "__main__":
    try:
        main()
    except (EOFError, ConnectionError):
        os._exit(0)  # the test is gone, and held calls would keep a plain exit waiting
