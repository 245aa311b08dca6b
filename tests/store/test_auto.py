"""Fronts with no --orchestrator, in an allocation or a pod; and the file of one that shares."""
import json
from pathlib import Path

import pytest
from harness import csi
from harness.fake_stores import FakeKubernetes, status
from harness.fleet import PATIENT, start_as_far_as_it_goes, wait_fenced, wait_for_reads
from harness.mux import NOTICE_FREEZES, run
from harness.sim_driver import SimDriver
from harness.system import until

QUICK = {**PATIENT, **NOTICE_FREEZES, "fence_timeout": None, "settle_time": "100ms"}
only_nomad = pytest.mark.parametrize("store", ["nomad"], indirect=True)


@pytest.fixture
def kubernetes(world):
    return FakeKubernetes(world, "https")


@pytest.fixture
def task_secrets(world, store):
    secrets = world.mkdir("secrets")
    if store.kind == "nomad":
        (secrets / "api.sock").symlink_to(store.url.removeprefix("unix://"))
        (secrets / "nomad_token").symlink_to(store.token_file)
    return secrets


@pytest.fixture
def start(world, store, task_secrets):
    """Starts a front, or with `after` the next life of one. A pod's token and CA are at fixed
    paths, so here flags name them."""
    if store.kind == "nomad":
        store.name = "csimux/" + csi.PLUGIN.replace(".", "~")
        found, given = {"NOMAD_SECRETS_DIR": task_secrets}, {}
    else:
        store.name = f"csimux-{csi.PLUGIN}"
        found = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(store.port)}
        given = {"orchestrator_token_file": store.token_file, "orchestrator_ca": store.ca}

    def front(*replicas, after=None, env=(), **flags):
        place = after.place if after else store.new_place()
        same = {"listen": after.endpoint} if after else {}
        started = world.mux(*replicas, **{**QUICK, **given, **same, **flags}, env={
            **found, **store.env(place), **(after.same_state if after else {}), **dict(env)})
        started.place = place
        return started

    return front


def ledger(front):
    return front.status()["ledger"]


def file_of(front):
    return until(lambda: next(Path(front.same_state["XDG_STATE_HOME"]).glob("csimux/*/ledger"), None))


def lines_of(front):
    return [json.loads(line) for line in file_of(front).read_text().splitlines()]


def leave_in_doubt(front, a, b):
    """Returns the attempt, which waits on a frozen replica."""
    a.hold()
    detach = front.start(csi.unpublish())
    attempt = a.received()
    a.release()
    a.freeze()
    detach.ok(by=b)
    return attempt


def test_two_fronts_keep_a_disk_from_a_frozen_replicas_detach(world, store, start):
    a, b = world.replicas(2)
    first, second = start(a, b), start(a, b)
    attempt = leave_in_doubt(first, a, b)
    attach = start_as_far_as_it_goes(second, csi.publish())
    assert not attach.done()
    attempt.answer()
    a.thaw()
    attach.ok()
    until(lambda: attempt.finished)
    assert world.provider.attached_to() == "node-1"
    for front in first, second:
        assert (ledger(front)["home"], ledger(front)["unshared"]) == (store.kind, None)
        assert not front.lines("ledger not shared")


@pytest.mark.parametrize("fault", ["no answer", "busy"])
def test_a_store_that_fails_at_first_has_not_kept_it_out(world, store, start, fault):
    a, b = world.replicas(2)
    first = start(a, b)
    leave_in_doubt(first, a, b)
    until(lambda: first.status()["fences"])
    first.kill()
    store.answer_with(b"", close=False) if fault == "no answer" else store.fail(429, "later", times=2)
    second = start(b)
    second.logged("ledger shared")
    second.start(csi.publish())
    second.wait_waits("fence")
    assert (ledger(second)["home"], second.lines("ledger not shared")) == (store.kind, [])


@only_nomad
def test_one_whose_store_never_answers_serves_in_the_end_and_keeps_trying(world, store, start):
    store.fail(500, "No cluster leader", times=10**6)
    front = start(world.raw_replica())
    until(lambda: front.lines("ledger not shared"), patience=90)
    front.call(csi.publish()).ok()
    store.heal()
    front.logged("ledger shared")


@pytest.mark.parametrize("store", ["kubernetes"], indirect=True)
def test_one_that_may_create_the_record_but_not_update_it_serves_from_its_file(world, store, start):
    store.denied_verbs = ["update"]
    a = world.raw_replica()
    first = start(a)
    first.call(csi.publish()).ok()
    first.stop()
    second = start(a, after=first)
    second.call(csi.unpublish()).ok()
    assert ledger(second)["home"] == "file" and 'verb "update"' in ledger(second)["unshared"]


