"""Host names, against a name server on loopback."""
import os
import socket

import dnslib
import pytest
from harness import csi
from harness.name_server import NAME, NameServer
from harness.system import lacking, tool, until


@pytest.fixture
def dns(world):
    return world.closing(NameServer())


def two_addresses(world, dns):
    a = world.replica("tcp://127.0.0.1:0")
    b = world.replica(f"tcp://127.0.0.2:{a.port}")
    dns.addresses = ["127.0.0.2", "127.0.0.1"]
    mux = world.mux(backend=f"tcp://{NAME}:{a.port}", **dns.flags)
    mux.wait_listed(a, b)
    return mux, a, b


def test_each_address_is_a_replica_as_they_come_and_go(world, dns):
    mux, a, b = two_addresses(world, dns)
    assert NAME in mux.entry(a)["host"]
    mux.call(csi.publish()).ok(by=a)
    c = world.replica(f"tcp://[::1]:{a.port}")
    dns.addresses = ["::1", "127.0.0.2"]
    mux.wait_listed(b, c)
    mux.call(csi.publish()).ok(by=b)
    dns.addresses = ["::1"]
    b.kill()
    mux.wait_listed(c)


@pytest.mark.parametrize("rcode", [dnslib.RCODE.NOERROR, dnslib.RCODE.NXDOMAIN,
                                   dnslib.RCODE.SERVFAIL, None],
                         ids=["empty", "NXDOMAIN", "SERVFAIL", "no reply"])
def test_a_blank_or_failed_look_up_drops_no_live_replica(world, dns, rcode):
    mux, a, b = two_addresses(world, dns)
    dns.rcode, dns.addresses = rcode, []
    dns.wait_for_queries(2 if rcode is None else 6)
    mux.wait_listed(a, b)
    mux.call(csi.publish()).ok(by=a)
    dns.addresses, dns.rcode = ["127.0.0.2"], dnslib.RCODE.NOERROR
    mux.wait_listed(b)


@pytest.mark.parametrize("alone", [True, False], ids=["alone", "beside another"])
@pytest.mark.parametrize("rcode", [dnslib.RCODE.NOERROR, dnslib.RCODE.NXDOMAIN],
                         ids=["empty", "NXDOMAIN"])
def test_a_replica_that_dies_and_loses_its_name_is_still_missed(world, dns, rcode, alone):
    a, others = world.replica("tcp://127.0.0.1:0"), [] if alone else [world.raw_replica()]
    dns.addresses = ["127.0.0.1"]
    backends = [f"tcp://{NAME}:{a.port}"] + [other.endpoint for other in others]
    mux = world.mux(backend=backends, **dns.flags)
    mux.wait_listed(a, *others)
    a.kill()
    mux.wait_state("down", a)
    dns.rcode, dns.addresses = rcode, []
    dns.wait_for_queries(6)
    assert mux.status()["health"] == ("down" if alone else "degraded")
    assert NAME in mux.status()["summary"]
    assert mux.metric("names_unresolved") + len(mux.replicas()) == len(backends)


@pytest.mark.parametrize("how", ["mute", "closed"])
def test_with_the_server_gone_the_last_answer_stands(world, dns, how):
    mux, a, b = two_addresses(world, dns)
    dns.rcode = None
    if how == "closed":
        dns.close()
    a.kill()
    assert NAME in mux.logged("name not resolved")["backend"]
    mux.call(csi.publish()).ok(by=b)
    a.start()
    mux.wait_listed(a, b)


def test_a_look_up_that_fails_for_one_family_keeps_that_familys_addresses(world, dns):
    mux, a, b = two_addresses(world, dns)
    c = world.replica(f"tcp://[::1]:{a.port}")
    dns.addresses = ["127.0.0.1", "::1"]
    mux.wait_listed(a, c)
    dns.failing_type = dnslib.QTYPE.A
    dns.wait_for_queries(8)
    assert not mux.lines("replica removed", replica=a.endpoint)


def test_a_name_that_does_not_resolve_yet_is_named_and_then_used(world, dns):
    a, file = world.replica("tcp://127.0.0.1:0"), world.path("backends")
    file.write_text(f"tcp://{NAME}:{a.port}\n")
    dns.rcode = dnslib.RCODE.NXDOMAIN
    mux = world.mux(backends_file=file, hold_timeout="300ms", **dns.flags)
    mux.call(csi.publish()).own_failure("UNAVAILABLE", NAME, retryable=True)
    dns.addresses, dns.rcode = ["127.0.0.1"], dnslib.RCODE.NOERROR
    mux.wait_listed(a)


