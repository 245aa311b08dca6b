"""csi-sim and csi-load, each against grpcio and against each other."""

import random
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from harness.system import ROOT, until
from tool_lab import ATTACH, DETACH, Code, report_of, strings


def test_replicas_share_one_cloud_with_single_attachment(lab):
    journal = lab.directory / "journal"
    a, b = (lab.sim(name, "--journal", journal) for name in "ab")
    assert a.call(ATTACH, "my disk", "n1").code() == Code.OK
    a.process.kill()
    refused = b.call(ATTACH, "my disk", "n2")
    assert (refused.code(), refused.details()[-2:]) == (Code.FAILED_PRECONDITION, "n1")
    assert b.call(DETACH, "my disk", "n2").code() == Code.OK
    assert lab.records("attachments") == ["my%20disk n1"]
    assert b.call(DETACH, "my disk").code() == Code.OK
    assert [line.split(maxsplit=1)[1] for line in journal.read_text().splitlines()] == [
        "a attach my%20disk n1 OK 1 n1",
        "b attach my%20disk n2 FAILED_PRECONDITION 2 n1",
        "b detach my%20disk n2 OK 3 n1",
        "b detach my%20disk - OK 4 -",
    ]


def test_volumes_are_created_listed_and_deleted(lab):
    sim = lab.sim()
    for name in ("one", "two"):
        assert name.encode() in sim.call("Controller/CreateVolume", name).result()
    sim.call(ATTACH, "one", "node").result()
    assert sim.call("Controller/DeleteVolume", "one").code() == Code.FAILED_PRECONDITION
    assert sim.call("Controller/DeleteVolume", "two").code() == Code.OK
    assert sim.call(ATTACH, "two", "node").code() == Code.NOT_FOUND
    listing = sim.call("Controller/ListVolumes").result()
    assert b"one" in listing and b"node" in listing and b"two" not in listing
    assert sim.call(ATTACH, "one").code() == Code.INVALID_ARGUMENT
    assert sim.call("Node/NodeGetInfo").code() == Code.UNIMPLEMENTED


def test_a_thawed_replica_finishes_a_cancelled_call(lab):
    sim = lab.sim("a", "--delay", "500ms")
    call = sim.call(ATTACH, "v", "n")
    until(lambda: lab.count(ATTACH))
    sim.process.send_signal(signal.SIGSTOP)
    call.cancel()
    sim.channel.close()
    sim.process.send_signal(signal.SIGCONT)
    until(lambda: lab.records("attachments") == ["v n"])


def test_a_replica_frozen_at_any_instant_blocks_no_other(lab):
    a, b = lab.sim("a"), lab.sim("b")
    lab.start_load(a.endpoint, "cycle", "--streams", 50, "--duration", "1m", volumes=50)
    until(lambda: lab.count(ATTACH))
    pauses = random.Random(1)
    for _ in range(30):
        time.sleep(pauses.random() / 200)
        a.process.send_signal(signal.SIGSTOP)
        assert b.call(DETACH, "v0", "n").code() == Code.OK
        a.process.send_signal(signal.SIGCONT)


def test_sigterm_finishes_calls_and_removes_the_socket(lab):
    sim = lab.sim("a", "--delay", "300ms")
    call = sim.call(ATTACH, "v", "n")
    until(lambda: lab.count(ATTACH))
    sim.process.terminate()
    assert call.code() == Code.OK
    assert sim.process.wait(20) == 0 and not list(lab.directory.glob("*.sock"))


def test_sigusr1_toggles_readiness(lab):
    sim = lab.sim("a", "--unready")
    assert sim.call("Identity/Probe").result() == b"\x0a\x00"
    sim.process.send_signal(signal.SIGUSR1)
    assert "is ready" in sim.process.stderr.readline()
    assert sim.call("Identity/Probe").result() == b"\x0a\x02\x08\x01"


def test_a_node_mounts_attached_volumes_under_its_root(lab):
    root = lab.directory / "root"
    sim = lab.sim("a", "--node-id", "n", "--target-root", root)

    def mount(target):
        return sim.call("Node/NodePublishVolume", "v", None, None, target).code()

    assert mount("/local/csi/x/y") == Code.FAILED_PRECONDITION
    sim.call(ATTACH, "v", "n").result()
    assert mount("/local/csi/../escape") == Code.INVALID_ARGUMENT
    assert mount("/local/csi/x/y") == Code.OK and (root / "x/y").is_dir()
    sim.call("Node/NodeUnpublishVolume", "v", "/local/csi/x/y").result()
    assert not (root / "x/y").exists()


