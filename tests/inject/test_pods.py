"""What inject makes of a controller's pod. tests/kubernetes runs the result."""
import os
import re

import pytest
import yaml
from injector import DRIVERS, HERE, IMAGE, attempt, containers, edited, inject, load, outline, pod, refusal, workload

every_driver = pytest.mark.parametrize("name", DRIVERS)


def place_of(path, container):
    """The volume that a path lies in, and its name there."""
    path = re.sub("^unix:/*", "/", path)
    [found] = [(mount["name"], mount.get("subPath"), os.path.basename(path)) for mount in container["volumeMounts"]
               if os.path.normpath(mount["mountPath"]) == os.path.dirname(path)]
    return found


def socket_of(container):
    words = [*(each.get("value", "") for each in container.get("env", [])), *container.get("args", [])]
    paths = [word.split("=")[-1] for word in words if re.search(r"/(csi.sock|socket)$", word)]
    return place_of(paths[0] if paths else "/run/csi/socket", container)


def flag(container, name):
    return [word.split("=", 1)[1] for word in container["args"] if word.startswith(f"--{name}=")][-1]


def variable(container, name):
    return next(each["value"] for each in container["env"] if each["name"] == name)


@every_driver
def test_csimux_takes_the_sockets_place(name):
    before, after = containers(load(outline(name))), containers(load(inject(outline(name), IMAGE)))
    csimux, driver = after["csimux"], after[DRIVERS[name]]
    assert socket_of(csimux) == socket_of(after["csi-attacher"]) == socket_of(before[DRIVERS[name]])
    assert place_of(flag(csimux, "backend"), csimux) == socket_of(driver) != socket_of(csimux)
    assert place_of(driver["livenessProbe"]["exec"]["command"][3], driver) == socket_of(driver)
    for other in before.keys() - {DRIVERS[name], "liveness-probe"}:
        assert after[other] == before[other]
    if "liveness-probe" in before:
        assert socket_of(after["liveness-probe"]) == socket_of(driver)
    for setting in "image", "args", "env", "readinessProbe", "securityContext", "ports":
        assert driver.get(setting) == before[DRIVERS[name]].get(setting)


@every_driver
@pytest.mark.parametrize("words", [[], ["--full"], ["--", "--repair=cluster", "--ledger", "old"]])
def test_twice_is_once_and_removal_is_exact(name, words):
    text = edited(name, lambda pod, _: pod.update(dnsPolicy="ClusterFirstWithHostNet")) if words else outline(name)
    once = inject(text, IMAGE, *words)
    assert inject(once, IMAGE, *words) == once
    assert load(inject(once, "--remove")) == load(text)
    assert inject(text, "--remove") == text
    assert load(inject(once, "--image=other")) == load(inject(text, "--image=other"))


def test_removal_keeps_what_has_changed_since():
    def upgrade(objects):
        containers(objects)["ebs-plugin"].update(image="example.com/driver:2", args=["--new"])
        pod(objects).setdefault("initContainers", []).append({"name": "mine", "image": "mine"})
        workload(objects)["spec"]["template"]["metadata"].setdefault("annotations", {})["restarted"] = "today"
        pod(objects)["containers"].remove(containers(objects)["liveness-probe"])
        return objects

    changed = yaml.safe_dump_all(upgrade(load(inject(outline("ebs"), IMAGE))))
    assert load(inject(changed, "--remove")) == upgrade(load(outline("ebs")))


def test_version_1_of_the_undo_record_opens():
    [stored] = load(inject((HERE / "version-1.yaml").read_text(), "--remove"))
    assert stored["spec"]["template"] == {"metadata": {"labels": {"app": "old"}, "annotations": None}, "spec": {
        "containers": [
            {"name": "driver", "image": "driver", "volumeMounts": [{"name": "socket", "mountPath": "/run/csi"}],
             "livenessProbe": {"httpGet": {"port": 9808}}},
            {"name": "csi-attacher", "image": "attacher", "volumeMounts": [{"name": "socket", "mountPath": "/run/csi"}]}],
        "volumes": [{"name": "socket", "emptyDir": {}}]}}


