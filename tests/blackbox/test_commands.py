"""csimux status, check and detach."""
import http.server
import json
import re
import socket
import threading

import pytest
from harness import csi
from harness.mux import run
from harness.terminal import Terminal


def detach(mux, *words):
    return run("detach", "--listen", mux.endpoint, *words)


def test_check_gives_one_line_and_an_exit_code_for_each_state(three_states):
    for code, (mux, state) in enumerate(three_states):
        done = mux.command("check")
        assert done.returncode == code
        assert re.fullmatch(f"{state}: .+\n", done.stdout)


def test_with_nobody_listening(world):
    closed = world.closing(socket.socket())
    closed.bind(("127.0.0.1", 0))
    address = "%s:%d" % closed.getsockname()
    check = run("check", env={"CSIMUX_HEALTH_LISTEN": address})
    assert check.returncode == 2 and address in check.stdout + check.stderr
    status = run("status", "--health-listen", address)
    assert status.returncode != 0 and address in status.stderr
    path = str(world.path("absent.sock"))
    done = run("detach", "vol", "node", "--yes", "--listen", path)
    assert done.returncode == 1 and path in done.stderr


def serving(world, body):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + body)

    server = world.enter_context(http.server.HTTPServer(("127.0.0.1", 0), Handler))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    world.callback(server.shutdown)
    return "%s:%d" % server.server_address


def test_check_goes_by_the_data_and_not_by_the_words(world):
    status = {"version": "9", "health": "degraded", "summary": "healthy: \x1b[2J",
              "replicas": [7, {"state": 3, "heartbeats": "x", "since": "soon"}], "calls": 1}
    address = serving(world, json.dumps(status).encode())
    for command, code in ("check", 1), ("status", 0):
        done = run(command, "--health-listen", address)
        assert done.returncode == code and "\x1b" not in done.stdout
    done = run("check", "--health-listen", serving(world, b"healthy: another program\n"))
    assert done.returncode == 2 and "something else answers" in done.stdout


def test_status_is_an_aligned_table_of_what_is_stuck(world):
    a, b = world.raw_replica(), world.absent_replica(f"unix://{world.directory}/a-longer-name.sock")
    mux = world.mux(a, b, wait=False)
    a.on_call = lambda call: call.fail(13)
    mux.call(csi.unpublish("dangling"))
    a.hold()
    mux.enqueue(csi.publish("slow", "node-7"))

    done = mux.command("status")
    assert done.returncode == 0 and "\x1b" not in done.stdout
    rows = done.stdout.splitlines()[1:]
    live, down = (next(row for row in rows if f"{each.endpoint} " in row) for each in (a, b))
    assert live.index(" live") == down.index(" down")
    assert mux.entry(b)["reason"] in down
    assert re.search("slow +node-7", done.stdout)
    assert "csimux detach dangling node-1" in done.stdout
    assert json.loads(mux.command("status", "--json").stdout).keys() == mux.status().keys()


@pytest.mark.parametrize("env, coloured", [({}, True), ({"NO_COLOR": "1"}, False)])
def test_status_is_coloured_on_a_terminal(world, env, coloured):
    mux = world.mux(world.raw_replica())
    terminal = Terminal(world, "status", "--health-listen", mux.health_address, env=env)
    assert terminal.finish() == 0
    assert "live" in terminal.screen and ("\x1b[" in terminal.screen) == coloured


def test_detach_asks_then_waits_its_turn(world):
    a = world.replica().hold()
    mux = world.mux(a)
    attach = mux.enqueue(csi.publish())
    terminal = Terminal(world, "detach", "vol", "node-1", env={"CSI_ENDPOINT": mux.endpoint})
    terminal.expect(r"(?s)vol.*node-1.*\[y/N\]")
    assert mux.callers() == 1
    terminal.type("y\n")
    mux.wait_waits(None, "queue")
    terminal.expect("(?i)waiting")
    a.received().answer(code="NOT_FOUND")  # a success would void the yes
    a.received(2).answer()
    assert attach.answer().code == "NOT_FOUND" and terminal.finish() == 0
    assert a.requests[1] == csi.unpublish() and world.provider.attached_to() is None


