"""The cluster's network: a bridge between the nodes, routes to their pods, and DNS."""
import ctypes
import ipaddress
import itertools
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dnslib
from harness.programs import run

from .api import Mirror

# The nodes, the pods of node number {}, and the Services.
RANGES = {"IPv4": ("10.0.0.0/24", "10.244.{}.0/24", "10.96.0.0/24"),
          "IPv6": ("fd00:10::/64", "fd00:244:{}::/64", "fd00:96::/112")}
FORWARDING = {"IPv4": "/proc/sys/net/ipv4/ip_forward", "IPv6": "/proc/sys/net/ipv6/conf/all/forwarding"}


def beside(process):
    """The words that run a command in that process's network."""
    return ["nsenter", f"--net=/proc/{process}/ns/net"]


def socket_beside(process, family):
    """Made in a thread of its own, which stays in that process's network."""
    def make():
        with open(f"/proc/{process}/ns/net") as namespace:
            if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), 0):
                raise OSError(ctypes.get_errno(), "setns")
        return socket.socket(family)

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(make).result()


def ip(*lines, prefix=()):
    run(*prefix, "ip", "-batch", "-", stdin="\n".join(lines))


def bracketed(address):
    return f"[{address}]" if ":" in address else address


class Network:
    """The two Services that pods need are addresses of this host, so there is no kube-proxy."""

    def __init__(self, family):
        self.family, (nodes, self._pods, self.services) = family, RANGES[family]
        self._nodes, self._numbers = ipaddress.ip_network(nodes), itertools.count(2)
        self.gateway = str(self._nodes[1])
        self.api_server, self.dns = (str(ipaddress.ip_network(self.services)[number]) for number in (1, 10))

    def assignment(self, address):
        return f"{address}/{self._nodes.prefixlen}{' nodad' * (self.family == 'IPv6')}"

    def start(self):
        Path(FORWARDING[self.family]).write_text("1")
        # Without an address of its own, a bridge takes another whenever a node comes or goes.
        ip("link add nodes address 02:00:00:00:00:01 type bridge mcast_snooping 0",
           f"address add {self.assignment(self.gateway)} dev nodes", "link set nodes up",
           f"address add {self.api_server} dev lo", f"address add {self.dns} dev lo")

    def join(self, name):
        number = next(self._numbers)
        return Link(name, str(self._nodes[number]), self._pods.format(number), self)

    def serve_names(self, api):
        """Answers for headless Services, from the slices that the real controller keeps."""
        slices = Mirror(api, "/apis/discovery.k8s.io/v1/endpointslices").start()
        server = socket.socket(socket.AF_INET6 if ":" in self.dns else socket.AF_INET, socket.SOCK_DGRAM)
        server.bind((self.dns, 53))
        threading.Thread(target=_answer_queries, args=[server, slices], daemon=True).start()


def _answer_queries(server, slices):
    while True:
        packet, client = server.recvfrom(4096)
        reply = dnslib.DNSRecord.parse(packet).reply()
        reply.header.rcode = dnslib.RCODE.NXDOMAIN
        for each in slices.all():
            service = each["metadata"]["labels"]["kubernetes.io/service-name"]
            if reply.q.qname != f"{service}.{each['metadata']['namespace']}.svc.cluster.local":
                continue
            reply.header.rcode = dnslib.RCODE.NOERROR
            kind = {"IPv4": "A", "IPv6": "AAAA"}[each["addressType"]]
            for endpoint in each["endpoints"] or []:
                if endpoint["conditions"]["ready"] and dnslib.QTYPE[reply.q.qtype] == kind:
                    reply.add_answer(*dnslib.RR.fromZone(f"{reply.q.qname} 5 {kind} {endpoint['addresses'][0]}"))
        server.sendto(reply.pack(), client)


class Link:
    """One node's place on the network."""

    def __init__(self, name, address, pods, network):
        self.name, self.address, self.pods, self._network = name, address, pods, network

    def plug_in(self, process):
        ip(f"link add {self.name} type veth peer name eth0 netns {process}", f"link set {self.name} master nodes up",
           f"route add {self.pods} via {self.address}")
        ip(f"address add {self._network.assignment(self.address)} dev eth0", "link set eth0 up",
           f"route add default via {self._network.gateway}", prefix=beside(process))

    def unplug(self):
        ip(f"link set {self.name} down")
