"""certs/csimux-certs."""
import os
import stat
import subprocess

import pytest
from harness.pki import csimux_certs, openssl
from harness.system import PATIENCE, ROOT


def contents(directory):
    return {file.name: file.read_bytes() for file in directory.iterdir()}


def test_it_issues_certificates_for_names_and_addresses(tmp_path):
    pki = tmp_path / "new dir"
    assert csimux_certs("--days", "2", pki, "front", "host,b.test,127.0.0.9,::1").returncode == 0
    assert sorted(os.listdir(pki)) == [
        f"{name}.{kind}" for name in ("ca", "front", "host") for kind in ("crt", "key")]
    assert {stat.S_IMODE(key.stat().st_mode) for key in pki.glob("*.key")} == {0o600}

    def verifies(*options):
        command = ["openssl", "verify", "-x509_strict", "-CAfile", pki / "ca.crt", *options]
        return subprocess.run([*command, pki / "host.crt"], capture_output=True).returncode == 0

    assert verifies("-purpose", "sslserver", "-verify_hostname", "b.test", "-verify_ip", "::1")
    assert verifies("-purpose", "sslclient", "-verify_hostname", "host", "-verify_ip", "127.0.0.9")
    assert not verifies("-verify_hostname", "front")
    assert not verifies("-attime", str(int(pki.stat().st_mtime) + 3 * 86400))
    assert "CA:FALSE" in openssl("x509", "-in", pki / "host.crt", "-text")


def test_it_reuses_the_ca_and_never_overwrites(tmp_path):
    csimux_certs(tmp_path, "one")
    before = contents(tmp_path)
    done = csimux_certs(tmp_path, "two", "one")
    assert done.returncode == 1 and "one.crt" in done.stderr
    assert contents(tmp_path) == before
    assert csimux_certs(tmp_path, "two").returncode == 0
    assert before.items() < contents(tmp_path).items()
    assert "OK" in openssl("verify", "-CAfile", tmp_path / "ca.crt", tmp_path / "two.crt")


def test_half_a_ca_is_refused(tmp_path):
    csimux_certs(tmp_path, "one")
    (tmp_path / "ca.key").unlink()
    before = contents(tmp_path)
    done = csimux_certs(tmp_path, "two")
    assert done.returncode == 1 and "ca.key" in done.stderr
    assert contents(tmp_path) == before


@pytest.mark.parametrize("names", [[], [""], ["ca"], ["../up"], ["a b"], ["a,,b"], ["a\nb"],
                                   ["twice", "twice"], ["good", "a,URI:x"], ["spiffe://a/b"],
                                   ["a,spiffe://a/b c"]], ids=repr)
def test_bad_names_make_nothing(tmp_path, names):
    done = csimux_certs(tmp_path / "pki", *names)
    assert done.returncode == 2 and done.stderr
    assert os.listdir(tmp_path) == []


def test_help_that_cannot_be_written_is_an_error():
    with open("/dev/full", "w") as full:
        done = subprocess.run([ROOT / "certs/csimux-certs", "--help"], stdout=full,
                              stderr=subprocess.DEVNULL, timeout=PATIENCE)
    assert done.returncode == 1
