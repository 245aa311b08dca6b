"""Each rule of layers.py can fail, and passes what is allowed."""
import itertools
import subprocess
import sys
from pathlib import Path

import pytest

ORDER = "base wire net config store core report cli".split()


@pytest.fixture
def check(tmp_path):
    """Writes files, each given as the headers that it includes, and returns the complaints."""
    def check(files):
        for name, headers in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text("".join(f"#include {header}\n" for header in headers))
        done = subprocess.run([sys.executable, Path(__file__).with_name("layers.py"), tmp_path],
                              capture_output=True, text=True)
        assert done.returncode == (1 if done.stderr else 0)
        return done.stderr.splitlines()

    return check


def modules(*edges):
    """Modules of core/ with one-letter names. The edge "ab" makes a.c include b.h."""
    files = {f"proxy/core/{name}.{end}": [] for name in "".join(edges) for end in "ch"}
    for user, used in edges:
        files[f"proxy/core/{user}.c"].append(f'"proxy/core/{used}.h"')
    return files


def test_a_layer_may_include_itself_those_below_and_the_router(check):
    assert check({f"proxy/{name}/x.h": ["<stdio.h>", '"routing/router.h"',
                                        *(f'"proxy/{lower}/x.h"' for lower in ORDER[:height + 1])]
                  for height, name in enumerate(ORDER)}) == []


@pytest.mark.parametrize("lower, upper", itertools.pairwise(ORDER))
def test_an_include_may_not_point_up(check, lower, upper):
    assert check({f"proxy/{lower}/deep/x.h": ["<stdio.h>", f'"proxy/{upper}/y.h"']}) == [
        f"proxy/{lower}/deep/x.h:2: includes proxy/{upper}/y.h: {upper}/ is a layer above {lower}/"]


@pytest.mark.parametrize("spelling", ['"../cli/y.h"', "<proxy/cli/y.h>", '"./proxy/cli/y.h"'])
def test_another_spelling_hides_nothing(check, spelling):
    [complaint] = check({"proxy/base/x.h": [spelling], "proxy/cli/y.h": []})
    assert "cli/ is a layer above base/" in complaint


def test_routing_may_not_include_proxy(check):
    [complaint] = check({"routing/x.c": ['"proxy/base/y.h"'], "proxy/base/y.h": []})
    assert complaint.startswith("routing/x.c:1:")


@pytest.mark.parametrize("outsider", ["proxy/core/x.h", "tests/unit/x.c", "bench/load/x.c"])
def test_the_routers_internals_are_its_own(check, outsider):
    private = ['"routing/internal.h"']
    [complaint] = check({outsider: private, "routing/x.c": private, "proxy/base/y.h": []})
    assert complaint.startswith(f"{outsider}:1: includes routing/internal.h")


def test_circles_of_three_pass_even_when_one_leads_to_another(check):
    assert check(modules("ab", "bc", "ca", "cd", "de", "ef", "fd")) == []


@pytest.mark.parametrize("edges", ["ab bc cd da de", "ab ba bc cb cd dc ea"], ids=["ring", "pairs"])
def test_a_circle_of_four_fails(check, edges):
    [complaint] = check(modules(*edges.split()))
    assert complaint.endswith(": proxy/core/a, proxy/core/b, proxy/core/c, proxy/core/d")


def test_a_headers_includes_count_towards_a_circle(check):
    [complaint] = check({**modules("ab", "bc", "cd"), "proxy/core/d.h": ['"a.h"']})
    assert complaint.startswith("4 modules")


def test_every_source_but_main_needs_a_header(check):
    assert check({"proxy/cli/main.c": [], "proxy/cli/serve.c": [], "proxy/net/serve.h": []}) == [
        "proxy/cli/serve.c: has no header of its own"]


@pytest.mark.parametrize("stray", ["proxy/x.h", "proxy/misc/x.h"])
def test_a_file_must_be_in_a_layer(check, stray):
    [complaint] = check({stray: []})
    assert complaint.startswith(f"{stray}: is in none of the layers")


def test_an_empty_tree_is_no_pass(check):
    [complaint] = check({})
    assert "no proxy/" in complaint
