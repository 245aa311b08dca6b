"""Secrets stay out of every output, and ids stay harmless text in all of them."""
import json
import re
import subprocess
import unicodedata

import pytest
from harness import csi, frames
from harness.browser import Page
from harness.mux import SANITIZED, run
from harness.system import tool

HOSTILE = (b"""v"'<script>document.write('pwn'+'ed')</script><img src=x>"""
           b"\n\r\x1b[2J\xc2\x9b\xff\0\\$(id)end")
CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def make_trouble(mux, replica, **ids):
    """Leaves a suspect, a failed call, a fence, a running call and a queued one."""
    replica.on_call = lambda call: call.reset(frames.INTERNAL_ERROR)
    answers = [mux.call(csi.unpublish(**ids)), mux.call(csi.publish(**ids))]
    assert [answer.code for answer in answers] == ["UNAVAILABLE", "ABORTED"]
    replica.hold()
    for _ in range(2):
        mux.enqueue(csi.unpublish(**ids))
    return [answer.message for answer in answers]


def outputs(mux):
    """Decoding them is itself the check for invalid UTF-8."""
    found = [mux.http(route).text for route in ("/healthz", "/status", "/metrics", "/")]
    return found + [mux.command(*words).stdout
                    for words in (["status"], ["status", "--json"], ["check"])]


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_secrets_and_mount_flags_appear_nowhere(world, log_format):
    a, state = world.raw_replica(), world.mkdir("state")
    flags = {"log_level": "debug", "log_format": log_format, "hold_timeout": "500ms"}
    exporter = world.exporter(a, **flags)
    front = world.front(exporter, state_dir=state, **flags)
    secrets = [("password", "hunter2")]
    mount = csi.field(3, csi.field(2, csi.field(2, "pw=hunter2")))
    a.on_call = lambda call: call.fail(9, "cannot log in with hunter2")
    for request in (csi.publish(secrets=secrets, extra=mount), csi.unpublish(secrets=secrets),
                    csi.Request(csi.PUBLISH, b"\xffhunter2"), csi.unknown(b"hunter2"),
                    csi.Request(csi.create().method,
                                csi.field(1, "new") + csi.string_map(5, secrets))):
        front.call(request, metadata=[("authorization", "Bearer hunter2")])
        assert b"hunter2" in a.calls[-1].data
    seen = make_trouble(front, a, secrets=secrets) + outputs(front) + outputs(exporter)
    front.stop()
    exporter.stop()
    for text in [*seen, front.log, exporter.log, (state / "identity").read_text("latin-1")]:
        assert "hunter2" not in text


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_a_hostile_id_stays_text_in_the_log_the_json_and_the_table(world, log_format):
    a, b = world.raw_replica(), world.raw_replica()
    a.identity = b.identity = {csi.PLUGIN_INFO: csi.field(1, HOSTILE) + csi.field(2, HOSTILE)}
    a.identity.update({method: b"" for method in csi.identity() if method != csi.PLUGIN_INFO})
    b.on_probe = lambda probe: probe.fail(13, "%0A%1B[2J%FF<img src=x>")
    mux = world.mux(a, b, wait=False, log_level="debug", log_format=log_format,
                    hold_timeout="500ms")
    mux.wait_state("live", a)
    mux.wait_state("unready", b)
    mux.raw().call(csi.Request("/x\xff\x9b<img src=x>/y"))
    make_trouble(mux, a, volume=HOSTILE, node=HOSTILE)

    status = mux.status()
    assert all("<script>" in status[part][0]["volume"] for part in ("calls", "fences", "suspects"))
    for text in [*outputs(mux), mux.log]:
        assert not CONTROL.search(text)
    assert "<img" not in mux.http("/").text
    mux.stop()
    assert "script>" in mux.log
    for line in mux.log.split("\n")[:-1]:
        assert json.loads(line) if log_format == "json" else re.match(r"\d{4}-", line)


@pytest.mark.viewers
def test_a_hostile_id_stays_text_in_the_page(world):
    a = world.raw_replica()
    mux = world.mux(a, hold_timeout="200ms")
    make_trouble(mux, a, volume=HOSTILE, node=HOSTILE)
    page = Page(mux)
    assert "<script>" in page.text and "pwned" not in page.text
    assert "img" not in [tag for tag, _ in page.elements]


@pytest.mark.parametrize("page", [
    pytest.param(lambda mux: mux.http("/").text, id="as sent"),
    pytest.param(lambda mux: Page(mux).text, id="in a browser", marks=pytest.mark.viewers)])
def test_an_id_in_utf_8_is_readable_wherever_it_is_shown(world, page):
    a = world.raw_replica()
    mux = world.mux(a, log_format="text", hold_timeout="200ms")
    refusal = make_trouble(mux, a, volume="données-7", node="ノード\u202e1")[1]
    asked = run("unfence", "--listen", mux.endpoint, "--yes", "données-7", "ノード\u202e1").stdout
    table, node = mux.command("status").stdout, "ノード\\xe2\\x80\\xae1"
    for text in table, page(mux), mux.log, asked:
        assert "données-7" in text and node in text
        assert "\u202e" not in text and "\\xc3" not in text
    assert node in refusal


def test_columns_line_up_whatever_the_width_of_an_ids_characters(world):
    mux = world.mux(world.raw_replica().hold())
    for volume in "plain", "données", "donne\u0301es", "ディスク":
        mux.enqueue(csi.publish(volume))

    def width(text):
        return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) == "W")
                   for c in text)

    rows = [line for line in mux.command("status").stdout.splitlines() if "node-1" in line]
    assert len(rows) == 4 and "\\x" not in "".join(rows)
    assert len({width(row.split("node-1")[0]) for row in rows}) == 1


@pytest.mark.parametrize("volume", [HOSTILE.replace(b"\0", b""), "données-7", "l'été \\ 💾",
                                    "é\u202ef'\u0301"])
def test_the_suggested_command_survives_a_shell(world, volume):
    a = world.raw_replica()
    a.on_call = lambda call: call.fail(13)
    mux = world.mux(a)
    mux.call(csi.unpublish(volume, "it's `a` node"))
    a.release()
    command = mux.status()["suspects"][0]["command"]
    assert command in mux.command("status").stdout
    command = command.replace("detach", "detach --yes", 1)
    subprocess.run([tool("bash"), "-c", command], check=True, cwd=world.directory,
                   env={"PATH": SANITIZED.parent, "CSI_ENDPOINT": mux.endpoint})
    assert a.requests[1] == a.requests[0]
