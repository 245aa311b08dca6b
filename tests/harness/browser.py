"""The status page as headless Chromium sees it."""
import html.parser
import os
import subprocess

from .system import PATIENCE, tool

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync",
           "--disable-quic", "--no-first-run", "--no-proxy-server",
           "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


class Page(html.parser.HTMLParser):
    def __init__(self, mux):
        super().__init__()
        self.elements, self.text = [], ""
        sandbox = ["--no-sandbox"] if os.geteuid() == 0 else []  # root cannot have one
        self.feed(subprocess.run(
            [tool("chromium"), "--headless", "--disable-gpu", *OFFLINE, *sandbox,
             f"--user-data-dir={mux.world.path('browser')}", "--dump-dom",
             f"http://{mux.health_address}/"],
            capture_output=True, encoding="utf-8", check=True, timeout=3 * PATIENCE).stdout)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        if self.cdata_elem is None:
            self.text += data
