"""How many parsers are at work at once."""

from unittest.mock import Mock

import pytest

from dagctl.core.settings import Settings
from dagctl.workers import loader


@pytest.mark.parametrize(
    ("cores", "at_work", "added"),
    [
        (1, [], 1),
        (2, ["quick"], 0),
        (1, ["slow"], 0),
        (2, ["slow"], 1),
        (2, ["slow", "slow"], 0),
        (1, ["waiting"] * 5, 1),
        (1, ["stuck"], 1),
        (1, ["stuck", "stuck"], 0),
    ],
)
def test_parsers_that_compute_are_bounded_by_the_cores(monkeypatch, cores, at_work, added):
    monkeypatch.setattr(loader, "_usable_cores", lambda: cores)
    files = loader.FileLoader(Mock(settings=Settings()), Mock(), Mock(), False)
    files._new_parser, files._give = Mock(), Mock()
    files._to_do["builtin"] += ["file.py"] * 40
    for number, kind in enumerate(at_work):
        taken = {"quick": 0.1, "slow": 2, "waiting": 2, "stuck": 10}[kind]
        files._readings[number] = Mock(runtime="builtin", has_taken=float(taken).__gt__)
        files._readings[number].is_waiting.return_value = kind == "waiting"
    files._add_parsers(1)
    assert files._give.call_count == added
