"""A name server on loopback, which knows one name."""
import contextlib
import socket
import threading

import dnslib
from harness.system import until

NAME = "controllers.example.test"


class NameServer:
    """Over UDP an answer is cut at 512 bytes; over TCP it is whole."""

    def __init__(self, host="127.0.0.1", port=0):
        self.addresses, self.rcode, self.queries = [], dnslib.RCODE.NOERROR, 0
        self.failing_type = self.dropped_type = self.failing_domain = None
        self.host, self.names_asked = host, set()
        self.listener = socket.create_server((host, port))
        self.socket = socket.socket(type=socket.SOCK_DGRAM)
        self.socket.bind(self.listener.getsockname())
        self.flags = {"dns_server": "%s:%d" % self.socket.getsockname(), "dns_interval": "100ms",
                      "allow_plaintext": True}
        for serve in self._serve_udp, self._serve_tcp:
            threading.Thread(target=serve, daemon=True).start()

    def _reply(self, query):
        reply = dnslib.DNSRecord.parse(query).reply()
        self.queries += 1
        self.names_asked.add(str(reply.q.qname))
        if self.rcode is None or reply.q.qtype == self.dropped_type:
            return None
        failing = reply.q.qtype == self.failing_type or (
            self.failing_domain and reply.q.qname.matchSuffix(self.failing_domain))
        rcode = reply.header.rcode = dnslib.RCODE.SERVFAIL if failing else self.rcode
        for address in [] if rcode or reply.q.qname != NAME else self.addresses:
            kind = dnslib.AAAA if ":" in address else dnslib.A
            if dnslib.QTYPE[reply.q.qtype] == kind.__name__:
                reply.add_answer(dnslib.RR(reply.q.qname, reply.q.qtype, rdata=kind(address)))
        return reply

    def _serve_udp(self):
        with contextlib.suppress(OSError):
            while (packet := self.socket.recvfrom(512))[0]:
                if reply := self._reply(packet[0]):
                    if len(reply.pack()) > 512:
                        reply.header.tc, reply.rr = 1, reply.rr[:10]
                    self.socket.sendto(reply.pack(), packet[1])

    def _serve_tcp(self):
        with contextlib.suppress(OSError):
            while True:
                with self.listener.accept()[0] as peer, contextlib.suppress(ConnectionError):
                    while size := int.from_bytes(peer.recv(2, socket.MSG_WAITALL), "big"):
                        reply = self._reply(peer.recv(size, socket.MSG_WAITALL)).pack()
                        peer.sendall(len(reply).to_bytes(2, "big") + reply)

    def wait_for_queries(self, count):
        goal = self.queries + count
        until(lambda: self.queries >= goal, "more queries")

    def close(self):
        for each in self.socket, self.listener:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()
