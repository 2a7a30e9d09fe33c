"""After a faulty deploy and its fix, one clear gives a fresh computation and runs nothing needlessly."""

import pytest

from dagctl.queries.versions import BuiltSince
from tests.simulation.linked.deploys import DeployHistory


def redone(tmp_path):
    histories = [DeployHistory(seed, tmp_path / str(seed)) for seed in range(6)]
    for history in histories:
        history.play()
    return [history.redone for history in histories]


def test_one_clear_redoes_what_a_bug_built(tmp_path):
    assert sum(map(bool, redone(tmp_path))) >= 3


@pytest.mark.parametrize(("name", "broken"), [("_paths_named", set()), ("cells", {})])
def test_a_clear_that_does_too_much_or_too_little_is_caught(tmp_path, monkeypatch, name, broken):
    monkeypatch.setattr(BuiltSince, name, lambda *_: broken)
    with pytest.raises(AssertionError, match=r"needlessly|is owed"):
        redone(tmp_path)
