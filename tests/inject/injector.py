"""Runs `csimux inject`, and reads what it writes with another YAML library."""
import subprocess
from pathlib import Path

import yaml
from harness.mux import SANITIZED, assert_no_sanitizer_report, environment

HERE = Path(__file__).parent
DRIVERS = {"ebs": "ebs-plugin", "azure": "azuredisk", "gce": "gce-pd-driver", "digitalocean": "csi-do-plugin",
           "hetzner": "hcloud-csi-driver"}
IMAGE = "--image=example.com/csimux:1"


def outline(name):
    return (HERE / f"controllers/{name}.yaml").read_text()


def attempt(text, *words):
    done = subprocess.run([SANITIZED, "inject", *words], input=text if isinstance(text, bytes) else text.encode(),
                          env=environment(), capture_output=True, timeout=120)
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert_no_sanitizer_report(done.stderr)
    return done


def inject(text, *words):
    done = attempt(text, *words)
    assert done.returncode == 0, done.stderr
    return done.stdout


def refusal(text, *words):
    done = attempt(text, *words)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1), done.stderr
    return done.stderr


def load(text):
    return [each for each in yaml.safe_load_all(text) if each is not None]


def workload(objects):
    [found] = [each for each in objects if each["kind"] in ("Deployment", "StatefulSet")]
    return found


def pod(objects):
    return workload(objects)["spec"]["template"]["spec"]


def containers(objects):
    return {each["name"]: each for each in pod(objects)["containers"]}


def edited(name, edit):
    """`edit` gets the pod and its containers by name."""
    objects = load(outline(name))
    edit(pod(objects), containers(objects))
    return yaml.safe_dump_all(objects)
