"""Host names, against a name server on loopback."""
import contextlib
import socket
import threading

import dnslib
import pytest
from harness import csi
from harness.system import until

NAME = "controllers.example.test"


class NameServer:
    def __init__(self):
        self.addresses, self.rcode, self.queries = [], dnslib.RCODE.NOERROR, 0
        self.failing_type = None
        self.socket = socket.socket(type=socket.SOCK_DGRAM)
        self.socket.bind(("127.0.0.1", 0))
        self.flags = {"dns_server": "%s:%d" % self.socket.getsockname(), "dns_interval": "100ms",
                      "allow_plaintext": True}
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self):
        with contextlib.suppress(OSError):
            while (packet := self.socket.recvfrom(512))[0]:
                reply = dnslib.DNSRecord.parse(packet[0]).reply()
                self.queries += 1
                if self.rcode is None:
                    continue
                failing = reply.q.qtype == self.failing_type
                rcode = reply.header.rcode = dnslib.RCODE.SERVFAIL if failing else self.rcode
                for address in [] if rcode or reply.q.qname != NAME else self.addresses:
                    kind = dnslib.AAAA if ":" in address else dnslib.A
                    if dnslib.QTYPE[reply.q.qtype] == kind.__name__:
                        reply.add_answer(dnslib.RR(reply.q.qname, reply.q.qtype,
                                                   rdata=kind(address)))
                self.socket.sendto(reply.pack(), packet[1])

    def wait_for_queries(self, count):
        goal = self.queries + count
        until(lambda: self.queries >= goal, "more queries")

    def close(self):
        with contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)
        self.socket.close()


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
