"""What plain `make` rebuilds, and what it says on a machine that lacks something."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness.programs import run
from harness.system import ROOT, tool

PACKAGES = {"libevent_core": "libevent-dev", "libnghttp2": "libnghttp2-dev",
            "libprotobuf-c": "libprotobuf-c-dev", "openssl": "libssl-dev",
            "jansson": "libjansson-dev", "libcares": "libc-ares-dev",
            "libutf8proc": "libutf8proc-dev"}
SETTINGS = {"CC": "cc", "CFLAGS": "-O0", "CPPFLAGS": "", "LDFLAGS": ""}


@pytest.fixture
def make(tmp_path):
    """Runs make in a copy of the sources, free of the settings of the make that runs the tests."""
    tree = tmp_path / "tree"
    shutil.copytree(ROOT, tree, ignore=shutil.ignore_patterns(".git", "build", "__pycache__"))

    def make(*words, **environment):
        return subprocess.run([tool("make"), "-j2", *words], cwd=tree, capture_output=True,
                              text=True, timeout=300,
                              env={"PATH": os.environ["PATH"], **SETTINGS, **environment})

    make.build = tree / "build"
    return make


def built(make, *words):
    """The objects and programs that a successful make wrote."""
    done = make(*words)
    assert done.returncode == 0, done.stderr
    return set(re.findall(r" -o (\S+)", done.stdout))


def named_as_missing(done):
    assert (done.returncode, done.stdout) == (2, ""), "make should stop before it runs anything"
    return re.fullmatch(r".*Debian packages.*: (.*)\.  Stop\.\n", done.stderr)[1].split()


def links_to_all_but(unwanted, directories, place):
    place.mkdir()
    for directory in directories:
        for file in Path(directory).glob("*"):
            if file.name not in unwanted and not (place / file.name).is_symlink():
                (place / file.name).symlink_to(file)
    return str(place)


def path_without(tmp_path, *programs):
    return links_to_all_but(programs, os.get_exec_path(), tmp_path / "bin")


def test_a_changed_setting_rebuilds_everything_and_no_change_nothing(make):
    everything, changes = built(make), []
    assert {"build/csimux", "build/routing/router.o", "build/proto/fields.pb-c.o"} <= everything
    assert built(make) == set()
    for change in ["CFLAGS=-O0 -g", "CPPFLAGS=-DNOTE='\"a, #b\"'", "LDFLAGS=-Wl,-O1", "CC=gcc"]:
        changes.append(change)
        assert built(make, *changes) == everything, change
        assert built(make, *changes) == set(), change


@pytest.mark.parametrize("module", PACKAGES)
def test_a_missing_library_is_named(make, tmp_path, module):
    directories = run("pkg-config", "--variable=pc_path", "pkg-config").strip().split(":")
    others = links_to_all_but([f"{module}.pc"], directories, tmp_path / "modules")
    assert named_as_missing(make(PKG_CONFIG_LIBDIR=others)) == [PACKAGES[module]]


@pytest.mark.parametrize("goal", [[], ["install"]])
@pytest.mark.parametrize("program, package", [
    ("pkg-config", "pkg-config"), ("protoc-c", "protobuf-c-compiler"), ("cc", "gcc")])
def test_a_missing_program_is_named(make, tmp_path, goal, program, package):
    done = make(*goal, f"DESTDIR={tmp_path}/stage", PATH=path_without(tmp_path, program))
    assert named_as_missing(done) == [package]


@pytest.mark.parametrize("header, package", [
    ("uthash.h", "uthash-dev"), ("http_parser.h", "libhttp-parser-dev")])
def test_a_missing_header_is_named(make, tmp_path, header, package):
    (tmp_path / "root/usr").mkdir(parents=True)
    links_to_all_but([header], ["/usr/include"], tmp_path / "root/usr/include")
    assert named_as_missing(make(f"CPPFLAGS=--sysroot={tmp_path}/root")) == [package]


def test_a_bad_flag_is_not_blamed_on_a_package(make):
    done = make("CFLAGS=--no-such-flag")
    assert done.returncode == 2
    assert "--no-such-flag" in done.stderr and "Debian" not in done.stderr


def test_a_bare_machine_can_clean_and_fetch(make, tmp_path):
    bare = path_without(tmp_path, "cc", "gcc", "pkg-config", "protoc-c")
    make.build.mkdir()
    done = make("clean", PATH=bare)
    assert (done.returncode, done.stderr, make.build.exists()) == (0, "", False)
    for goal in "demo", "test", "lint", "deb", "static":
        asked_for = make("-s", goal, "NEED=echo", PATH=bare).stdout.splitlines()[0].split()
        assert {"gcc", "pkg-config", "protobuf-c-compiler", "uthash-dev",
                *PACKAGES.values()} <= set(asked_for)


def test_the_tools_link_only_what_they_use(make):
    commands = make("--dry-run", "tools").stdout
    links = re.findall(r".* -o build/csi-(?:sim|load) .*", commands)
    assert len(links) == 2
    assert not re.search("jansson|cares|event_extra", "".join(links))


def test_the_guide_lists_the_packages_that_the_build_needs(make):
    needed = make("-s", "--eval=show:; @echo $(BUILD_PACKAGES)", "show").stdout.split()
    listed = re.search(r"apt-get install (.*?)```", (ROOT / "docs/install.md").read_text(), re.S)
    assert set(listed[1].split()) - {"\\", "make"} == set(needed)
