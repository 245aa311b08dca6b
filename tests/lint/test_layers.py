"""Each rule of layers.py can fail, and passes what is allowed."""
import itertools
import re
import subprocess
import sys
from pathlib import Path

import pytest

ORDER = "base wire net config store/state store/orchestrator store/audit core report cli".split()
ROOMS = "base replicas ledger calls repair".split()


@pytest.fixture
def check(tmp_path):
    """Writes files, each given as the headers that it includes, and returns the complaints.
    `calls` gives, for a source, the sources that its object calls."""
    def build(name, called):
        own, *others = (re.sub(r"\W", "_", each) for each in [name, *called])
        text = "".join(f"void {other}(void);" for other in others)
        text += f"void {own}(void) {{ {''.join(f'{other}();' for other in others)} }}"
        target = (tmp_path / "build" / name).with_suffix(".o")
        target.parent.mkdir(parents=True, exist_ok=True)
        subprocess.run(["cc", "-c", "-xc", "-o", target, "-"], input=text, text=True, check=True)

    def check(files, calls=None):
        if calls is None:
            calls = {name: [] for name in files if name.endswith(".c")}
        for name, called in calls.items():
            build(name, called)
        for name, headers in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text("".join(f"#include {header}\n" for header in headers))
        done = subprocess.run([sys.executable, Path(__file__).with_name("layers.py"), tmp_path,
                               tmp_path / "build"], capture_output=True, text=True)
        assert done.returncode == (1 if done.stderr else 0)
        return done.stderr.splitlines()

    return check


@pytest.fixture
def check_routing(check):
    return lambda files: check({**files, "proxy/base/y.h": []})


@pytest.fixture
def check_calls(check):
    """No source includes anything."""
    return lambda calls: check({"proxy/base/y.h": [], **{
        name[:-1] + end: [] for name in calls for end in "ch"}}, calls)


def ring(*names):
    return {name: [called] for name, called in itertools.pairwise([*names, names[0]])}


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
    above, below = next(pair for pair in zip(upper.split("/"), lower.split("/"))
                        if pair[0] != pair[1])
    assert check({f"proxy/{lower}/deep/x.h": ["<stdio.h>", f'"proxy/{upper}/y.h"']}) == [
        f"proxy/{lower}/deep/x.h:2: includes proxy/{upper}/y.h: {above}/ is a layer above {below}/"]


@pytest.mark.parametrize("spelling", ['"../cli/y.h"', "<proxy/cli/y.h>", '"./proxy/cli/y.h"'])
def test_another_spelling_hides_nothing(check, spelling):
    [complaint] = check({"proxy/base/x.h": [spelling], "proxy/cli/y.h": []})
    assert "cli/ is a layer above base/" in complaint


def test_routing_may_not_include_proxy(check):
    [complaint] = check({"routing/x.c": ['"proxy/base/y.h"'], "proxy/base/y.h": []})
    assert complaint.startswith("routing/x.c:1:")


def test_a_room_may_include_its_own_private_header_and_the_public_ones_below(check_routing):
    public = [f'"routing/{room}/x.h"' for room in ROOMS]
    assert check_routing({
        **{f"routing/{room}/x.c": [f'"routing/{room}/private.h"', *public[:height + 1]]
           for height, room in enumerate(ROOMS)},
        "routing/router.c": public, "proxy/core/x.h": public,
        "routing/ledger/y.c": ['"routing/ledger/record.h"'],
        "tests/unit/x.c": ['"routing/ledger/record.h"']}) == []


@pytest.mark.parametrize("lower, upper", itertools.pairwise(ROOMS))
def test_a_room_may_not_include_a_later_one(check_routing, lower, upper):
    [complaint] = check_routing({f"routing/{lower}/x.c": [f'"routing/{upper}/y.h"']})
    assert complaint.endswith(f"{upper}/ is a layer above {lower}/")


def test_a_room_may_not_include_the_top_of_routing(check_routing):
    [complaint] = check_routing({"routing/repair/x.c": ['"routing/router.h"']})
    assert complaint.endswith("the top of routing/ is a layer above repair/")


@pytest.mark.parametrize("outsider, header", [
    *itertools.product(["routing/calls/x.c", "routing/x.c", "proxy/core/x.h", "bench/load/x.c"],
                       ["private.h", "record.h"]), ("tests/unit/x.c", "private.h")])
def test_a_rooms_private_headers_are_its_own(check_routing, outsider, header):
    assert check_routing({outsider: [f'"routing/ledger/{header}"']}) == [
        f"{outsider}:1: includes routing/ledger/{header}: it is private to routing/ledger/"]


@pytest.mark.parametrize("folder", ["routing", "routing/calls", "proxy/core"])
def test_six_files_may_call_each_other_in_a_circle_and_seven_may_not(check_calls, folder):
    names = [f"{folder}/{letter}.c" for letter in "abcdefg"]
    assert check_calls(ring(*names[:6]) | {names[6]: [names[0]]}) == []
    [complaint] = check_calls(ring(*names))
    assert complaint.startswith("7 files call") and complaint.endswith(", ".join(names))


@pytest.mark.parametrize("one, other", [
    ("routing/calls/a.c", "routing/ledger/b.c"), ("routing/a.c", "routing/calls/b.c"),
    ("proxy/core/a.c", "proxy/core/clients/b.c"), ("proxy/core/a.c", "routing/b.c")])
def test_no_circle_of_calls_may_cross_folders(check_calls, one, other):
    assert check_calls({one: [other], other: []}) == []
    [complaint] = check_calls(ring(one, other))
    assert complaint.startswith("2 files call each other in a circle across folders")


def test_an_object_whose_source_has_gone_is_ignored(check):
    assert check({"proxy/cli/main.c": []}, ring("proxy/cli/main.c", "proxy/net/gone.c")) == []


def test_a_source_without_an_object_is_no_pass(check):
    [complaint] = check({"proxy/cli/main.c": []}, calls={})
    assert complaint.endswith("main.o has not been built")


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


@pytest.mark.parametrize("stray", ["proxy/x.h", "proxy/misc/x.h", "proxy/store/x.h",
                                   "proxy/store/misc/x.h", "routing/misc/x.h"])
def test_a_file_must_be_in_a_layer(check_routing, stray):
    [complaint] = check_routing({stray: []})
    assert complaint.startswith(f"{stray}: is in none of the layers")


def test_an_empty_tree_is_no_pass(check):
    [complaint] = check({})
    assert "no proxy/" in complaint
