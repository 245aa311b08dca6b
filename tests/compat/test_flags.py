"""A release's flags and variables still mean what they did."""
import grp
import json
import os

import pytest
from harness import csi
from harness.fake_stores import FakeKubernetes, FakeNomad
from harness.flags import flags_of, variable
from harness.mux import run
from harness.system import until

OF_COMMANDS = {"json": "status", "all": "status", "strict": "check", "yes": "detach",
               "force": "detach", "all-nodes": "detach", "timeout": "detach"}
CHANGED_DEFAULTS = {"call-timeout": "by the plugin, or 2m", "orchestrator": "auto",
                    "repair": "unfinished", "state-dir": "a folder for the ledger alone"}


def as_flags(settings):
    return [f"--{name}" + ("" if value is True else f"={value}")
            for name, value in settings.items()], {}


def as_variables(settings):
    return [], {variable(name): "true" if value is True else str(value)
                for name, value in settings.items()}


@pytest.fixture(params=[as_flags, as_variables])
def spell(request):
    """Turns settings into (words, environment)."""
    return request.param


def test_every_flag_is_listed_with_the_same_default_but_for_those_in_the_changelog(released, today):
    then, now = ({name: flag.default for name, flag in flags_of(binary).items()}
                 for binary in (released, today))
    assert {name: now.get(name, "no such flag") for name in then} == then | CHANGED_DEFAULTS


def test_each_setting_is_still_read(released, today, spell):
    """A variable that is no longer read would be ignored in silence, bad value and all."""
    for name, flag in flags_of(released).items():
        if flag.placeholder in ("PATH", "NAME", "URL", "ID"):
            continue  # any text is valid, so the tests below look at their effects
        command = [OF_COMMANDS[name]] if name in OF_COMMANDS else []
        words, env = spell({name: "bad://value"})
        for binary in released, today:
            done = run(*command, *words, env=env, binary=binary)
            assert done.returncode == 2 and "bad://value" in done.stderr, (name, done.stderr)


@pytest.mark.parametrize("kind", [FakeNomad, FakeKubernetes])
def test_it_serves_with_every_setting_given(world, released, today, spell, kind):
    store, secrets = kind(world, "https"), world.path("secrets")
    secrets.write_text("key=hunter2\n")
    a, b = world.raw_replica(), world.raw_replica()
    # Only --tls-server-name makes this certificate acceptable.
    exporter = world.mux(b, wait=False, listen="tls://127.0.0.1:0", binary=released,
                         **world.pki.issue("far", "far.test").flags)
    own, backends, state = world.pki.issue("front"), world.path("backends"), world.mkdir("state")
    backends.write_text(exporter.endpoint + "\n")
    flags = {name: flag for name, flag in flags_of(released).items() if name not in OF_COMMANDS}
    settings = {name: flag.default for name, flag in flags.items()} | {
        "listen": "tls://127.0.0.1:0", "backend": a.endpoint, "backends-file": backends,
        "health-listen": "127.0.0.1:0", "dns-server": world.dns_server, "policy": "spread",
        "tls-cert": own.cert, "tls-key": own.key, "tls-ca": own.ca, "tls-server-name": "far.test",
        "tls-allow": "friend", "allow-plaintext": True, "state-dir": state, "log-format": "json",
        "drain-timeout": "200ms", "socket-group": grp.getgrgid(os.getgid()).gr_name,
        "ready-interval": "1s", "silence-timeout": "2s", "fence-hold": "2s", "fence-scope": "node",
        "secrets-file": secrets, "plugin-id": "ebs",
        **{name.replace("_", "-"): value for name, value in store.flags.items()}}
    assert None not in settings.values(), "give the release's new flags a value here"
    if store.kind != "nomad":
        del settings["plugin-id"]

    words, env = spell(settings)
    mux = world.spawn_exactly(today, words, {**env, **store.env()})
    mux.wait_state("live", a, exporter)
    assert mux.status()["policy"] == "spread"
    assert store.name in mux.status()["ledger"]["name"]
    mux.until(lambda: store.requests and mux.metric("ledger_reachable"), "the store to answer")
    mux.new_client(world.pki.issue("friend").credentials).call(csi.read()).ok(by=a)
    stranger = mux.new_client(world.pki.issue("stranger").credentials)
    assert stranger.call(csi.read()).code == "UNAVAILABLE"
    until((state / "identity").exists)


def test_the_commands_take_every_setting(world, pair, spell):
    server, command = pair
    a, secrets = world.raw_replica(), world.path("secrets")
    secrets.write_text("key=hunter2\n")
    mux = world.mux(a, binary=server)

    words, env = spell({"json": True, "all": True, "health-listen": mux.health_address,
                        "timeout": "20s"})
    assert json.loads(run("status", *words, env=env, binary=command).stdout)["health"] == "healthy"

    words, env = spell({"strict": True, "health-listen": mux.health_address, "timeout": "20s"})
    assert run("check", *words, env=env, binary=command).returncode == 0

    words, env = spell({"yes": True, "force": True, "all-nodes": True, "secrets-file": secrets,
                        "timeout": "20s"})
    done = run("detach", "vol", *words, env={**env, "CSI_ENDPOINT": mux.endpoint}, binary=command)
    assert done.returncode == 0, done.stderr
    assert a.requests == [csi.unpublish(node=None, secrets=[("key", "hunter2")])]
