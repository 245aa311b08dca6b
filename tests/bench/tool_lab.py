"""Runs csi-sim and csi-load around one cloud file."""

import json
import subprocess

import grpc
from harness.system import BUILD

ATTACH = "Controller/ControllerPublishVolume"
DETACH = "Controller/ControllerUnpublishVolume"
Code = grpc.StatusCode


def strings(*values):
    """A protobuf message whose fields 1, 2, ... are these short strings; None skips a field."""
    return b"".join(
        bytes([number << 3 | 2, len(value)]) + value.encode()
        for number, value in enumerate(values, 1)
        if value is not None
    )


class Sim:
    def __init__(self, lab, name, flags):
        self.endpoint = f"unix://{lab.directory}/{name}.sock"
        self.process = lab.start(
            "csi-sim", "--name", name, "--listen", self.endpoint, "--cloud", lab.cloud, *flags
        )
        assert "listens on" in self.process.stderr.readline()
        self.channel = grpc.insecure_channel(self.endpoint)

    def call(self, method, *fields, timeout=20):
        return self.channel.unary_unary(f"/csi.v1.{method}").future(strings(*fields), timeout=timeout)


class Lab:
    def __init__(self, directory):
        self.directory = directory
        self.cloud = directory / "cloud"
        self.processes = []

    def start(self, tool, *flags):
        command = [BUILD / tool, *map(str, flags)]
        pipe = subprocess.PIPE
        self.processes.append(
            subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True)
        )
        return self.processes[-1]

    def run(self, tool, *flags, input=None):
        process = self.start(tool, *flags)
        output, errors = process.communicate(input, timeout=60)
        return process.returncode, output, errors

    def sim(self, name="a", *flags):
        return Sim(self, name, flags)

    def records(self, command):
        return sorted(self.run("csi-sim", command, "--cloud", self.cloud)[1].splitlines())

    def count(self, method):
        rows = [line.split() for line in self.records("calls")]
        return sum(int(count) for _, name, count in rows if name == method.split("/")[1])

    def start_load(self, endpoint, workload, *flags, volumes=1):
        names = self.directory / f"volumes-{volumes}"
        if not names.exists():
            names.write_text("".join(f"v{n}\r\n" for n in range(volumes)))
        common = ["--endpoint", endpoint, "--volumes-file", names, "--node", "n", "--json"]
        return self.start("csi-load", workload, *common, *flags)

    def load(self, *arguments, **keywords):
        return report_of(self.start_load(*arguments, **keywords))


def report_of(load):
    output, errors = load.communicate(timeout=60)
    report = json.loads(output)
    assert load.returncode == (1 if report["failed"] else 0) and "Sanitizer" not in errors, errors
    return report
