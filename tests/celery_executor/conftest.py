import pytest

from tests.cluster import Cluster


@pytest.fixture
def cluster(project):
    made = Cluster(project, lease=4)
    yield made
    made.close()
