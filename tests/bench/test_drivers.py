"""csi-sim acting like real drivers, and its provider finishing what a dead replica began."""

import signal
import time

import pytest
from harness.system import until
from tool_lab import ATTACH, DETACH, Code, report_of

LIST = "Controller/ListVolumes"
GET = "Controller/ControllerGetVolume"
CAN_LIST, LISTS_NODES, CAN_GET = 3, 10, 12
REFUSED = (Code.INVALID_ARGUMENT, ["v holder"])

# Capabilities beyond create and publish; the code for a volume held elsewhere, and whether it names
# the holder; the code for a detach with no node, and what stays attached.
ROWS = {
    None: ({CAN_LIST, LISTS_NODES, CAN_GET}, Code.FAILED_PRECONDITION, True, (Code.OK, [])),
    "ebs": (set(), Code.INTERNAL, False, REFUSED),
    "gce": ({CAN_LIST, LISTS_NODES}, Code.INVALID_ARGUMENT, True, REFUSED),
    "azure": (set(), Code.OK, False, REFUSED),
    "azure-listing": ({CAN_LIST, LISTS_NODES}, Code.OK, False, REFUSED),
    "azure-stuck": (set(), Code.INTERNAL, True, REFUSED),
    "cinder": ({CAN_LIST, LISTS_NODES, CAN_GET}, Code.INTERNAL, True, (Code.OK, ["v holder"])),
    "digitalocean": ({CAN_LIST, LISTS_NODES}, Code.FAILED_PRECONDITION, True, REFUSED),
    "hetzner": ({CAN_LIST}, Code.FAILED_PRECONDITION, False, (Code.OK, [])),
    "linode": ({CAN_LIST, LISTS_NODES}, Code.FAILED_PRECONDITION, False, (Code.OK, [])),
}


def fields(message, number):
    """The values of one field, in a message whose fields are all shorter than 128 bytes."""
    found, at = [], 0
    while at < len(message):
        end = at + 2 + message[at + 1]
        if message[at] >> 3 == number:
            found.append(message[at + 2 : end])
        at = end
    return found


def page(sim, token=None):
    reply = sim.call(LIST, None, token).result()
    return fields(reply, 1), b"".join(fields(reply, 2)).decode()


def lines(journal):
    return [line.split(maxsplit=1)[1] for line in journal.read_text().splitlines()]


def accept(sim, method, *ids, **options):
    """Returns a delayed call once the replica has dealt with it, which a later answer proves."""
    sim.call("Identity/Probe").result()  # calls keep their order only on an open connection
    call = sim.call(method, *ids, **options)
    sim.call("Identity/Probe").result()
    return call


def acting(lab, like, *flags, name="a"):
    return lab.sim(name, *(["--like", like] if like else []), *flags)


def test_a_detach_from_a_dead_node_holds_its_lock_until_it_is_cancelled(lab):
    sim = acting(lab, "ebs", "--dead-nodes", "dead-", "--delay", "1ms")
    sim.call(ATTACH, "v", "dead-1").result()
    hung = accept(sim, DETACH, "v", "dead-1")
    for method in ATTACH, DETACH:
        sim.call(method, "w", "not-dead-1").result()
    assert sim.call(ATTACH, "v", "dead-1").code() == Code.ABORTED and not hung.done()
    hung.cancel()
    until(lambda: sim.call(ATTACH, "v", "dead-1").code() == Code.OK)
    assert lab.records("attachments") == ["v dead-1"]


def test_azure_forces_a_detach_from_a_dead_node_only_if_it_is_given_the_time(lab):
    sim = acting(lab, "azure", "--dead-nodes", "dead", "--delay", "1ms")
    for volume in "vw":
        sim.call(ATTACH, volume, "dead").result()
    hung = accept(sim, DETACH, "v", "dead", timeout=200)
    sim.call(DETACH, "w", "dead", timeout=300).result(20)
    assert not hung.done() and lab.records("attachments") == ["v dead"]


@pytest.mark.parametrize("flags, name", [
    ([], "sim.csimux.test"), (["--like=linode"], "linodebs.csi.linode.com"), (["--plugin-name=x", "--like=ebs"], "x")])
def test_the_plugin_has_the_real_name_unless_it_is_given_another(lab, flags, name):
    assert fields(lab.sim("a", *flags).call("Identity/GetPluginInfo").result(), 1) == [name.encode()]


@pytest.mark.parametrize("flags", [["--dead-nodes=d"], ["--dead-nodes=", "--delay=1ms"]])
def test_dead_nodes_need_a_prefix_and_a_delay(lab, flags):
    code, _, errors = lab.run("csi-sim", "--listen", lab.directory / "a.sock", *flags)
    assert code == 2 and "--dead-nodes needs" in errors


