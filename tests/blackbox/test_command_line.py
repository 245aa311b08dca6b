"""Flags, variables, endpoints and the socket file."""
import os
import re
import socket
import stat
import subprocess
from pathlib import Path

import pytest
from harness import csi
from harness.mux import PLAIN, run
from harness.system import tool

FLAGS = """listen backend backends-file health-listen policy probe-interval probe-timeout probe-fall
    probe-rise failback-after hold-timeout call-timeout fence-timeout state-dir tls-cert tls-key
    tls-ca tls-server-name tls-allow allow-plaintext drain-timeout log-level log-format
    max-request-size max-buffered max-calls max-connections request-timeout handshake-timeout
    dns-server dns-interval settle-time driver-traits""".split()


def test_help_lists_every_flag_and_command():
    done = run("--help")
    assert (done.returncode, done.stderr) == (0, "")
    assert [flag for flag in FLAGS if not re.search(f"--{flag}[ ,\n]", done.stdout)] == []
    assert all(command in done.stdout for command in ("status", "check", "detach"))


def test_version():
    done = run("--version")
    assert done.returncode == 0
    assert re.match(r"csimux \d+\.\d+\.\d+", done.stdout)


@pytest.mark.parametrize("flag, value, right", [
    ("policy", "round-robin", "spread"),
    ("probe-interval", "5", "ms"),
    ("probe-interval", "0s", ""),
    ("probe-timeout", "-1s", ""),
    ("hold-timeout", "2 weeks", "ms"),
    ("call-timeout", "99999999999999999999s", ""),
    ("settle-time", "-1s", ""),
    ("settle-time", "120", "ms"),
    ("driver-traits", "fast", "one-per-node"),
    ("driver-traits", "ordered,", "sticky"),
    ("driver-traits", "none,ordered", "sticky"),
    ("driver-traits", "ordered sticky", "commas"),
    ("failback-after", "never", "off"),
    ("probe-fall", "0", "1"),
    ("probe-rise", "2x", "number"),
    ("max-calls", "-1", "number"),
    ("max-request-size", "lots", "MiB"),
    ("log-level", "loud", "debug"),
    ("log-format", "xml", "json"),
    ("health-listen", "9808", "PORT"),
    ("backend", "http://127.0.0.1:0", "tcp://"),
    ("backend", "tcp://127.0.0.1", "port"),
    ("backend", "tcp://127.0.0.1:0", "port"),
    ("listen", "tcp://127.0.0.1:65536", "port"),
    ("listen", "tcp://[::1:0", ""),
    ("listen", "unix://", "path"),
])
def test_a_bad_value_is_named_with_what_would_be_right(world, flag, value, right):
    line = world.refused(world.absent_replica(), **{flag.replace("-", "_"): value})
    assert f"--{flag}" in line and value in line
    assert right.lower() in line.replace(value, "", 1).lower()


@pytest.mark.parametrize("words, named", [
    (["--no-such-flag"], "--no-such-flag"),
    (["--backend"], "--backend"),
    (["frobnicate"], "frobnicate"),
    (["--insecure-skip-verify"], "--insecure-skip-verify"),
    (["status"], "--health-listen"),
])
def test_other_usage_errors(words, named):
    done = run(*words)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert named in done.stderr


def test_it_needs_somewhere_to_listen_and_somewhere_to_send(world):
    assert "CSI_ENDPOINT" in world.refused(world.absent_replica(), listen=None)
    assert "--backend" in world.refused()


def test_a_bad_variable_is_named(world):
    line = world.refused(world.absent_replica(), env={"CSIMUX_POLICY": "random"})
    assert "CSIMUX_POLICY" in line and "random" in line


@pytest.mark.parametrize("flag", ["listen", "backend"])
def test_an_overlong_socket_path(world, flag):
    path = f"{world.directory}/".ljust(108, "x")
    line = world.refused(world.absent_replica(), **{flag: path})
    assert f"--{flag}" in line and "107" in line


def test_the_longest_socket_path_works(world):
    path = f"{world.directory}/".ljust(107, "x")
    world.mux(world.absent_replica(), listen=path, wait=False).raw().sync()


