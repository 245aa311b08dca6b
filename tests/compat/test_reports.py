"""What scripts and dashboards read: /status, /metrics, and the status and check commands."""
import json
import re

from harness import csi
from harness.mux import run

# Fields whose values a script may compare, and which do not depend on the moment or the port.
STEADY = {"health", "policy", "plugin", "state", "active", "removed", "plugin_name", "exporter",
          "plugin_version", "method", "volume", "node", "callers", "replayed", "waiting_for",
          "cause", "code", "last_attached_to", "calls_total", "calls_held",
          "fences_total", "suspects_total", "suspects_dropped"}


def troubled_front(world, binary):
    """A front with something in every list of its status."""
    a, named = world.raw_replica().hold(), world.raw_replica(tcp=True)
    exporter = world.exporter(a, binary=binary)
    backends = [exporter.endpoint, world.absent_replica().endpoint,
                named.endpoint.replace("127.0.0.1", "localhost")]
    mux = world.front(binary=binary, backend=backends, hold_timeout="5m")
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


def facts(value, path=()):
    """Each field's path with its type, and with its value if that is steady."""
    found = {(path, type(value).__name__)}
    if isinstance(value, dict):
        return found.union(*(facts(inner, (*path, name)) for name, inner in value.items()))
    if isinstance(value, list):
        return found.union(*(facts(inner, (*path, "[]")) for inner in value))
    return found | ({(path, json.dumps(value))} if path[-1] in STEADY else set())


def series(mux):
    """Each metric's type, and each series without the addresses and version in its labels."""
    return {*re.findall(r"^# TYPE .*", mux.http("/metrics").text, re.MULTILINE),
            *(re.sub(r'"\w+://[^"]*"|(?<=version=)"[^"]*"', "*", name) for name in mux.metrics())}


def test_status_keeps_every_field_and_its_type(world, released, today):
    then, now = (facts(troubled_front(world, binary).status()) for binary in (released, today))
    paths = {path for path, _ in then}
    assert paths == {path for path, kind in then if kind not in ("NoneType", "null")}, (
        "a field that is only ever null here has no type to compare")
    assert {(path, fact) for path, fact in now if path in paths} == then


def test_metrics_keep_every_name_type_and_label(world, released, today):
    then, now = (series(troubled_front(world, binary)) for binary in (released, today))
    assert 'csimux_replica_state{replica=*,state="live"}' in then
    assert then - now == set()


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
