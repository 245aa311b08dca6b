"""--status-from, between two network namespaces."""
import json
import socket
import subprocess
import sys

import pytest
from harness import csi
from harness.hosts import Host
from harness.system import PATIENCE

ROUTES = ["/", "/status", "/status?all", "/status?format=text", "/healthz", "/livez",
          "/livez/replicas", "/metrics"]
GET = """
import http.client, json, sys
def get(route):
    connection = http.client.HTTPConnection(sys.argv[1], 9808)
    connection.request("GET", route)
    response = connection.getresponse()
    return response.status, response.read().decode()
print(json.dumps({route: get(route) for route in sys.argv[2:]}))
"""


def visit(host, address):
    """Each route's status and text."""
    return json.loads(subprocess.check_output(
        [*host.prefix, sys.executable, "-c", GET, address, *ROUTES], timeout=PATIENCE))


@pytest.fixture
def hosts(world):
    """A visitor's host, and csimux's, which is 10.0.0.2 and fd00::2."""
    away = Host(world)
    home = Host(world, away)
    away.connect(home, 0)
    away.run("ip address add fd00::1/64 dev eth0 nodad")
    home.run("ip address add fd00::2/64 dev eth0 nodad")
    return away, home


def troubled(world, home, listen, **flags):
    """A csimux whose replica has died in a detach."""
    a = world.raw_replica().hold()
    mux = world.mux(a, wait=False, prefix=home.prefix, health_listen=listen, hold_timeout="5m",
                    **flags)
    mux.start(csi.unpublish("private-volume", "private-node"))
    a.received()
    a.close()
    mux.logged("replica down")
    return mux


# A listener for every address sees IPv4 peers as mapped ones.
@pytest.mark.parametrize("listen, outside, loopback", [
    ("0.0.0.0:9808", "10.0.0.2", "127.0.0.1"), (":9808", "10.0.0.2", "127.0.0.9"),
    (":9808", "fd00::2", "::1")])
def test_only_loopback_is_shown_volumes_and_nodes(world, hosts, listen, outside, loopback):
    away, home = hosts
    troubled(world, home, listen, status_from="loopback")
    host_label = f'front_host="{socket.gethostname()}"'

    near = visit(home, loopback)
    assert all("private-volume" in near[route][1] for route in ROUTES[:4])
    assert near["/healthz"][1].startswith("down: ") and host_label in near["/metrics"][1]

    far = visit(away, outside)
    for route in ROUTES[:4]:
        assert far[route][0] == 403 and "--status-from" in far[route][1]
    assert far["/healthz"] == [503, "down\n"]
    assert far["/livez"] == [200, "ok\n"]
    assert far["/livez/replicas"] == [503, "no replica responds\n"]
    status, metrics = far["/metrics"]
    assert status == 200 and "csimux_fleet_fences{" in metrics and host_label not in metrics
    assert "private" not in str(far)


def test_by_default_any_peer_is_shown_them(world, hosts):
    away, home = hosts
    troubled(world, home, ":9808")
    assert "private-volume" in visit(away, "10.0.0.2")["/status"][1]