@pytest.mark.parametrize("name, check, least_start", [
    ("ebs", ["127.0.0.1:9808", "/healthz", "10s", "60s", "11"], 610),
    ("azure", ["127.0.0.1:29602", "/healthz", "30s", "10s", "6"], 180), ("gce", [], 86400)])
def test_the_charts_own_check_and_start_up_time_are_kept(name, check, least_start):
    driver = containers(load(inject(outline(name), IMAGE)))[DRIVERS[name]]
    assert driver["livenessProbe"]["exec"]["command"][4:] == check
    assert "httpGet" not in driver["livenessProbe"]  # even a null makes Helm 4 keep the old handler
    assert driver["startupProbe"]["periodSeconds"] * driver["startupProbe"]["failureThreshold"] >= least_start


@pytest.mark.parametrize("own, note", [
    ({"livenessProbe": {"exec": {"command": ["check"]}}}, "not plain HTTP"),
    ({"livenessProbe": {"httpGet": {"port": 1, "scheme": "HTTPS"}}}, "not plain HTTP"),
    ({"startupProbe": {"tcpSocket": {"port": 1}}}, ""),
    ({"lifecycle": {"preStop": {"exec": {"command": ["bye"]}}}}, "its own preStop")])
def test_a_probe_or_hook_that_it_cannot_run_stays(own, note):
    done = attempt(edited("ebs", lambda _, named: named["ebs-plugin"].update(own)), IMAGE)
    assert own.items() <= containers(load(done.stdout))["ebs-plugin"].items()
    assert note in done.stderr and bool(note) == bool(done.stderr)


@pytest.mark.parametrize("pods, own, user, added", [
    ({"runAsUser": 1000, "runAsNonRoot": True}, {}, None, None),
    ({"runAsUser": 1000}, {"runAsUser": 7}, 7, None), ({}, {}, 0, ["DAC_OVERRIDE"])])
def test_it_runs_as_the_drivers_user(pods, own, user, added):
    text = edited("ebs", lambda pod, named: (pod.update(securityContext=pods),
                                             named["ebs-plugin"].update(securityContext=own)))
    security = containers(load(inject(text, IMAGE)))["csimux"]["securityContext"]
    assert (security.get("runAsUser"), security["capabilities"].get("add")) == (user, added)


@pytest.mark.parametrize("name, words, address, is_scraped", [
    ("ebs", [], ":9811", True), ("azure", [], "127.0.0.1:9811", False),
    ("azure", ["--", "--health-listen=:7000"], ":7000", True)])
def test_the_health_port(name, words, address, is_scraped):
    objects = load(inject(outline(name), IMAGE, *words))
    csimux, (host, port) = containers(objects)["csimux"], address.split(":")
    assert (variable(csimux, "CSIMUX_HEALTH_LISTEN"), flag(csimux, "status-from")) == (address, "loopback")
    assert csimux["livenessProbe"]["httpGet"] == {"path": "/livez", "port": int(port), **({"host": host} if host else {})}
    annotations = workload(objects)["spec"]["template"]["metadata"]["annotations"]
    assert annotations.get("prometheus.io/port") == (port if is_scraped else None)
    assert "NetworkPolicy" not in [each["kind"] for each in objects]


def test_the_pod_monitor_finds_each_csimux():
    objects = load(inject(outline("ebs"), IMAGE, "--full"))
    [monitor] = load((HERE.parents[1] / "docs/examples/kubernetes/pod-monitor.yaml").read_text())
    [wanted] = monitor["spec"]["selector"]["matchExpressions"]
    assert wanted["key"] in workload(objects)["spec"]["template"]["metadata"]["labels"]
    assert {each["port"] for each in monitor["spec"]["podMetricsEndpoints"]} == {
        port["name"] for each in pod(objects)["containers"] for port in each.get("ports", [])
        if each["name"].startswith("csimux") and variable(each, "CSIMUX_HEALTH_LISTEN") == f":{port['containerPort']}"}


