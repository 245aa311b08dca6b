"""When a later life may take the process that had a detach for ended."""
import re
import subprocess
import uuid
from pathlib import Path

import pytest
from harness import csi
from harness.system import lacking, tool


@pytest.fixture
def state(world):
    return world.mkdir("state")


def unshared(*options):
    prefix = [tool("unshare"), "--map-root-user", *options]
    if subprocess.run([*prefix, "true"]).returncode:
        lacking(f"this user may not run unshare {' '.join(options)}")
    return prefix


def leave_detach(world, state, **flags):
    """Returns the frozen replica that has it."""
    a = world.replica().hold()
    first = world.mux(a, state_dir=state, **flags)
    first.start(csi.unpublish())
    a.received()
    a.freeze()
    first.kill()
    return a


def recorded(state):
    [process] = set(re.findall(r'"process":"([^"]+)"', (state / "ledger").read_text()))
    return process


def record_instead(state, process):
    (state / "ledger").write_text((state / "ledger").read_text().replace(recorded(state), process))


def next_life(world, state, **flags):
    return world.mux(world.raw_replica(), state_dir=state, settle_time="0s", fence_hold="1s", **flags)


def assert_fenced_until_it_ends(mux, replica):
    mux.call(csi.publish()).own_failure("ABORTED", "may still be running")
    replica.kill()
    assert mux.logged("fence settling")["proof"] == "replica_ended"
    mux.call(csi.publish()).ok()


@pytest.mark.parametrize("before, after", [(None, 1000), (1000, None), (1000, 2000)])
def test_another_time_namespace_does_not_make_it_look_ended(world, state, before, after):
    def prefix(offset):
        return unshared("--time", f"--boottime={offset}") if offset else ()

    a = leave_detach(world, state, prefix=prefix(before))
    assert_fenced_until_it_ends(next_life(world, state, prefix=prefix(after)), a)


def test_nor_does_a_start_time_that_release_0_2_read_in_one(world, state):
    a = leave_detach(world, state)
    boot, namespace, pid, _ = recorded(state).split("/")
    record_instead(state, f"{boot}/{namespace.removeprefix('p')}/{pid}/1")
    assert_fenced_until_it_ends(next_life(world, state), a)


def test_a_pid_that_has_gone_to_another_process_has_ended(world, state):
    leave_detach(world, state)
    record_instead(state, re.sub(r"/\d+(@|%40)", r"/1\1", recorded(state)))
    assert next_life(world, state).logged("fence settling")["proof"] == "replica_ended"


def test_with_no_sight_of_the_pid_only_a_reboot_is_proof(world, state):
    a = world.replica().hold()
    first = world.mux(a, state_dir=state, prefix=[
        *unshared("--mount"), "sh", "-c", 'mount --bind "$0" "/proc/$1" && shift && exec "$@"',
        world.mkdir("empty"), str(a.process.pid)])
    first.start(csi.unpublish())
    a.received()
    a.freeze()
    first.kill()
    assert recorded(state) == Path("/proc/sys/kernel/random/boot_id").read_text().strip() + "/"
    second = next_life(world, state)
    second.call(csi.publish()).own_failure("ABORTED", "may still be running")
    second.stop()
    record_instead(state, f"{uuid.uuid4()}/")
    assert next_life(world, state).logged("fence settling")["proof"] == "replica_ended"
