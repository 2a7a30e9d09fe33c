import pytest

from tests.store.bench import Bench


@pytest.fixture(scope="module")
def shared_bench(tmp_path_factory):
    made = Bench(tmp_path_factory.mktemp("home"))
    yield made
    made.store.close()


@pytest.fixture
def bench(shared_bench):
    """Each test works in one transaction that is rolled back, since making a store is slow."""
    shared_bench.store.execute("BEGIN IMMEDIATE")
    shared_bench.reload()
    yield shared_bench
    shared_bench.store.execute("ROLLBACK")