@only_nomad
def test_a_create_through_another_front_sets_no_sticky_driver_aside(world, store, start):
    a, b = world.replica(), world.replica(provisions=True)
    attacher, provisioner = start(a, driver_traits="sticky"), start(b, driver_traits="sticky")
    attacher.call(csi.publish("one")).ok()
    provisioner.call(csi.create()).ok()
    attacher.call(csi.publish("two")).ok(by=a)


def test_one_that_loses_the_race_to_make_the_record_shares_it(world, store, start):
    a = world.raw_replica()
    first = start(a)
    first.logged("ledger shared")
    first.stop()
    record = store.record()
    store.fail(*((404, "variable not found") if store.kind == "nomad" else
                 status(404, "NotFound", "configmaps", store.name)))
    second = start(a)
    second.logged("ledger shared")
    assert (store.record(), second.lines("ledger not shared")) == (record, [])
    second.call(csi.publish()).ok()


@pytest.mark.parametrize("permission, verb", [("read", "get"), ("write", "create")])
def test_one_that_is_kept_out_serves_and_says_what_it_lacks(world, store, start, permission, verb):
    store.deny(permission)
    front = start(world.raw_replica())
    front.call(csi.publish()).ok()
    named = f'capabilities = ["{permission}"]' if store.kind == "nomad" else f'verb "{verb}"'
    assert ledger(front)["home"] == "file" and named in ledger(front)["unshared"]
    check, strict = front.command("check"), front.command("check", "--strict")
    assert (check.returncode, strict.returncode, strict.stdout.count(named)) == (0, 1, 1)
    assert named in front.command("status").stdout

    asked = len(store.requests)
    until(lambda: front.signal("SIGHUP") or len(store.requests) > asked + 4, "more trials")
    assert [line["msg"] for line in front.lines(level="warn")] == ["ledger not shared"]
    assert not front.lines(level="error")
    assert named in run("audit", "--listen", front.endpoint).stderr


def test_its_fences_move_into_the_store_once_it_is_let_in(world, store, start):
    a, b = world.replicas(2)
    store.deny("read")
    first = start(a, b)
    attempt = leave_in_doubt(first, a, b)
    store.rotate_token()
    until(lambda: first.signal("SIGHUP") or first.lines("ledger shared"))
    until(lambda: len(lines_of(first)) == 1, "the file to be emptied")
    assert lines_of(first)[0]["record"] == ledger(first)["name"]
    attach = start_as_far_as_it_goes(start(b), csi.publish())
    assert not attach.done()
    attempt.answer()
    a.thaw()
    attach.ok()
    assert world.provider.attached_to() == "node-1"


@only_nomad
def test_it_tries_again_by_itself_and_finds_a_token_that_came_late(world, store, start, task_secrets):
    (task_secrets / "nomad_token").rename(task_secrets / "later")
    front = start(world.raw_replica())
    front.call(csi.publish()).ok()
    assert "identity { env = true }" in ledger(front)["unshared"]
    (task_secrets / "later").rename(task_secrets / "nomad_token")
    until(lambda: front.lines("ledger shared"), patience=60)
    front.call(csi.unpublish()).ok()
    assert front.command("check", "--strict").returncode == 0


@only_nomad
def test_one_that_is_kept_out_sends_no_detach_of_its_own(world, store, start):
    """Another front may have attached the volume since."""
    a = world.raw_replica()
    a.on_call = lambda call: call.fail(13)
    store.deny("read")
    front = start(a, driver_traits="ordered", settle_time="1h", fence_hold="1500ms")
    assert front.call(csi.unpublish()).code == "INTERNAL"
    a.release()
    front.call(csi.publish()).own_failure("ABORTED")
    assert a.requests == [csi.unpublish()]


def test_audits_and_repairs_start_once_it_shares(world, cluster, start):
    driver = SimDriver(world)
    driver.attach("vol", "i-1")
    start(driver, repair="cluster", audit_interval="100ms").logged("repair")
    assert driver.attachments() == {}


@only_nomad
@pytest.mark.parametrize("flags", [{"orchestrator": "off"}, {"listen": "tcp://127.0.0.1:0"}],
                         ids=["off", "no unix socket"])
def test_it_leaves_the_store_alone(world, store, start, flags):
    front = start(world.raw_replica(), **flags)
    front.call(csi.publish()).ok()
    assert (ledger(front)["home"], ledger(front)["unshared"], store.requests) == ("file", None, [])


@only_nomad
@pytest.mark.parametrize("state", ["off", "unusable"])
def test_with_no_file_it_still_gets_into_the_store(world, store, start, state):
    front = start(world.raw_replica(), **({"state_dir": "off"} if state == "off" else
                                          {"env": {"XDG_STATE_HOME": "/dev/null"}}))
    front.call(csi.publish()).ok()
    assert (ledger(front)["home"], front.status()["health"]) == ("nomad", "healthy")


