"""Certificates as cert-manager, Vault and SPIRE hand them out."""
import pytest
from harness import csi
from harness.pki import Identity, openssl
from harness.system import until

FRONT = "spiffe://example.org/ns/csi/sa/front"
EXPORTER = "spiffe://example.org/ns/csi/sa/exporter"
IS_CA = "basicConstraints=critical,CA:TRUE"


@pytest.fixture
def sign(world):
    """Makes a certificate, whose `ca` is its issuer alone."""
    def sign(subject, extension, issuer=None):
        made = Identity(issuer and issuer.cert, world.directory, world.path("site").name)
        signer = ["-CA", issuer.cert, "-CAkey", issuer.key] if issuer else []
        openssl("req", "-config", "/dev/null", "-x509", "-newkey", "ec", "-pkeyopt",
                "ec_paramgen_curve:P-256", "-nodes", "-subj", subject, "-addext", extension,
                "-keyout", made.key, "-out", made.cert, *signer)
        return made

    return sign


def turned_away(front, exporter, complaint):
    until(lambda: complaint in front.entry(exporter)["reason"], complaint)
    assert front.entry(exporter)["state"] == "down"


@pytest.mark.parametrize("whole_chain", [False, True])
def test_an_intermediate_is_trusted_and_its_sibling_is_not(world, sign, whole_chain):
    root = sign("/CN=root", IS_CA)
    ours, sibling = sign("/CN=ours", IS_CA, root), sign("/CN=sibling", IS_CA, root)

    def flags(issuer):
        leaf = sign("/CN=leaf", "subjectAltName=IP:127.0.0.1", issuer)
        if whole_chain:
            leaf.cert.write_text("".join(each.cert.read_text() for each in (leaf, issuer, root)))
        return {**leaf.flags, "tls_ca": ours.cert}

    a = world.raw_replica()
    good, bad = world.exporter(a, **flags(ours)), world.exporter(a, **flags(sibling))
    front = world.front(bad, good, wait=False, **flags(ours))
    front.call(csi.publish()).ok()
    turned_away(front, bad, "is from an unknown CA")
    turned_away(world.front(good, wait=False, **flags(sibling)), good, "refused our certificate")


def test_a_uri_name_matches_exactly(world, sign):
    ca, a = sign("/CN=ca", IS_CA), world.raw_replica()

    def flags(name, subject="/"):
        return sign(subject, f"subjectAltName=critical,{name}", ca).flags

    exporter = world.exporter(a, tls_allow=["other.test", FRONT], **flags(f"URI:{EXPORTER}"))
    front = flags(f"DNS:first.test,URI:{FRONT}")
    world.front(exporter, tls_server_name=EXPORTER, **front).call(csi.publish()).ok()

    for name in None, FRONT, EXPORTER[:-1], EXPORTER + "/", EXPORTER.upper():
        turned_away(world.front(exporter, wait=False, tls_server_name=name, **front), exporter,
                    "wrong name")
    for impostor in [flags(f"URI:{FRONT}/x"), flags(f"DNS:{FRONT}"), flags("URI:other.test"),
                     flags("URI:spiffe://example.org", "/CN=" + FRONT.replace("/", "\\/"))]:
        turned_away(world.front(exporter, wait=False, tls_server_name=EXPORTER, **impostor),
                    exporter, "may not be allowed")
    assert len(a.calls) == 1


def test_the_script_issues_uri_names(world):
    exporter = world.exporter(world.raw_replica(), addresses=EXPORTER, tls_allow=FRONT)
    front = world.front(exporter, tls_server_name=EXPORTER, **world.pki.issue("f", FRONT).flags)
    front.call(csi.publish()).ok()
