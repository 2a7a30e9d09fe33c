import pytest

from tests.alerts.webhook import Webhook
from tests.simulation.world import World


@pytest.fixture
def world(tmp_path):
    made = World(tmp_path, workers=8)
    yield made
    made.close()


@pytest.fixture
def webhook():
    with Webhook() as server:
        yield server
        server.may_answer.set()
        server.shutdown()
