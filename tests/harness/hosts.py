"""Hosts as network namespaces, joined only to each other. They need no privileges."""
import subprocess

from .system import lacking, tool


class Host:
    """The first host makes a user namespace, and its peers share that."""

    def __init__(self, world, peer_of=None):
        unshare = [tool("unshare"), "--net"]
        command = peer_of.prefix + unshare if peer_of else unshare + ["--map-root-user"]
        # The namespace lasts until this process's input closes.
        self._holder = world.enter_context(subprocess.Popen(
            [*command, "sh", "-c", "echo ready; exec cat"], stdin=subprocess.PIPE,
            stdout=subprocess.PIPE))
        if not self._holder.stdout.readline():
            lacking("this user may not create network namespaces")
        self.pid = str(self._holder.pid)
        self.prefix = [tool("nsenter"), "-t", self.pid, "-U", "-n", "--preserve-credentials"]
        self.run("ip link set lo up")

    def run(self, line):
        program, *words = line.split()
        subprocess.run([*self.prefix, tool(program), *words], check=True)

    def connect(self, other, number):
        """Links the two hosts, and returns the other's address."""
        self.run(f"ip link add name eth{number} type veth peer name eth{number} netns {other.pid}")
        for host, last in (self, 1), (other, 2):
            host.run(f"ip address add 10.0.{number}.{last}/24 dev eth{number}")
            host.run(f"ip link set eth{number} up")
        return f"10.0.{number}.2"

    def cut_off(self):
        self.run("nft add table inet partition")
        for hook, interface in ("input", "iifname"), ("output", "oifname"):
            self.run(f"nft add chain inet partition {hook} "
                     f"{{ type filter hook {hook} priority 0; }}")
            self.run(f"nft add rule inet partition {hook} {interface} != lo drop")

    def heal(self):
        self.run("nft delete table inet partition")