@pytest.mark.parametrize("provider", [[], ["--delay", "1ms"]])
@pytest.mark.parametrize("like", ROWS)
def test_each_driver_tells_and_refuses_as_its_row_says(lab, like, provider):
    capabilities, elsewhere, names_holder, no_node = ROWS[like]
    sim = lab.sim("a", *provider, *(["--like", like] if like else []))
    announced = fields(sim.call("Controller/ControllerGetCapabilities").result(), 1)
    assert {capability[-1] for capability in announced} == {1, 2} | capabilities

    assert [sim.call(ATTACH, "v", "holder").code() for _ in range(2)] == [Code.OK] * 2
    for method, capability, ids in ((LIST, CAN_LIST, []), (GET, CAN_GET, ["v"])):
        read = sim.call(method, *ids)
        if capability in capabilities:
            assert (b"holder" in read.result()) == (LISTS_NODES in capabilities)
        else:
            assert read.code() == Code.UNIMPLEMENTED

    assert sim.call(ATTACH, "v").code() == Code.INVALID_ARGUMENT
    assert sim.call(DETACH, "v", "other").code() == Code.OK
    assert lab.records("attachments") == ["v holder"]
    second = sim.call(ATTACH, "v", "other")
    assert (second.code(), "holder" in (second.details() or "")) == (elsewhere, names_holder)
    assert lab.records("attachments") == ["v other" if elsewhere == Code.OK else "v holder"]

    sim.call(ATTACH, "v", "holder").result()
    assert (sim.call(DETACH, "v").code(), lab.records("attachments")) == no_node
    assert (sim.call(DETACH, "v", "holder").code(), lab.records("attachments")) == (Code.OK, [])


@pytest.mark.parametrize("like, pages", [("gce", 20), ("cinder", 20), ("hetzner", 1)])
def test_ten_thousand_volumes_are_seeded_and_listed(lab, like, pages):
    sim = lab.sim("a", "--like", like)
    assert lab.load(sim.endpoint, "attach", "--streams", 100, volumes=10_000)["failed"] == 0
    listed, token = page(sim)
    while token:
        entries, token = page(sim, token)
        listed += entries
    assert len(listed) == len(set(listed)) == 10_000 and lab.count(LIST) == pages


def test_gce_honours_only_the_tokens_of_its_own_latest_listing(lab):
    a, b = (lab.sim(name, "--like", "gce") for name in "ab")
    lab.load(a.endpoint, "attach", "--streams", 100, volumes=501)
    page(b)
    _, token = page(a)
    assert b.call(LIST, None, token).code() == Code.ABORTED
    assert len(page(a, token)[0]) == 1
    page(a)
    assert a.call(LIST, None, token).code() == Code.ABORTED

    c, d = (lab.sim(name, "--like", "digitalocean") for name in "cd")
    _, token = page(c)
    assert len(page(d, token)[0]) == 1
    assert lab.sim("e", "--like", "hetzner").call(LIST, None, token).code() == Code.ABORTED


@pytest.mark.parametrize("like, left", [("hetzner", []), ("linode", []), ("ebs", ["v n2"])])
def test_a_late_detach_pulls_the_disk_from_its_next_node_only_if_it_names_no_node(lab, like, left):
    slow, other = lab.sim("a", "--like", like, "--delay", "1s"), lab.sim("b", "--like", "azure")
    other.call(ATTACH, "v", "n1").result()
    late = accept(slow, DETACH, "v", "n1")
    other.call(ATTACH, "v", "n2").result()
    assert (late.code(), lab.records("attachments")) == (Code.OK, left)


# What the opposite call gets from the replica that has one under way, and from another. None: it waits.
MEANWHILE = {
    None: (Code.OK, Code.OK),
    "ebs": (Code.ABORTED, None),
    "gce": (Code.ABORTED, Code.OK),
    "azure": (None, Code.OK),
    "cinder": (None, None),
    "digitalocean": (Code.OK, Code.OK),
    "hetzner": (Code.OK, Code.OK),
}


@pytest.mark.parametrize("first, second", [(DETACH, ATTACH), (ATTACH, DETACH)], ids=["detach", "attach"])
@pytest.mark.parametrize("like", MEANWHILE)
def test_each_driver_answers_as_its_row_says_while_the_provider_is_at_work(lab, like, first, second):
    lab.sim("seeder").call(second, "v", "n").result()
    sims = [acting(lab, like, "--delay", "1m", name=name) for name in "ab"]
    running = accept(sims[0], first, "v", "n")
    for sim, code in zip(sims, MEANWHILE[like]):
        call = accept(sim, second, "v", "n")
        assert call.code() == code if code else not call.done()
    assert not running.done()


@pytest.mark.parametrize("like, waits", [(None, False), ("gce", False), ("linode", False), ("ebs", True), ("cinder", True)])
def test_only_a_provider_that_keeps_order_makes_a_quick_detach_wait_for_a_slow_one(lab, like, waits):
    slow, quick = (acting(lab, like, "--delay", delay, name=delay) for delay in ("1m", "1ms"))
    quick.call(ATTACH, "v", "n").result()
    running = accept(slow, DETACH, "v", "n")
    retry = accept(quick, DETACH, "v", "n")
    quick.call(ATTACH, "w", "n").result()
    assert not retry.done() if waits else retry.code() == Code.OK
    assert ("v n" in lab.records("attachments")) == waits and not running.done()


