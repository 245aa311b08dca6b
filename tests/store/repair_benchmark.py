"""`make bench-audit`: 100 refused attaches at once, in a large cluster on a real kube-apiserver.

Each volume has a claim and is attached. After a clean audit, 100 claims move to other nodes with no
detach. The server's own metrics say how much the front reads."""
import contextlib
import io
import json
import os
import re
import ssl
import subprocess
import sys
import threading
import time
import urllib.request
import uuid
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from harness import csi, mux
from harness.client import Client
from harness.orchestrator import wait_until
from harness.programs import run
from harness.real_kubernetes import KubernetesServer, RealKubernetes
from harness.sim_driver import SimDriver
from harness.store_inventory import LISTS
from harness.system import MIB, ROOT
from harness.world import World

VOLUMES, NODES, MOVED = int(sys.argv[1]), 1_000, 100
CONTROLLER = ROOT / "tests/inject/controllers/ebs.yaml"
PROVIDER_DELAY = "1s"
CALL_TIMEOUT, LONGEST_BACKOFF = 60, 10  # an attacher with --timeout=60s and --retry-interval-max=10s
LONGEST_WAIT, QUIET = 600, 15  # seconds; the second is how long the server is watched after the last caller
WIDTHS = {"pvc": 36, "vol": 17, "node": 30, "i": 17}


def named(kind, number):
    return f"{kind}-{number:0{WIDTHS[kind]}}"


def say(text):
    print(text, file=sys.__stdout__, flush=True)


class Etcd:
    def __init__(self, world):
        self._channel = world.closing(Client("tcp://127.0.0.1:2379")).channel

    def _call(self, method, body):
        return self._channel.unary_unary(f"/etcdserverpb.KV/{method}")(body, LONGEST_WAIT)

    def get(self, key):
        pair = csi.fields(self._call("Range", csi.field(1, key)))[2]
        return pair[pair.index(b"k8s\0"):]  # the value, which comes last

    def put(self, pairs):
        puts = [csi.field(2, csi.field(2, csi.field(1, key) + csi.field(2, value))) for key, value in pairs]
        for at in range(0, len(puts), 50):
            self._call("Txn", b"".join(puts[at:at + 50]))


class Reading(NamedTuple):
    lists: float
    size: float

    def since(self, earlier):
        return Reading(self.lists - earlier.lists, self.size - earlier.size)

    def __str__(self):
        return f"{self.lists:,.0f} lists, {self.size / MIB:,.1f} MiB"


