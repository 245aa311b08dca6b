"""Several hosts, as network namespaces."""
import time

import pytest
from harness import csi
from harness.hosts import Host

DEFAULTS = {"probe_interval": None, "probe_timeout": None}


def test_a_partition_in_mid_call_fails_over_within_8_seconds_and_heals(world):
    home, (a, b) = Host(world), world.replicas(2)
    hosts, exporters = [Host(world, home), Host(world, home)], []
    for number, (host, replica) in enumerate(zip(hosts, [a.hold(), b])):
        address = home.connect(host, number)
        exporters.append(world.exporter(replica, address, listen=f"tls://{address}:9000",
                                        prefix=host.prefix, **DEFAULTS))
    front = world.front(*exporters, prefix=home.prefix, **DEFAULTS)
    detach = front.start(csi.unpublish())
    call = a.received()

    hosts[0].cut_off()
    began = time.monotonic()
    detach.ok(by=b)
    assert time.monotonic() - began < 8
    assert front.entry(exporters[0])["state"] != "live"
    assert front.status()["fences_total"] == 1

    call.answer()
    a.release()
    hosts[0].heal()
    front.wait_state("live", exporters[0])
    b.kill()
    front.call(csi.publish("other")).ok(by=a)


def test_a_half_open_connection_is_noticed_and_replaced(world):
    home, a = Host(world), world.raw_replica()
    away = Host(world, home)
    address = home.connect(away, 0)
    flags = {"listen": f"tls://{address}:9000", "prefix": away.prefix}
    exporter = world.exporter(a, address, **flags)
    front = world.front(exporter, prefix=home.prefix, probe_timeout="500ms")
    away.cut_off()
    exporter.kill()
    front.wait_state("silent", exporter)
    world.exporter(a, address, **flags)
    away.heal()
    front.call(csi.publish()).ok(by=a)


@pytest.mark.parametrize("flag, endpoint", [
    ("listen", "tcp://0.0.0.0:9000"), ("listen", "tcp://[::]:9000"),
    ("listen", "tcp://10.0.0.1:9000"), ("backend", "tcp://10.0.0.2:9000"),
])
def test_plaintext_off_loopback_is_refused(world, flag, endpoint):
    home = Host(world)
    home.connect(Host(world, home), 0)
    line = world.refused(world.absent_replica(), prefix=home.prefix, **{flag: endpoint})
    assert endpoint in line and "--allow-plaintext" in line


def test_plaintext_off_loopback_works_only_when_allowed(world):
    home, a = Host(world), world.raw_replica()
    away = Host(world, home)
    endpoint = f"tcp://{home.connect(away, 0)}:9000"
    exporter = world.mux(a, listen=endpoint, prefix=away.prefix, allow_plaintext=True)
    front = world.mux(exporter, prefix=home.prefix, env={"CSIMUX_ALLOW_PLAINTEXT": "true"})
    front.call(csi.publish()).ok(by=a)

    file = world.path("backends")
    file.write_text(endpoint)
    assert "--allow-plaintext" in world.refused(backends_file=file, prefix=home.prefix)
