"""The programs that inject puts beside a driver."""
import http.client
import http.server
import os
import subprocess
import threading

import pytest
from harness import csi
from harness.mux import SANITIZED, environment, run
from harness.system import PATIENCE, until


@pytest.fixture
def start():
    started = []

    def start(*words):
        started.append(subprocess.Popen([SANITIZED, "hook", *words], env=environment(), stderr=subprocess.PIPE, text=True))
        return started[-1]

    yield start
    for each in started:
        each.kill()
        each.communicate()


@pytest.fixture
def checker():
    """Stands for the liveness sidecar. It gives the codes in `answers`; None is no answer."""
    over = threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            if (code := server.answers.pop(0)) is None:
                over.wait()
            else:
                self.send_error(code)

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.asked, server.address = [], f"127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server
    over.set()
    server.shutdown()
    server.server_close()


def hook(*words):
    return run("hook", *words, env={"CSI_ENDPOINT": "the driver's own", "CSIMUX_POLICY": "not ours"})


def test_a_driver_is_ended_only_for_silence(world):
    driver = world.absent_replica()
    assert [hook(verb, driver.endpoint).returncode for verb in ("started", "alive")] == [1, 0]
    driver.start().answer_probes_with(b"\x0a\x00")  # not ready
    assert [hook(verb, driver.endpoint).returncode for verb in ("started", "alive")] == [0, 0]
    driver.freeze()
    frozen = hook("alive", driver.endpoint)
    assert (frozen.returncode, frozen.stderr) == (1, "csimux: the driver has not answered for 10 s\n")
    driver.kill()
    assert hook("alive", driver.endpoint).returncode == 0


@pytest.mark.parametrize("answers, exit_code", [([200], 0), ([404], 0), ([500, 500, 200], 0), ([500, 503, 500], 1)])
def test_the_charts_check_has_its_own_count(world, checker, answers, exit_code):
    checker.answers = list(answers)
    assert hook("alive", world.replica().endpoint, checker.address, "/healthz", "0s", "1m", "3").returncode == exit_code
    assert checker.asked == ["/healthz"] * len(answers)


def test_a_check_that_times_out_fails_and_one_that_is_gone_does_not(world, checker):
    driver, checker.answers = world.replica(), [None]
    assert "its own liveness check" in hook("alive", driver.endpoint, checker.address, "/", "0s", "10ms", "1").stderr
    checker.shutdown()
    checker.server_close()
    assert hook("alive", driver.endpoint, checker.address, "/", "0s", "1m", "1").returncode == 0


def test_a_patient_check_does_not_hide_a_freeze(world, checker, start):
    driver, checker.answers = world.replica(), [None]
    probe = start("alive", driver.endpoint, checker.address, "/", "10s", "1h", "10")
    until(lambda: checker.asked)
    driver.freeze()
    assert (probe.wait(PATIENCE), probe.stderr.read()) == (1, "csimux: the driver has not answered for 10 s\n")


def test_a_check_that_passes_keeps_its_pace(world, checker, start):
    driver, checker.answers = world.replica(), [200]
    probe = start("alive", driver.endpoint, checker.address, "/", "1h", "1m", "3")
    until(lambda: checker.asked)
    driver.freeze()
    assert (probe.wait(PATIENCE), checker.asked) == (1, ["/"])


def test_the_driver_waits_only_for_a_csimux_that_drains(start, world):
    driver = world.raw_replica().hold()
    draining, serving = world.mux(driver, drain_timeout="1h"), world.mux(world.replica())
    call = draining.enqueue(csi.publish())
    driver.received()
    draining.signal("SIGTERM")
    draining.logged("draining")
    waiting = start("wait", draining.health_address)
    assert hook("wait", serving.health_address).returncode == 0
    assert waiting.poll() is None
    driver.received().answer()
    call.ok()
    assert waiting.wait(PATIENCE) == 0


def test_the_watch_fails_while_a_driver_is_frozen(world, start):
    host = f"127.9.{os.getpid() >> 8 & 255}.{os.getpid() % 254 + 1}"  # of its own, so the port is free

    def code(path="/"):
        connection = http.client.HTTPConnection(host, 9812, timeout=PATIENCE)
        connection.request("GET", path)
        return connection.getresponse().status

    driver = world.raw_replica()
    calls = []
    dispatch = driver.dispatch
    driver.dispatch = lambda stream: (dispatch(stream), calls.append(stream))
    start("watch", driver.endpoint, f"{host}:9812")
    until(lambda: len(calls) >= 2)
    assert code() == 200
    driver.dispatch = lambda stream: None
    until(lambda: code() == 503)
    assert code("/livez") == 200
    driver.dispatch = dispatch
    until(lambda: code() == 200)


def test_a_program_that_needs_libraries_is_not_copied(tmp_path):
    assert "make image" in hook("copy", tmp_path).stderr and not [*tmp_path.iterdir()]


@pytest.mark.parametrize("words", [[], ["alive"], ["alive", "tcp://127.0.0.1:1"], ["wait", "nowhere"], ["nap", "x"]])
def test_usage(words):
    assert hook(*words).returncode == 2
