"""What the stand-in sidecars share."""
import os
import re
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


def dial(path):
    return grpc.insecure_channel(f"unix://{path}", [
        ("grpc.enable_retries", 0), ("grpc.use_local_subchannel_pool", 1), ("grpc.max_reconnect_backoff_ms", 1000)])


def call(channel, request, timeout, **options):
    return channel.unary_unary(request.method)(request.body, timeout, **options)