def test_a_file_that_is_no_cloud_is_left_alone(lab):
    lab.cloud.write_text("precious")
    code, _, errors = lab.run("csi-sim", "--cloud", lab.cloud, "--listen", lab.directory / "s")
    assert (code, "not a cloud" in errors, lab.cloud.read_text()) == (2, True, "precious")


@pytest.mark.parametrize(
    "command, complaint",
    [
        ("csi-load cycle --node n", "needs --volume"),
        ("csi-load storm --volume v", "needs --node"),
        ("csi-load detach --volume v --node=", "not empty"),
        ("csi-load cycle --volume v --node n --streams 2", "a volume for each of its 2 callers"),
        ("csi-load --duration 5", "such as 100ms"),
        ("csi-load script --rate 5", "script takes no flag"),
        ("csi-load explode", "unknown workload"),
        ("csi-sim --max-streams 0", "--max-streams '0'"),
        ("csi-sim --like floppy", "want one of ebs gce"),
        ("csi-sim --rate 0", "--rate '0'"),
    ],
)
def test_bad_usage_is_explained(lab, monkeypatch, command, complaint):
    monkeypatch.setenv("CSI_ENDPOINT", str(lab.directory / "absent.sock"))
    code, _, errors = lab.run(*command.split())
    assert code == 2 and complaint in errors


def test_by_default_the_load_only_probes(lab):
    code, table, _ = lab.run("csi-load", "--endpoint", lab.sim().endpoint, "--calls", 7)
    assert code == 0 and "7 calls" in table and "p99.9" in table
    assert lab.records("calls") == ["a Probe 7"]


def test_cycles_never_overlap_and_leave_nothing_attached(lab):
    sim = lab.sim("a", "--delay", "2ms", "--max-streams", 100)
    shape = ("--connections", 2, "--streams", 300)
    report = lab.load(sim.endpoint, "cycle", *shape, "--calls", 2001, volumes=700)
    assert report["failed"] == 0 and report["calls"] >= 2001
    assert lab.count(ATTACH) == lab.count(DETACH) == report["calls"] / 2
    assert lab.records("attachments") == []


def test_an_interrupted_cycle_still_detaches(lab):
    load = lab.start_load(lab.sim("a", "--delay", "200ms").endpoint, "cycle", "--duration", "1h")
    until(lambda: lab.count(ATTACH))
    load.send_signal(signal.SIGINT)
    assert report_of(load)["failed"] == 0 and lab.records("attachments") == []


def test_a_storm_sends_duplicates_and_counts_their_statuses(lab):
    sim = lab.sim("a", "--like", "ebs", "--delay", "200ms")
    report = lab.load(sim.endpoint, "storm", "--streams", 20, "--calls", 1)
    assert (report["calls"], report["failures"]["ABORTED"]["calls"]) == (21, 19)


def test_a_fixed_rate_counts_latency_from_the_intended_time(lab):
    # All five calls are due within 5 ms, but the one caller needs 50 ms for each.
    sim = lab.sim("a", "--delay", "50ms")
    latency = lab.load(sim.endpoint, "attach", "--rate", 1000, volumes=5)["latency_us"]
    assert latency["max"] >= 245_000 and 147_000 <= latency["p50"] < latency["max"]


def test_timeouts_and_lost_connections_are_failures(lab):
    sim = lab.sim("a", "--delay", "1m", "--max-streams", 2)
    report = lab.load(sim.endpoint, "attach", "--timeout", "50ms", "--streams", 150, volumes=300)
    assert report["failed"] == 300 and "DEADLINE_EXCEEDED" in report["failures"]

    sim = lab.sim("b", "--delay", "1m")
    load = lab.start_load(sim.endpoint, "attach", volumes=3)
    until(lambda: "b ControllerPublishVolume 1" in lab.records("calls"))
    sim.process.kill()
    assert report_of(load)["failures"]["UNAVAILABLE"]["calls"] == 3


def test_a_failing_replica_passes_probe_and_changes_nothing(lab):
    sim = lab.sim("a", "--failing")
    assert sim.call("Identity/Probe").result() == b"\x0a\x02\x08\x01"
    assert sim.call(ATTACH, "v", "n").code() == Code.INTERNAL and lab.records("attachments") == []


