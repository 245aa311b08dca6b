"""What --secrets-file sends to the driver, and what it refuses."""
import itertools

import pytest
from harness import csi, mux
from harness.system import swap_directory


@pytest.fixture
def detach(world):
    replica = world.raw_replica()
    front = world.mux(replica)

    def run(path):
        before = len(replica.requests)
        done = mux.run("detach", "--listen", front.endpoint, "vol", "--all-nodes", "--yes", "--secrets-file", path)
        assert "hunter" not in done.stdout + done.stderr
        return done, replica.requests[before:]

    return run


def sends(outcome, secrets):
    done, requests = outcome
    return done.returncode == 0 and requests in [
        [csi.unpublish(node="", secrets=order)] for order in itertools.permutations(secrets.items())]


def refusal(outcome):
    done, requests = outcome
    assert done.returncode == 2 and not requests
    return done.stderr


def directory_of(world, files):
    directory = world.path("secrets")
    directory.mkdir()
    for name, content in files.items():
        (directory / name).write_bytes(content)
    return directory


def test_a_quoted_value_ends_at_its_quote(world, detach):
    path = world.path("secrets")
    for text, value in [('"new" # was "old"', "new"), ("'new'\t# don't", "new"), ('" a #b" # c', " a #b"),
                        ("'{\"a\": 1}'", '{"a": 1}'), ('""', ""), ('a"b', 'a"b'), ("YQ==", "YQ==")]:
        path.write_text(f"password={text}\n")
        assert sends(detach(path), {"password": value}), text


def test_a_line_that_could_be_misread_is_refused(world, detach):
    path = world.path("secrets")
    for line, cause in [(b'a="hunter" ; was "old"', "which quote"), (b'a="hunter"#2', "which quote"),
                        (b'a="hunter" #2"', "which quote"), (b'a="hunter\\" #2" # c', "which quote"),
                        (b'a="hunter', "not closed"), (b"a= # hunter", "a comment?"), (b"a=hunter\xe9", "UTF-8"),
                        (b"hunter", "directory"), (b"hunter2=", "directory"), (b"hunter==", "directory"),
                        (b"hunter/+x==", "directory")]:
        path.write_bytes(b"# the cloud's\n" + line + b"\n")
        message = refusal(detach(path))
        assert f"{path}:2: " in message and cause in message, line


def test_a_mounted_secret_is_read_exactly_and_follows_a_rotation(world, detach):
    mount = directory_of(world, {})
    for secrets in {"user": '\ufeff "me" # x\n', ".token": "hunter=2"}, {"user": "", "other": "a\nb"}:
        swap_directory(mount, {key: value.encode() for key, value in secrets.items()})
        assert sends(detach(mount), secrets) and sends(detach(mount / "..data"), secrets)


def test_one_key_of_a_mounted_secret_must_be_whole_lines(world, detach):
    mount = directory_of(world, {})
    swap_directory(mount, {"bare": b"hunter=2", "lines": b"user=me\n"})
    for path in mount / "bare", mount / "..data/bare":
        assert "give its directory" in refusal(detach(path))
    assert sends(detach(mount / "lines"), {"user": "me"})


def test_a_directory_made_by_hand_loses_only_what_an_editor_adds(world, detach):
    directory = directory_of(world, {"a": b"\xef\xbb\xbfhunter\r\n", "b": b" 2\n\n", "c": b"", ".a.swp": b"\0"})
    assert sends(detach(directory), {"a": "hunter", "b": " 2\n", "c": ""})


@pytest.mark.parametrize("files, cause", [
    ({"a~": b"hunter"}, "/a~: a file's name is its key"), ({"a": "hunter".encode("utf-16")}, "/a: the file is not plain"),
    ({name: b"hunter" * 100_000 for name in "ab"}, "more than 1 MiB"),
    ({f"k{number}": b"" for number in range(1025)}, "at most 1024")])
def test_a_bad_directory_is_refused(world, detach, files, cause):
    assert cause in refusal(detach(directory_of(world, files)))
