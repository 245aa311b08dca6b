"""What scripts and dashboards read: /status, /metrics, and the commands."""
import json
import re

import pytest
from harness import csi
from harness.fake_stores import FakeKubernetes
from harness.mux import run

# Fields whose values a script may compare, and which do not depend on the moment or the port.
STEADY = {"health", "policy", "plugin", "state", "active", "removed", "plugin_name", "exporter",
          "plugin_version", "method", "volume", "node", "callers", "replayed", "waiting_for",
          "cause", "code", "last_attached_to", "calls_total", "calls_held",
          "fences_total", "suspects_total", "suspects_dropped", "fences_in_doubt", "in_doubt",
          "scope", "home", "reachable", "last_resort"}


def troubled_front(world, binary, **flags):
    """A front with something in every list of its status."""
    a, named = world.raw_replica().hold(), world.raw_replica(tcp=True)
    exporter = world.exporter(a, binary=binary)
    backends = [exporter.endpoint, world.absent_replica().endpoint,
                named.endpoint.replace("127.0.0.1", "localhost")]
    mux = world.front(binary=binary, backend=backends, hold_timeout="5m", **flags)
    mux.wait_state("live", exporter, named)

    attach = mux.start(csi.publish("suspect-vol", "old"))
    a.received(1).answer()
    attach.ok()
    refused = mux.start(csi.publish("suspect-vol", "new"))
    a.received(2).fail(9)
    assert refused.answer().code == "FAILED_PRECONDITION"

    detach = mux.start(csi.unpublish("fenced-vol"))
    a.received(3)
    named.release()
    exporter.kill()
    detach.ok(by=named)
    named.hold()

    mux.enqueue(csi.publish("running-vol"))
    named.received(2)
    mux.enqueue(csi.publish("fenced-vol"))
    mux.wait_waits(None, "fence")
    status = mux.status()
    assert all(status[name] for name in ("replicas", "calls", "fences", "suspects", "events"))
    return mux


def troubled_sharing_front(world, binary, **flags):
    """A front with what only an orchestrator, a create or a demotion puts in its status."""
    store, a, b = FakeKubernetes(world), world.raw_replica(), world.raw_replica()
    for node in "node-1", "gone":
        store.add_node(node)
    for volume in "suspect-vol", "fenced-vol", "stale-vol":
        store.add_volume(volume)
    for volume in "suspect-vol", "fenced-vol":
        store.claim(volume, "node-1")
    store.claim("stale-vol", "gone", creationTimestamp="2020-01-01T00:00:00Z",
                annotations={"csi.alpha.kubernetes.io/node-id": "gone"})
    store.delete_node("gone")
    exporter = world.exporter(a, binary=binary, env=store.env(store.new_place()))
    store.deny("places")
    mux = world.front(exporter, b, world.raw_replica(), binary=binary, env=store.env(),
                      demote_after=1, audit_interval="off", fence_hold="5m", **store.flags,
                      **flags)
    mux.store = store

    a.hold()
    detach, create = mux.start(csi.unpublish("fenced-vol")), mux.start(csi.create())
    a.received(2)
    exporter.kill()
    detach.ok(by=b), create.answer()
    b.on_call = lambda call: call.answer(csi.field(1, csi.field(2, "created-vol")))
    mux.call(csi.create()).ok(by=b)
    b.on_call = lambda call: call.fail(13)
    for request in csi.unpublish("suspect-vol"), csi.read():  # a demotion takes two
        mux.call(request)
    assert run("audit", "--listen", mux.endpoint).returncode == 1
    mux.enqueue(csi.publish("fenced-vol"))
    mux.until(lambda: mux.status()["ledger"]["proof_problem"], "the question about the pod")
    store.fail(500, "down", times=10**6)
    mux.until(lambda: mux.status()["ledger"]["problem"], "the store's failure")
    return mux


def facts(value, path=()):
    """Each field's path with its type, and with its value if that is steady."""
    found = {(path, type(value).__name__)}
    if isinstance(value, dict):
        return found.union(*(facts(inner, (*path, name)) for name, inner in value.items()))
    if isinstance(value, list):
        return found.union(*(facts(inner, (*path, "[]")) for inner in value))
    return found | ({(path, json.dumps(value))} if path[-1] in STEADY else set())


