"""What holds of every store. The fakes' suite and the real servers' both import these tests."""
import uuid

import pytest

from .store import NAMESPACE, RECORD_KEY
from .store_shell import StoreShell, reason
from .system import until

SAVED, CONFLICT, NONE = ["saved"], ["conflict"], ["loaded", None]


class StoreContract:
    @pytest.fixture
    def shell(self, world, store):
        return StoreShell(world, store)

    def test_a_record_is_made_and_then_replaced(self, shell, store):
        assert shell.read() == NONE
        for text in "one", 'two "<\\>&':
            assert shell.write(text) == SAVED
            assert store.record() == text
        assert shell.read() == ["loaded", text]

    def test_of_two_writers_the_second_loses(self, world, shell, store):
        other = StoreShell(world, store)
        for held, text in (None, "made"), ("made", "replaced"):
            assert shell.read() == other.read() == ["loaded", held]
            assert shell.write(text) == SAVED
            assert other.write("late") == other.write("later") == CONFLICT
            assert store.record() == text

    @pytest.mark.parametrize("made_again", [None, "one"])
    def test_a_write_to_a_deleted_record_conflicts(self, shell, store, made_again):
        assert (shell.read(), shell.write("one")) == (NONE, SAVED)
        store.delete_record()
        if made_again:
            store.set_record(made_again)
        assert shell.write("two") == CONFLICT
        assert shell.read() == ["loaded", made_again]
        assert shell.write("three") == SAVED

    def test_the_largest_record_fits(self, shell, store):
        text = '"<\\x' * (256 * (63 if store.kind == "nomad" else 512))
        assert (shell.read(), shell.write(text)) == (NONE, SAVED)
        assert "too large" in reason(shell.write(text + "x"))
        assert shell.read() == ["loaded", text]

    def test_what_is_not_ours_is_never_overwritten(self, shell, store):
        store.set_items({"password": "hunter2"})
        why = reason(shell.read())
        assert "not csimux's" in why and store.name in why and "hunter2" not in why
        assert shell.write("ours") == CONFLICT
        assert store.items() == {"password": "hunter2"}

    def test_items_beside_the_record_are_kept(self, shell, store):
        store.set_items({RECORD_KEY: "one", "note": "hello"})
        assert (shell.read(), shell.write("two")) == (["loaded", "one"], SAVED)
        assert store.items() == {RECORD_KEY: "two", "note": "hello"}

    def test_a_missing_permission_is_named(self, world, store):
        def without(permission):
            store.deny(permission)
            return StoreShell(world, store)

        def rule(capability, verb):
            if store.kind == "nomad":
                return (f'namespace "{NAMESPACE}" {{ variables {{ path "{store.name}" '
                        f'{{ capabilities = ["{capability}"] }} }} }}')
            return f'verb "{verb}" on the resource "configmaps" in namespace "{NAMESPACE}"'

        assert rule("read", "get") in reason(without("read").read())
        shell = without("write")
        assert rule("write", "create") in reason(shell.write("one"))
        store.set_record("one")
        assert shell.read() == ["loaded", "one"]
        assert rule("write", "update") in reason(shell.write("two"))

    def test_an_unknown_token_is_replaced_from_its_file(self, world, store):
        store.token_file.write_text(unknown := str(uuid.uuid4()))
        shell = StoreShell(world, store)
        why = reason(shell.read())
        assert "token is not accepted" in why and unknown not in why
        store.rotate_token()
        assert NONE in (shell.read(), shell.read())

    def test_a_frozen_server_fails_a_write_that_may_yet_land(self, shell, store):
        assert (shell.read(), shell.write("one")) == (NONE, SAVED)
        store.freeze()
        assert "no answer in 3 s" in reason(shell.write("two"))
        store.thaw()
        assert shell.read() in (["loaded", "one"], ["loaded", "two"])
        until(lambda: shell.read() and shell.write("three") == SAVED)
        assert store.record() == "three"

    def test_a_place_ends_and_goes(self, world, store):
        place = store.new_place()
        shell = StoreShell(world, store, store.env(place))
        assert shell.opening[2] == place
        assert shell.ask(place) == ("present", None)
        store.end_place(place)
        assert shell.ask(place) == ("ended", None)

        store.deny("places")
        answer, problem = StoreShell(world, store).ask(place)
        wanted = '"read-job"' if store.kind == "nomad" else 'verb "get" on the resource "pods"'
        assert answer == "unknown" and wanted in problem

        store.rotate_token()
        store.remove_place(place)
        gone = "unknown" if store.kind == "nomad" else "gone"
        assert StoreShell(world, store).ask(place)[0] == gone

    def test_a_lost_place_is_still_present(self, shell, store):
        place = store.new_place()
        store.lose_place(place)
        assert shell.ask(place) == ("present", None)


class ConfigMapContract:
    def test_an_empty_one_made_in_advance_is_used_and_keeps_its_metadata(self, world, kubernetes):
        theirs = {"labels": {"team": "disks"}, "annotations": {"note": "keep"}}
        kubernetes.set_items({}, **theirs)
        shell = StoreShell(world, kubernetes)
        assert (shell.read(), shell.write("one"), shell.write("two")) == (NONE, SAVED, SAVED)
        assert kubernetes.record() == "two"
        assert {key: kubernetes.config_map()["metadata"][key] for key in theirs} == theirs

    def test_another_pod_of_that_name_means_gone(self, world, kubernetes):
        earlier = f"{kubernetes.new_place().rpartition('/')[0]}/{uuid.uuid4()}"
        assert StoreShell(world, kubernetes).ask(earlier) == ("gone", None)