def test_each_call_can_have_a_connection_of_its_own(lab):
    peers = []

    def detach(request, context):
        peers.append(context.peer())
        return b""

    handlers = {DETACH.split("/")[1]: grpc.unary_unary_rpc_method_handler(detach)}
    service = grpc.method_handlers_generic_handler("csi.v1.Controller", handlers)
    server = grpc.server(ThreadPoolExecutor(1), [service])
    endpoint = f"tcp://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    try:
        assert lab.load(endpoint, "detach", "--dial-each-call", volumes=3)["failed"] == 0
    finally:
        server.stop(None)
    assert len(set(peers)) == 3


def test_a_dialled_call_awaits_the_greeting_and_then_hangs_up(lab):
    with socket.create_server(str(lab.directory / "mute"), family=socket.AF_UNIX) as mute:
        flags = "--dial-each-call", "--timeout", "50ms"
        report = lab.load(lab.directory / "mute", "detach", *flags, volumes=2)
        with mute.accept()[0] as first, first.makefile("rb") as stream:
            sent, types = stream.read()[len(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"):], []
    while sent:
        types.append(sent[3])
        sent = sent[9 + int.from_bytes(sent[:3], "big"):]
    settings, window_update, goaway = 4, 8, 7
    assert types == [settings, window_update, goaway]
    assert report["failures"]["DEADLINE_EXCEEDED"]["calls"] == 2


def test_a_script_prints_how_each_call_ended(lab):
    lines = "attach v n1\nattach v n2\r\ndetach w n1\n"
    code, output, _ = lab.run("csi-load", "script", "--endpoint", lab.sim().endpoint, input=lines)
    assert sorted(line.rsplit(maxsplit=1)[0] for line in output.splitlines()) == [
        "attach v n1 OK", "attach v n2 FAILED_PRECONDITION", "detach w n1 OK"]
    assert (code, lab.records("attachments")) == (1, ["v n1"])


def test_a_script_creates_volumes(lab):
    code, output, _ = lab.run("csi-load", "script", "--endpoint", lab.sim().endpoint, input="create v\n")
    assert (code, output.split()[:3], lab.count("Controller/CreateVolume")) == (0, ["create", "v", "OK"], 1)


@pytest.mark.parametrize("line", [
    "create\n", "create v n\n", "\n", "detach v\n", "detach v n more\n", "delete v n\n", "detach v n", f"detach v {'n' * 5000}\n"],
    ids=["no name", "create on a node", "empty", "no node", "extra word", "unknown verb", "cut short", "too long"])
def test_a_script_sends_no_line_that_it_cannot_read(lab, line):
    code, _, errors = lab.run("csi-load", "script", "--endpoint", lab.sim().endpoint, input=line)
    assert (code, "line 1: want" in errors, lab.count(DETACH)) == (2, True, 0)


def test_the_load_speaks_mutual_tls_to_a_stock_server(lab):
    pki = lab.directory / "pki"
    subprocess.run([ROOT / "certs/csimux-certs", pki, "client", "server,127.0.0.1"], check=True)
    requests = []

    def detach(request, context):
        requests.append(request)
        return b"" if len(requests) == 1 else context.abort(Code.NOT_FOUND, 'no "such" \\ disk')

    def serve(holder):
        handlers = {DETACH.split("/")[1]: grpc.unary_unary_rpc_method_handler(detach)}
        service = grpc.method_handlers_generic_handler("csi.v1.Controller", handlers)
        pair = [(pki / f"{holder}.{part}").read_bytes() for part in ("key", "crt")]
        credentials = grpc.ssl_server_credentials([pair], (pki / "ca.crt").read_bytes(), True)
        return f"tls://127.0.0.1:{server.add_secure_port('127.0.0.1:0', credentials)}", service

    server = grpc.server(ThreadPoolExecutor(1))
    (right, service), (misnamed, _) = serve("server"), serve("client")
    server.add_generic_rpc_handlers([service])
    server.start()
    (lab.directory / "secrets").write_text("token=a=b\n")
    flags = [f"--tls-cert={pki}/client.crt", f"--tls-key={pki}/client.key"]
    flags += [f"--tls-ca={pki}/ca.crt", f"--secrets-file={lab.directory}/secrets"]
    try:
        report = lab.load(right, "detach", *flags, volumes=2)
        code, _, errors = lab.run("csi-load", "--endpoint", misnamed, *flags)
    finally:
        server.stop(None)
    assert requests[0] == strings("v0", "n", strings("token", "a=b").decode())
    assert (report["calls"], list(report["failures"])) == (2, ["NOT_FOUND"])
    assert code == 1 and "mismatch" in errors
