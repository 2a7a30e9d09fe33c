"""A few of the random histories, and proof that their checks can fail. `__main__.py` plays thousands."""

import pytest

from dagctl.core.lineage import staleness
from dagctl.core.model import limits
from dagctl.core.rules import deadlock, decision, forced_states, runs, trigger_rules, wait_rules
from dagctl.scheduler import creation, endings, wakeups
from tests.simulation.history import History

# Each of these once found a fault. A change to the random DAGs or moves gives a seed another history.
REGRESSIONS = [142, 178, 367, 589, 726, 1280]


@pytest.mark.parametrize("seed", [*range(15), *REGRESSIONS])
def test_history(seed, tmp_path):
    History(seed, tmp_path).play()


def replaced(owner, name, result=None):
    return lambda patch: patch.setattr(owner, name, lambda *_, **__: result)


def without_rule(rule):
    kept = [other for other in wait_rules.WAIT_RULES if other is not rule]
    return lambda patch: patch.setattr(wait_rules.objections, "__defaults__", (kept,))


def with_impatient_trigger_rules(patch):
    patch.setattr(trigger_rules.Above, "when_done", lambda above, verdict: verdict)


def with_skips_that_wait_only_after_a_clear(patch):
    may_skip_yet = decision._may_skip_yet
    patch.setattr(
        decision, "_may_skip_yet", lambda cell, *rest: not cell.cleared or may_skip_yet(cell, *rest)
    )


def without_the_limit_for_one_run(patch):
    has_room = limits.Usage.has_room
    patch.setattr(
        limits.Usage,
        "has_room",
        lambda usage, limit, pools: (
            limit.rule == "max_active_tis_per_dagrun" or has_room(usage, limit, pools)
        ),
    )


# Each fault, the complaint that it must draw, and the seed at which the search for that begins.
SABOTAGE = {
    "depends_on_past": (without_rule(wait_rules.depends_on_past), "against a rule: depends_on_past", 1),
    "trigger rule": (with_impatient_trigger_rules, "against a rule: trigger rule", 1),
    "due time": (without_rule(wait_rules.time_has_come), "against a rule: its time has not come", 0),
    "branch": (replaced(forced_states, "_skipped_by_branch"), "against a rule: ruled out", 3),
    "map length": (replaced(decision, "_expansion"), "against a rule: map length", 3),
    "early skip": (with_skips_that_wait_only_after_a_clear, "skipped too soon", 66),
    "run limit": (replaced(runs, "start_objection"), "max_active_runs|backfill", 0),
    "task limit": (without_the_limit_for_one_run, "max_active_tis_per_dagrun", 4),
    "deadlock": (replaced(deadlock, "swap"), "wait on each other", 1),
    "staleness": (replaced(staleness, "built_on", ()), "read old data", 20),
    "timeout": (replaced(runs, "timeout_at"), "outlasted its dagrun_timeout", 8),
    "callback": (replaced(endings, "owe_task_callback"), "callbacks never called", 5),
    "assets": (replaced(creation, "create_asset_run"), "asset updates got no run", 1),
    "wake-up": (replaced(wakeups.Subscriptions, "add"), "a fresh planner has work", 0),
}


@pytest.mark.parametrize("fault", SABOTAGE)
def test_a_broken_rule_is_caught(fault, monkeypatch, tmp_path):
    sabotage, complaint, first_seed = SABOTAGE[fault]
    sabotage(monkeypatch)
    with pytest.raises(AssertionError, match=complaint):
        for seed in range(first_seed, first_seed + 100):
            History(seed, tmp_path / str(seed)).play()
