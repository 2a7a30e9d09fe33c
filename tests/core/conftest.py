import pytest

from dagctl.store.database import Store
from tests.core.scene import Scene


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("scenes"), {})
    yield store
    store.close()


@pytest.fixture
def scene(empty_store):
    """Each test's rows are rolled back, which is much quicker than a new store."""
    empty_store.db.conn.execute("BEGIN")
    yield Scene(empty_store)
    empty_store.db.conn.rollback()
