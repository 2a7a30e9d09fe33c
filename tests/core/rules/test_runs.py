"""When a run is created, which one starts, and how it ends."""

from datetime import timedelta

import pytest

from dagctl.core.model.states import RunType
from dagctl.core.model.structure import AssetCondition, Length, Schedule, Span
from dagctl.core.rules import assets, deadlock, runs
from dagctl.core.rules.membership import tasks_in
from tests.core.scene import HOUR, NOW, START, chain, task

ONE = [task("a")]


def hour_of(run):
    return run and run.date.hour


@pytest.mark.parametrize(
    ("tasks", "grid", "fields", "backfill", "holders"),
    [
        (ONE, "run running", {}, [], None),
        (ONE, "run running failed", {}, [], None),
        (ONE, "run running queued", {}, [], [0, 1]),
        (ONE, "run running running", {}, [0], None),
        (ONE, "run running running running", {}, [0], [1, 2]),
        ([chain("a")], "run running running", {}, [], None),
        ([chain("a")], "run running running", {"catchup": True}, [], [0, 1]),
    ],
)
def test_a_window_gets_its_run_while_there_is_room(scene, tasks, grid, fields, backfill, holders):
    scene.add(tasks, grid, max_active_runs=2, **fields).add_backfill(backfill)
    wait = runs.window_objection(scene.dag, scene.view, NOW)
    assert (wait and list(map(hour_of, wait.holders))) == holders


@pytest.mark.parametrize(("run_after", "full"), [(NOW, True), (NOW + HOUR, False)])
def test_a_run_dated_ahead_takes_no_room_until_its_date(scene, run_after, full):
    scene.add(ONE, "run queued", max_active_runs=1).change_run(0, run_after=run_after)
    assert bool(runs.window_objection(scene.dag, scene.view, NOW)) is full
    assert (hour_of(runs.next_to_start(scene.dag, scene.view, NOW)) == 0) is full
    assert (hour_of(runs.first_dated_ahead(scene.dag, scene.view, NOW)) == 0) is not full


@pytest.mark.parametrize(
    ("open_runs", "catchup", "held"), [(15, True, False), (16, True, True), (16, False, False)]
)
def test_catchup_keeps_few_runs_of_a_wide_dag_open(scene, open_runs, catchup, held):
    tasks = [task(f"t{number}") for number in range(4000)]
    scene.add(tasks, "run" + " running" * open_runs, catchup=catchup, max_active_runs=1000)
    assert bool(runs.window_objection(scene.dag, scene.view, NOW)) is held


def test_no_room_at_all_needs_a_person(scene):
    scene.add(ONE, max_active_runs=0)
    assert runs.window_objection(scene.dag, scene.view, NOW).needs_person


@pytest.mark.parametrize(
    ("grid", "backfill", "expected"),
    [
        ("run queued queued", {"hours": []}, 0),
        ("run running running queued", {"hours": []}, None),
        ("run queued queued", {"hours": [0]}, 1),
        ("run queued queued", {"hours": [0, 1], "backwards": True}, 1),
        ("run running queued", {"hours": [0, 1], "max_active_runs": 1}, None),
        ("run running queued", {"hours": [0, 1], "max_active_runs": 2}, 1),
    ],
)
def test_which_queued_run_starts(scene, grid, backfill, expected):
    scene.add(ONE, grid, max_active_runs=2).add_backfill(**backfill)
    assert hour_of(runs.next_to_start(scene.dag, scene.view, NOW)) == expected


def test_a_full_backfill_names_only_its_own_runs(scene):
    scene.add(ONE, "run running running queued").add_backfill([0, 2], max_active_runs=1)
    assert runs.start_objection(scene.run(2), scene.view, NOW).holders == (scene.run(0),)


@pytest.mark.parametrize(("before", "expected"), [("queued", 0), ("failed", 1)])
def test_a_run_that_gave_up_its_slot_starts_after_the_run_before_it(scene, before, expected):
    scene.add(ONE, f"run {before} queued").add_backfill([0]).change_run(1, displaced=True)
    assert hour_of(runs.next_to_start(scene.dag, scene.view, NOW)) == expected
    assert bool(runs.start_objection(scene.run(1), scene.view, NOW)) is (before == "queued")


@pytest.mark.parametrize(
    ("grid", "only_leaves", "expected"),
    [
        ("a failed | b running", False, None),
        ("a skipped | b removed", False, "success"),
        ("a failed | b success", False, "failed"),
        ("a failed | b success", True, "success"),
        ("a success | b upstream_failed", True, "failed"),
    ],
)
def test_how_a_run_ends(scene, grid, only_leaves, expected):
    scene.add([task("a"), task("b", "a")], grid, only_leaves_fail_run=only_leaves)
    assert runs.outcome(scene.run()) == expected