class LargeCluster(RealKubernetes):
    """The server makes the first object of each kind. The rest are copies of what it stored, with other
    numbers of the same width, put straight into etcd. Volume N is on node N modulo NODES."""

    def __init__(self, world, server):
        super().__init__(world, server)
        self._server, self._etcd = server, Etcd(world)
        self._handles = {named("pvc", number): named("vol", number) for number in range(VOLUMES)}
        self.add_driver(attach_required=True)
        self.add_node(named("node", 0), named("i", 0))
        self._set_in_use_from(0, 0)
        self.add_volume(named("pvc", 0), named("vol", 0))
        self.claim(named("pvc", 0), named("node", 0))
        self._copy("nodes", [named("node", number) for number in range(NODES)])
        self._copy("csinodes", [named("node", number) for number in range(NODES)])
        self._copy("persistentvolumes", list(self._handles))
        self._copy("volumeattachments", [self._attachment(volume, named("node", number % NODES))
                                         for number, volume in enumerate(self._handles)])

    def _clear(self):
        """The server ends with the run."""

    def _set_in_use_from(self, node, first):
        self.set_in_use(named("node", node), *(named("pvc", each) for each in range(first, VOLUMES, NODES)))

    def _copy(self, resource, names):
        collection = f"{LISTS[resource][0]}/{resource}"
        folder = f"/registry/{'minions' if resource == 'nodes' else resource}/"
        first = self._etcd.get(folder + names[0])
        uid = self.call("GET", f"{collection}/{names[0]}")["metadata"]["uid"]
        numbered = re.compile("|".join(rf"{kind}-\d{{{width}}}" for kind, width in WIDTHS.items()).encode())

        def copy(number):
            def renumber(found):
                kind, old = found[0].decode().split("-")
                return named(kind, number % NODES if kind in ("node", "i") else int(old) + number).encode()

            value = numbered.sub(renumber, first).replace(uid.encode(), str(uuid.uuid4()).encode())
            return folder + names[number], value.replace(names[0].encode(), names[number].encode())

        self._etcd.put(map(copy, range(1, len(names))))
        self._made.update((resource, name) for name in names)
        wait_until(f"the server's cache of {resource}",
                   lambda: self.call("GET", f"{collection}/{names[-1]}?resourceVersion=0"), LONGEST_WAIT)

    def move_with_no_detach(self, number):
        self.release(named("pvc", number), named("node", number))
        self._set_in_use_from(number, number + NODES)
        self.claim(named("pvc", number), named("node", number + MOVED), attached=False)

    def reading(self):
        request = urllib.request.Request(f"{self.url}/metrics",
                                         headers={"Authorization": f"Bearer {self._server.admin_token}"})
        opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}),
            urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=self.ca)))
        with opener.open(request, timeout=LONGEST_WAIT) as answer:
            text = answer.read().decode()
        labels = rf'\{{.*resource="(?:{"|".join(LISTS)})".*verb="LIST".*\}} (\S+)'
        return Reading(*(sum(map(float, re.findall(f"apiserver_response_sizes_{part}{labels}", text)))
                         for part in ("count", "sum")))


def attach_all(driver):
    publish = driver.client.channel.unary_unary(csi.PUBLISH)
    for first in range(0, VOLUMES, NODES):
        for call in [publish.future(csi.publish(named("vol", number), named("i", number % NODES)).body)
                     for number in range(first, min(first + NODES, VOLUMES))]:
            call.result()


def processor_seconds(child):
    return sum(map(int, child.proc("stat").read_text().rpartition(")")[2].split()[11:13])) / os.sysconf("SC_CLK_TCK")


@contextlib.contextmanager
def costed(front, server):
    """Says how long other calls took meanwhile, and who used the processors."""
    done, children = threading.Event(), {"csimux": front, "kube-apiserver": server.daemon, "etcd": server.etcd}
    before = {name: processor_seconds(child) for name, child in children.items()}

    def time_reads():
        seconds = []
        while not seconds or not done.wait(0.05):
            began = time.monotonic()
            front.call(csi.read(named("vol", MOVED))).ok()
            seconds.append(time.monotonic() - began)
        return sorted(seconds)

    with ThreadPoolExecutor(1) as pool:
        reads = pool.submit(time_reads)
        try:
            yield
        finally:
            done.set()
    seconds = reads.result()
    used = ", ".join(f"{name} {processor_seconds(child) - before[name]:.1f} s" for name, child in children.items())
    say(f"  another call meanwhile: median {seconds[len(seconds) // 2] * 1000:.0f} ms, worst {seconds[-1] * 1000:.0f} ms\n"
        f"  CPU: {used}; load {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores\n"
        f"  peak RSS so far: {front.peak_memory() / MIB:.0f} MiB")


def audit(front, cluster):
    before, began = cluster.reading(), time.monotonic()
    done = subprocess.run([mux.PLAIN, "audit", "--listen", front.endpoint], env=mux.environment(),
                          capture_output=True, text=True, timeout=LONGEST_WAIT)
    assert done.returncode == 0, done.stdout + done.stderr
    took, read = time.monotonic() - began, cluster.reading().since(before)
    say(f"a clean audit: {took:.1f} s, {read}")
    return read


