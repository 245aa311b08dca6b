"""Runs csi-load and reads its report."""

import json
from dataclasses import dataclass

from .rig import Argument, Failure, Rig, program


@dataclass(frozen=True)
class Report:
    calls: int
    failed: int
    failures: str
    seconds: float
    longest_ms: float
    cpu_us_per_call: float

    def checked(self) -> "Report":
        if self.failed or not self.calls:
            raise Failure(f"{self.failed} of {self.calls} calls failed: {self.failures}")
        return self


class Load:
    def __init__(
        self,
        rig: Rig,
        endpoint: str,
        workload: str,
        volumes: int,
        nodes: tuple[str, ...] = ("node-1",),
        copies: int = 1,
        **flags: Argument,
    ) -> None:
        """Lists each volume `copies` times. Other keywords are flags: warm_up is --warm-up.

        A flag that takes no value is given as True or False."""
        names = rig.directory / f"volumes-{volumes}-{copies}"
        if not names.exists():
            names.write_text("".join(f"vol-{n:017x}\n" for n in range(volumes)) * copies)
        command = [program("csi-load"), workload, "--json", "--quiet", f"--endpoint={endpoint}"]
        command += [f"--volumes-file={names}", *(f"--node={node}" for node in nodes)]
        command += [
            f"--{flag.replace('_', '-')}" + ("" if value is True else f"={value}")
            for flag, value in flags.items()
            if value is not False
        ]
        self.process = rig.start("load", command)

    def finish(self) -> Report:
        output, _ = self.process.handle.communicate()
        if not output:
            raise Failure(self.process.last_words() or "csi-load died")
        report = json.loads(output)
        return Report(
            calls=report["calls"],
            failed=report["failed"],
            failures="; ".join(
                f"{failure['calls']} {status} ({failure['first_message']})"
                for status, failure in report["failures"].items()
            ),
            seconds=report["seconds"],
            longest_ms=report["latency_us"]["max"] / 1000,
            cpu_us_per_call=report.get("cpu_us_per_call", 0),
        )
