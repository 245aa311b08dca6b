"""Mutual TLS: who gets in, what each failure says, and rotation."""
import re
import socket
import ssl

import grpc
import pytest
from harness import csi, frames
from harness.client import Load
from harness.system import PATIENCE, replace, swap_directory, until


def handshake(mux, identity, version=None, protocols=("h2",)):
    context = ssl.create_default_context(cafile=identity.ca)
    context.load_cert_chain(identity.cert, identity.key)
    context.set_alpn_protocols(protocols)
    if version:
        context.set_ciphers("DEFAULT:@SECLEVEL=0")
        context.minimum_version = context.maximum_version = version
    return context.wrap_socket(frames.dial(mux.endpoint), server_hostname="127.0.0.1")


def served_name(mux, identity):
    with handshake(mux, identity) as connection:
        return connection.getpeercert()["subject"][0][0][1]


def test_only_a_client_with_the_right_certificate_gets_in(world):
    a = world.raw_replica()
    mux = world.exporter(a, tls_allow=["nomad", "second.test"])
    for identity in world.pki.issue("nomad"), world.pki.issue("alias", "second.test"):
        mux.new_client(identity.credentials).call(csi.publish()).ok()

    for credentials, complaint in [
        (grpc.ssl_channel_credentials(world.pki.ca.read_bytes()), "no certificate"),
        (world.authority().issue("nomad").trusting(world.pki).credentials, "unknown CA"),
        (world.pki.issue("nomad.evil").credentials, "--tls-allow"),
        (world.pki.issue_expired("second.test").credentials, "expired"),
        (None, "plaintext"),
    ]:
        assert complaint not in mux.log
        client = mux.new_client(credentials)
        assert client.call(csi.publish()).code == "UNAVAILABLE"
        client.close()
        mux.said(complaint)
    assert len(a.calls) == 2


def test_a_wildcard_certificate_does_not_pass_for_an_allowed_name(world):
    mux = world.exporter(world.raw_replica(), tls_allow="front.example.test")
    identity = world.pki.issue("web", "*.example.test")
    assert mux.new_client(identity.credentials).call(csi.read()).code == "UNAVAILABLE"


@pytest.mark.filterwarnings("ignore:ssl.TLSVersion")
def test_tls_1_2_or_later_with_alpn_h2(world):
    mux, identity = world.exporter(world.raw_replica()), world.pki.issue("client")
    for version in ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3:
        with handshake(mux, identity, version) as connection:
            assert connection.selected_alpn_protocol() == "h2"
    with pytest.raises(ssl.SSLError, match="ALERT_PROTOCOL_VERSION"):
        handshake(mux, identity, ssl.TLSVersion.TLSv1_1)
    with pytest.raises(ssl.SSLError):
        handshake(mux, identity, protocols=["http/1.1"])


def test_a_stock_tls_server_is_a_backend_for_messages_of_any_size(world):
    a = world.replica("tls://127.0.0.1:0", tls=world.pki.issue("server").pem)
    a.on_call = lambda call: call.answer(body=call.request.body)
    mux = world.exporter(a)
    client = mux.new_client(world.pki.issue("client").credentials)
    for size in 0, 16384, 4 << 20:
        assert client.call(csi.unknown(b"x" * size)).ok().body == b"x" * size


def test_a_large_call_waits_out_a_full_tls_connection(world):
    a = world.replica()
    exporter = world.exporter(a)
    front, request = world.front(exporter), csi.unknown(bytes(range(256)) * 3500)
    exporter.freeze()
    calls = [front.enqueue(request) for _ in range(12)]
    exporter.thaw()
    assert all(call.ok() for call in calls) and a.requests == [request] * 12


def test_each_bad_backend_gets_its_own_reason(world):
    a = world.raw_replica()
    backends = {
        "expired": world.replica("tls://127.0.0.1:0", tls=world.pki.issue_expired("old").pem),
        "unknown CA": world.exporter(a, **world.authority().issue("x").trusting(world.pki).flags),
        "name": world.exporter(a, addresses="127.0.0.2"),
        "plaintext": world.mux(a, listen="tcp://127.0.0.1:0"),
    }
    backends["plaintext"].endpoint = backends["plaintext"].endpoint.replace("tcp:", "tls:")
    front = world.front(*backends.values(), wait=False, hold_timeout="100ms")
    for complaint, backend in backends.items():
        until(lambda: complaint in front.entry(backend)["reason"], complaint)
    front.call(csi.publish()).own_failure("UNAVAILABLE", *backends)
    assert a.calls == []


def test_a_front_says_why_it_is_turned_away(world):
    a = world.raw_replica()
    picky, plain = world.exporter(a, tls_allow="someone-else"), world.exporter(a)
    plain.endpoint = plain.endpoint.replace("tls:", "tcp:")
    distrustful = world.exporter(a, tls_ca=world.authority().issue("other").ca)
    front = world.front(picky, plain, distrustful, wait=False)
    until(lambda: re.search("our certificate.*unknown CA", front.entry(distrustful)["reason"]))
    until(lambda: re.search("refused.*our certificate", front.entry(picky)["reason"]))
    until(lambda: re.search("TLS|tls://", front.entry(plain)["reason"]))
    assert not front.client.ready()


