import pytest

from tests.faults.soak import soak


@pytest.mark.slow
def test_a_short_soak(project):
    windows, _ = soak(project, kills=25, seed=1)
    assert windows >= 150
