"""--backends-file, as people and templates write it."""
import random

import pytest
from harness import csi
from harness.client import Load
from harness.mux import NOTICE_FREEZES
from harness.system import replace, swap_directory, until


def listing(*replicas):
    return "".join(f"{replica.endpoint}\n" for replica in replicas).encode()


def follow(world, *replicas, **flags):
    file = world.path("backends")
    file.write_bytes(listing(*replicas))
    mux = world.mux(backends_file=file, **flags)
    mux.wait_listed(*replicas)
    return mux, file


def reload(mux, file, content):
    loads = len(mux.lines("backends loaded"))
    replace(file, content)
    mux.signal("SIGHUP")
    mux.logged("backends loaded", loads + 1)


@pytest.mark.parametrize("text", [
    "{a}\r\n{b}\r\n",
    "\ufeff{a}\n{b}\n",
    "\n\n# replicas\n  {a}\t \n\n\t{b}  # the spare\n",
    "{b}\n{a}\n{b}/\n{a}",
], ids=["CRLF", "BOM", "comments and spaces", "duplicates and no last newline"])
def test_the_ways_that_a_file_gets_saved(world, text):
    a, b, file = world.raw_replica(), world.raw_replica(), world.path("backends")
    file.write_bytes(text.format(a=a.endpoint, b=b.endpoint).encode())
    mux = world.mux(backends_file=file)
    mux.wait_listed(a, b)
    assert [entry["endpoint"] for entry in mux.status()["replicas"]] == [a.endpoint, b.endpoint]


@pytest.mark.parametrize("write", [
    lambda file, content: file.write_bytes(content),
    replace,
    lambda file, content: swap_directory(file.parent, {file.name: content}),
], ids=["in place", "rename", "symlink swap"])
def test_changes_are_followed_with_no_signal(world, write):
    a, b, file = world.raw_replica(), world.raw_replica(), world.mkdir("config") / "backends"
    write(file, listing(a))
    mux = world.mux(backends_file=file)
    for replicas in [b], [a], [a, b]:
        write(file, listing(*replicas))
        mux.wait_listed(*replicas)


def test_an_empty_list_drops_no_live_replica(world):
    a, b = world.raw_replica(), world.raw_replica()
    mux, file = follow(world, a, b)
    b.close()
    mux.wait_state("down", b)
    reload(mux, file, "# nothing yet\n")
    mux.wait_listed(a)
    mux.call(csi.publish()).ok(by=a)


def test_it_may_start_empty(world):
    mux, file = follow(world)
    assert mux.http("/healthz").status == 503
    held, a = mux.enqueue(csi.publish()), world.raw_replica()
    replace(file, listing(a))
    held.ok(by=a)


@pytest.mark.parametrize("line", [b"ftp://nonsense", b"tcp://127.0.0.1", b"unix:///a\0b",
                                  b"<no value>", b"tls://127.0.0.1:0"])
def test_a_bad_line_at_start_is_fatal(world, line):
    file = world.path("backends")
    file.write_bytes(listing(world.absent_replica()) + b"# fine so far\n" + line)
    assert f"{file}:3" in world.refused(backends_file=file)


def test_a_missing_file_at_start_is_fatal(world):
    file = world.path("missing")
    assert str(file) in world.refused(backends_file=file)


def test_a_bad_line_or_a_missing_file_later_keeps_the_old_list(world):
    a, b = world.raw_replica(), world.raw_replica()
    mux, file = follow(world, a)
    replace(file, listing(b) + b"ftp://nonsense\n")
    mux.said(f"{file}:2")
    mux.wait_listed(a)
    file.unlink()
    mux.said("No such file")
    mux.call(csi.publish()).ok(by=a)
    replace(file, listing(b))
    mux.wait_listed(b)


def test_the_file_cannot_remove_a_replica_given_by_flag(world):
    a, b = world.raw_replica(), world.raw_replica()
    mux, file = follow(world, a, b, backend=b.endpoint)
    reload(mux, file, listing(a))
    mux.wait_listed(a, b)
    mux.call(csi.publish()).ok(by=b)


def test_a_removed_replica_is_watched_until_its_call_ends(world):
    a, b = world.raw_replica().hold(), world.raw_replica()
    mux, file = follow(world, a, b)
    running = mux.start(csi.publish("old"))
    call = a.received()
    reload(mux, file, listing(b))
    assert mux.entry(a)["removed"]
    mux.call(csi.publish("new")).ok(by=b)
    a.wait_for_probes(3)
    call.answer()
    running.ok(by=a)
    mux.wait_listed(b)
    until(lambda: call.peer.closed)


def test_a_removed_replica_is_watched_until_it_lets_go(world):
    a, b = world.replica().hold(), world.raw_replica()
    mux, file = follow(world, a, b, **NOTICE_FREEZES, settle_time="0s")
    detach = mux.start(csi.unpublish())
    a.received()
    a.freeze()
    detach.ok(by=b)
    reload(mux, file, listing(b))
    attach = mux.start(csi.publish())
    mux.wait_waits("fence")
    assert mux.entry(a)["removed"]
    a.kill()
    attach.ok(by=b)
    mux.wait_listed(b)


def test_a_hundred_list_changes_under_load_fail_no_call(world):
    replicas, chance = world.replicas(3), random.Random(4)
    mux, file = follow(world, *replicas)
    chosen = replicas
    with Load(mux.client) as load:
        for _ in range(100):
            before = set(chosen)
            while set(chosen) == before:
                chosen = chance.sample(replicas, chance.randint(1, 3))
            replace(file, listing(*chosen))
            mux.signal("SIGHUP")
            until(lambda: {replica.endpoint for replica in chosen} == {
                endpoint for endpoint, entry in mux.replicas().items() if not entry["removed"]})
            load.advance(2)
    assert sum(len(replica.calls) for replica in replicas) == len(load.answers)
    assert all(replica.calls for replica in replicas)
