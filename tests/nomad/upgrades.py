"""Installing, upgrading, rolling back and removing by the steps of docs/nomad.md, while volumes move."""

import itertools
import re
import time
from concurrent.futures import ThreadPoolExecutor

from agents import NODES
from cluster import CSIMUX, EXAMPLES
from faults import PATIENCE
from harness.orchestrator import wait_until
from harness.system import ROOT

RELEASE = ROOT / "build/releases/1c970fe"
OLD_EXAMPLES, OLD_CSIMUX = RELEASE / "docs/examples/nomad", RELEASE / "build/csimux"


def while_volumes_move(cluster, change):
    """Moves two jobs round the nodes until `change` returns. Nomad must know of a controller throughout."""
    cluster.start_workloads(kept="n1", one="n1", two="n2")

    def served():
        assert any(each["Healthy"] for each in cluster.known_controllers().values()), "Nomad has no controller"
        return True

    with ThreadPoolExecutor() as pool:
        changed, start = pool.submit(change), time.monotonic()
        for turn in itertools.count(1):
            places = {"one": NODES[turn % 3], "two": NODES[(turn + 1) % 3]}
            for name, node in places.items():
                cluster.submit_workload(name, node)
            wait_until(f"the move to {places}", lambda: served() and all(
                node in cluster.running(name) for name, node in places.items()), 180)
            if changed.done():
                break
        changed.result()
    print(f"{2 * turn} moves in {time.monotonic() - start:.0f} s")
    cluster.assert_no_harm()


def wait_for_rollout(cluster, job):
    wait_until(f"the rollout of {job}", lambda: cluster.rolled_out(job), PATIENCE)


def change_release(cluster, *release):
    cluster.run_replicas(*release)
    wait_for_rollout(cluster, "csimux-replicas")
    cluster.run_fronts(*release)
    wait_for_rollout(cluster, "csimux-front")


def versions(cluster):
    return {front["version"] for front in cluster.fronts().values()}


def test_upgrade_from_the_first_release(cluster):
    cluster.choose("full")
    cluster.run_node_plugin()
    cluster.put_certificates()
    cluster.run_replicas(OLD_EXAMPLES, OLD_CSIMUX)
    cluster.run_fronts(OLD_EXAMPLES, OLD_CSIMUX)
    cluster.wait_for_plugin()
    assert versions(cluster) == {"0.1.0"}

    cluster.apply_policy()
    while_volumes_move(cluster, lambda: change_release(cluster))
    assert [front["ledger"]["reachable"] for front in cluster.fronts().values()] == [True] * 3


def test_roll_back_to_the_first_release(cluster):
    """Its jobs have no `update` block, so each gets today's."""
    for name in "front.nomad.hcl", "replicas.nomad.hcl":
        update = re.search(r"  update \{.*?\}\n", (EXAMPLES / name).read_text(), re.DOTALL)[0]
        (cluster.directory / name).write_text(
            (OLD_EXAMPLES / name).read_text().replace('type = "system"\n', f'type = "system"\n{update}'))
    cluster.deploy("full")
    while_volumes_move(cluster, lambda: change_release(cluster, cluster.directory, OLD_CSIMUX))
    assert versions(cluster) == {"0.1.0"}


def test_upgrade_and_revert_the_small_layout(cluster):
    program = cluster.directory / "next-csimux"
    program.symlink_to(CSIMUX)

    def change():
        for step in (lambda: cluster.run_jobs(csimux=program),
                     lambda: cluster.nomad("job", "revert", "-detach", "csimux", "0")):
            before = set(cluster.running("csimux").values())
            step()
            wait_for_rollout(cluster, "csimux")
            assert before.isdisjoint(cluster.running("csimux").values())

    cluster.deploy("small")
    while_volumes_move(cluster, change)


def take_over(cluster, layout):
    """Runs a layout beside the present one, until Nomad knows only the new controllers."""
    cluster.install(layout)
    wait_for_rollout(cluster, cluster.controllers)
    cluster.wait_for_plugin()


def test_install_over_a_controller_job_and_remove(cluster, layout):
    def change():
        take_over(cluster, layout)
        cluster.stop_job("alone")
        jobs, calls = {cluster.controllers, cluster.drivers}, len(cluster.logged("call "))
        wait_until("calls through csimux", lambda: len(cluster.logged("call ")) >= calls + 8)
        take_over(cluster, "alone")
        for job in sorted(jobs):
            cluster.stop_job(job)
        moves = len(cluster.journal.operations())
        wait_until("calls with no csimux", lambda: len(cluster.journal.operations()) >= moves + 8)

    cluster.deploy("alone")
    while_volumes_move(cluster, change)


def test_install_over_a_monolith_job(cluster):
    cluster.run_node_plugin(type="monolith")
    wait_until("the monolith", lambda: cluster.api("plugin/csi/sim")["ControllersHealthy"] == len(NODES))
    cluster.start_workloads(db="n1")
    take_over(cluster, "small")

    # Nomad keeps a plugin's mounts under the name of its type, so none may be there when that changes.
    cluster.stop_job("db")
    cluster.wait_for_release("db")
    cluster.run_node_plugin(type="node")
    wait_for_rollout(cluster, "node")
    cluster.wait_for_plugin()
    cluster.submit_workload("db", "n2")
    cluster.allocation("db", "n2")
    assert [each.replica for each in cluster.journal.done("attach", "db")] == ["node-plugin", "n1"]
    cluster.assert_no_harm()
