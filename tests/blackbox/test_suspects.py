"""The list of attachments that an operator may have to free."""
import shlex

from harness import csi
from harness.mux import run


def test_a_failed_detach_is_listed_until_one_succeeds(world):
    a = world.raw_replica()
    a.on_call = lambda call: call.fail(13)
    mux = world.mux(a)
    assert mux.call(csi.unpublish()).code == "INTERNAL"
    [suspect] = mux.status()["suspects"]
    assert (suspect["volume"], suspect["node"], suspect["code"]) == ("vol", "node-1", "INTERNAL")
    assert mux.logged("suspect attachment")["volume"] == "vol"
    a.wait_for_probes(5)
    assert (len(a.calls), mux.metric("suspect_attachments")) == (1, 1)
    a.release()
    mux.call(csi.unpublish()).ok()
    assert mux.status()["suspects"] == []


def test_a_detach_that_never_reached_a_replica_is_listed(world):
    mux = world.mux(world.absent_replica(), wait=False, hold_timeout="100ms")
    assert mux.call(csi.unpublish()).code == "UNAVAILABLE"
    assert [suspect["volume"] for suspect in mux.status()["suspects"]] == ["vol"]


def test_a_refused_attach_comes_with_the_command_that_frees_the_disk(world):
    volume, mux = "-it's a $disk", world.mux(world.replica())
    mux.call(csi.publish(volume, "old node")).ok()
    assert mux.call(csi.publish(volume, "new")).code == "FAILED_PRECONDITION"
    [suspect] = mux.status()["suspects"]
    assert (suspect["node"], suspect["last_attached_to"]) == ("new", "old node")

    program, detach, *words = shlex.split(suspect["command"])
    assert (program, detach) == ("csimux", "detach")
    assert run("detach", "--yes", *words, env={"CSI_ENDPOINT": mux.endpoint}).returncode == 0
    assert world.provider.attached_to(volume) is None
    mux.call(csi.publish(volume, "new")).ok()
    assert mux.status()["suspects"] == []


def test_an_attach_is_suspect_only_if_refused_as_attached_or_left_with_no_verdict(world):
    a = world.raw_replica()
    a.on_call = lambda call: call.fail(int(csi.fields(call.request.body)[1]))
    mux = world.mux(a)
    for code in range(1, 17):
        mux.call(csi.publish(str(code)))
    assert {suspect["code"] for suspect in mux.status()["suspects"]} == {
        "FAILED_PRECONDITION", "ALREADY_EXISTS", "CANCELLED", "DEADLINE_EXCEEDED", "UNKNOWN",
        "OUT_OF_RANGE", "INTERNAL", "UNAVAILABLE", "DATA_LOSS"}


def test_the_list_and_the_history_are_bounded(world):
    a = world.raw_replica()
    a.on_call = lambda call: call.fail(13)
    mux = world.mux(a)
    client = mux.raw()
    for stream in [client.start(csi.unpublish(f"vol-{n}")) for n in range(1100)]:
        assert stream.answer().code == "INTERNAL"
    status = mux.status()
    assert (len(status["suspects"]), status["suspects_total"]) == (100, 1000)
    assert status["suspects"][0]["volume"] == "vol-1099"
    assert 0 < len(status["events"]) <= 100
