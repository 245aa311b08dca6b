"""A stand-in for the livenessprobe sidecar: each GET is a Probe of the driver."""
import signal

import grpc
from common import call, dial, duration, serve_health, start
from harness import csi


def main():
    flags = start(health_port=(int, 9808), probe_timeout=(duration, "1s"))

    def is_ready():
        try:
            with dial(flags.csi_address) as channel:
                return call(channel, csi.Request(csi.PROBE), flags.probe_timeout) != csi.NOT_READY
        except grpc.RpcError:
            return False

    serve_health(flags.http_endpoint or f":{flags.health_port}", is_ready)
    signal.pause()


if __name__ == "__main__":
    main()