def test_a_run_times_out_by_its_stopwatch(scene):
    scene.add(ONE, "a none", dagrun_timeout=60).add(ONE, "a none", "e")
    assert runs.timeout_at(scene.run()) is None
    scene.change("run", timer_since=NOW, timer_seconds=20)
    assert runs.timeout_at(scene.run()) == NOW + timedelta(seconds=40)
    assert runs.timeout_at(scene.run(dag_id="e")) is None


@pytest.mark.parametrize(
    ("kind", "hour", "expected"),
    [
        ("scheduled", -1, "a early"),
        ("scheduled", 1, "a early late"),
        ("scheduled", 2, "a late"),
        ("manual", -1, ""),
        ("manual", 0, "a early"),
        ("manual", 5, "a late"),
        ("manual", 6, ""),
        ("manual", None, "a early late"),
        ("backfill", -1, "a early late"),
    ],
)
def test_which_tasks_have_a_cell_in_a_run(scene, kind, hour, expected):
    tasks = [
        task("a"),
        task("early", start_date=START, end_date=START + HOUR),
        task("late", start_date=START + HOUR),
    ]
    scene.add(tasks, end_date=START + 5 * HOUR)
    found = tasks_in(scene.dag, RunType(kind), None if hour is None else START + hour * HOUR)
    assert [one.id for one in found] == expected.split()


def test_the_next_window_follows_the_last_and_needs_a_task(scene):
    scene.add(ONE, catchup=True).add([], dag_id="e").change("dag", last_start=START, last_end=START + HOUR)
    assert runs.next_window(scene.dag, NOW) == (START + HOUR, START + 2 * HOUR)
    assert runs.next_window(scene.view.dags["e"], NOW) is None


@pytest.mark.parametrize(
    ("updated", "expected"), [("", False), ("x", False), ("yz", False), ("xy", True), ("xz", True)]
)
def test_a_condition_on_assets(updated, expected):
    x, y, z = (AssetCondition("asset", name) for name in "xyz")
    condition = AssetCondition("all", of=(x, AssetCondition("any", of=(y, z))))
    assert assets.assets_satisfy(condition, set(updated)) is expected
    assert (assets.assets_named(condition), assets.assets_named(None)) == (set("xyz"), set())


@pytest.mark.parametrize(
    ("grid", "expected"),
    [
        ("run queued running | a none none", (1, 0)),
        ("run queued queued running | a none none none", (2, 0)),
        ("run queued running running | a none none none", (2, 0)),
        ("run queued running | a none running", None),
        ("run queued running | a success none", None),
        ("run running queued | a none none", None),
        ("run failed queued running | a failed none none", (2, 1)),
        ("run queued failed running | a none failed none", None),
        ("run queued running | a none up_for_retry", (1, 0)),
        ("run queued running running | a none none running", (1, 0)),
    ],
)
def test_a_run_that_waits_on_a_queued_one_gives_it_its_slot(scene, grid, expected):
    scene.add([chain("a")], grid)
    pair = deadlock.swap(scene.dag, scene.view, NOW)
    assert (pair and tuple(map(hour_of, pair))) == expected


@pytest.mark.parametrize(
    ("backfill", "run_after", "swaps"),
    [
        ({"hours": []}, NOW, True),
        ({"hours": []}, NOW + HOUR, False),
        ({"hours": [0, 2], "max_active_runs": 1}, NOW, False),
        ({"hours": [0, 2], "max_active_runs": 2}, NOW, True),
        ({"hours": [0, 1], "max_active_runs": 1}, NOW, True),
    ],
)
def test_a_swap_keeps_to_dates_and_to_the_backfills_limit(scene, backfill, run_after, swaps):
    scene.add([chain("a")], "run queued running running | a none none running").add_backfill(**backfill)
    scene.change_run(0, run_after=run_after)
    assert bool(deadlock.swap(scene.dag, scene.view, NOW)) is swaps


def test_a_swap_finds_a_run_at_the_back_of_a_backfill_that_goes_backwards(scene):
    scene.add([chain("a")], "run queued running queued | a none none none").add_backfill(
        [0, 2], backwards=True
    )
    assert tuple(map(hour_of, deadlock.swap(scene.dag, scene.view, NOW))) == (1, 0)


