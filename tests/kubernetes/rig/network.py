"""The pods' network: a bridge, a namespace for each pod, and the cluster's DNS."""
import ipaddress
import itertools
import socket
import threading

import dnslib
from harness.programs import run

from .api import Mirror

RANGES = {"IPv4": ("10.244.0.0/16", "10.96.0.0/24"), "IPv6": ("fd00:244::/64", "fd00:96::/112")}


def ip(*lines, namespace=None):
    run("ip", *(["-netns", namespace] if namespace else []), "-batch", "-", stdin="\n".join(lines))


def bracketed(address):
    return f"[{address}]" if ":" in address else address


class Network:
    def __init__(self, family):
        self.family, (pods, self.services) = family, RANGES[family]
        self._pods, self._numbers = ipaddress.ip_network(pods), itertools.count(100)
        self.gateway = str(self._pods[1])

    def assignment(self, address):
        return f"{address}/{self._pods.prefixlen}{' nodad' * (self.family == 'IPv6')}"

    def start(self):
        # Without an address of its own, a bridge takes another whenever a pod comes or goes.
        ip("link add pods address 02:00:00:00:00:01 type bridge mcast_snooping 0",
           f"address add {self.assignment(self.gateway)} dev pods", "link set pods up")

    def join(self):
        number = next(self._numbers)
        return Link(f"pod{number}", str(self._pods[number]), self)

    def serve_names(self, api):
        """Answers for headless Services, from the slices that the real controller keeps."""
        slices = Mirror(api, "/apis/discovery.k8s.io/v1/endpointslices").start()
        server = socket.socket(socket.AF_INET6 if ":" in self.gateway else socket.AF_INET, socket.SOCK_DGRAM)
        server.bind((self.gateway, 53))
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
    """One pod's place on the network."""

    def __init__(self, name, address, network):
        self.name, self.address = name, address
        self.enter = ["nsenter", f"--net=/run/netns/{name}"]
        ip(f"netns add {name}", f"link add {name} type veth peer name eth0 netns {name}",
           f"link set {name} master pods up")
        ip("link set lo up", f"address add {network.assignment(address)} dev eth0", "link set eth0 up",
           namespace=name)

    def unplug(self):
        ip(f"link set {self.name} down")

    def block(self, port):
        """Drops what the pod sends to that port, anywhere."""
        run(*self.enter, "nft", "-f", "-", stdin="table inet partition { chain out { "
            f"type filter hook output priority 0; tcp dport {port} drop; }}; }}")

    def unblock(self):
        run(*self.enter, "nft", "delete table inet partition")
