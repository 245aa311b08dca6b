"""The examples parse, and csimux starts with the settings in each."""

import json
import os
import re
import shutil
import subprocess

import pytest
import yaml
from bench.harness.memory_limits import MIB, allowance
from harness.logs import await_log
from harness.programs import get_text, run
from harness.system import BUILD, ROOT
from stock_tools import UNSHARE, grpcurl, unix

EXAMPLES = ROOT / "docs/examples"
NOMAD_JOBS = {
    "front": ["plugin_id=p"],
    "replicas": ["driver_command=driver"],
    "ebs-docker": ["csimux_image=csimux", "driver_image=driver"],
}
NOMAD_RUNTIME = {"TASK_DIR": "/local", "ALLOC_DIR": "/alloc", "SECRETS_DIR": "/secrets",
                 "ADDR_csi": "127.0.0.1:9810", "ADDR_health": "127.0.0.1:9811", "PORT_csimux": "9811"}
POD_FIELDS = {"metadata.namespace": "kube-system", "metadata.name": "pod",
              "metadata.uid": "6f1c1f0e-52d3-4b0a-9d5e-3a7b8c9d0e1f"}


def assert_fits(settings, mebibytes):
    """By the memory rule of docs/reference.md."""
    buffered, calls, connections = (int(re.search(rf"max.{name}[= ](\d+){unit}\b", settings, re.IGNORECASE)[1])
                                    for name, unit in [("buffered", "MiB"), ("calls", ""), ("connections", "")])
    assert allowance(buffered * MIB, calls, connections) <= int(mebibytes) * MIB


@pytest.fixture
def assert_starts(start, pki, tmp_path_factory):
    """Runs the static csimux with the example's own paths and ports, in a chroot with only lo."""

    def assert_starts(arguments=(), **environment):
        root = tmp_path_factory.mktemp("root")
        shutil.copy(BUILD / "static/csimux", root / "program")
        for word in [*arguments, *environment.values()]:
            if not (match := re.search(r"(?:^|=|unix://)/(.+)", word)):
                continue
            path = root / match[1]
            path.parent.mkdir(parents=True, exist_ok=True)
            pem = {"cert.pem": "front.crt", "key.pem": "front.key", "ca.pem": "ca.crt",
                   "tls.crt": "front.crt", "tls.key": "front.key"}.get(path.name, path.name)
            if (pki / pem).exists():
                shutil.copy(pki / pem, path)
            elif path.name == "backends":
                path.write_text("tls://127.0.0.1:9810\n")
            elif path.suffix != ".sock":
                path.mkdir(exist_ok=True)
        account = root / "var/run/secrets/kubernetes.io/serviceaccount"
        account.mkdir(parents=True)
        shutil.copy(pki / "ca.crt", account)
        (account / "token").write_text("token")
        environment.update(NOMAD_ADDR="http://127.0.0.1:4646", KUBERNETES_SERVICE_HOST="127.0.0.1",
                           KUBERNETES_SERVICE_PORT="6443")
        csimux = start(*UNSHARE, "--net", "sh", "-c", 'ip link set lo up && exec chroot "$@"', "sh", root, "/program",
                       *arguments, "--log-format=json", "--dns-server=127.0.0.1:53", **environment)
        await_log(csimux, "listening")
        csimux.terminate()
        assert csimux.wait(timeout=30) == 0

    return assert_starts


def nomad(*words, stdin=None):
    return run(*UNSHARE, "--net", os.environ.get("NOMAD", "nomad"), "job", *words, stdin=stdin)


@pytest.mark.parametrize("name", sorted(path.name.split(".")[0] for path in EXAMPLES.glob("nomad/*.nomad.hcl")))
def test_nomad_job(name, assert_starts):
    variables = [f"-var={variable}" for variable in NOMAD_JOBS[name]]
    check_nomad_job(nomad("run", "-output", *variables, EXAMPLES / f"nomad/{name}.nomad.hcl"), assert_starts)


def test_an_injected_docker_job(assert_starts):
    job = run(BUILD / "csimux", "inject", "--image=csimux", stdin=(ROOT / "tests/inject/job.json").read_text(),
              stderr=subprocess.PIPE)
    assert "successful" in nomad("validate", "-json", "-", stdin=job)
    check_nomad_job(job, assert_starts)


