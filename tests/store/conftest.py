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


@pytest.fixture
def cluster(store):
    """The volume `data` is `vol` to the driver, and the nodes `old` and `new` are `i-1` and `i-2`."""
    store.add_node("old", "i-1")
    store.add_node("new", "i-2")
    store.add_volume("data", "vol")
    return store
