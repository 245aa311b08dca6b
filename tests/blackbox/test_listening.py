"""The socket's file, when someone else meddles with it."""
import shutil
import socket

from harness import csi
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