def types(status):
    return {(path, fact) for path, fact in facts(status)
            if fact in ("dict", "list", "str", "int", "float", "bool")}


def series(mux):
    """Each metric's type, and each series without the addresses, front and version in its labels."""
    return {*re.findall(r"^# TYPE .*", mux.http("/metrics").text, re.MULTILINE),
            *(re.sub(r'"\w+://[^"]*"|(?:(?<=version=)|(?<=front=))"[^"]*"', "*", name)
              for name in mux.metrics())}


def test_status_keeps_every_field_and_its_type(world, released, today):
    """Without --fence-timeout, today's `expires_in_ms` is null for a fence that never expires."""
    then = facts(troubled_front(world, released).status())
    now = facts(troubled_front(world, today, state_dir="off", fence_timeout="5m").status())
    shared_then, shared_now = (troubled_sharing_front(world, binary, fence_timeout="5m").status()
                               for binary in (released, today))
    seen = then | facts(shared_then)
    assert {path for path, _ in seen} == {
        path for path, kind in seen if kind not in ("NoneType", "null")}, (
        "a field that is only ever null here has no type to compare")
    paths = {path for path, _ in then}
    assert {(path, fact) for path, fact in now if path in paths} == then
    assert types(shared_then) - types(shared_now) == set()


@pytest.mark.parametrize("front", [troubled_front, troubled_sharing_front])
def test_metrics_keep_every_name_type_and_label(world, released, today, front):
    then, now = (series(front(world, binary)) for binary in (released, today))
    assert 'csimux_replica_state{replica=*,state="live"}' in then
    # The same call is no longer proof while the driver may hold the first.
    assert {each.replace("exporter same_call ", "exporter ") for each in then} - now == set()


def ask(binary, mux, *words):
    return run(*words, "--health-listen", mux.health_address, "--timeout", "20s", binary=binary)


def test_status_reads_the_other_release(world, pair):
    server, command = pair
    mux = troubled_front(world, server)
    table, as_json = ask(command, mux, "status"), ask(command, mux, "status", "--json")
    assert (table.returncode, table.stderr, as_json.returncode, as_json.stderr) == (0, "", 0, "")
    assert facts(json.loads(as_json.stdout)) == facts(mux.status())
    assert table.stdout.startswith("degraded: ")
    for words in [*mux.replicas(), "running-vol", "fenced-vol",
                  mux.status()["suspects"][0]["command"]]:
        assert words in table.stdout


def test_check_exits_alike_against_the_other_release(world, pair):
    server, command = pair
    replicas = [world.raw_replica(), world.raw_replica()]
    mux = world.mux(*replicas, binary=server)

    def check():
        done = ask(command, mux, "check")
        return done.returncode, done.stdout.split(":")[0]

    assert check() == (0, "healthy")
    for replica, expected in zip(replicas, [(1, "degraded"), (2, "down")]):
        replica.close()
        mux.wait_state("down", replica)
        assert check() == expected
    mux.stop()
    assert check() == (2, "down")
    assert ask(command, mux, "status").returncode == 1


def test_the_commands_that_dial_the_socket_work_on_the_other_release(world, pair):
    server, command = pair
    mux = troubled_sharing_front(world, server)

    def dial(*words):
        return run(*words, "--listen", mux.endpoint, binary=command)

    strict = ask(command, mux, "check", "--strict")
    assert strict.returncode == 1
    for words in "fence", "suspect attachment", "audit finding", "is demoted", "cannot be used":
        assert words in strict.stdout
    unread = dial("detach", "suspect-vol", "node-1", "--yes")
    assert unread.returncode == 1 and "its claims cannot be read" in unread.stderr
    mux.store.heal()
    audit = dial("audit")
    assert audit.returncode == 1 and "kubectl delete volumeattachment" in audit.stdout
    claimed = dial("detach", "suspect-vol", "node-1", "--yes")
    assert claimed.returncode == 1 and "has a claim on it" in claimed.stderr
