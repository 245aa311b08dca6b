"""What inject makes of a Nomad job. job.json is Nomad 1.11's output, and tests/nomad runs the result."""
import json

import pytest
from injector import HERE, IMAGE, attempt, inject, refusal

JOB = (HERE / "job.json").read_text()


def group_of(job):
    return job["Job"]["TaskGroups"][0]


def tasks(text):
    return {each["Name"]: each for each in group_of(json.loads(text))["Tasks"]}


def edited(group=(), **plugin):
    job = json.loads(JOB)
    group_of(job)["Tasks"][0].update(plugin)
    group_of(job).update(group)
    return json.dumps(job)


def test_csimux_becomes_the_plugin():
    before, after = tasks(JOB)["plugin"], tasks(inject(JOB, IMAGE, "--", "--repair=cluster"))
    assert (after["csimux"]["CSIPluginConfig"], after["plugin"]["CSIPluginConfig"]) == (before["CSIPluginConfig"], None)
    assert after["plugin"]["Config"]["args"] == [
        "controller", "--endpoint=unix:/${NOMAD_ALLOC_DIR}/drv.sock", "--notes=/var/csi/csi.sock"]
    assert after["plugin"]["Env"] == {"CSI_ENDPOINT": "unix://${NOMAD_ALLOC_DIR}/drv.sock"}
    assert after["plugin"]["Templates"] == before["Templates"] and "Templates" not in after["csimux"]
    assert {"--backend=unix://${NOMAD_ALLOC_DIR}/drv.sock", "--plugin-id=aws-ebs", "--repair=cluster"} <= set(
        after["csimux"]["Config"]["args"])


@pytest.mark.parametrize("text", [
    JOB, edited(Env={"CSI_ENDPOINT": "unix:///csi/csi.sock", "A": "b"}, Leader=True, KillTimeout=9),
    edited({"Networks": [{"Mode": "bridge", "DynamicPorts": [{"Label": "own"}]}], "Update": {"MinHealthyTime": 1},
            "Services": [{"Name": "own", "Provider": "consul"}]}),
    edited({"Networks": [{"ReservedPorts": []}]}), json.dumps(json.loads(JOB)["Job"])], ids=range(5))
def test_twice_is_once_and_removal_is_exact(text):
    once = inject(text, IMAGE)
    assert inject(once, IMAGE) == once != text
    assert json.loads(inject(once, "--remove")) == json.loads(text)


def test_removal_keeps_what_has_changed_since():
    changed = json.loads(inject(JOB, IMAGE))
    group_of(changed)["Tasks"][0]["Config"]["args"].append("--new")
    group_of(changed)["Constraints"] = [{"LTarget": "${attr.nomad.service_discovery}"}, {"LTarget": "own"}]
    assert group_of(json.loads(inject(json.dumps(changed), "--remove")))["Constraints"] == [{"LTarget": "own"}]
    assert tasks(inject(json.dumps(changed), "--remove"))["plugin"]["Config"]["args"] == [
        *tasks(JOB)["plugin"]["Config"]["args"], "--new"]


def test_services_keep_the_groups_provider():
    after = tasks(inject(edited({"Services": [{"Name": "own", "Provider": "consul"}]}), IMAGE))
    assert {each["Provider"] for name in ("plugin", "csimux") for each in after[name]["Services"]} == {"consul"}


@pytest.mark.parametrize("of_job, expected", [({}, 45), ({"MinHealthyTime": 120}, None), ({"HealthyDeadline": 30}, None)])
def test_an_update_is_only_ever_slowed(of_job, expected):
    job = json.loads(edited({"Update": None}))
    job["Job"]["Update"] = {key: seconds * 10**9 for key, seconds in of_job.items()}
    assert group_of(json.loads(inject(json.dumps(job), IMAGE)))["Update"] == (
        expected and {"MinHealthyTime": expected * 10**9})


def test_a_task_that_does_not_name_its_socket_gets_a_warning():
    assert "must take that from" in attempt(edited(Config={"image": "driver"}), IMAGE).stderr
    assert "must take that from" not in attempt(JOB, IMAGE).stderr


def test_a_job_from_powershell():
    assert json.loads(inject(JOB.replace("\n", "\r\n").encode("utf-16"), IMAGE)) == json.loads(inject(JOB, IMAGE))


def test_a_lone_controller_gets_a_warning():
    assert "run two" in attempt(edited({"Count": 1}), IMAGE).stderr and "run two" not in attempt(JOB, IMAGE).stderr


@pytest.mark.parametrize("text, words, cause", [
    (edited(CSIPluginConfig={"Type": "monolith"}), [IMAGE], "plugin also serves node calls"),
    (edited(CSIPluginConfig={"Type": "node"}), [IMAGE], "found no CSI controller"),
    (edited(Templates=[{"DestPath": "run.sh", "EmbeddedTmpl": "-e unix:///csi/csi.sock"}]), [IMAGE], "run.sh names the socket"),
    (edited(Env={"CSI_ENDPOINT": "unix:///elsewhere"}), [IMAGE], "not in the plugin's mount_dir"),
    (edited(Driver="qemu"), [IMAGE], "inject knows docker"), (edited(Driver="exec"), [IMAGE], "give --program"),
    (edited(Name="csimux"), [IMAGE], "that inject did not add"), (JOB, [], "with --image"),
    (edited(Config={"args": ["--endpoint=${FOLDER}/csi.sock"]}), [IMAGE], "write unix:///csi/csi.sock"),
    (JOB, [IMAGE, "--full"], "are for Kubernetes"), (JOB, [IMAGE, "--", "--nope"], "unknown flag")], ids=range(11))
def test_refusals(text, words, cause):
    assert cause in refusal(text, *words)
