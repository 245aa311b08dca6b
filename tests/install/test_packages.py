"""Each way of installing csimux yields a program that works away from the checkout."""

import re
import shutil
import socket

import pytest
from dnslib.server import DNSLogger, DNSServer
from dnslib.zoneresolver import ZoneResolver
from harness.logs import await_log
from harness.programs import run
from harness.system import BUILD, ROOT
from stock_tools import UNSHARE, grpcurl, unix

FILES = ["bin/csimux", "bin/csimux-certs", "share/man/man1/csimux.1"]


def files_under(directory):
    return sorted(str(path.relative_to(directory)) for path in directory.rglob("*") if not path.is_dir())


def assert_moves_a_volume(target, attachments):
    grpcurl(target, "Controller/ControllerPublishVolume", volume_id="vol", node_id="node")
    assert attachments() == ["vol node"]
    grpcurl(target, "Controller/ControllerUnpublishVolume", volume_id="vol", node_id="node")
    assert attachments() == []


@pytest.fixture
def serve(start, replica, tmp_path):
    """Runs csimux over one replica. `seen_as` is its own name for tmp_path."""

    def serve(*command, seen_as=tmp_path):
        attachments = replica(tmp_path / "replica.sock")
        csimux = start(*command, "--log-format=json", f"--listen={seen_as}/csi.sock",
                       f"--backend={seen_as}/replica.sock")
        await_log(csimux, "listening", "replica live")
        return unix(tmp_path / "csi.sock"), attachments

    return serve


def test_install_and_uninstall(serve, tmp_path):
    stage = tmp_path / "a stage"
    make = ["make", "-C", ROOT, f"BUILD={BUILD.relative_to(ROOT)}", f"DESTDIR={stage}", "PREFIX=/opt/x", "NEED=false"]
    run(*make, "install")
    assert files_under(stage) == [f"opt/x/{file}" for file in FILES]
    assert_moves_a_volume(*serve(stage / "opt/x/bin/csimux"))
    run(stage / "opt/x/bin/csimux-certs", tmp_path / "pki", "front")
    assert (tmp_path / "pki/front.crt").exists()
    run(*make, "uninstall")
    assert files_under(stage) == []


def test_deb(serve, tmp_path):
    version = run(BUILD / "csimux", "--version").split()[1]
    [deb] = BUILD.glob(f"csimux_{version}_*.deb")
    depends = run("dpkg-deb", "--field", deb, "Depends")
    for library in ["libc6", "libevent-core", "libnghttp2", "libprotobuf-c", "libssl"]:
        assert library in depends

    root = tmp_path / "root"
    (root / "var/lib/dpkg").mkdir(parents=True)
    # The libraries come from this machine, of which the new root's database knows nothing.
    dpkg = ["dpkg", f"--root={root}", "--log=/dev/null", "--force-depends,not-root,bad-path"]
    run(*dpkg, "--install", deb)
    assert {*FILES[:2], FILES[2] + ".gz"} <= set(files_under(root / "usr"))
    assert_moves_a_volume(*serve(root / "usr/bin/csimux"))
    run(*dpkg, "--purge", "csimux")
    assert not (root / "usr").exists()


def test_static_in_an_empty_chroot(serve, tmp_path):
    shutil.copy(BUILD / "static/csimux", tmp_path)
    # With no variable to name a state folder, it asks for its user's home, and there is no passwd.
    assert_moves_a_volume(*serve("env", "-u", "XDG_STATE_HOME", *UNSHARE, f"--root={tmp_path}", "/csimux", seen_as=""))


def test_static_speaks_tls_in_a_chroot(start, replica, pki, tmp_path):
    for file in [BUILD / "static/csimux", pki / "exporter.crt", pki / "exporter.key", pki / "ca.crt"]:
        shutil.copy(file, tmp_path)
    attachments = replica(tmp_path / "replica.sock")
    csimux = start(*UNSHARE, f"--root={tmp_path}", "/csimux", "--log-format=json", "--listen=tls://127.0.0.1:0",
                   "--backend=/replica.sock", "--tls-cert=/exporter.crt", "--tls-key=/exporter.key", "--tls-ca=/ca.crt")
    listening, _ = await_log(csimux, "listening", "replica live")
    target = ["-cacert", pki / "ca.crt", "-cert", pki / "front.crt", "-key", pki / "front.key",
              "-servername", "exporter", listening["endpoint"].removeprefix("tls://")]
    assert_moves_a_volume(target, attachments)


def test_static_resolves_names_in_an_empty_chroot(start, tmp_path):
    # A static glibc cannot load its name service modules, so this must not depend on them.
    shutil.copy(BUILD / "static/csimux", tmp_path)
    zone = ZoneResolver("replicas.test. 60 IN A 127.0.0.1")
    dns = DNSServer(zone, "127.0.0.1", 0, logger=DNSLogger("-request,-reply"))
    dns.start_thread()
    try:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
            csimux = start(*UNSHARE, f"--root={tmp_path}", "/csimux", "--log-format=json", "--listen=/csi.sock",
                           f"--backend=tcp://replicas.test:{port}", "--allow-plaintext",
                           f"--dns-server=127.0.0.1:{dns.server.server_address[1]}")
            assert await_log(csimux, "replica added")[0]["replica"] == f"tcp://127.0.0.1:{port}"
    finally:
        dns.stop()


def test_grpcurl_reads_the_answers(serve):
    target, _ = serve(BUILD / "csimux")
    assert grpcurl(target, "Identity/Probe")["ready"] == {"value": True}
    assert grpcurl(target, "Identity/GetPluginInfo")["name"] == "sim.csimux.test"
    assert {"rpc": {"type": "PUBLISH_UNPUBLISH_VOLUME"}} in grpcurl(
        target, "Controller/ControllerGetCapabilities")["capabilities"]
    with pytest.raises(AssertionError, match="Code: Unimplemented"):
        grpcurl(target, "Node/NodeGetInfo")


@pytest.mark.parametrize("binary", ["csimux", "static/csimux"])
def test_layout_is_hardened(binary):
    elf = run("readelf", "--wide", "--program-headers", "--dynamic", BUILD / binary)
    assert re.search(r"FLAGS_1.* NOW PIE", elf)
    assert "GNU_RELRO" in elf
    assert re.search(r"GNU_STACK.* RW ", elf)


def test_code_is_hardened():
    imports = run("nm", "--dynamic", "--undefined-only", BUILD / "csimux")
    assert "__stack_chk_fail" in imports
    assert re.search(r"__\w*printf_chk", imports)
