"""Starts csimux or one of its peers on a unix socket, in front of replicas on loopback TCP."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from string import Template

from .cloud import Replica
from .load import Load
from .rig import ROOT, Argument, Failure, Process, Rig, free_port, output_of, program
from .stores import Ledger

PEERS = ("HAProxy", "nginx", "nghttpx")
PROXIES = ("csimux", *PEERS)

# One second to notice a frozen replica, which is what the peers' failover files give them.
QUICK_HEARTBEAT = ("--probe-interval", "250ms", "--probe-timeout", "500ms")
# The default suits providers that take minutes. Where a case waits for one, it takes 400 ms at most.
QUICK_SETTLING = ("--settle-time", "500ms")
IN_MEMORY = ("--state-dir", "off")


@dataclass(frozen=True)
class Proxy:
    endpoint: str
    process: Process


def _socket(rig: Rig) -> Path:
    return rig.directory / "csi.sock"


def _fill(template: str, replicas: Sequence[Replica], **values: Argument) -> str:
    ports = {f"port_{replica.name}": replica.port for replica in replicas}
    return Template((ROOT / "bench/peers" / template).read_text()).substitute(ports, **values)


def _config(rig: Rig, template: str, replicas: Sequence[Replica], **values: Argument) -> Path:
    path = rig.directory / template
    path.write_text(_fill(template, replicas, socket=_socket(rig), **values))
    return path


def _wait_until_it_forwards(rig: Rig, proxy: Proxy) -> None:
    def forwards() -> bool:
        try:
            Load(rig, proxy.endpoint, "get", 1, calls=1, timeout="2s").finish().checked()
        except Failure:
            return False
        return True

    proxy.process.wait_until(forwards, f"{proxy.endpoint} to serve")


def _start(
    rig: Rig, command: Sequence[Argument], variables: Mapping[str, str] | None = None
) -> Proxy:
    proxy = Proxy(f"unix://{_socket(rig)}", rig.start("proxy", command, variables))
    proxy.process.wait_until(_socket(rig).exists, f"{command[0]} to listen")
    _wait_until_it_forwards(rig, proxy)
    return proxy


def start_csimux(
    rig: Rig, backends: Sequence[str], *flags: Argument, ledger: Ledger | None = None
) -> Proxy:
    listed = [word for backend in backends for word in ("--backend", backend)]
    command = [program("csimux"), "--listen", f"unix://{_socket(rig)}", "--log-level", "warn"]
    if ledger:
        command += [f"--{flag.replace('_', '-')}={value}" for flag, value in ledger.flags.items()]
    return _start(rig, [*command, *listed, *flags], ledger.env() if ledger else None)


def _start_haproxy(rig: Rig, config: Path) -> Proxy:
    return _start(rig, [program("haproxy"), "-db", "-f", config])


def _start_nginx(rig: Rig, servers: str, locations: str) -> Proxy:
    config = _config(rig, "nginx.conf", [], servers=servers, locations=locations)
    return _start(rig, [program("nginx"), "-e", "stderr", "-p", rig.directory, "-c", config])


def _start_nghttpx(rig: Rig, backends: str) -> Proxy:
    return _start(
        rig, [program("nghttpx"), "--conf", _config(rig, "nghttpx.conf", [], backends=backends)]
    )


def start_for_speed(rig: Rig, name: str, replica: Replica) -> Proxy:
    if name == "HAProxy":
        return _start_haproxy(rig, _config(rig, "haproxy.cfg", [replica]))
    if name == "nginx":
        location = "location / { grpc_pass grpc://replicas; }"
        return _start_nginx(rig, f"server 127.0.0.1:{replica.port}; keepalive 2048;", location)
    if name == "nghttpx":
        return _start_nghttpx(rig, f"backend=127.0.0.1,{replica.port};;proto=h2")
    return start_csimux(rig, [replica.endpoint], *IN_MEMORY)


def start_for_failover(rig: Rig, name: str, replicas: Sequence[Replica]) -> Proxy:
    if name == "HAProxy":
        return _start_haproxy(rig, _config(rig, "haproxy-failover.cfg", replicas))
    if name == "nginx":
        # The standbys are never marked down, so they serve the moment an outage ends. There is no
        # keepalive: nginx 1.22 hangs when it resends a call first sent on a reused connection.
        servers = f"server 127.0.0.1:{replicas[0].port};" + "".join(
            f" server 127.0.0.1:{standby.port} backup max_fails=0;" for standby in replicas[1:]
        )
        return _start_nginx(rig, servers, _fill("nginx-failover.conf", replicas))
    if name == "nghttpx":
        return _start_nghttpx(rig, _fill("nghttpx-failover.conf", replicas))
    backends = [replica.endpoint for replica in replicas]
    return start_csimux(rig, backends, *QUICK_HEARTBEAT, *QUICK_SETTLING)


def start_exporter(rig: Rig, name: str, replica: Replica, *flags: Argument) -> Replica:
    """Puts a local replica on loopback TCP, for the fronts called `name`. A peer gets a relay."""
    port = free_port()
    command: list[Argument]
    if name == "csimux":
        command = [program("csimux"), "--listen", f"tcp://127.0.0.1:{port}", "--log-level", "warn"]
        command += ["--backend", replica.endpoint, "--state-dir", rig.host().directory, *flags]
    else:
        values: dict[str, Argument] = {"port": port, "replica": str(replica.socket)}
        config = _config(rig.host(), "haproxy-relay.cfg", [], **values)
        command = [program("haproxy"), "-db", "-f", config]
    exporter = Replica(replica.name, port, rig.start("replica", command))
    _wait_until_it_forwards(rig, Proxy(exporter.endpoint, exporter.process))
    return exporter


def version_of(*command: Argument) -> str:
    words = (word.removeprefix("v") for word in output_of(*command).replace("/", " ").split())
    return next((word for word in words if word[:1].isdigit()), "unknown")


def versions() -> dict[str, str]:
    """The version of each proxy that is present."""
    found = {}
    for name in PROXIES:
        try:
            flag = "--version" if name == "csimux" else "-v"
            found[name] = version_of(program(name.lower()), flag)
        except Failure:
            continue
    return found
