"""Fails each allocation along a path in turn, in a new csimux each time. Every answer that gets
out must be right, and csimux must either carry on or exit with its one line."""
import itertools
import json

import pytest
from harness import csi
from harness.fake_stores import FakeNomad
from harness.frames import message
from harness.mux import PLAIN
from harness.pki import Authority
from harness.system import replace
from harness.world import World
from trial import Gone, Trial

SECRETS = [("user", "admin"), ("token", 300 * "t")]
LONG_STRIDE = 29
TLS_STRIDE = 499  # OpenSSL allocates tens of thousands of times, all through one hook


def start_up(trial):
    listed, state = trial.world.path("backends"), trial.world.path("state")
    replace(listed, trial.b.endpoint)
    trial.arm()
    trial.start(trial.a, backends_file=listed, state_dir=state)
    trial.wait_logged("replica live", 2)
    trial.wait((state / "identity").exists)
    answer = trial.answer(trial.connect().start(csi.Request(csi.PLUGIN_INFO)))
    assert answer.ok().body == csi.identity()[csi.PLUGIN_INFO]


def connected(trial):
    trial.a.hold(), trial.b.hold()
    trial.start()
    client = trial.connect()
    trial.sync(client)
    trial.arm()
    return client


def finish(trial, replica, request, *streams):
    call = trial.arrival(replica)
    assert call.request == request
    call.answer(b"the answer")
    for stream in streams:
        assert trial.answer(stream).ok(by=replica).body == b"the answer"
    assert replica.requests == [request]


def attach(trial):
    request = csi.publish(secrets=SECRETS)
    finish(trial, trial.a, request, connected(trial).start(request))


def read(trial):
    finish(trial, trial.a, csi.read(), connected(trial).start(csi.read(), {"grpc-timeout": "1M"}))


def shared_detach(trial):
    client, request = connected(trial), csi.unpublish(secrets=SECRETS)
    streams = [client.start(request) for _ in range(3)]
    trial.sync(client)
    finish(trial, trial.a, request, *streams)


def stream(trial):
    reader, part = connected(trial).start(csi.server_stream()), message(9000 * b"x")
    call = trial.arrival(trial.a)
    call.begin()
    for count in 1, 2, 3:
        call.send_data(part)
        trial.wait(lambda: reader.size == count * len(part))
    call.finish()
    trial.answer(reader).ok()
    assert reader.data == 3 * part


def failover(trial):
    pending = connected(trial).start(csi.unpublish())
    trial.arrival(trial.a)
    trial.a.close()
    finish(trial, trial.b, csi.unpublish(), pending)


def status(trial):
    connected(trial)
    replicas = json.loads(trial.page("/status"))["replicas"]
    assert [entry["state"] for entry in replicas] == ["live", "live"]
    assert "\ncsimux_replicas_live 2\n" in trial.page("/metrics")
    assert trial.page("/healthz").startswith("healthy:")
    assert trial.b.endpoint in trial.page("/")


def reload(trial):
    listed = trial.world.path("backends")
    replace(listed, "")
    trial.start(trial.a, backends_file=listed)
    trial.arm()
    replace(listed, trial.b.endpoint)
    trial.mux.signal("SIGHUP")
    trial.wait_logged("replica live", 2)


def restart(trial):
    """With no flag, it finds an earlier life's fence."""
    trial.a.hold()
    first = trial.world.mux(trial.a, binary=PLAIN)
    first.start(csi.unpublish())
    trial.a.received()
    first.kill()
    trial.arm()
    trial.start(trial.b, listen=first.endpoint, env=first.same_state, fence_hold="0s")
    trial.answer(trial.connect().start(csi.publish())).own_failure("ABORTED", "fenced")


def sharing(trial):
    """It is let into the store, and takes a fence there."""
    store = FakeNomad(trial.world)
    store.deny("read")
    trial.a.on_call = lambda call: call.fail(13)
    trial.start(trial.a, env=store.env(store.new_place()), **{**store.flags, "orchestrator": None},
                audit_interval="off")
    trial.answer(trial.connect().start(csi.unpublish()))
    store.rotate_token()
    trial.arm()
    trial.wait(lambda: trial.mux.lines("ledger shared") or trial.mux.signal("SIGHUP"))
    trial.wait(lambda: '"vol"' in store.record())


def run_trial(path, failing):
    """Returns None once the path has no such allocation."""
    with World() as world:
        trial = Trial(world, failing)
        try:
            path(trial)
            failed = trial.disarm()
            trial.page("/healthz")
            return "carried on" if failed else None
        except Gone:
            trial.mux.exits(1)
            assert trial.mux.log.endswith("csimux: out of memory\n")
            return "exited"


def fail_each(path, stride=1):
    outcomes = list(itertools.takewhile(bool, (run_trial(path, failing)
                                               for failing in itertools.count(1, stride))))
    assert "exited" in outcomes, "no allocation failed"
    print(f"{path.__name__}: {len(outcomes)} failed, {outcomes.count('exited')} exited")


@pytest.mark.parametrize("path", [start_up, attach, read, shared_detach, stream, failover, status,
                                  reload])
def test_each_allocation(path):
    fail_each(path)


@pytest.mark.parametrize("path", [restart, sharing])
def test_a_sample_of_a_long_path(path):
    fail_each(path, LONG_STRIDE)


def test_a_sample_under_tls(tmp_path):
    """Loads certificates, shakes hands on both sides, forwards an attach, and reloads."""
    identity = Authority(tmp_path / "pki").issue("both")
    flags = {"listen": "tls://127.0.0.1:0", **identity.flags}

    def tls(trial):
        exporter = trial.world.mux(trial.a, binary=PLAIN, **flags)
        trial.arm()
        trial.start(exporter, **flags)
        answer = trial.mux.new_client(identity.credentials).call(csi.publish())
        if answer.code == "UNAVAILABLE" and not answer.message.startswith("csimux:"):
            raise Gone
        answer.ok(by=trial.a)
        trial.mux.signal("SIGHUP")
        trial.wait_logged("certificates loaded")

    fail_each(tls, TLS_STRIDE)
