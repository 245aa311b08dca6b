"""Sockets that are made and held for csimux, and passed to it as systemd does."""
import os
import socket
import sys

from harness import csi

ACTIVATE = """
import os, sys
split = sys.argv.index("--")
held = [os.dup2(int(fd), 900 + index) for index, fd in enumerate(sys.argv[1:split])]
for index, fd in enumerate(held):
    os.dup2(fd, 3 + index)
os.environ.update(LISTEN_PID=str(os.getpid()), LISTEN_FDS=str(len(held)))
os.execv(sys.argv[split + 1], sys.argv[split + 1:])
"""


def activated(*sockets):
    fds = [held.fileno() for held in sockets]
    return {"prefix": [sys.executable, "-c", ACTIVATE, *map(str, fds), "--"], "pass_fds": fds}


def test_a_call_made_between_two_lives_is_served_by_the_second(world):
    a, path = world.raw_replica(), str(world.path("csi.sock"))
    held = world.closing(socket.create_server(path, family=socket.AF_UNIX))
    health = world.closing(socket.create_server(("127.0.0.1", 0)))
    flags = {"listen": path, "health_listen": "%s:%d" % health.getsockname(),
             **activated(health, held)}
    made = os.stat(path)
    first = world.mux(a, **flags)
    first.stop()
    waiting = first.raw().start(csi.read())
    world.mux(a, **flags)
    waiting.answer().ok(by=a)
    assert (os.stat(path).st_ino, os.stat(path).st_mode) == (made.st_ino, made.st_mode)


def test_a_socket_that_no_flag_names_is_an_error(world):
    stray = world.closing(socket.create_server(("127.0.0.1", 0)))
    mux = world.spawn(world.raw_replica(), **activated(stray))
    mux.exits(1)
    assert "socket 1 of those in LISTEN_FDS" in mux.log


def test_sockets_meant_for_another_process_are_ignored(world):
    mux = world.mux(world.raw_replica(), env={"LISTEN_PID": "1", "LISTEN_FDS": "2"})
    mux.call(csi.read()).ok()
