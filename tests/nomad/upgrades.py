"""Installing, upgrading, rolling back and removing by the steps of docs/nomad.md, while volumes move."""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor

from agents import NODES
from cluster import CSIMUX, TOKEN
from faults import PATIENCE
from harness.orchestrator import wait_until
from harness.upgrade import OLD, TODAY, StuckDisk, record_version

LEDGER = "csimux/sim"


def while_volumes_move(cluster, change, patience=180, refused=()):
    """Moves two jobs round the nodes during `change`, and once after. Nomad must know of a controller throughout."""
    cluster.start_workloads(kept="n1", one="n1", two="n2")
    turns, seconds = itertools.count(1), []

    def served():
        assert any(each["Healthy"] for each in cluster.known_controllers().values()), "Nomad has no controller"
        return True

    def move():
        turn, start = next(turns), time.monotonic()
        places = {"one": NODES[turn % 3], "two": NODES[(turn + 1) % 3]}
        for name, node in places.items():
            cluster.submit_workload(name, node)
        wait_until(f"the move to {places}", lambda: served() and all(
            node in cluster.running(name) for name, node in places.items()), patience)
        seconds.append(time.monotonic() - start)

    with ThreadPoolExecutor() as pool:
        changed = pool.submit(change)
        while not changed.done():
            move()
        changed.result()
    assert len(seconds) > 1, "no volume moved until the change was over"
    move()
    print(f"{2 * len(seconds)} moves in {sum(seconds):.0f} s; the slowest took {max(seconds):.0f} s")
    cluster.assert_no_harm(refused)


def wait_for_rollout(cluster, job):
    wait_until(f"the rollout of {job}", lambda: cluster.rolled_out(job), PATIENCE)


def deploy(cluster, layout, release):
    exporter = {"exporter": release.csimux} if layout == "full" else {}
    cluster.deploy(layout, examples=release.examples / "nomad", csimux=release.csimux, **exporter)


def replace_fronts(cluster, release):
    """The replicas go first. Returns as soon as the last of the former fronts has gone."""
    examples, former = release.examples / "nomad", cluster.running(cluster.controllers).values()
    if cluster.layout == "full":
        cluster.run_replicas(examples, release.csimux)
        wait_for_rollout(cluster, cluster.drivers)
        cluster.run_fronts(examples, release.csimux)
    else:
        cluster.run_jobs(examples, csimux=release.csimux)
    wait_until("the former fronts to end", lambda: all(
        cluster.api(f"allocation/{each}")["ClientStatus"] == "complete" for each in former), PATIENCE)


def wait_for_fronts(cluster, what, condition):
    wait_until(f"every front to {what}", lambda: [
        bool(condition(status)) for status in cluster.fronts().values()] == [True] * len(NODES))


def assert_runs(cluster, release):
    """Volumes must be moving, since only a call makes a front write the record."""
    wait_for_rollout(cluster, cluster.controllers)
    assert {status["version"] for status in cluster.fronts().values()} == {release.version()}
    wait_until(f"a record of version {release.record_version}", lambda: record_version(
        cluster.api(f"var/{LEDGER}")["Items"]) == release.record_version, PATIENCE)
    wait_for_fronts(cluster, "use the ledger", lambda status: status["ledger"]["reachable"])


def test_upgrade_from_the_old_release(cluster, layout):
    stuck = StuckDisk("stuck", holder="n2", wanted_on="n3")

    def change():
        assert_runs(cluster, OLD)
        cluster.apply_policy()
        replace_fronts(cluster, TODAY)
        assert_runs(cluster, TODAY)
        wait_for_fronts(cluster, "list the suspect still", stuck.is_listed)
        stuck.free(cluster.front_socket())
        wait_for_fronts(cluster, "drop the suspect", lambda status: not stuck.is_listed(status))

    deploy(cluster, layout, OLD)
    cluster.create_volume(stuck.volume)
    stuck.leave(cluster.front_socket())
    wait_for_fronts(cluster, "list the suspect", stuck.is_listed)
    while_volumes_move(cluster, change, refused=[stuck.volume])


def test_roll_back_to_the_old_release(cluster, layout):
    def change():
        assert_runs(cluster, TODAY)
        wait_for_fronts(cluster, "show no fence", lambda status: not status["fences_in_doubt"])
        replace_fronts(cluster, OLD)
        cluster.nomad("var", "purge", LEDGER)
        assert_runs(cluster, OLD)

    deploy(cluster, layout, TODAY)
    # An old front holds its calls until a record of a later version is deleted.
    while_volumes_move(cluster, change, patience=PATIENCE)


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


def test_a_running_job_gains_csimux_and_loses_it(cluster):
    def roll_out(*words):
        job = cluster.inject(cluster.nomad("job", "inspect", "alone"), *words)
        assert TOKEN not in job
        cluster.submit(job)
        wait_for_rollout(cluster, "alone")
        cluster.wait_for_plugin()

    def change():
        before = cluster.api("job/alone")["TaskGroups"]
        cluster.apply_policy()
        roll_out(f"--program={CSIMUX}")
        wait_for_fronts(cluster, "share the ledger", lambda status: status["ledger"]["home"] == "nomad")
        calls = len(cluster.logged("call "))
        wait_until("calls through csimux", lambda: len(cluster.logged("call ")) >= calls + 8)

        version = cluster.api("job/alone")["Version"]
        roll_out(f"--program={CSIMUX}")
        assert cluster.api("job/alone")["Version"] == version
        roll_out("--remove")
        assert cluster.api("job/alone")["TaskGroups"] == before

    cluster.deploy("alone")
    while_volumes_move(cluster, change)


def test_install_the_full_layout_over_a_controller_job_and_remove(cluster):
    def change():
        take_over(cluster, "full")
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
