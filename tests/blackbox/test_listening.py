"""The sockets that csimux makes: who can dial them, and what it does when one is meddled with."""
import grp
import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
from harness import csi
from harness.hosts import Host
from harness.mux import run
from harness.system import until


def in_a_directory(world):
    a, path = world.raw_replica(), world.mkdir("run") / "csi.sock"
    return world.mux(a, listen=f"unix://{path}"), path


def test_it_comes_back_when_deleted_and_old_connections_go_on(world):
    mux, path = in_a_directory(world)
    mux.call(csi.read()).ok()
    for _ in range(2):
        path.unlink()
        until(path.is_socket, "the socket to be back")
        mux.new_client().call(csi.read()).ok()
    assert path.stat().st_mode & 0o777 == 0o660
    mux.call(csi.read()).ok()
    mux.stop()
    assert not path.exists()


def test_while_it_cannot_come_back_health_says_down_and_why(world):
    mux, path = in_a_directory(world)
    shutil.rmtree(path.parent)
    mux.wait_metric("sockets_lost", 1)
    health = mux.http("/healthz")
    assert health.status == 503 and "its directory does not exist" in health.text
    path.parent.mkdir()
    mux.wait_metric("sockets_lost", 0)
    mux.new_client().call(csi.read()).ok()


def test_anothers_socket_is_left_alone_until_that_one_stops_listening(world):
    mux, path = in_a_directory(world)
    with socket.create_server(f"{path}.new", family=socket.AF_UNIX):
        shutil.move(f"{path}.new", path)
        theirs = path.stat().st_ino
        assert "in use by another process" in mux.logged("the socket's file is gone")["reason"]
        assert path.stat().st_ino == theirs
    mux.wait_metric("sockets_lost", 0)
    mux.new_client().call(csi.read()).ok()


@pytest.mark.parametrize("typed, mode", [("0666", 0o666), ("600", 0o600)])
def test_its_mode_and_group_are_as_asked_each_time_that_it_is_made(world, typed, mode):
    group = 4242 if os.geteuid() == 0 else os.getgroups()[-1]
    mux = world.mux(world.raw_replica(), socket_mode=typed, socket_group=group)
    path = Path(mux.endpoint.removeprefix("unix://"))
    for _ in range(2):
        until(lambda: path.exists() and path.stat().st_gid == group, "the socket and its group")
        assert path.stat().st_mode & 0o7777 == mode
        path.unlink()


def test_a_group_is_found_by_name(world):
    mux = world.mux(world.raw_replica(), socket_group=grp.getgrgid(os.getgid()).gr_name)
    assert os.stat(mux.endpoint.removeprefix("unix://")).st_gid == os.getgid()


@pytest.mark.parametrize("flags, cause", [
    *[({"socket_mode": mode}, "octal") for mode in ("rw", "6", "0888", "1777", "-660", "660x")],
    ({"socket_group": "no-such-group"}, "no group has that name")])
def test_a_bad_mode_or_group_is_named(world, flags, cause):
    assert cause in world.refused(world.raw_replica(), **flags)


def test_a_group_that_cannot_be_had_leaves_no_socket(world):
    endpoint = world.socket()
    assert "--socket-group" in world.refused(world.raw_replica(), listen=endpoint, code=1,
                                             socket_group=4242, prefix=Host(world).prefix)
    assert not os.path.exists(endpoint.removeprefix("unix://"))


@pytest.mark.parametrize("ipv6", [True, False])
def test_with_no_host_it_listens_on_each_family_that_there_is(world, ipv6):
    host = Host(world)
    setting = "bindv6only" if ipv6 else "conf/all/disable_ipv6"
    subprocess.run([*host.prefix, "sh", "-c", f"echo 1 >/proc/sys/net/ipv6/{setting}"], check=True)
    world.mux(world.replica(), listen="tcp://:9810", health_listen=":9811", allow_plaintext=True,
              prefix=host.prefix)
    for address in ["", "127.0.0.1", "[::1]"][:2 + ipv6]:
        assert run("check", f"--health-listen={address}:9811", prefix=host.prefix).returncode == 0
        assert run("detach", "v", "n", "--yes", "--allow-plaintext",
                   f"--listen=tcp://{address}:9810", prefix=host.prefix).returncode == 0
