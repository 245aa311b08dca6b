"""The program is the source of each flag and default. These hold the manual's copies to it."""
import re

import pytest
from harness.flags import flags_of
from harness.system import BUILD, ROOT
from test_manual import PAGES


@pytest.fixture(scope="module")
def defaults():
    return {name: flag.default or "" for name, flag in flags_of(BUILD / "csimux").items()}


def in_the_reference():
    """From each table that has a Flag and a Default column."""
    found, headings = [], []
    for line in (ROOT / "docs/reference.md").read_text().splitlines():
        cells = [cell.strip() for cell in re.split(r"(?<!\\)\|", line.replace("`", ""))[1:-1]]
        if not cells or not headings:
            headings = cells
            continue
        row = dict(zip(headings, cells))
        if "Default" in row and (flag := re.match(r"--(\w[\w-]*)", row.get("Flag", ""))):
            found.append((flag[1], row["Default"]))
    return found


def in_the_man_page():
    options = (ROOT / "docs/csimux.1").read_text().split(".SH OPTIONS")[1].split("\n.SH")[0]
    return [(re.search(r"--([\w-]+)", entry)[1],
             "".join(re.findall(r"^Default: (.*)\.$", entry, re.MULTILINE)))
            for entry in options.replace(r"\-", "-").split(".TP\n")[1:]]


@pytest.mark.parametrize("documented", [in_the_reference, in_the_man_page])
def test_each_flag_is_documented_once_with_its_default(defaults, documented):
    assert sorted(documented()) == sorted(defaults.items())


def test_a_default_quoted_in_passing_is_right(defaults):
    """Prose gives one as `--hold-timeout` (30s)."""
    quoted = [(page.name, *copy) for page in PAGES
              for copy in re.findall(r"`--([\w-]+)`\s+\((\d[^)]*)\)", page.read_text())]
    assert quoted
    assert [copy for copy in quoted if defaults.get(copy[1]) != copy[2]] == []
