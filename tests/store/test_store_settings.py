"""Flags, variables, token files and default names."""
import uuid

import pytest
from harness.store_contract import NONE
from harness.store_shell import StoreShell, reason
from harness.system import replace, until

TLS = {"orchestrator_url": "https://api.test"}
NO_URL, NO_TOKEN = {"orchestrator_url": None}, {"orchestrator_token_file": None}


@pytest.mark.parametrize("kind, env, flags, words", [
    ("nomad", {}, {"orchestrator_url": "api.test:4646"}, "--orchestrator-url: use unix://"),
    ("nomad", {}, {"orchestrator_url": "unix://"}, "--orchestrator-url: use unix://"),
    ("nomad", {}, {"orchestrator_url": "https://"}, "host is missing"),
    ("nomad", {}, {"orchestrator_url": "https://api.test/v1"}, "nothing may follow"),
    ("nomad", {}, {"orchestrator_url": "https://me:hunter2@api.test"}, "password"),
    ("nomad", {}, {"orchestrator_url": "http://api.test"}, "would expose the token"),
    ("kubernetes", {}, {"orchestrator_url": "http://api.test"}, "would expose the token"),
    ("nomad", {}, NO_URL, "set NOMAD_ADDR"),
    ("nomad", {"NOMAD_ADDR": "ftp://x"}, NO_URL, "NOMAD_ADDR: use"),
    ("nomad", {"NOMAD_TOKEN": "hunter2 x"}, NO_TOKEN, "NOMAD_TOKEN: a token is one word"),
    ("nomad", {"NOMAD_NAMESPACE": "*"}, {}, "NOMAD_NAMESPACE must be"),
    ("nomad", {"NOMAD_REGION": "a&b"}, {}, "NOMAD_REGION must be"),
    ("nomad", {"NOMAD_CLIENT_CERT": "a"}, TLS, "set together"),
    ("nomad", {}, {"orchestrator_token_file": "absent"}, "token file 'absent': No such file"),
    ("nomad", {}, {"orchestrator_ca": "ca.crt"}, "needs an https://"),
    ("nomad", {}, {**TLS, "orchestrator_ca": "absent"}, "CA file 'absent': No such file"),
    ("nomad", {}, {**TLS, "orchestrator_ca": __file__}, "not a whole PEM"),
    *(("nomad", {}, {"ledger": name}, "--ledger must be") for name in ["", "a.b", "/a", "a//b"]),
    *(("kubernetes", {}, {"ledger": name}, "--ledger must be") for name in ["A", "a/", "a/b/c"]),
    ("kubernetes", {}, NO_URL, "run in a pod"),
    ("kubernetes", {"POD_NAMESPACE": "A"}, {"ledger": "a"}, "set POD_NAMESPACE"),
])
def test_bad_settings_give_one_line(world, request, kind, env, flags, words):
    why = reason(StoreShell(world, request.getfixturevalue(kind), env, **flags).opening, "refused")
    assert words in why and "hunter2" not in why


def test_nomads_own_variables_are_used(world, nomad):
    env = {"NOMAD_ADDR": nomad.url, "NOMAD_TOKEN": nomad.token, "NOMAD_REGION": "eu",
           "NOMAD_SECRETS_DIR": world.mkdir("empty")}
    assert StoreShell(world, nomad, env, **NO_URL, **NO_TOKEN).read() == NONE
    assert nomad.requests[0].query == {"namespace": "storage", "region": "eu"}
    plain = StoreShell(world, nomad, {"NOMAD_ADDR": "http://api.test:4646"}, **NO_URL)
    assert plain.opening[0] == "opened"


def test_the_task_api_comes_before_nomad_addr(world, nomad):
    secrets = world.mkdir("secrets")
    (secrets / "api.sock").symlink_to(nomad.url.removeprefix("unix://"))
    env = {"NOMAD_SECRETS_DIR": secrets, "NOMAD_ADDR": world.socket()}
    assert StoreShell(world, nomad, env, **NO_URL).read() == NONE
    without_token = StoreShell(world, nomad, env, **NO_URL, **NO_TOKEN)
    assert "identity { env = true }" in reason(without_token.opening, "refused")


@pytest.mark.parametrize("form", ["{}", "{}\r\n", "\ufeff{}\r\n\r\n", "\n {} \n"])
def test_a_token_file_is_read_as_people_save_it(world, nomad, form):
    replace(nomad.token_file, form.format(nomad.token))
    assert StoreShell(world, nomad).read() == NONE


def test_a_token_file_is_followed_and_a_spoilt_one_is_not(world, nomad):
    shell = StoreShell(world, nomad)
    replace(nomad.token_file, "hunter2\nhunter3")
    until(lambda: "kept the earlier token" in shell.log.read_text())
    assert shell.read() == NONE and "hunter" not in shell.log.read_text()
    replace(nomad.token_file, "next")
    until(lambda: shell.read() and nomad.requests[-1].token == "next")


def test_default_names_are_readable_and_never_collide(world, store):
    def name_for(plugin):
        shell = StoreShell(world, store, ledger=None)
        assert shell.opening[1] is None
        return shell.do(f"name {plugin}")[1]

    assert name_for("ebs.csi.aws.com") == {"nomad": "csimux/ebs~csi~aws~com",
                                           "kubernetes": "storage/csimux-ebs.csi.aws.com"}[store.kind]
    lookalike = name_for("a b").removeprefix("storage/")[len("csimux-"):]
    plugins = ["a.b", "a~b", "a-b", "a_b", "A.b", "a/b", "a b", lookalike, "x" * 300, "x" * 301]
    assert len({name_for(plugin) for plugin in plugins}) == len(plugins)


def test_the_ledger_flag_and_the_plugin_id_come_before_the_plugins_name(world, nomad):
    assert StoreShell(world, nomad, plugin_id="id").do("name x") == ["named", nomad.name]
    by_id = StoreShell(world, nomad, ledger=None, plugin_id="id")
    assert by_id.do("name x") == ["named", "csimux/id"]


def test_incomplete_variables_give_no_place(world, kubernetes):
    for env in {}, {"POD_NAME": "a"}, {"POD_UID": uuid.uuid4()}, {"NOMAD_ALLOC_ID": "x"}:
        assert StoreShell(world, kubernetes, env).opening[2] == ""