@pytest.mark.parametrize(
    ("grid", "expected"),
    [
        ("a failed queued", True),
        ("a failed none", False),
        ("a success up_for_retry", True),
        ("a failed up_for_retry", False),
        ("a success up_for_reschedule", True),
    ],
)
def test_a_run_is_under_way_if_a_cell_moves_or_only_waits_for_its_time(scene, grid, expected):
    scene.add([chain("a")], grid).change("cell", "state != 'up_for_reschedule'", due_at=NOW + HOUR)
    assert deadlock.under_way(scene.run(), scene.view, NOW) is expected


@pytest.mark.parametrize(
    ("open_runs", "limit", "message"),
    [
        (2, 2, "max_active_runs is 2, taken by"),
        (1000, 1001, "catchup keeps at most 1000 runs open, taken by"),
    ],
)
def test_a_window_says_which_limit_holds_it(scene, open_runs, limit, message):
    scene.add(ONE, "run" + " running" * open_runs, catchup=True, max_active_runs=limit)
    assert runs.window_objection(scene.dag, scene.view, NOW).message == message


def test_of_the_runs_dated_ahead_the_nearest_comes_first(scene):
    scene.add(ONE, "run queued queued")
    assert hour_of(runs.first_dated_ahead(scene.dag, scene.view, START)) == 0


@pytest.mark.parametrize(
    ("dag_start", "task_start", "kind", "expected"),
    [
        (None, None, "manual", 1),
        (None, None, "scheduled", 1),
        (None, 1, "scheduled", 1),
        (2, 1, "scheduled", 0),
    ],
)
def test_which_start_date_counts_for_a_first_window(scene, dag_start, task_start, kind, expected):
    dag_start, task_start = (hour and START + hour * HOUR for hour in (dag_start, task_start))
    scene.add([task("a", start_date=task_start, end_date=task_start)], start_date=dag_start)
    assert len(tasks_in(scene.dag, RunType(kind), START)) == expected


def test_the_first_run_counts_from_when_the_dag_was_first_seen(scene):
    scene.add(ONE, schedule=Schedule("delta_trigger", delta=Span(3600)), start_date=None, catchup=True)
    assert runs.next_window(scene.dag, NOW).end == START
    scene.add(ONE, dag_id="parked", start_date=START.replace(year=9999, month=12, day=31))
    assert runs.next_window(scene.view.dags["parked"], NOW) is None


def test_a_swap_looks_in_every_lane_and_at_every_chain(scene):
    scene.add(
        [chain("done"), chain("a")],
        "run queued running queued | done success success none | a none none none",
    )
    scene.add_backfill([2])
    assert tuple(map(hour_of, deadlock.swap(scene.dag, scene.view, NOW))) == (1, 0)


def test_a_swap_finds_the_run_behind_a_cleared_one_of_its_backfill(scene):
    scene.add([chain("a")], "run queued running queued | a none none none").add_backfill([0, 2])
    scene.change_run(2, cleared=True)
    assert tuple(map(hour_of, deadlock.swap(scene.dag, scene.view, NOW))) == (1, 0)


@pytest.mark.parametrize(
    ("tasks", "grid"),
    [
        ([chain("a")], "run queued running | a failed none"),
        ([chain("a", ignore_first_depends_on_past=False)], "run queued running | a - none"),
    ],
)
def test_no_swap_helps_a_wait_that_only_a_person_can_end(scene, tasks, grid):
    assert deadlock.swap(scene.add(tasks, grid).dag, scene.view, NOW) is None


def test_no_swap_overfills_the_backfill_of_the_awaited_run(scene):
    scene.add([chain("a")], "run queued queued running running | a success none none running")
    assert deadlock.swap(scene.add_backfill([1, 3], max_active_runs=1).dag, scene.view, NOW) is None


def test_a_run_that_is_no_backfills_can_take_the_slot_of_one_that_is(scene):
    scene.add([chain("a")], "run queued running | a none none").add_backfill([1])
    assert tuple(map(hour_of, deadlock.swap(scene.dag, scene.view, NOW))) == (1, 0)


def test_one_cell_that_waits_only_for_its_time_keeps_a_run_under_way(scene):
    scene.add([chain("a"), task("b")], "a failed up_for_retry | b success up_for_retry").change(
        "cell", due_at=NOW + HOUR
    )
    assert deadlock.under_way(scene.run(), scene.view, NOW)


def test_no_swap_for_a_mapped_task_that_has_ended_in_every_way(scene):
    states = ["success", "failed", "skipped", "upstream_failed", "removed"]
    rows = " | ".join(f"a[{index}] {state} none" for index, state in enumerate(states))
    scene.add([chain("a", length=Length("literal", 5))], f"run queued running | {rows}")
    assert deadlock.swap(scene.dag, scene.view, NOW) is None
