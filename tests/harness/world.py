"""Everything that one test starts, and its clean-up."""
import contextlib
import functools
import itertools
import socket
import string
import tempfile
from pathlib import Path

from . import mux
from .frames import RawReplica
from .pki import Authority
from .provider import Provider
from .replica import Replica

# Quick to see a change, and slow to suspect a replica that is only short of CPU.
FAST = {"probe_interval": "50ms", "probe_timeout": "5s", "drain_timeout": "200ms"}


class World(contextlib.ExitStack):
    def __init__(self):
        super().__init__()
        # Not pytest's tmp_path, which is too long for a socket.
        self.directory = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="csimux-")))
        self.provider = Provider(self.mkdir("provider"))
        self._numbers, self._names = itertools.count(), iter(string.ascii_lowercase)
        self._muxes = contextlib.ExitStack()
        # A name server that never answers, so that no look-up can leave the machine.
        silent = self.closing(socket.socket(type=socket.SOCK_DGRAM))
        silent.bind(("127.0.0.1", 0))
        self.dns_server = "%s:%d" % silent.getsockname()

    def __exit__(self, *error):
        self.push(self._muxes)  # they stop first, with their peers still connected
        return super().__exit__(*error)

    def closing(self, thing):
        self.callback(thing.close)
        return thing

    def path(self, name):
        return self.directory / f"{next(self._numbers)}-{name}"

    def mkdir(self, name):
        (self.directory / name).mkdir()
        return self.directory / name

    def socket(self):
        return f"unix://{self.path('csi.sock')}"

    @functools.cached_property
    def pki(self):
        return self.authority()

    def authority(self):
        return Authority(self.path("pki"))

    def absent_replica(self, endpoint=None, **settings):
        """Replicas' sockets sort in the order that they were made."""
        name = next(self._names)
        endpoint = endpoint or f"unix://{self.directory}/{name}.sock"
        return self.closing(Replica(name, endpoint, self.provider, **settings))

    def replica(self, endpoint=None, **settings):
        return self.absent_replica(endpoint, **settings).start()

    def replicas(self, count):
        return [self.replica() for _ in range(count)]

    def raw_replica(self, settings=(), tcp=False):
        name = next(self._names)
        listener = (socket.create_server(("127.0.0.1", 0)) if tcp else
                    socket.create_server(f"{self.directory}/{name}.sock", family=socket.AF_UNIX))
        return self.closing(RawReplica(name, listener, dict(settings)))

    def _flags(self, backends, flags):
        return {"listen": self.socket(), "backend": [backend.endpoint for backend in backends],
                "health_listen": "127.0.0.1:0", "log_format": "json",
                "dns_server": self.dns_server, **FAST, **flags}

    def spawn(self, *backends, binary=mux.SANITIZED, prefix=(), env=(), stderr=None, pass_fds=(),
              **flags):
        started = mux.Mux(self, self._flags(backends, flags), binary, prefix, env, stderr,
                          pass_fds=pass_fds)
        self._muxes.callback(started.close)
        return started

    def spawn_exactly(self, binary, words, env):
        """With none of the usual flags, so the caller must see to --dns-server."""
        started = mux.Mux(self, {}, binary, (), env, None, words)
        self._muxes.callback(started.close)
        return started

    def mux(self, *backends, wait=True, **flags):
        """Starts csimux, and waits until it listens and, with `wait`, its backends are live."""
        started = self.spawn(*backends, **flags)
        assert started.endpoint
        if wait:
            started.wait_state("live", *backends)
        return started

    def exporter(self, replica, addresses="127.0.0.1", **flags):
        identity = self.pki.issue(f"exporter-{next(self._numbers)}", addresses)
        return self.mux(replica, **{"listen": "tls://127.0.0.1:0", **identity.flags, **flags})

    def front(self, *backends, **flags):
        identity = self.pki.issue(f"front-{next(self._numbers)}")
        return self.mux(*backends, **{**identity.flags, **flags})

    def refused(self, *backends, code=2, prefix=(), env=(), **flags):
        """Checks that csimux will not start like this, and returns its one line."""
        flags = self._flags(backends, {"log_format": None, "log_level": "error", **flags})
        env = {"XDG_STATE_HOME": str(self.path("state")), **dict(env)}
        done = mux.run(*mux.arguments(flags), prefix=prefix, env=env)
        assert (done.returncode, done.stdout) == (code, ""), done.stderr
        assert done.stderr.count("\n") == 1
        return done.stderr
