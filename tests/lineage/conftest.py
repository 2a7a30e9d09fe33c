import pytest

from tests.simulation.world import World


@pytest.fixture
def world(tmp_path):
    made = World(tmp_path, workers=8)
    yield made
    made.close()
