"""Reaching the server: transports, names, TLS and kept connections."""
import socket

import pytest
from dnslib import QTYPE
from harness.fake_stores import FakeNomad
from harness.name_server import NAME, NameServer
from harness.store_contract import NONE, SAVED
from harness.store_shell import StoreShell, reason
from harness.system import PATIENCE, replace, until


@pytest.mark.parametrize("transport", ["unix", "http", "http6", "https"])
def test_a_connection_is_kept_until_the_server_closes_it(world, transport):
    store = FakeNomad(world, transport)
    shell = StoreShell(world, store, {"http_proxy": world.socket(), "HTTPS_PROXY": world.socket()})
    assert (shell.read(), shell.write("x" * 60000)) == (NONE, SAVED)
    shell.freeze()  # so that it learns of the close and of the write together
    store.drop_connections()
    shell.send("write two")
    shell.thaw()
    assert shell.event() == SAVED
    assert [request.connection for request in store.requests] == [0, 0, 1]


@pytest.mark.parametrize("transport", ["unix", "https"])
def test_a_read_that_crosses_a_close_is_sent_once_more(world, transport):
    store = FakeNomad(world, transport)
    shell = StoreShell(world, store)
    assert shell.read() == NONE
    store.answer_with(b"")
    assert shell.read() == NONE
    store.answer_with(b"", times=2)
    assert store.url in reason(shell.read())
    assert len(store.requests) == 5


def test_an_absent_server_is_named(world, nomad):
    url = world.socket()
    assert f"{url}: No such file" in reason(StoreShell(world, nomad, orchestrator_url=url).read())


def shell_by_name(world):
    store, dns = FakeNomad(world, "https", world.pki.issue("api", NAME)), world.closing(NameServer())
    return store, dns, StoreShell(world, store, orchestrator_url=f"https://{NAME}:{store.port}/",
                                  dns_server=dns.flags["dns_server"])


def test_each_address_of_a_name_is_tried(world):
    store, dns, shell = shell_by_name(world)
    refusing = world.closing(socket.socket())
    refusing.bind(("127.0.0.2", store.port))
    dns.addresses = ["127.0.0.2", "127.0.0.1"]
    assert shell.read() == NONE
    store.drop_connections()
    dns.addresses = []
    assert "no address" in reason(shell.read())


def test_a_name_server_that_drops_aaaa_queries_leaves_time_for_the_request(world):
    _, dns, shell = shell_by_name(world)
    dns.addresses, dns.dropped_type = ["127.0.0.1"], QTYPE.AAAA
    until(lambda: shell.read() == NONE, "a read")


def test_a_silent_name_server_fails_the_request_in_time(world):
    _, dns, shell = shell_by_name(world)
    dns.rcode = None
    problem = reason(shell.read())  # on a busy machine, the request's time may run out first
    assert NAME in problem and ("not be looked up" in problem or "no connection in 3 s" in problem)


def test_an_untrusted_server_gets_no_token(world):
    store = FakeNomad(world, "https", world.pki.issue("api", "api.test"))
    named = {"NOMAD_TLS_SERVER_NAME": "api.test"}
    assert "IP address mismatch" in reason(StoreShell(world, store).read())
    by_name = StoreShell(world, store, orchestrator_url=f"https://localhost:{store.port}")
    assert "hostname mismatch" in reason(by_name.read())
    assert "not trusted" in reason(StoreShell(world, store, named, orchestrator_ca=None).read())
    assert store.requests == []
    for variable in "NOMAD_CACERT", "SSL_CERT_FILE":
        shell = StoreShell(world, store, {**named, variable: store.ca}, orchestrator_ca=None)
        assert shell.read() == NONE


def test_a_changed_ca_file_is_read(world):
    store, ca = FakeNomad(world, "https"), world.path("ca.crt")
    ca.write_bytes(world.authority().issue("other").ca.read_bytes())
    shell = StoreShell(world, store, orchestrator_ca=ca)
    assert "not trusted" in reason(shell.read())
    replace(ca, store.ca.read_bytes())
    until(lambda: shell.read() == NONE)


def test_a_client_certificate_is_offered(world):
    store, client = FakeNomad(world, "https", verify_clients=True), world.pki.issue("client")
    assert store.url in reason(StoreShell(world, store).read())
    env = {"NOMAD_CLIENT_CERT": client.cert, "NOMAD_CLIENT_KEY": client.key}
    assert StoreShell(world, store, env).read() == NONE


def test_a_plaintext_server_is_told_from_tls(world, nomad):
    server = world.closing(socket.create_server(("127.0.0.1", 0)))
    server.settimeout(PATIENCE)
    shell = StoreShell(world, nomad, orchestrator_url="https://%s:%d" % server.getsockname())
    shell.send("read")
    world.closing(server.accept()[0]).sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")
    assert "plaintext" in reason(shell.event())
