"""Both layouts at work, and in the faults that have no row in the table."""

import time

import pytest
from agents import NODES
from cluster import EXAMPLES, LISTING
from faults import PATIENCE, TIME_TO_FREEZE, deploy_with_db
from harness.orchestrator import sleep_until, wait_until
from harness.system import until


def test_volume_follows_its_job(cluster, layout):
    cluster.deploy(layout)
    cluster.start_workloads(first="n1", second="n1", pinned=False)
    wait_until("passing /healthz checks", lambda: cluster.health_checks() == ["success"] * 3)
    for front in cluster.fronts().values():
        assert (front["ledger"]["home"], front["ledger"]["reachable"]) == ("nomad", True)
        assert all(bool(replica["exporter"]) == (layout == "full") for replica in front["replicas"])
    assert "ebs.csi.aws.com" in cluster.csimux("status").stdout

    cluster.make_ineligible("n1")
    cluster.stop_allocation("first", "n1")
    cluster.wait_for_move("first", "n1")
    assert cluster.journal.done("attach", "first")[-1].replica == "n1"

    cluster.drain("n1")
    cluster.wait_for_move("second", "n1")
    wait_until("the drain to end", lambda: cluster.fronts().keys() == {"n2", "n3"})
    for name in cluster.volumes:
        cluster.stop_job(name)
    for name in cluster.volumes:
        cluster.wait_for_release(name)
    cluster.assert_no_harm()


def test_commands_need_no_flag_and_the_verdict_sees_harm(cluster):
    deploy_with_db(cluster, "full", like=LISTING)
    assert cluster.csimux("status", job="csimux-replicas", task="exporter").returncode == 0
    assert cluster.csimux("check").returncode == cluster.csimux("audit").returncode == 0
    cluster.assert_no_harm()

    assert cluster.csimux("detach", "db", "n2", "--yes", "--force").returncode == 0
    assert [(each.kind, each.volume) for each in cluster.pulled()] == [("detach", "db")]


def test_the_policy_has_no_rule_to_spare(cluster):
    deploy_with_db(cluster, "small", like=LISTING)
    cluster.call("POST", "/v1/namespace/other", {"Name": "other"})
    cluster.create_volume("elsewhere", namespace="other")
    policy, narrower = (EXAMPLES / "front.policy.hcl").read_text(), cluster.directory / "narrower.hcl"

    def audits():
        return cluster.csimux("audit").returncode == 0

    def reads():
        return cluster.fronts()["n1"]["ledger"]["reachable"]

    def writes():
        return cluster.csimux("detach", "elsewhere", "n3", "--yes", "--force").returncode == 0

    def reads_other_namespaces():
        return cluster.csimux("detach", "elsewhere", "n3", "--yes").returncode == 0

    for rule, works in [('"read-job"', audits), ('"read", ', reads), (', "write"', writes),
                        ('plugin { policy = "read" }', audits), ('node { policy = "read" }', audits),
                        ('namespace "*" { capabilities = ["csi-read-volume"] }', reads_other_namespaces)]:
        cluster.apply_policy()
        wait_until(f"the whole policy to give what {rule} is for", works)
        assert policy.count(rule) == 1
        narrower.write_text(policy.replace(rule, ""))
        cluster.apply_policy(narrower)
        wait_until(f"the lack of {rule} to show", lambda: not works())


def test_a_frozen_driver_is_ended_but_never_for_a_frozen_csimux(cluster, layout):
    beside = "csimux" if layout == "small" else "exporter"
    deploy_with_db(cluster, layout)
    wait_until("the checks' grace to pass", lambda: cluster.rolled_out(cluster.drivers), PATIENCE)
    for task in beside, "csimux-watch":
        cluster.signal(cluster.drivers, task, "n1", "SIGSTOP")
    start = time.monotonic()
    cluster.freeze_driver("n2")
    wait_until("the frozen driver to be ended", lambda: cluster.restarts("driver", "n2"))
    print(f"{layout}: a frozen driver was ended after {time.monotonic() - start:.1f} s")
    if layout == "small":
        wait_until("the frozen csimux to be ended", lambda: cluster.restarts("csimux"))
        print(f"a frozen csimux was ended after {time.monotonic() - start:.1f} s")
    sleep_until(start + 40)
    assert (cluster.restarts("driver"), cluster.restarts("csimux-watch")) == (0, 1)
    if layout == "full":
        cluster.signal(cluster.drivers, beside, "n1", "SIGCONT")


