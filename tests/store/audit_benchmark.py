"""`make bench-audit`: an audit of 10,000 attached volumes, each with a claim, on 100 nodes.

It prints the time, the requests, the front's peak memory, and the latency of calls made meanwhile. The
API servers are the tests' fakes, in this process, and their time counts too."""
import contextlib
import io
import multiprocessing
import statistics
import sys
import time

from harness import csi, mux
from harness.client import Client
from harness.fake_stores import FakeKubernetes, FakeNomad
from harness.sim_driver import SimDriver
from harness.world import World

VOLUMES, NODES = 10_000, 100


def time_reads(endpoint, link):
    """In a process of its own, so that the fake server cannot hold it up."""
    client, seconds = Client(endpoint), []
    client.call(csi.read("vol-0"))
    link.send("ready")
    while not link.poll(0.002):
        began = time.monotonic()
        client.call(csi.read("vol-0")).ok()
        seconds.append(time.monotonic() - began)
    link.send(sorted(seconds))


def latency_during(front, work):
    context = multiprocessing.get_context("spawn")
    link, far_end = context.Pipe()
    reader = context.Process(target=time_reads, args=[front.endpoint, far_end])
    reader.start()
    link.recv()
    began = time.monotonic()
    work()
    took = time.monotonic() - began
    link.send("stop")
    seconds = link.recv()
    reader.join()
    return took, f"median {statistics.median(seconds) * 1000:.1f} ms, worst {seconds[-1] * 1000:.0f} ms"


def measure(world, store):
    driver = SimDriver(world)
    for node in range(NODES):
        store.add_node(f"node-{node}")
    for number in range(VOLUMES):
        store.add_volume(f"pvc-{number:036}", f"vol-{number}")
        store.claim(f"pvc-{number:036}", f"node-{number % NODES}")
        driver.attach(f"vol-{number}", f"node-{number % NODES}")
    front = world.mux(driver, binary=mux.PLAIN, env=store.env(), audit_interval="off", **store.flags)

    def audit(expected):
        done = mux.run("audit", "--listen", front.endpoint, binary=mux.PLAIN)
        assert done.returncode == expected, done.stdout + done.stderr

    print(f"{store.kind}, no audit: calls {latency_during(front, lambda: time.sleep(2))[1]}", file=sys.__stdout__)
    for case, expected in ("clean", 0), ("one finding", 1):
        store.requests.clear()
        took, latency = latency_during(front, lambda: audit(expected))
        print(f"{store.kind}, {case}: {took:.1f} s, {len(store.requests)} requests, "
              f"peak {front.peak_memory() / 2**20:.0f} MiB, calls {latency}", file=sys.__stdout__)
        if not expected:
            store.release(f"pvc-{1:036}", "node-1")


if __name__ == "__main__":
    for kind in FakeKubernetes, FakeNomad:
        with contextlib.redirect_stdout(io.StringIO()), World() as world:  # which prints its logs
            measure(world, kind(world))