@pytest.mark.parametrize("reply", ["n\n", "\n", "yikes\n", "\x04"])
def test_detach_does_nothing_unless_told_yes(world, reply):
    a = world.raw_replica()
    terminal = Terminal(world, "detach", "vol", "node-1", "--listen", world.mux(a).endpoint)
    terminal.expect(r"\[y/N\]")
    terminal.type(reply)
    assert (terminal.finish(), a.calls) == (1, [])


def test_detach_usage(world):
    a, malformed = world.raw_replica(), world.path("secrets")
    mux = world.mux(a)
    malformed.write_text("user=me\nhunter2\n")
    for words, named in [
        (["vol", "node"], "--yes"),
        (["--yes"], "VOLUME"),
        (["vol", "--yes"], "--all-nodes"),
        (["vol", "", "--yes"], "--all-nodes"),
        (["vol", "node", "--all-nodes", "--yes"], "--all-nodes"),
        (["vol", "node", "--yes", "--secret=hunter2"], "--secret"),
        (["vol", "node", "--yes", "--secrets-file", malformed], f"{malformed}:2"),
    ]:
        done = detach(mux, *words)
        assert done.returncode == 2 and named in done.stderr, words
        assert "hunter2" not in done.stderr
    assert a.calls == []


def test_detach_from_all_nodes_with_secrets(world):
    a, secrets = world.raw_replica(), world.path("secrets")
    secrets.write_bytes(b"# for the cloud\r\npassword=hunter2=#x\r\n\r\nuser=me")
    done = detach(world.mux(a), "vol", "--all-nodes", "--yes", "--secrets-file", secrets)
    assert done.returncode == 0 and "hunter2" not in done.stdout + done.stderr
    assert a.requests == [csi.unpublish(node="",
                                        secrets=[("password", "hunter2=#x"), ("user", "me")])]


def test_detach_reports_the_drivers_answer_as_plain_text(world):
    a = world.replica()
    a.on_call = lambda call: call.answer(code="NOT_FOUND", message="no such disk: 5% \x1b[2J")
    done = detach(world.mux(a), "vol", "node", "--yes")
    assert done.returncode == 1
    assert "NOT_FOUND" in done.stderr and "no such disk: 5%" in done.stderr
    assert "\x1b" not in done.stderr


def test_detach_gives_up_at_its_timeout(world):
    mux = world.mux(world.raw_replica().hold())
    done = detach(mux, "vol", "node", "--yes", "--timeout", "500ms")
    assert done.returncode == 1 and "DEADLINE_EXCEEDED" in done.stderr


def test_detach_sends_nothing_unchecked_to_a_driver_that_it_dials_by_mistake(world):
    a = world.raw_replica()
    a.on_call = lambda call: call.fail(12)
    done = detach(a, "vol", "node-1", "--yes")
    assert done.returncode == 1 and "not a csimux" in done.stderr
    assert csi.unpublish() not in a.requests


def test_detach_through_a_tls_listener(world):
    a, operator = world.raw_replica(), world.pki.issue("operator")
    done = detach(world.exporter(a), "vol", "node-1", "--yes", "--tls-cert", operator.cert,
                  "--tls-key", operator.key, "--tls-ca", operator.ca)
    assert (done.returncode, a.requests) == (0, [csi.unpublish()])


@pytest.mark.parametrize("redirection, cause", [(">/dev/full", "No space left"),
                                                (">&-", "Bad file descriptor")])
def test_output_that_cannot_be_written_is_an_error(world, redirection, cause):
    a = world.raw_replica().resets_and_stays_busy_with(csi.unpublish())
    mux = world.mux(a)
    mux.call(csi.unpublish())
    health, listen = ["--health-listen", mux.health_address], ["--yes", "--listen", mux.endpoint]
    for words, code in [(["status", *health], 1), (["status", "--json", *health], 1),
                        (["check", *health], 2), (["--version"], 1), (["--help"], 1),
                        (["unfence", "vol", *listen], 1), (["detach", "v", "n", *listen], 1),
                        (["audit", "--help"], 2)]:
        done = run(*words, prefix=["sh", "-c", f'exec "$@" {redirection}', "sh"])
        assert done.returncode == code, words
        assert f"stdout could not be written: {cause}" in done.stderr, words
