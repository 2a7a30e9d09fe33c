"""A few random histories of linked DAGs, and proof that their checks can fail."""

import pytest
from dagctl.core.rules.redo import Redo

from dagctl.core.rules import redo
from dagctl.scheduler import lineage, triggered_runs, wakeups
from dagctl.store import reader
from tests.simulation.linked.history import LinkedHistory

# Each of these once found a fault. A change to the random DAGs or moves gives a seed another history.
REGRESSIONS = {
    "the printed repair of a trigger of any class takes up its run": 58,
    "a waiting trigger gives its slot to the run that its own run needs": 2,
    "a sensor that keeps its worker gives up its run's slot": 146,
    "a sensor on a run that is yet to be triggered gives up its run's slot": 47,
    "a run that is replaced before it ends stays replaced": 87,
    "a mark in a replaced run is no hole": 189,
    "a repair leaves the waiting trigger of a replaced run alone": 286,
    "a trigger whose inputs ran again during a repair redoes its run": 337,
    "no run takes an asset event whose producer is being repaired": 659,
    "a deferred trigger goes stale when its inputs run again": 676,
    "a replaced run does not wait for a repair": 710,
    "two stale runs do not count on one waiting event": 1109,
    "a repair renews the old conf of a run that it reaches": 1272,
    "what a replaced run set off is stale, even through a cleared cell": 1359,
    "a run that is redone loses the events of a replaced run": 1331,
    "a repair follows a cleared cell that has yet to start": 3080,
    "the printed repair keeps an outdated event from starting a run": 391,
    "a queued sensor is taken back when what it matched goes stale": 599,
}


@pytest.mark.parametrize("seed", range(15))
def test_history(seed, tmp_path):
    LinkedHistory(seed, tmp_path).play()


@pytest.mark.parametrize("rule", REGRESSIONS)
def test_a_fault_that_was_found_stays_mended(rule, tmp_path):
    LinkedHistory(REGRESSIONS[rule], tmp_path).play()


def replaced(owner, name, result=None):
    return lambda patch: patch.setattr(owner, name, lambda *_, **__: result)


def with_repairs_that_clear_whole_runs(patch):
    patch.setattr(redo, "with_setups", lambda graph, task_ids: set(graph.tasks))


# Each fault, the complaint that it must draw, and the seed at which the search for that begins.
SABOTAGE = {
    "sensor links": (replaced(lineage, "link_sensor", []), "these are wrong", 0),
    "asset links": (replaced(lineage, "link_asset_run"), "these are wrong", 0),
    "new conf": (replaced(triggered_runs, "_set_conf"), "left holes", 0),
    "taking up a run": (replaced(triggered_runs, "_link_to_redo"), "doubled a run", 0),
    "chains in a repair": (replaced(Redo, "add_chain"), "left holes", 10),
    "linked DAGs read again": (
        lambda patch: patch.setattr(reader, "with_linked", lambda dags, _: dags),
        "has work",
        5,
    ),
    "woken by another tick": (replaced(wakeups.Subscriptions, "woken_by_dags", []), "has work", 5),
    "too wide a repair": (with_repairs_that_clear_whole_runs, "needlessly", 5),
}


@pytest.mark.parametrize("fault", SABOTAGE)
def test_a_broken_rule_is_caught(fault, monkeypatch, tmp_path):
    sabotage, complaint, first_seed = SABOTAGE[fault]
    sabotage(monkeypatch)
    with pytest.raises(AssertionError, match=complaint):
        for seed in range(first_seed, first_seed + 100):
            LinkedHistory(seed, tmp_path / str(seed)).play()
