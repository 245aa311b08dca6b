"""Stands before a real API server, so that a test can act between two pages of a list."""
import http.server
import ssl
import threading
import urllib.error
import urllib.parse
import urllib.request

from .fake_api import Handler, response
from .system import PATIENCE


class Relay:
    """It passes on GETs. `before(request)` runs ahead of each, and `flags` point csimux at it."""
    tls = None

    def __init__(self, world, store, before=lambda request: None, headers=("X-Nomad-NextToken",)):
        self.lock, self.connections = threading.Lock(), []
        self._url, self._before, self._headers = store.url, before, headers
        self._opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}),
            urllib.request.HTTPSHandler(context=store.ca and ssl.create_default_context(cafile=store.ca)))
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.store = self
        self.flags = {"orchestrator_url": f"http://127.0.0.1:{server.server_port}", "orchestrator_ca": None}
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        world.callback(server.server_close)
        world.callback(server.shutdown)

    def serve(self, request):
        self._before(request)
        onward = urllib.request.Request(f"{self._url}{request.path}?{urllib.parse.urlencode(request.query)}",
                                        headers={"Authorization": f"Bearer {request.token}"})
        try:
            answer = self._opener.open(onward, timeout=PATIENCE)
        except urllib.error.HTTPError as refusal:
            answer = refusal
        with answer:
            kept = [f"{name}: {answer.headers[name]}" for name in self._headers if name in answer.headers]
            return response(answer.status, answer.read().decode(), kept), False
