"""What the clients make of a server's answers, good and bad."""
import time
import uuid

import pytest
from harness.fake_api import response
from harness.fake_stores import status
from harness.store_contract import CONFLICT, NONE, SAVED, ConfigMapContract, StoreContract
from harness.store_shell import StoreShell, reason
from harness.system import MIB, until

OK = b"HTTP/1.1 200 OK\r\n"
BAD_ANSWERS = [
    (response(404, "<html>Not Found\x1b[2J</html>\nmore"), "HTTP 404: <html>Not Found\\x1b[2J"),
    (response(404), "HTTP 404"),
    (response(*status(404, "NotFound", "namespaces", "storage")), "namespaces"),
    (response(*status(404, "NotFound", "configmaps", "another")), "another"),
    (response(409, "a proxy's"), "HTTP 409"),
    (response(500, "No cluster leader"), "HTTP 500: No cluster leader"),
    (response(307, "", ["Location: /elsewhere"]), "redirect"),
    *((response(200, body), "not with what was asked for") for body in ["", "{", "null", {}, [1]]),
    (b"SSH-2.0-OpenSSH\r\n", "not HTTP/1.1"),
    (b"HTTP/1.1 42 x\r\nContent-Length: 0\r\n\r\n" + OK + b"\r\n", "not HTTP/1.1"),
    (OK + b"Content-Length: 9\r\n\r\n{}", "cut short"),
    (OK + b"Transfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n", "cut short"),
    (OK + b"X: " + b"x" * 90000 + b"\r\n\r\n", "larger than 80 KiB"),
    (response(200, "x" * (4 * MIB + 1)), "larger than 4 MiB"),
]


class TestContract(StoreContract, ConfigMapContract):
    pass


def test_a_bad_answer_proves_nothing(world, store):
    shell, place = StoreShell(world, store), store.new_place()
    for answer, words in BAD_ANSWERS:
        store.answer_with(answer, times=3)
        assert words in reason(shell.read())
        until(lambda: store.connections[-1].fileno() < 0, "the server to close")
        assert words in reason(shell.write("one"))
        verdict, problem = shell.ask(place)
        assert verdict == "unknown" and words in problem
    assert (shell.read(), shell.write("one")) == (NONE, SAVED)


@pytest.mark.parametrize("answer", [
    b"HTTP/1.1 100 Continue\r\n\r\n" + response(404, "variable not found"),
    b"HTTP/1.1 103 x\r\nContent-Length: 9\r\n\r\n" + response(404, "variable not found"),
    b"HTTP/1.0 404 Not Found\r\n\r\nvariable not found",
    b"HTTP/1.1 404 x\r\nTransfer-Encoding: chunked\r\n\r\n9\r\nvariable \r\n9\r\nnot found\r\n0\r\n\r\n",
])
def test_each_way_to_frame_an_answer_is_read(world, nomad, answer):
    nomad.set_record("one")
    nomad.answer_with(answer)
    assert StoreShell(world, nomad).read() == NONE


@pytest.mark.parametrize("code", [204, 304])
def test_an_answer_that_can_have_no_body_is_whole_whatever_length_it_gives(world, nomad, code):
    nomad.answer_with(b"HTTP/1.1 %d x\r\nContent-Length: 9\r\n\r\n" % code, close=False)
    assert f"HTTP {code}" in reason(StoreShell(world, nomad).read())


def test_bytes_after_an_answer_are_not_the_next_answer(world, nomad):
    nomad.set_record("one")
    nomad.answer_with(response(404, "variable not found") * 2, close=False)
    shell = StoreShell(world, nomad)
    assert (shell.read(), shell.read()) == (NONE, ["loaded", "one"])


def test_a_write_whose_answer_is_lost_is_not_sent_again(world, store):
    shell = StoreShell(world, store)
    assert (shell.read(), shell.write("one")) == (NONE, SAVED)
    store.lose_answer()
    assert "no answer" in reason(shell.write("two"))
    assert len(store.requests) == 3
    assert (shell.write("three"), shell.read()) == (CONFLICT, ["loaded", "two"])


