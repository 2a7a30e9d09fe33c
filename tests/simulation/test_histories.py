"""A few of the random histories, and proof that their checks can fail. `__main__.py` plays thousands."""

import pytest

from dagctl.core.rules import deadlock, runs, staleness, wait_rules
from tests.simulation.history import History

# Each of these once found a fault.
REGRESSIONS = [53, 96, 196, 197, 235, 399, 963, 985]


@pytest.mark.parametrize("seed", [*range(30), *REGRESSIONS])
def test_history(seed, tmp_path):
    History(seed, tmp_path).play(steps=80)


def without_depends_on_past(monkeypatch):
    kept = [rule for rule in wait_rules.WAIT_RULES if rule is not wait_rules.depends_on_past]
    monkeypatch.setattr(wait_rules.objections, "__defaults__", (kept,))


@pytest.mark.parametrize(
    ("sabotage", "complaint"),
    [
        (without_depends_on_past, "started against a rule"),
        (lambda patch: patch.setattr(runs, "start_objection", lambda *_: None), "max_active_runs|backfill"),
        (lambda patch: patch.setattr(deadlock, "swap", lambda *_: None), "wait on each other"),
        (lambda patch: patch.setattr(staleness, "built_on", lambda *_: ()), "read old data"),
    ],
)
def test_a_broken_rule_is_caught(sabotage, complaint, monkeypatch, tmp_path):
    sabotage(monkeypatch)
    with pytest.raises(AssertionError, match=complaint):
        for seed in range(100):
            History(seed, tmp_path / str(seed)).play(steps=80)