def ask_why(front, words, verdict):
    seconds = []
    for word in words:
        began = time.monotonic()
        done = subprocess.run([mux.PLAIN, "why", word, "--json", "--listen", front.endpoint], env=mux.environment(),
                              capture_output=True, text=True, timeout=LONGEST_WAIT)
        seconds.append(time.monotonic() - began)
        assert json.loads(done.stdout)["verdict"] == verdict, done.stdout + done.stderr
    say(f"why, {verdict}: median {sorted(seconds)[len(seconds) // 2]:.2f} s, worst {max(seconds):.2f} s, "
        f"of {len(seconds)}; load {os.getloadavg()[0]:.1f}")


def attach_as_the_attacher(front, number, deadline):
    """Returns when it ended, and its answers."""
    request, codes = csi.publish(named("vol", number), named("i", number + MOVED)), []
    publish = front.client.channel.unary_unary(request.method)
    while True:
        codes.append(publish.future(request.body, CALL_TIMEOUT).code().name)
        if codes[-1] == "OK" or time.monotonic() > deadline:
            return time.monotonic(), codes
        time.sleep(min(2 ** (len(codes) - 1), LONGEST_BACKOFF))


def storm(front, cluster, driver, one_audit):
    before, audits, began = cluster.reading(), front.metric("audits_total"), time.monotonic()
    with ThreadPoolExecutor(MOVED) as pool:
        ends = list(pool.map(lambda number: attach_as_the_attacher(front, number, began + LONGEST_WAIT), range(MOVED)))
    at_last_answer = cluster.reading()
    time.sleep(QUIET)
    at_end, held = cluster.reading(), driver.attachments()
    mended = sum(codes[-1] == "OK" and held.get(named("vol", number)) == named("i", number + MOVED)
                 for number, (_, codes) in enumerate(ends))
    read, seconds = at_end.since(before), sorted(ended - began for ended, _ in ends)
    say(f"{MOVED} refused attaches: {mended} mended, the first after {seconds[0]:.1f} s and the last after "
        f"{seconds[-1]:.1f} s, in {sum(len(codes) for _, codes in ends)} calls\n"
        f"  read: {read}, or {read.size / one_audit.size:.1f} audits' worth; "
        f"{front.metric('audits_total') - audits:.0f} audits ended meanwhile\n"
        f"  of that, in the {QUIET} s after the last caller: {at_end.since(at_last_answer)}")
    assert mended == MOVED and all(held.get(named("vol", number)) == named("i", number % NODES)
                                   for number in range(MOVED, VOLUMES))


def measure(world, server):
    began, loader = time.monotonic(), SimDriver(world)
    with ThreadPoolExecutor(1) as pool:
        attaching = pool.submit(attach_all, loader)
        cluster = LargeCluster(world, server)
        attaching.result()
    say(f"{VOLUMES:,} volumes on {NODES:,} nodes, loaded in {time.monotonic() - began:.0f} s")
    driver = SimDriver(world, cloud=loader.cloud, delay=PROVIDER_DELAY)
    patch = run(mux.PLAIN, "inject", "--image=csimux", "--patch", stdin=CONTROLLER.read_text())
    limits = dict(re.findall(r"--(max-[a-z]+)=(\w+)", patch))
    front = world.mux(driver, binary=mux.PLAIN, env=cluster.env(), repair="cluster", probe_interval=None,
                      probe_timeout=None, state_dir=world.mkdir("state"), **limits, **cluster.flags)
    with costed(front, server):
        one_audit = audit(front, cluster)
    for number in range(MOVED):
        cluster.move_with_no_detach(number)
    ask_why(front, [named("pvc", VOLUMES - 1 - number) for number in range(5)], "ok")
    ask_why(front, [named("vol", number) for number in range(5)], "dangling")
    with costed(front, server):
        storm(front, cluster, driver, one_audit)
    with costed(front, server):  # the front now holds one listing while it reads the next
        audit(front, cluster)


def main():
    with KubernetesServer() as server, contextlib.redirect_stdout(io.StringIO()) as logs:
        server.start()
        try:
            with World() as world:  # which prints the front's log
                measure(world, server)
        except BaseException:
            say(logs.getvalue())
            raise


if __name__ == "__main__":
    main()