@pytest.mark.parametrize("asked, least, most", [("1", 0.9, 4), ("3600", 4.9, 8), ("soon", 0, 4)])
def test_retry_after_delays_the_next_request_within_reason(world, kubernetes, asked, least, most):
    shell = StoreShell(world, kubernetes)
    kubernetes.fail(429, "slow down", [f"retry-after: {asked}"])
    began = time.monotonic()
    assert "HTTP 429: slow down" in reason(shell.read())
    assert shell.read() == NONE
    assert least <= time.monotonic() - began < most


def test_an_echoed_token_is_not_repeated(world, store):
    store.fail(400, "x" * 150 + store.token)
    assert store.token[:8] not in reason(StoreShell(world, store).read())


def test_json_that_cannot_be_read_is_not_quoted(world, nomad):
    nomad.fail(409, '{"Items": {"password": "hunter2", "odd\\u0000key": ""}}')
    assert reason(StoreShell(world, nomad).write("one")) == "Nomad answered HTTP 409"


def test_a_quota_is_not_taken_for_a_missing_permission(world, kubernetes):
    kubernetes.fail(*status(403, "Forbidden", message="exceeded quota: objects"))
    assert "HTTP 403: exceeded quota" in reason(StoreShell(world, kubernetes).write("one"))


def test_each_state_of_a_place(world, store):
    shell, place = StoreShell(world, store), store.new_place()
    ended, present = {
        "nomad": (["complete", "failed"], ["pending", "running", "lost", "unknown"]),
        "kubernetes": (["Succeeded", "Failed"], ["Pending", "Running", "Unknown"])}[store.kind]
    for state in ended + present:
        store.set_place(place, state)
        assert shell.ask(place) == ("ended" if state in ended else "present", None)


def test_only_nomads_own_word_that_a_node_was_purged_ends_its_allocation(world, nomad):
    shell, place = StoreShell(world, nomad), nomad.new_place()
    nomad.purge_node_of(place)
    assert shell.ask(place) == ("ended", None)
    for code, body, words in [(403, "Permission denied", 'node { policy = "read" }'),
                              (404, "404 page not found", "HTTP 404"), (500, "node not found", "HTTP 500")]:
        nomad.fail(code, body, path="/v1/node/")
        answer, problem = shell.ask(place)
        assert answer == "present" and words in problem
    nomad.remove_place(place)  # as `nomad system gc` does, which also drops a node that is only down
    assert shell.ask(place)[0] == "unknown"


def test_a_place_that_is_not_valid_is_never_asked_about(world, store):
    shell, uid = StoreShell(world, store), uuid.uuid4()
    others = f"nomad/{uid}" if store.kind == "kubernetes" else f"kubernetes/a/b/{uid}"
    for place in [others, "", "nomad", "nomad/", f"nomad/{uid}/stop", f"nomad/{uid}?x", "nomad/../x",
                  f"nomad/{str(uid)[:8]}", f"kubernetes/a/../{uid}", f"kubernetes//b/{uid}",
                  f"kubernetes/a/b c/{uid}", f"kubernetes/a/b%2f/{uid}", "kubernetes/a/b/",
                  f"kubernetes/a.b/c/{uid}", f"kubernetes/a/{'b' * 254}/{uid}"]:
        answer, problem = shell.ask(place)
        assert answer == "unknown" and "no place" in problem, place
    assert store.requests == []


def test_questions_are_bounded_and_do_not_hold_up_the_record(world, nomad):
    shell, place = StoreShell(world, nomad), nomad.new_place()
    nomad.answer_with(b"", close=False)
    shell.send("\n".join([f"ask {place}"] * 260))
    assert all("too many" in shell.event()[2] for _ in range(4))
    until(lambda: nomad.requests)
    assert shell.read() == NONE
    events = [shell.event() for _ in range(256)]
    assert "no answer in 3 s" in events[0][2] and all(event[1] == place for event in events)


def test_closing_with_requests_in_flight_leaks_nothing(world, store):
    shell = StoreShell(world, store)
    store.freeze()
    shell.send("\n".join(["read", *[f"ask {store.new_place()}"] * 3]))
    until(lambda: len(store.requests) == 2)
    shell.process.stdin.close()
    assert (shell.process.stdout.read(), shell.process.wait()) == (b"", 0)
