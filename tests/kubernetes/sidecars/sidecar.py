"""A stand-in for the provisioner and the other sidecars: it asks the driver's name, and stays connected."""
import signal

from common import call, dial, log, serve_health, start
from harness import csi


def main():
    flags = start()
    channel = dial(flags.csi_address)
    name = csi.fields(call(channel, csi.Request(csi.PLUGIN_INFO), None, wait_for_ready=True))[1]
    log(f"connected to {name.decode()}")
    serve_health(flags.http_endpoint)
    signal.pause()


if __name__ == "__main__":
    main()