def test_cert_manager_makes_the_secrets_that_the_full_layout_mounts():
    issued = load((HERE.parents[1] / "docs/examples/kubernetes/cert-manager.yaml").read_text())
    assert {each["spec"]["secretName"] for each in issued if "usages" in each["spec"]} == {
        each["secret"]["secretName"] for each in pod(load(inject(outline("ebs"), IMAGE, "--full")))["volumes"]
        if each["name"].endswith("-tls")}


def test_a_port_in_use_is_avoided():
    text = edited("ebs", lambda _, named: named["csi-attacher"].update(ports=[{"containerPort": 9811}]))
    assert variable(containers(load(inject(text, IMAGE)))["csimux"], "CSIMUX_HEALTH_LISTEN") == ":9821"


@pytest.mark.parametrize("attacher", [
    {"args": ["--csi-address", "/csi/csi.sock"]}, {"args": ["--csi-address=/x", "--csi-address=unix:///csi//csi.sock"]},
    {"args": [], "command": ["sh", "-c", "exec /csi-attacher --csi-address=/csi/csi.sock -v 2"]},
    {"name": "attach", "image": "mirror/sig-storage/csi-attacher@sha256:0"}])
def test_ways_to_name_the_socket(attacher):
    text = edited("gce", lambda _, named: named["csi-attacher"].update(attacher))
    assert socket_of(containers(load(inject(text, IMAGE)))["csimux"]) == ("socket-dir", None, "csi.sock")


def test_a_socket_in_a_sub_path():
    def edit(pod, _):
        for mount in (mount for each in pod["containers"] for mount in each.get("volumeMounts", [])):
            mount["subPath"] = "inner"

    after = containers(load(inject(edited("gce", edit), IMAGE)))
    assert socket_of(after["csimux"]) == ("socket-dir", "inner", "csi.sock")
    assert place_of(flag(after["csimux"], "backend"), after["csimux"]) == socket_of(after["gce-pd-driver"])


@every_driver
def test_the_patch_holds_no_copy_of_the_drivers_settings(name):
    patch, objects = inject(outline(name), IMAGE, "--patch"), load(inject(outline(name), IMAGE, "--objects"))
    assert objects == [each for each in load(inject(outline(name), IMAGE))
                       if each not in load(outline(name)) and each["kind"] not in ("Deployment", "StatefulSet")]
    assert set(containers(load(patch))[DRIVERS[name]]) == {
        "name", "volumeMounts", "livenessProbe", "startupProbe", "lifecycle"}
    assert not re.search("driver:1|csi-attacher|replicas|serviceAccountName|csimux/undo", patch)


def test_the_namespace_may_come_from_a_binding_or_a_flag():
    def granted_in(text, *words):
        objects = load(inject(text, IMAGE, "--objects", *words))
        assert not any("namespace" in each["metadata"] for each in objects)
        return {subject["namespace"] for each in objects for subject in each.get("subjects", [])}

    bare = yaml.safe_dump({**workload(load(outline("ebs"))), "metadata": {"name": "c"}})
    binding = "---\nsubjects: [{kind: ServiceAccount, name: ebs-csi-controller-sa, namespace: disks}]\n"
    assert granted_in(bare + binding) == {"disks"} == granted_in(bare, "--namespace=disks")
    assert "give --namespace" in refusal(bare, IMAGE)


@pytest.mark.parametrize("name", ["with.dots", "long" * 20])
def test_any_workloads_name_gives_valid_names(name):
    text = yaml.safe_dump({**workload(load(outline("ebs"))), "metadata": {"name": name, "namespace": "disks"}})
    [service] = [each for each in load(inject(text, IMAGE, "--full")) if each["kind"] == "Service"]
    assert re.fullmatch("[a-z][a-z0-9-]{0,61}[a-z0-9]", service["metadata"]["name"])


def second_driver(pod, named):
    pod["containers"].append({**named["ebs-plugin"], "name": "helper"})


