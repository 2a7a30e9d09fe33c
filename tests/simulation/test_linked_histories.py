"""A few random histories of linked DAGs, and proof that their checks can fail."""

import pytest

from dagctl.core.lineage import classifier, repair, staleness
from dagctl.core.lineage.classifier import Classifier
from dagctl.core.lineage.needed import Needed
from dagctl.core.lineage.repair import Repair
from dagctl.scheduler import lineage, wakeups
from dagctl.scheduler.changes import repairing
from dagctl.scheduler.requests import triggered_runs
from dagctl.store import assets, reader, retention, settlements
from tests.simulation.linked.history import LinkedHistory, OnceOnlyHistory, PlainHistory

# Each of these once found a fault. A change to the random DAGs or moves gives a seed another history.
PLAIN_REGRESSIONS = {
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
REGRESSIONS = {
    "a window that is passed over again writes nothing": 29,
    "a repair leaves a waiting trigger that a spared failure would fail again": 858,
    "no backfill is printed for a sensor on a pruned run": 1,
    "no run is triggered by hand that a task will trigger": 447,
    "a trigger whose run has a marked failure is not cleared again and again": 95,
    "a mapping over a marked cell is not repaired again and again": 541,
    "a waiting trigger that was ruled out does not go stale with its former run": 135,
    "an accepted run stays outdated while its producer is being redone": 1151,
    "a waiting trigger that is no longer triggered does not go stale with its former run": 2511,
    "a stale cell of a replaced run holds nothing": 2549,
    "a waiting cell goes stale with its chain while its run has given up its slot": 3221,
}
ONCE_ONLY_REGRESSIONS = {
    "a once-only cell that a reset has spared is repeated on the new conf": 221,
    "the fix of a failure spares a sensor that became upstream_failed between two pokes": 789,
    "a wildcard spares a sensor that became upstream_failed between two pokes": 862,
    "a trigger's advice names the once-only failure in its run first": 810,
    "a once-only trigger and a once-only cell of its run do not outdate each other for ever": 893,
    "such a trigger redoes its run if it has new inputs too": 494,
}
HISTORIES = [(PlainHistory, *one) for one in PLAIN_REGRESSIONS.items()]
HISTORIES += [(LinkedHistory, *one) for one in REGRESSIONS.items()]
HISTORIES += [(OnceOnlyHistory, *one) for one in ONCE_ONLY_REGRESSIONS.items()]


@pytest.mark.parametrize("seed", range(15))
def test_history(seed, tmp_path):
    LinkedHistory(seed, tmp_path).play()


@pytest.mark.parametrize("seed", [7, 15, 16, 129, 134, 153, 497, 963, 990, 995])
def test_history_with_once_only_tasks(seed, tmp_path):
    OnceOnlyHistory(seed, tmp_path).play()


def test_a_repair_that_repeats_a_once_only_cell_is_caught(monkeypatch, tmp_path):
    monkeypatch.setattr(Repair, "_is_kept", lambda *_: False)
    with pytest.raises(AssertionError, match="is once-only, yet has started again"):
        for seed in range(15, 115):
            OnceOnlyHistory(seed, tmp_path / str(seed)).play()


@pytest.mark.parametrize(("kind", "rule", "seed"), HISTORIES, ids=[rule for _, rule, _ in HISTORIES])
def test_a_fault_that_was_found_stays_mended(kind, rule, seed, tmp_path):
    kind(seed, tmp_path).play()


def replaced(owner, name, result=None):
    return lambda patch: patch.setattr(owner, name, lambda *_, **__: result)


def with_repairs_that_clear_whole_runs(patch):
    patch.setattr(repair, "with_setups", lambda graph, task_ids: set(graph.tasks))


def with_failures_that_are_no_holes(patch):
    holes = Classifier.holes
    patch.setattr(
        Classifier,
        "holes",
        lambda *args, **more: [one for one in holes(*args, **more) if one.kind != "failed"],
    )


def with_skips_that_never_go_stale(patch):
    patch.setattr(staleness, "is_built", lambda cell: cell.state != "skipped" and staleness.has_read(cell))


def with_prunes_that_ignore_what_is_owed(patch):
    keep = retention.what_to_keep
    patch.setattr(retention, "what_to_keep", lambda store, cutoffs, _: keep(store, cutoffs, Needed({}, [])))


# Each fault, the complaint that it must draw, and the seed at which the search for that begins.
PLAIN_SABOTAGE = {
    "sensor links": (replaced(lineage, "link_sensor", []), "wrong value", 0),
    "asset links": (replaced(lineage, "link_asset_run"), "wrong value", 0),
    "new conf": (replaced(triggered_runs, "_set_conf"), "left holes", 0),
    "taking up a run": (replaced(triggered_runs, "_link_to_redo"), "doubled a run", 0),
    "chains in a repair": (replaced(Repair, "add_later"), "left holes", 182),
    "linked DAGs read again": (
        lambda patch: patch.setattr(reader, "with_linked", lambda dags, _: dags),
        "has work",
        5,
    ),
    "woken by another tick": (replaced(wakeups.Subscriptions, "woken_by_dags", []), "has work", 5),
    "too wide a repair": (with_repairs_that_clear_whole_runs, "needlessly", 8),
}
SABOTAGE = {
    "failures": (with_failures_that_are_no_holes, "is failed, and not", 9),
    "stale skips": (with_skips_that_never_go_stale, "is skipped, and not success", 85),
    "pulls": (replaced(lineage, "link_pull"), "wrong value", 7),
    "windows": (replaced(classifier, "passed_over", []), "has no run for", 7),
    "missed updates": (replaced(assets, "missed_by", []), "no run for the updates", 305),
    "prunes": (with_prunes_that_ignore_what_is_owed, "a prune has deleted", 8),
    "accepting": (replaced(repairing, "accept_cell"), "settled, yet are holes", 21),
    "windows that were passed over": (replaced(settlements, "pass_over"), "settled, yet are holes", 99),
    "a repair that does nothing": (replaced(repairing, "_apply"), "do not get to quiet", 0),
}


@pytest.mark.parametrize("fault", [*PLAIN_SABOTAGE, *SABOTAGE])
def test_a_broken_rule_is_caught(fault, monkeypatch, tmp_path):
    kind = PlainHistory if fault in PLAIN_SABOTAGE else LinkedHistory
    sabotage, complaint, first_seed = (PLAIN_SABOTAGE | SABOTAGE)[fault]
    sabotage(monkeypatch)
    with pytest.raises(AssertionError, match=complaint):
        for seed in range(first_seed, first_seed + 100):
            kind(seed, tmp_path / str(seed)).play()
