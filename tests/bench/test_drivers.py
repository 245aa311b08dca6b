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


def accept(sim, method, *ids):
    """Returns a delayed call once the replica has it in hand, which a twin's ABORTED proves."""
    twins = [sim.call(method, *ids) for _ in range(2)]
    refused = until(lambda: [call for call in twins if call.done()])[0]
    assert refused.code() == Code.ABORTED
    return twins[twins[0] is refused]


@pytest.mark.parametrize("provider", [[], ["--provider-finishes"]])
def test_a_detach_from_a_dead_node_holds_its_volume_until_it_is_cancelled(lab, provider):
    sim = lab.sim("a", "--dead-nodes", "dead-", "--delay", "1ms", *provider)
    sim.call(ATTACH, "v", "dead-1").result()
    hung = accept(sim, DETACH, "v", "dead-1")
    for method in ATTACH, DETACH:
        sim.call(method, "w", "not-dead-1").result()
    assert not hung.done()
    hung.cancel()
    until(lambda: sim.call(ATTACH, "v", "n").code() == Code.FAILED_PRECONDITION)
    assert lab.records("attachments") == ["v dead-1"]


@pytest.mark.parametrize("flags", [["--dead-nodes=d"], ["--dead-nodes=", "--delay=1ms"]])
def test_dead_nodes_need_a_prefix_and_a_delay(lab, flags):
    code, _, errors = lab.run("csi-sim", "--listen", lab.directory / "a.sock", *flags)
    assert code == 2 and "--dead-nodes needs" in errors


@pytest.mark.parametrize("provider", [[], ["--provider-finishes", "--delay", "1ms"]])
@pytest.mark.parametrize("like", ROWS)
def test_each_driver_tells_and_refuses_as_its_row_says(lab, like, provider):
    capabilities, elsewhere, names_holder, no_node = ROWS[like]
    sim = lab.sim("a", *provider, *(["--like", like] if like else []))
    assert b"sim.csimux.test" in sim.call("Identity/GetPluginInfo").result()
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


@pytest.mark.parametrize("like, left", [("hetzner", []), ("ebs", ["v n2"])])
def test_a_late_detach_pulls_the_disk_from_its_next_node_only_on_hetzner(lab, like, left):
    slow, other = lab.sim("a", "--like", like, "--delay", "500ms"), lab.sim("b", "--like", "azure")
    other.call(ATTACH, "v", "n1").result()
    late = accept(slow, DETACH, "v", "n1")
    slow.process.send_signal(signal.SIGSTOP)
    other.call(ATTACH, "v", "n2").result()
    slow.process.send_signal(signal.SIGCONT)
    assert (late.code(), lab.records("attachments")) == (Code.OK, left)


def test_the_provider_finishes_for_a_dead_replica_only_when_asked_to(lab):
    journal = lab.directory / "journal"
    flags = ("--delay", "500ms", "--journal", journal)
    plain, doomed = lab.sim("a", *flags), lab.sim("b", *flags, "--provider-finishes")
    other = lab.sim("c", "--journal", journal)
    other.call(ATTACH, "old", "n").result()
    accept(plain, ATTACH, "lost", "n")
    plain.process.kill()
    sent = time.monotonic()
    accept(doomed, DETACH, "old", "n")
    accept(doomed, ATTACH, "new", "n")
    doomed.process.kill()
    until(lambda: lab.records("attachments") == ["new n"])
    seen = time.monotonic()

    page(other)
    assert sorted(lines(journal)[1:]) == ["b attach new n OK 1 n", "b detach old n OK 2 -"]
    assert sent + 0.5 <= float(journal.read_text().splitlines()[-1].split()[0]) <= seen


def test_an_operation_has_no_effect_before_it_is_due(lab):
    slow, quick = (
        lab.sim(name, "--provider-finishes", "--delay", delay)
        for name, delay in (("a", "1m"), ("b", "1ms"))
    )
    accept(slow, ATTACH, "v", "n1")
    slow.process.kill()
    assert (quick.call(ATTACH, "v", "n2").code(), lab.records("attachments")) == (Code.OK, ["v n2"])


def test_a_thawed_replica_reports_its_operation_without_repeating_it(lab):
    frozen, other = lab.sim("a", "--provider-finishes", "--delay", "500ms"), lab.sim("b")
    call = accept(frozen, ATTACH, "v", "n")
    frozen.process.send_signal(signal.SIGSTOP)
    until(lambda: lab.records("attachments") == ["v n"])
    other.call(DETACH, "v", "n").result()
    frozen.process.send_signal(signal.SIGCONT)
    assert (call.code(), lab.records("attachments")) == (Code.OK, [])


def test_racing_replicas_do_each_operation_exactly_once(lab):
    journal = lab.directory / "journal"
    flags = ("--provider-finishes", "--delay", "100us", "--journal", journal)
    sims = [lab.sim(name, *flags) for name in "abc"]
    shape = ("--streams", 4, "--calls", 2000)
    loads = [lab.start_load(sim.endpoint, "cycle", *shape, volumes=4) for sim in sims]
    calls = sum(report_of(load)["calls"] for load in loads)
    rows = [line.split() for line in lines(journal)]
    assert len(rows) == calls
    for volume in {row[2] for row in rows}:
        sequence = sorted(int(row[5]) for row in rows if row[2] == volume)
        assert sequence == list(range(1, len(sequence) + 1))