def test_the_server_name_replaces_the_address(world):
    a = world.raw_replica()
    named, unnamed = world.exporter(a, addresses="csi.example.test"), world.exporter(a)
    front = world.front(named, unnamed, wait=False, tls_server_name="csi.example.test")
    front.wait_state("live", named)
    until(lambda: "name" in front.entry(unnamed)["reason"])


def test_bad_files_at_start(world):
    a, good, other = world.absent_replica(), world.pki.issue("good"), world.pki.issue("other")
    noise = world.path("noise")
    noise.write_text("not PEM")

    def complaint(**flags):
        return world.refused(a, listen="tls://127.0.0.1:0", **{**good.flags, **flags})

    assert "does not match" in complaint(tls_key=other.key)
    assert "expired" in complaint(**world.pki.issue_expired("old").flags)
    for flag in good.flags:
        assert "--" + flag.replace("_", "-") in complaint(**{flag: None})
        assert str(noise) in complaint(**{flag: noise})
        assert "No such file" in complaint(**{flag: world.path("missing")})


def test_a_bad_pair_leaves_the_old_one_in_force(world):
    old, new, client = (world.pki.issue(name) for name in ("old", "new", "client"))
    mux = world.exporter(world.raw_replica(), **old.flags)
    for content, complaint in [(new.cert.read_bytes()[:200], "old.crt"),
                               (new.cert.read_bytes(), "does not match")]:
        replace(old.cert, content)
        until(lambda: any(complaint in str(line) for line in mux.lines(level="error")), complaint)
        assert served_name(mux, client) == "old"
    replace(old.key, new.key.read_bytes())
    until(lambda: served_name(mux, client) == "new")


def test_sighup_reloads_certificates(world):
    mux = world.exporter(world.raw_replica())
    loads = len(mux.lines("certificates loaded"))
    mux.signal("SIGHUP")
    mux.logged("certificates loaded", loads + 1)


def test_a_new_ca_takes_effect_and_the_old_one_is_shut_out(world):
    veteran, trusted = world.pki.issue("veteran"), world.path("ca.crt")
    replace(trusted, veteran.ca.read_bytes())
    mux = world.exporter(world.raw_replica(), tls_ca=trusted)
    newcomer = world.authority().issue("new")
    loads = len(mux.lines("certificates loaded"))
    replace(trusted, newcomer.ca.read_bytes())
    mux.logged("certificates loaded", loads + 1)
    mux.new_client(newcomer.trusting(world.pki).credentials).call(csi.read()).ok()
    assert mux.new_client(veteran.credentials).call(csi.read()).code != "OK"


def test_ten_rotations_under_load_fail_no_call(world):
    mount, watcher = world.path("secret"), world.pki.issue("watcher")

    def rotate(number):
        ca, key, cert = world.pki.issue(f"round-{number}", days=10 + number).pem
        swap_directory(mount, {"tls_ca": ca, "tls_key": key, "tls_cert": cert})

    rotate(0)
    flags = {name: mount / name for name in watcher.flags}
    exporter = world.exporter(world.replica(), **flags)
    front = world.front(exporter, **flags)
    expiry = 'certificate_expiry_timestamp_seconds{certificate="own"}'
    with Load(front.client) as load:
        for number in range(1, 11):
            before = front.metric(expiry)
            rotate(number)
            if number % 2:
                exporter.signal("SIGHUP")
            until(lambda: served_name(exporter, watcher) == f"round-{number}")
            until(lambda: front.metric(expiry) > before)
            load.advance()
    assert front.metric("replays_total") == 0


def test_a_front_follows_the_expiry_of_an_exporters_rotated_certificate(world):
    mount, a = world.path("secret"), world.replica()

    def rotate(days):
        ca, key, cert = world.pki.issue(f"for-{days}", days=days).pem
        swap_directory(mount, {"tls_ca": ca, "tls_key": key, "tls_cert": cert})

    rotate(2)
    exporter = world.exporter(a, **{name: mount / name for name in ("tls_ca", "tls_key", "tls_cert")})
    front = world.front(exporter)
    expiry = 'certificate_expiry_timestamp_seconds{certificate="%s"}'
    with Load(front.client) as load:
        for count, days in enumerate([90, 1], 1):
            rotate(days)
            exporter.logged("certificates loaded", count)
            front.wait_metric(expiry % exporter.endpoint, exporter.metric(expiry % "own"))
            assert (front.entry(exporter)["certificate_expires"]
                    == exporter.status()["certificate_expires"])
            load.advance()
    assert front.metric("replays_total") == front.metric("retries_total") == 0


def test_a_stalled_handshake_is_closed_on_either_side(world):
    mute = world.closing(socket.create_server(("127.0.0.1", 0)))
    mute.settimeout(PATIENCE)
    mux = world.exporter(world.raw_replica(), wait=False, handshake_timeout="300ms",
                         probe_timeout="500ms",
                         backend="tls://127.0.0.1:%d" % mute.getsockname()[1])
    stalled = mux.dial()
    stalled.sendall(b"\x16\x03\x01")
    frames.read_to_end(stalled)
    connection = world.closing(mute.accept()[0])
    connection.settimeout(PATIENCE)
    assert frames.read_to_end(connection).startswith(b"\x16\x03")
    world.closing(mute.accept()[0])
