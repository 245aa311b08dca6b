"""A stand-in for the livenessprobe sidecar: each GET is a Probe of the driver."""
import argparse
import http.server

import grpc
from common import call, dial
from harness import csi


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        try:
            with dial(flags.csi_address) as channel:
                ready = call(channel, csi.Request(csi.PROBE), timeout=1) != csi.NOT_READY
        except grpc.RpcError:
            ready = False
        self.send_response(200 if ready else 500)
        self.end_headers()


parser = argparse.ArgumentParser()
parser.add_argument("--csi-address", required=True)
flags = parser.parse_args()
http.server.HTTPServer(("", 9808), Handler).serve_forever()
