"""Each test has a cluster of its own, so each runs in a pytest of its own: see kubernetes.mk."""
import os
import re

import pytest
from harness.system import BUILD
from rig.cluster import Cluster


@pytest.fixture
def family():
    return "IPv4"


@pytest.fixture
def driver():
    """Which of tests/inject/controllers the provider is for."""
    return "ebs"


@pytest.fixture
def cluster(request, family, driver):
    os.umask(0o022)  # containers do not run as root
    name = re.sub(r"\W+", "-", request.node.name).strip("-")
    with Cluster(BUILD / "kubernetes-logs" / name, family, driver) as made:
        made.start()
        yield made
        assert not made.errors, made.errors[0]