@pytest.mark.parametrize("like, code", [("digitalocean", Code.ABORTED), ("hetzner", Code.UNAVAILABLE), ("ebs", Code.OK)])
def test_some_nodes_take_one_change_at_a_time_from_all_replicas(lab, like, code):
    slow, quick = (acting(lab, like, "--delay", delay, name=delay) for delay in ("1m", "1ms"))
    accept(slow, ATTACH, "v", "n")
    slow.process.kill()
    assert [quick.call(ATTACH, volume, "other").code() for volume in "wx"] == [Code.OK] * 2
    assert quick.call(ATTACH, "y", "n").code() == code


@pytest.mark.parametrize("like, code", [("ebs", "INTERNAL"), ("digitalocean", "UNKNOWN")])
def test_a_throttled_change_fails_with_the_everyday_code_and_changes_nothing(lab, like, code):
    sim = acting(lab, like, "--delay", "1ms", "--rate", 2)
    codes = [call.code().name for call in [sim.call(ATTACH, f"v{n}", f"n{n}") for n in range(50)]]
    assert set(codes) == {"OK", code} and len(lab.records("attachments")) == codes.count("OK") >= 2
    until(lambda: sim.call(ATTACH, "later", "n").code() == Code.OK)


def test_the_provider_carries_on_when_the_driver_gives_up(lab):
    sim = acting(lab, "cinder", "--delay", "1s", "--give-up", "1ms")
    assert sim.call(ATTACH, "v", "n").code() == Code.INTERNAL
    until(lambda: lab.records("attachments") == ["v n"])


def test_azure_writes_back_its_stale_list_of_a_node(lab):
    a, b = (acting(lab, "azure", "--delay", "1ms", name=name) for name in "ab")
    a.call(ATTACH, "old", "n").result()
    b.call(ATTACH, "unseen", "n").result()
    b.call(DETACH, "old", "n").result()
    assert (a.call(ATTACH, "old", "n").code(), lab.records("attachments")) == (Code.OK, ["unseen n"])
    a.call(ATTACH, "new", "n").result()
    assert lab.records("attachments") == ["new n", "old n"]


def test_the_provider_finishes_for_a_dead_replica(lab):
    journal = lab.directory / "journal"
    doomed, other = lab.sim("b", "--delay", "500ms", "--journal", journal), lab.sim("c", "--journal", journal)
    other.call(ATTACH, "old", "n").result()
    other.call("Controller/DeleteVolume", "made").result()
    sent = time.monotonic()
    accept(doomed, "Controller/CreateVolume", "made")
    accept(doomed, DETACH, "old", "n")
    accept(doomed, ATTACH, "new", "n")
    doomed.process.kill()
    until(lambda: lab.records("attachments") == ["new n"])
    seen = time.monotonic()

    other.call(GET, "old").result()
    assert lines(journal)[2:] == ["b detach old n OK 2 -"]
    lab.run("csi-sim", "pending", "--cloud", lab.cloud, "--journal", journal)
    assert sorted(lines(journal)[2:]) == ["b attach new n OK 1 n", "b create made - OK 2 -", "b detach old n OK 2 -"]
    assert sent + 0.5 <= float(journal.read_text().splitlines()[-1].split()[0]) <= seen


def test_an_operation_has_no_effect_before_it_is_due(lab):
    slow, quick = (
        lab.sim(name, "--delay", delay)
        for name, delay in (("a", "1m"), ("b", "1ms"))
    )
    accept(slow, ATTACH, "v", "n1")
    slow.process.kill()
    assert (quick.call(ATTACH, "v", "n2").code(), lab.records("attachments")) == (Code.OK, ["v n2"])
    quick.call(ATTACH, "w", "n2").result()
    assert lab.records("pending") == ["v"]


def test_a_thawed_replica_reports_its_operation_without_repeating_it(lab):
    frozen, other = lab.sim("a", "--delay", "500ms"), lab.sim("b")
    call = accept(frozen, ATTACH, "v", "n")
    frozen.process.send_signal(signal.SIGSTOP)
    until(lambda: lab.records("attachments") == ["v n"])
    other.call(DETACH, "v", "n").result()
    frozen.process.send_signal(signal.SIGCONT)
    assert (call.code(), lab.records("attachments")) == (Code.OK, [])


def test_racing_replicas_do_each_operation_exactly_once(lab):
    journal = lab.directory / "journal"
    flags = ("--like", "cinder", "--rate", 10**9, "--delay", "100us", "--journal", journal)
    sims = [lab.sim(name, *flags) for name in "abc"]
    shape = ("--streams", 4, "--calls", 2000)
    loads = [lab.start_load(sim.endpoint, "cycle", *shape, volumes=4) for sim in sims]
    calls = sum(report_of(load)["calls"] for load in loads)
    rows = [line.split() for line in lines(journal)]
    assert len(rows) == calls
    for volume in {row[2] for row in rows}:
        sequence = sorted(int(row[5]) for row in rows if row[2] == volume)
        assert sequence == list(range(1, len(sequence) + 1))
