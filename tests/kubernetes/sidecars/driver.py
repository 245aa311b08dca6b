"""Starts csi-sim as a driver is started, with whatever the provider holds for drivers just then."""
import argparse
import json
import os
import socket
import time


def main():
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--endpoint", "-endpoint", default=os.environ.get("CSI_ENDPOINT"))
    endpoint = parser.parse_known_args()[0].endpoint
    with open("/provider/drivers.json") as file:
        settings = json.load(file)
    time.sleep(settings["start_seconds"])
    os.execv("/csi-sim", ["/csi-sim", f"--listen={endpoint}", f"--name={socket.gethostname()}", "--abrupt",
                          "--cloud=/provider/cloud", "--journal=/provider/journal", *settings["flags"]])


if __name__ == "__main__":
    main()