def test_a_name_can_leave_the_file_in_mid_look_up(world, dns):
    a, file = world.raw_replica(), world.path("backends")
    unused = world.closing(socket.create_server(("127.0.0.1", 0)))
    file.write_text(f"tcp://{NAME}:{unused.getsockname()[1]}\n")
    dns.rcode = None
    mux = world.mux(backends_file=file, **dns.flags)
    until(lambda: dns.queries)
    file.write_text(a.endpoint)
    mux.wait_listed(a)


def test_plaintext_to_a_name_must_be_allowed_since_it_may_lead_anywhere(world):
    assert "--allow-plaintext" in world.refused(backend=f"tcp://{NAME}:9000")


def test_tls_checks_the_name_and_not_the_address_behind_it(world, dns):
    a = world.raw_replica()
    named, unnamed = world.exporter(a, addresses=NAME), world.exporter(a)
    dns.addresses = ["127.0.0.1"]
    front = world.front(**dns.flags, backend=[
        exporter.endpoint.replace("127.0.0.1", NAME) for exporter in (named, unnamed)])
    front.wait_state("live", named)
    until(lambda: "name" in front.entry(unnamed).get("reason", ""))


def test_an_answer_too_long_for_udp_is_fetched_over_tcp(world, dns):
    unused = world.closing(socket.socket())
    unused.bind(("0.0.0.0", 0))  # so that nobody listens on this port, at any address
    dns.addresses = [f"127.0.1.{n}" for n in range(1, 61)]
    mux = world.mux(backend=f"tcp://{NAME}:{unused.getsockname()[1]}", **dns.flags)
    until(lambda: len(mux.replicas()) == 60, "all 60 addresses")


def system_name_server(world, number=1):
    if os.geteuid():
        lacking("only root can serve on port 53, and mount over resolv.conf")
    return world.closing(NameServer(f"127.53.{os.getpid() % 250}.{number}", 53))


def mux_with_resolv_conf(world, dns, port, rest=""):
    conf = world.path("resolv.conf")
    conf.write_text(f"nameserver {dns.host}\n{rest}")
    mounted = [tool("unshare"), "--mount", "sh", "-c",
               'mount --bind "$0" /etc/resolv.conf && exec "$@"', conf]
    return conf, world.mux(backend=f"tcp://{NAME}:{port}", prefix=mounted,
                           **{**dns.flags, "dns_server": None})


def test_a_changed_resolv_conf_is_noticed(world):
    old, new = (system_name_server(world, n) for n in (1, 2))
    a = world.replica("tcp://127.0.0.1:0")
    b = world.replica(f"tcp://127.0.0.2:{a.port}")
    old.addresses, new.addresses = ["127.0.0.1"], ["127.0.0.2"]
    conf, mux = mux_with_resolv_conf(world, old, a.port)
    mux.wait_listed(a)
    with conf.open("r+") as file:  # never empty, which would mean the machine's own server
        file.write(f"nameserver {new.host}\n")
    mux.wait_listed(b)


@pytest.mark.parametrize("domain", [".", "failing.test"])
def test_a_full_name_is_found_past_a_search_domain_that_c_ares_stops_at(world, domain):
    dns, a = system_name_server(world), world.replica("tcp://127.0.0.1:0")
    dns.addresses, dns.failing_domain = ["127.0.0.1"], "failing.test"
    _, mux = mux_with_resolv_conf(world, dns, a.port, f"search cluster.test {domain}\noptions ndots:5\n")
    mux.wait_listed(a)


def test_a_given_server_is_asked_for_the_name_alone(world, dns):
    if os.geteuid():
        lacking("only root can name a host")
    named = [tool("unshare"), "--uts", "sh", "-c", 'hostname "$0" && exec "$@"', "h.example.test"]
    dns.rcode = dnslib.RCODE.NXDOMAIN
    mux = world.mux(backend="tcp://controllers:9000", prefix=named, **dns.flags)
    assert mux.logged("name not resolved")["reason"] == "the name has no address"
    assert dns.names_asked == {"controllers."}