def test_the_driver_can_be_named():
    after = containers(load(inject(edited("ebs", second_driver), IMAGE, "--container=helper")))
    assert socket_of(after["helper"]) != socket_of(after["ebs-plugin"]) == socket_of(after["csimux"])


def test_a_driver_of_two_containers_moves_whole():
    after = containers(load(inject(edited("ebs", second_driver), IMAGE, "--container=ebs-plugin,helper")))
    assert socket_of(after["helper"]) == socket_of(after["ebs-plugin"]) != socket_of(after["csimux"])
    assert ["exec" in after[name]["livenessProbe"] for name in ("ebs-plugin", "helper")] == [True, False]


def test_only_its_own_objects_are_made_anew_and_never_a_ledger_in_use():
    objects = load(inject(outline("ebs"), IMAGE))
    ledger, _ = [each for each in objects if each["kind"] == "ConfigMap"]
    policy = {"kind": "NetworkPolicy", "metadata": ledger["metadata"]}
    assert policy in load(inject(yaml.safe_dump_all([*objects, policy]), IMAGE))
    ledger["data"] = {"csimux-ledger": "2"}
    assert "is a ledger in use" in refusal(yaml.safe_dump_all(objects), IMAGE)


@pytest.mark.parametrize("edit, cause", [
    (second_driver, "ebs-plugin and helper both mount the socket; give --container"),
    (lambda pod, named: pod["containers"].remove(named["ebs-plugin"]), "no container mounts the volume socket-dir"),
    (lambda pod, _: pod.update(volumes=[{"name": "socket-dir", "hostPath": {"path": "/x"}}]), "is not an emptyDir"),
    (lambda _, named: named["csi-provisioner"].update(env=[{"name": "ADDRESS", "valueFrom": {}}]), "dials '$(ADDRESS)'"),
    (lambda _, named: named["volumemodifier"].update(
        args=["--csi-address=/var/lib/csi/sockets/pluginproxy/other.sock"]), "volumemodifier dials another socket"),
    (lambda pod, named: pod.update(initContainers=[{**named["volumemodifier"], "restartPolicy": "Always"}]),
     "uses the socket from initContainers"),
    (lambda pod, _: pod.update(securityContext={"runAsNonRoot": True}), "give the pod or ebs-plugin a runAsUser"),
    (lambda pod, _: pod["containers"].append({"name": "csimux"}), "came from a patch"),
    (lambda pod, named: pod["containers"].append(named["liveness-probe"]), "it repeats a name"),
    (lambda pod, _: pod["volumes"].append({"name": "csimux-state"}), "volumes already has csimux-state")])
def test_a_pod_that_it_cannot_serve(edit, cause):
    assert cause in refusal(edited("ebs", edit), IMAGE)


@pytest.mark.parametrize("name, words, cause", [
    ("hostpath", [IMAGE], "StatefulSet csi-hostpathplugin: this pod also serves node calls"),
    ("ebs", [], "with --image"), ("azure", [IMAGE, "--full"], "set dnsPolicy to ClusterFirstWithHostNet"),
    ("ebs", [IMAGE, "--", "--repair=all"], "after --: --repair 'all'"),
    ("ebs", [IMAGE, "--", "status"], "only flags for serving"),
    ("ebs", [IMAGE, "--", "--listen=/x.sock"], "--listen is inject's to set"),
    ("ebs", [IMAGE, "--", "--health-listen=off"], "the probes need"),
    ("ebs", [IMAGE, "--", "--ledger=other/name"], "a bare NAME")])
def test_refusals(name, words, cause):
    assert cause in refusal(outline(name), *words)


def test_one_refusal_stops_the_whole_stream():
    assert "node calls" in refusal(outline("ebs") + "---\n" + outline("hostpath"), IMAGE)


@pytest.mark.parametrize("words, cause", [(["--repair=off"], "go after --"), (["--remove", "--patch"], "only one of")])
def test_usage_errors(words, cause):
    done = attempt(outline("ebs"), *words)
    assert (done.returncode, done.stdout) == (2, "") and cause in done.stderr
