import re
from pathlib import Path

import pytest
from harness.mux import SANITIZED
from harness.system import ROOT

RELEASES = re.findall(r"^[0-9a-f]+", Path(__file__).with_name("releases").read_text(), re.MULTILINE)
assert RELEASES, "tests/compat/releases names no commit"


@pytest.fixture(params=RELEASES)
def released(request):
    binary = ROOT / f"build/releases/{request.param}/build/csimux"
    assert binary.exists(), "`make test-compat` builds the releases"
    return binary


@pytest.fixture
def today():
    return SANITIZED


@pytest.fixture(params=["released-then-today", "today-then-released"])
def pair(request, released, today):
    """Both programs, in each order."""
    return (released, today) if request.param == "released-then-today" else (today, released)