def check_nomad_job(job, assert_starts):
    for group in json.loads(job)["Job"]["TaskGroups"]:
        [task] = [task for task in group["Tasks"] if task["Name"] in ("csimux", "exporter")]
        *arguments, health = [re.sub(r"\$\{NOMAD_(\w+)\}", lambda match: NOMAD_RUNTIME[match[1]], word)
                              for word in [*task["Config"]["args"], task["Env"]["CSIMUX_HEALTH_LISTEN"]]]
        assert_fits(" ".join(arguments), task["Resources"]["MemoryMB"])
        assert_starts(arguments, CSIMUX_HEALTH_LISTEN=health, NOMAD_ALLOC_ID=POD_FIELDS["metadata.uid"],
                      **({"CSI_ENDPOINT": "unix:///csi/csi.sock"} if task.get("CSIPluginConfig") else {}))


@pytest.mark.parametrize("flags, name", [([], "csimux"), (["--full"], "csimux"), (["--full"], "csimux-exporter")])
def test_an_injected_container(flags, name, assert_starts):
    documents = yaml.safe_load_all(run(BUILD / "csimux", "inject", "--image=csimux", *flags, stderr=subprocess.PIPE,
                                       stdin=(ROOT / "tests/inject/controllers/ebs.yaml").read_text()))
    [pod] = [document["spec"]["template"]["spec"] for document in documents if document["kind"] == "Deployment"]
    [csimux] = [container for container in pod["containers"] if container["name"] == name]
    assert csimux["livenessProbe"]["httpGet"]["path"] == "/livez"
    assert_fits(" ".join(csimux["args"]), csimux["resources"]["limits"]["memory"].removesuffix("Mi"))
    variables = {each["name"]: each.get("value") or POD_FIELDS[each["valueFrom"]["fieldRef"]["fieldPath"]]
                 for each in csimux["env"]}
    assert_starts([re.sub(r"\$\((\w+)\)", lambda match: variables[match[1]], word) for word in csimux["args"]],
                  **variables)


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("systemd/*.env")), ids=lambda path: path.name)
def test_systemd_settings(path, assert_starts):
    settings = dict(line.split("=", 1) for line in path.read_text().splitlines() if not line.startswith("#"))
    assert_starts(**settings)
    # A misspelt variable could pass unnoticed, where a flag cannot.
    assert_starts([f"--{name.removeprefix('CSIMUX_').lower().replace('_', '-')}={value}"
                   for name, value in settings.items()])


def test_systemd_unit(tmp_path):
    unit = tmp_path / "csimux@front.service"
    text = (EXAMPLES / "systemd/csimux@.service").read_text()
    assert_fits(text, re.search(r"MemoryMax=(\d+)M", text)[1])
    unit.write_text(text.replace("ExecStart=csimux", f"ExecStart={BUILD}/csimux"))
    # An unknown setting is only a warning, so the exit status is not enough.
    assert "csimux" not in run("systemd-analyze", "verify", unit)
    run("systemd-analyze", "security", "--offline=true", "--threshold=20", unit)


def test_alert_rules_are_valid():
    run("promtool", "check", "rules", "--lint-fatal", EXAMPLES / "alerts.yml")


def check_firing(tmp_path, alert, series, counts):
    """`series` has each one's values by the minute, and `counts` how many alerts fire at each time."""
    expr = f'count(ALERTS{{alertname="Csimux{alert}", alertstate="firing"}}) or vector(0)'
    test = {"interval": "1m",
            "input_series": [{"series": name, "values": values} for name, values in series.items()],
            "promql_expr_test": [{"expr": expr, "eval_time": at, "exp_samples": [{"labels": "{}", "value": count}]}
                                 for at, count in counts.items()]}
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": [str(EXAMPLES / "alerts.yml")], "tests": [test]}))
    run("promtool", "test", "rules", tmp_path / "test.yml")


@pytest.mark.parametrize("metric, alert", [
    ("fences_in_doubt", "VolumeFenced"), ("suspect_attachments", "SuspectAttachments"),
    ("replica_demoted", "ReplicaDemoted"), ("replica_last_resort", "LastResort"),
    ("audit_findings", "AuditFindings"), ("audit_too_many", "AuditNeedsAPerson"),
    ("names_unresolved", "NameUnresolved"), ("sockets_lost", "NoLiveReplica"),
    ("calls_failing", "CallsFailing"), ("orphans", "OrphanedDisks"), ("audit_failing", "AuditNeedsAPerson"),
    ("ledger_full", "LedgerFull"), ("ledger_slow", "LedgerSlow")])
