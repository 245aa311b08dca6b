import pytest
from harness.fake_stores import FAKE_STORES, FakeKubernetes, FakeNomad
from harness.fleet import Fleet


@pytest.fixture
def nomad(world):
    return FakeNomad(world)


@pytest.fixture
def kubernetes(world):
    return FakeKubernetes(world)


@pytest.fixture(params=FAKE_STORES)
def store(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def fleet(world, store):
    return Fleet(world, store)
