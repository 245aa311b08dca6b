"""`make bench-inventory`: the memory that it takes to hold one listing of 100,000 claimed volumes on 1,000
nodes, while the next is read beside two reads of a few volumes. The API servers are the tests' fakes."""
import gc
import uuid

from harness.fake_stores import FakeKubernetes, FakeNomad
from harness.store_shell import StoreShell
from harness.world import World

VOLUMES, NODES, LONGEST_READ = 100_000, 1_000, 310
IDS = {"EBS": "vol-{:017x}",
       "Azure": f"/subscriptions/{uuid.UUID(int=0)}/resourceGroups/MC_production-rg_production-aks_westeurope"
                "/providers/Microsoft.Compute/disks/pvc-{:036}"}


def measure(world, store, cloud):
    for node in range(NODES):
        store.add_node(f"node-{node:030}")
    for number in range(VOLUMES):
        store.add_volume(f"pvc-{number:036}", IDS[cloud].format(number))
        store.claim(f"pvc-{number:036}", f"node-{number % NODES:030}")
    shell = StoreShell(world, store)
    shell.send("hold")
    whole, some = f"inventory {store.plugin}", " ".join(["some", store.plugin, *map(IDS[cloud].format, range(100))])
    for case, reads in ("one listing", [whole]), ("with three more reads", [whole, some, some]):
        shell.send("\n".join(reads))
        for _ in reads:
            event = shell.event(LONGEST_READ)
            assert event[0] == "held", event
        print(f"{store.kind}, {cloud} ids, {case}: peak {shell.peak_memory() / 2**20:.0f} MiB", flush=True)


if __name__ == "__main__":
    gc.disable()  # a collection of so many objects would stall the fake server for seconds
    for kind in FakeKubernetes, FakeNomad:
        for cloud in IDS:
            with World() as world:
                measure(world, kind(world), cloud)
