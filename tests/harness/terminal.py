"""For the commands that ask before they act, or that colour their output."""
import contextlib
import os
import re
import select
import subprocess

from .mux import SANITIZED, assert_no_sanitizer_report, environment
from .system import PATIENCE


def run_at_a_terminal(command, env, patience=300):
    """A shell's command line, whose questions are answered with yes. Returns what it showed."""
    screen, (fd, far_end) = "", os.openpty()
    with subprocess.Popen(["sh", "-c", command], stdin=far_end, stdout=far_end, stderr=far_end, env=env) as shell:
        os.close(far_end)
        with contextlib.suppress(OSError):  # how a terminal reports its end
            while select.select([fd], [], [], patience)[0]:
                screen += os.read(fd, 65536).decode(errors="replace")
                if screen.endswith("[y/N] "):
                    os.write(fd, b"y\n")
            shell.kill()
    os.close(fd)
    assert shell.returncode == 0, screen
    return screen


class Terminal:
    """A csimux command on a pseudo-terminal."""

    def __init__(self, world, *words, env=()):
        self.screen, (self._fd, far_end) = "", os.openpty()
        self.process = subprocess.Popen([SANITIZED, *words], stdin=far_end, stdout=far_end,
                                        stderr=far_end,
                                        env=environment({"TERM": "xterm", **dict(env)}))
        os.close(far_end)
        world.closing(self)

    def _read(self):
        assert select.select([self._fd], [], [], PATIENCE)[0], self.screen
        with contextlib.suppress(OSError):  # how a terminal reports its end
            self.screen += os.read(self._fd, 65536).decode(errors="replace")
            return True

    def expect(self, pattern):
        while not re.search(pattern, self.screen):
            assert self._read(), self.screen

    def type(self, text):
        os.write(self._fd, text.encode())

    def finish(self):
        while self._read():
            pass
        assert_no_sanitizer_report(self.screen)
        return self.process.wait(PATIENCE)

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self._fd)
