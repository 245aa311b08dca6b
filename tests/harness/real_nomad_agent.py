"""A real Nomad server with ACLs on, and the clients that join it."""
import functools
import itertools
import os
import re

from .orchestrator import wait_until
from .programs import run
from .real_api import RealApi
from .store import NAMESPACE
from .system import ROOT

NOMAD = os.environ.get("NOMAD", "nomad")


@functools.cache
def sleep_chroot():
    """By default the exec driver copies all of /usr for each task."""
    libraries = re.findall(r"/\S+", run("ldd", "/usr/bin/sleep"))
    return "\n".join(f'"{os.path.realpath(path)}" = "{path}"'
                     for path in ["/usr/bin/sleep", "/etc/passwd", "/etc/group", *libraries])


def client_role(*settings):
    return "\n".join(["client {", "enabled = true", 'servers = ["127.0.0.1:4647"]', *settings,
                      "chroot_env {", sleep_chroot(), "}", "}"])


class NomadServer(RealApi):
    kind, url = "nomad", "http://127.0.0.1:4646"

    def start(self, heartbeat="10m"):
        """By default heartbeats are rare, so that freezing the server loses no client."""
        self.numbers = itertools.count(1)
        self.daemon = self.agent("nomad", 4646, f"""server {{
            enabled = true
            bootstrap_expect = 1
            min_heartbeat_ttl = "{heartbeat}"
        }}""")
        self.admin_token = wait_until(
            "Nomad's ACLs", lambda: self.call("POST", "/v1/acl/bootstrap"))["SecretID"]
        self.call("POST", f"/v1/namespace/{NAMESPACE}", {"Name": NAMESPACE})
        wait_until("Nomad's keyring", lambda: self.call("PUT", "/v1/var/up", {"Items": {"a": "b"}}))

    def agent(self, name, port, role):
        config = self.directory / f"{name}.hcl"
        config.write_text("\n".join([
            f'name = "{name}"', f'data_dir = "{self.directory / name}"', "acl { enabled = true }",
            f"ports {{\n http = {port}\n rpc = {port + 1}\n serf = {port + 2}\n}}", "advertise {",
            *(f'{service} = "127.0.0.1"' for service in ("http", "rpc", "serf")), "}", role]))
        return self.run(name, NOMAD, "agent", f"-config={ROOT / 'tests/nomad/agent.hcl'}",
                        f"-config={config}")
