"""The flags of a csimux program, as its --help lists them."""
import re
from typing import NamedTuple

from .programs import run

LINE = re.compile(r"^  --(?P<name>[\w-]+)(?: (?P<placeholder>\S+?)(?:\.\.\.)?)? .*?"
                  r"(?:\((?:default:? )?(?P<default>[^()]*)\))?$", re.MULTILINE)


class Flag(NamedTuple):
    placeholder: str | None
    default: str | None


def flags_of(binary):
    flags = {line["name"]: Flag(line["placeholder"], line["default"])
             for line in LINE.finditer(run(binary, "--help"))}
    assert flags["listen"].placeholder and flags["hold-timeout"].default, "--help was misread"
    return flags


def variable(flag):
    return "CSIMUX_" + flag.upper().replace("-", "_")
