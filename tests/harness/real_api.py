"""What the real orchestrators' servers have in common: their processes, and an admin's requests."""
import contextlib
import json
import os
import ssl
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

from .orchestrator import assert_isolated
from .system import BUILD, PATIENCE, Child, tool


class Daemon(Child):
    def __init__(self, log, command):
        with open(log, "w") as output:
            self.process = subprocess.Popen(command, env={"PATH": os.environ["PATH"]},
                                            stdout=output, stderr=output)


class RealApi(contextlib.ExitStack):
    """Its files and ports are fixed, as the namespaces are its own. Logs are kept under build/."""
    ca = admin_token = None

    def __init__(self):
        super().__init__()
        assert_isolated()
        self.directory, self.logs = Path("/run") / self.kind, BUILD / "orchestrator-logs"
        self.directory.mkdir()
        self.logs.mkdir(exist_ok=True)

    def run(self, name, program, *words):
        daemon = Daemon(self.logs / f"{name}.log", [tool(program), *words])
        self.callback(daemon.kill)
        return daemon

    def call(self, method, path, body=None):
        """The answer's JSON, or None for a GET or DELETE of something that is not there."""
        headers = {"Content-Type": f"application/{'merge-patch+' * (method == 'PATCH')}json"}
        if self.admin_token:
            headers["Authorization"] = f"Bearer {self.admin_token}"
        handlers = [urllib.request.ProxyHandler({})]
        if self.ca:
            trust = ssl.create_default_context(cafile=self.ca)
            handlers.append(urllib.request.HTTPSHandler(context=trust))
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, headers, method=method)
        try:
            with urllib.request.build_opener(*handlers).open(request, timeout=PATIENCE) as answer:
                return json.loads(answer.read() or "null")
        except urllib.error.HTTPError as error:
            if error.code == 404 and method in ("GET", "DELETE"):
                return None
            raise OSError(f"{method} {path}: {error.code} {error.read()}") from None
