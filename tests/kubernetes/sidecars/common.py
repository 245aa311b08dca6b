"""What the stand-in sidecars share."""
import argparse
import http.server
import os
import re
import signal
import socket
import socketserver
import threading
import time

import grpc

ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"


def log(text):
    print(f"{time.strftime('%H:%M:%S', time.gmtime())} {text}\n", end="")


def die(reason):
    log(reason)
    os._exit(1)


def duration(text):
    number, unit = re.fullmatch(r"(\d+)([sm])", text).groups()
    return int(number) * {"s": 1, "m": 60}[unit]


def start(**own_flags):
    """Returns the flags, which Go lets have one dash or two. Each of `own_flags` is a type and a default."""
    signal.signal(signal.SIGTERM, lambda *_: die("terminated"))  # process 1 has no default action
    parser = argparse.ArgumentParser(allow_abbrev=False)
    for name, (kind, default) in {"csi_address": (str, "/run/csi/socket"), "http_endpoint": (str, ""),
                                  **own_flags}.items():
        flag = name.replace("_", "-")
        parser.add_argument(f"--{flag}", f"-{flag}", type=kind, default=default, nargs="?", const="true")
    return parser.parse_known_args()[0]


def serve_health(endpoint, is_well=lambda: True):
    class Server(socketserver.ThreadingTCPServer):
        address_family, allow_reuse_address, daemon_threads = socket.AF_INET6, True, True

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response_only(200 if is_well() else 500)
            self.end_headers()

    if endpoint:
        host, _, port = endpoint.rpartition(":")
        server = Server(("::ffff:127.0.0.1" if host in ("localhost", "127.0.0.1") else "::", int(port)), Handler)
        threading.Thread(target=server.serve_forever, args=[None], daemon=True).start()


def dial(path):
    return grpc.insecure_channel(f"unix://{path.removeprefix('unix://')}", [
        ("grpc.enable_retries", 0), ("grpc.use_local_subchannel_pool", 1), ("grpc.max_reconnect_backoff_ms", 1000)])


def call(channel, request, timeout, **options):
    return channel.unary_unary(request.method)(request.body, timeout, **options)