def test_six_jobs_stop_during_a_long_freeze(cluster, layout):
    cluster.deploy(layout, restart_driver_after=0)
    jobs = {f"db{i}": NODES[i % len(NODES)] for i in range(6)}
    cluster.start_workloads(**jobs)
    cluster.freeze_driver("n1")
    start = time.monotonic()
    for i, job in enumerate(jobs):
        sleep_until(start + 20 * i)
        cluster.stop_job(job)
    sleep_until(start + 120)
    assert cluster.attachments() == {}
    cluster.thaw_driver("n1")
    cluster.wait_for_plugin()
    cluster.assert_no_harm()


def time_to_attach(cluster, name):
    start = time.monotonic()
    cluster.submit_workload(name, "n3")
    cluster.allocation(name, "n3")
    return cluster.journal.done("attach", name)[0].time - start


def test_the_front_changes_during_a_freeze(cluster, layout):
    """The next front keeps the first one's fence, and that holds up other volumes very little."""
    deploy_with_db(cluster, layout, *TIME_TO_FREEZE, restart_driver_after=0)
    cluster.create_volume("before")
    cluster.create_volume("behind")
    cluster.stop_into_a_freeze("db", "n2", "n1")
    cluster.wait_for_release("db")
    if layout == "full":  # in the small one, Nomad leaves a front whose driver is frozen by itself
        cluster.make_ineligible("n1")
        cluster.stop_allocation("csimux-front", "n1")
    wait_until("Nomad to leave n1's front", lambda: cluster.api("plugin/csi/sim")["ControllersHealthy"] == 2)
    usual = time_to_attach(cluster, "before")

    def held():
        return any(call["waiting_for"] == "fence" for call in cluster.fronts()["n2"]["calls"])

    cluster.submit_workload("db", "n2")
    until(held, "n2's front to hold the attach", 60)
    delay = time_to_attach(cluster, "behind") - usual
    print(f"{layout}: a fenced volume delayed another's attach by {delay:.1f} s")
    assert "db" not in cluster.attachments()

    thawed = time.monotonic()
    cluster.thaw_driver("n1")
    cluster.allocation("db", "n2", PATIENCE)
    assert any(each.replica == "n1" and each.time > thawed for each in cluster.journal.done("detach", "db"))
    cluster.assert_no_harm()
    assert delay <= 3


@pytest.mark.parametrize("gap", ["brief", "fingerprinted"])
def test_outage_with_restart(cluster, gap):
    """Nomad skips a detach if a fingerprint meets a restarting front. Two audits then free the disk."""
    cluster.deploy("full", repair="cluster", audit_interval="20s", csimux=cluster.gated_csimux())
    jobs = {"early": "n1", "late": "n2", "kept": "n3"}
    cluster.start_workloads(**jobs)
    for node in NODES:
        cluster.kill_driver(node)
    start = time.monotonic()
    cluster.stop_job("early")

    # Early enough that Nomad, which fingerprints every 30 s, asks the new processes who they are.
    sleep_until(start + 15)
    for node in NODES:
        cluster.signal("csimux-replicas", "exporter", node, "SIGKILL")
    cluster.kill_fronts()
    if gap == "brief":
        cluster.revive_fronts()
        sleep_until(start + 52)
        cluster.stop_job("late")
    else:
        wait_until("a fingerprint to fall in each front's gap", lambda: not any(cluster.can_detach()))
        cluster.stop_job("late")
        cluster.wait_for_release("late")
        cluster.revive_fronts()
    sleep_until(start + 60)
    wait_until("the new fronts to state the driver's capabilities", lambda: cluster.can_detach() == [True] * 3)

    assert cluster.live_counts() == [0, 0, 0]
    assert all(front["uptime_seconds"] < time.monotonic() - start for front in cluster.fronts().values())
    assert cluster.health_checks() == ["failure"] * 3
    assert cluster.attachments() == jobs

    for node in NODES:
        cluster.revive_driver(node)
    start = time.monotonic()
    wait_until("both detaches", lambda: cluster.attachments() == {"kept": "n3"}, PATIENCE)
    print(f"{gap} gap: both detaches had finished {time.monotonic() - start:.1f} s after the outage")
    if gap == "fingerprinted":
        wait_until("the repair's line", lambda: cluster.logged("repair volume=late"))
    cluster.assert_no_harm()