@only_nomad
@pytest.mark.parametrize("fault", ["store down", "token gone"])
def test_a_later_life_never_goes_back_to_the_file(world, store, start, task_secrets, fault):
    a = world.raw_replica()
    first = start(a)
    first.logged("ledger shared")
    first.kill()
    if fault == "store down":
        store.fail(500, "No cluster leader", times=10**6)
    else:
        (task_secrets / "nomad_token").rename(task_secrets / "later")
    second = start(a, after=first, hold_timeout="1s")
    second.call(csi.publish()).own_failure(
        "UNAVAILABLE", "No cluster leader" if fault == "store down" else "needs a token")
    assert (ledger(second)["home"], a.calls) == ("nomad", [])
    store.heal()
    if fault == "token gone":
        (task_secrets / "later").rename(task_secrets / "nomad_token")
    second.logged("ledger reachable")
    second.call(csi.publish()).ok()


@pytest.mark.parametrize("explicit", [False, True], ids=["auto", "given"])
def test_a_record_deleted_while_no_front_ran_holds_every_attach(world, store, start, explicit):
    a, flags = world.raw_replica(), {"orchestrator": store.kind} if explicit else {}
    first = start(a, **flags)
    first.call(csi.publish("earlier")).ok()
    until(lambda: "record" in lines_of(first)[0], "the file to name the record")
    first.stop()
    store.delete_record()
    second = start(a, after=first, fence_hold="0s", **flags)
    second.call(csi.publish()).own_failure("ABORTED", "the ledger was lost", "csimux unfence")
    wait_fenced(newcomer := start(a, **flags), "*")
    assert run("unfence", "*", "--yes", "--listen", newcomer.endpoint).returncode == 0
    wait_fenced(second)
    second.call(csi.publish()).ok()


@only_nomad
def test_neither_another_record_nor_damage_to_a_spent_file_is_a_loss(world, store, start):
    a = world.raw_replica()
    first = start(a)
    first.logged("ledger shared")
    first.stop()
    with open(file_of(first), "a") as file:
        file.write("rubbish\n")
    second = start(a, after=first, ledger="csimux/another", fence_hold="0s")
    second.call(csi.publish()).ok()
    until(lambda: "csimux/another" in file_of(second).read_text(), "the file to name that one")
    assert len(lines_of(second)) == 1


@only_nomad
def test_a_successor_does_not_wait_for_the_file_and_takes_the_seat_later(world, store, start):
    a = world.raw_replica().hold()
    first = start(a, drain_timeout="1m")
    first.start(csi.unpublish())
    a.received()
    a.release()
    first.signal("SIGTERM")
    first.logged("draining")
    second = start(a, after=first, drain_timeout="1m")
    second.call(csi.publish("another")).ok()
    attach = start_as_far_as_it_goes(second, csi.publish())
    wait_for_reads(second, 5)
    assert not attach.done()
    first.kill()
    attach.ok()
    assert second.logged("fence settling")["proof"] == "awake"


@only_nomad
def test_a_given_orchestrator_takes_over_what_the_file_has(world, store, start):
    a, b = world.replicas(2)
    first = start(a, b, orchestrator="off")
    leave_in_doubt(first, a, b)
    first.kill()
    store.fail(500, "No cluster leader", times=10**6, writes=True)
    second = start(b, after=first, orchestrator="nomad")
    second.logged("ledger unreachable")
    second.kill()
    assert len(lines_of(second)) > 1
    store.heal()
    third = start(b, after=second, orchestrator="nomad")
    until(lambda: len(lines_of(third)) == 1, "the file to be emptied")
    wait_fenced(start(b), "vol")


@only_nomad
def test_a_given_orchestrator_needs_no_file(world, store, start):
    front = start(world.raw_replica(), orchestrator="nomad", env={"XDG_STATE_HOME": "/dev/null"})
    front.call(csi.publish()).ok()
    assert front.command("check", "--strict").returncode == 0
    assert (len(front.lines(level="warn")), front.lines(level="error")) == (1, [])


@only_nomad
def test_turning_the_orchestrator_off_returns_to_the_file_on_a_new_seat(world, store, start):
    a = world.raw_replica()
    first = start(a)
    first.logged("ledger shared")
    first.stop()
    before = lines_of(first)[0]
    second = start(a, after=first, orchestrator="off")
    second.call(csi.publish()).ok()
    second.said("its fences are left there")
    assert "record" not in lines_of(second)[0] and lines_of(second)[0]["seat"] != before["seat"]


@only_nomad
def test_a_retry_beside_a_frozen_driver_sends_nomad_to_the_next_front(world, store, start):
    a = world.replica().hold()
    front = start(a, hold_timeout="2s")
    front.start(csi.unpublish())
    a.received()
    a.freeze()
    front.wait_state("silent", a)
    front.call(csi.unpublish()).own_failure("UNAVAILABLE", "CSI client error (retryable)")