def test_an_alert_fires_for_a_trouble_that_lasts(tmp_path, metric, alert):
    check_firing(tmp_path, alert, {f"csimux_{metric}": "0x20 1x40"}, {"20m": 0, "55m": 1})


TARGET_LABELS = {
    "annotations": 'job="kubernetes-pods", namespace="{namespace}", pod="pod-{n}", pod_template_hash="{n}"',
    "older annotations": 'job="kubernetes-pods", kubernetes_namespace="{namespace}", kubernetes_pod_name="pod-{n}"',
    "pod monitor": 'job="{namespace}/csimux", namespace="{namespace}", pod="pod-{n}", container="csimux"',
    "nomad services": 'job="nomad-{namespace}"'}


@pytest.fixture(params=TARGET_LABELS)
def target(request):
    """Gives the series of one target. With no `build_info`, it is some other program."""
    def series(n, up, build_info=None, bypassed=None, namespace="storage"):
        labels = f'instance="10.0.0.{n}:9811", ' + TARGET_LABELS[request.param].format(n=n, namespace=namespace)
        named = {f"up{{{labels}}}": up, f'csimux_build_info{{{labels}, version="{n}"}}': build_info,
                 f"csimux_bypassed{{{labels}}}": bypassed}
        return {name: values for name, values in named.items() if values}

    return series


def test_only_a_csimux_that_stops_answering_is_unreachable(tmp_path, target):
    series = target(1, "1x20 0x200", "1x20 stale") | target(2, "1x220", "1x220") | target(3, "1x20 0x200")
    check_firing(tmp_path, "Unreachable", series, {"20m": 0, "25m": 1, "200m": 1})


def test_being_bypassed_fires_for_each_front(tmp_path, target):
    series = target(1, "1x40", "1x40", "0x20 1x10 0x10") | target(2, "1x40", "1x40", "0x40")
    check_firing(tmp_path, "Bypassed", series, {"20m": 0, "30m": 1, "35m": 0})


def test_csimux_has_vanished_when_its_pods_are_replaced_by_ones_without_it(tmp_path, target):
    series = (target(1, "1x20 stale", "1x20 stale") | target(2, "1x20 stale", "1x20 stale") |
              target(3, "_x20 1x200") | target(4, "1x220", "1x220", namespace="other") |
              target(5, "_x201 1x20", "_x201 1x20"))
    check_firing(tmp_path, "Vanished", series, {"20m": 0, "35m": 1, "200m": 1, "205m": 0})


@pytest.mark.parametrize("alert", ["Vanished", "Unreachable"])
def test_a_rollout_with_a_gap_fires_nothing(tmp_path, target, alert):
    series = target(1, "1x20 stale", "1x20 stale") | target(2, "_x24 0 1x40", "_x25 1x40")
    check_firing(tmp_path, alert, series, {f"{minute}m": 0 for minute in range(20, 60, 2)})


def test_alert_rules_name_real_metrics(start, replica, pki, tmp_path):
    replica(tmp_path / "replica.sock")
    csimux = start(BUILD / "csimux", "--log-format=json", "--health-listen=127.0.0.1:0",
                   f"--listen={tmp_path}/csi.sock", "--listen=tls://127.0.0.1:0", f"--backend={tmp_path}/replica.sock",
                   f"--tls-cert={pki}/front.crt", f"--tls-key={pki}/front.key", f"--tls-ca={pki}/ca.crt")
    health, *_ = await_log(csimux, "health listening", "listening", "replica live")
    grpcurl(unix(tmp_path / "csi.sock"), "Controller/ControllerPublishVolume", volume_id="vol", node_id="node")
    metrics = get_text(f"http://{health['address']}/metrics")

    used = set(re.findall(r"csimux_\w+", (EXAMPLES / "alerts.yml").read_text()))
    assert used and used <= set(re.findall(r"^(?:# TYPE )?(csimux_\w+)", metrics, re.MULTILINE))
    for label in ['method="ControllerPublishVolume"', 'code="OK"', 'state="live"']:
        assert label in metrics