def test_variables_stand_in_for_flags(world):
    a, b, endpoint = world.raw_replica(), world.raw_replica(), world.socket()
    mux = world.mux(listen=None, env={"CSI_ENDPOINT": endpoint, "CSIMUX_POLICY": "spread",
                                      "CSIMUX_BACKEND": f"{b.endpoint},{a.endpoint}"})
    mux.wait_listed(a, b)
    assert (mux.endpoint, mux.status()["policy"]) == (endpoint, "spread")
    mux.call(csi.read()).ok(by=b)


def test_a_flag_beats_its_variable(world):
    a, b, unused = world.raw_replica(), world.raw_replica(), world.path("unused.sock")
    mux = world.mux(a, policy="active", env={
        "CSI_ENDPOINT": f"unix://{unused}", "CSIMUX_POLICY": "spread",
        "CSIMUX_BACKEND": b.endpoint})
    assert list(mux.replicas()) == [a.endpoint]
    assert mux.status()["policy"] == "active"
    assert not unused.exists()


@pytest.mark.parametrize("form", ["unix:///{}", "unix:/{}", "unix://{}", "/{}", "UNIX:///{}/"])
def test_every_spelling_of_a_unix_endpoint(world, form):
    a, endpoint = world.raw_replica(), world.socket()
    mux = world.mux(listen=form.format(endpoint.removeprefix("unix:///")),
                    backend=[form.format(a.endpoint.removeprefix("unix:///")), a.endpoint])
    mux.wait_listed(a)
    assert mux.endpoint == endpoint
    mux.call(csi.publish()).ok(by=a)


@pytest.mark.parametrize("host", ["127.0.0.1", "[::1]"])
def test_tcp_on_loopback(world, host):
    a = world.replica(f"tcp://{host}:0")
    mux = world.mux(listen=f"tcp://{host}:0", backend=f"TCP://{host}:{a.port}/")
    mux.wait_listed(a)
    mux.call(csi.publish()).ok(by=a)


def test_localhost_counts_as_loopback(world):
    a = world.raw_replica(tcp=True)
    mux = world.mux(listen="tcp://localhost:0",
                    backend=a.endpoint.replace("127.0.0.1", "localhost"))
    mux.call(csi.publish()).ok(by=a)


def test_listen_repeats(world):
    a, endpoints = world.raw_replica(), [world.socket(), world.socket()]
    mux = world.mux(a, listen=endpoints)
    for mux.endpoint in endpoints:
        mux.new_client().call(csi.read()).ok(by=a)


def test_the_socket_is_private_and_alone_in_its_directory(world):
    path = world.mkdir("plugin") / "csi.sock"
    world.mux(world.raw_replica(), listen=path, prefix=["sh", "-c", 'umask 0; exec "$@"', "sh"])
    assert stat.S_IMODE(path.stat().st_mode) == 0o660
    assert os.listdir(path.parent) == ["csi.sock"]


def test_a_stale_socket_is_replaced(world):
    a = world.raw_replica()
    crashed = world.mux(a)
    crashed.kill()
    assert Path(crashed.endpoint.removeprefix("unix://")).is_socket()
    world.mux(a, listen=crashed.endpoint).call(csi.read()).ok()


def test_a_live_socket_is_left_alone(world):
    a = world.raw_replica()
    first = world.mux(a)
    assert first.endpoint.removeprefix("unix://") in world.refused(a, listen=first.endpoint, code=1)
    first.call(csi.read()).ok()


def test_a_file_that_is_no_socket_is_left_alone(world):
    path = world.path("precious")
    path.write_text("keep me")
    assert "not a socket" in world.refused(world.absent_replica(), listen=path, code=1)
    assert path.read_text() == "keep me"


@pytest.mark.parametrize("flag, form", [("listen", "tcp://{}"), ("health_listen", "{}")])
def test_a_taken_port_is_named_and_no_socket_is_left(world, flag, form):
    address = "%s:%d" % world.closing(socket.create_server(("127.0.0.1", 0))).getsockname()
    line = world.refused(world.absent_replica(), code=1, **{flag: form.format(address)})
    assert address in line and "in use" in line
    assert not list(world.directory.glob("*.sock"))


def test_the_default_build_is_hardened():
    elf = subprocess.check_output([tool("readelf"), "-W", "-l", "-d", "--dyn-syms", PLAIN],
                                  text=True)
    for mark in "PIE", "GNU_RELRO", "BIND_NOW", "__stack_chk_fail", "printf_chk":
        assert mark in elf
