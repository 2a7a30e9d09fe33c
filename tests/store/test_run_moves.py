"""Each move starts from a run with every field set, so a field that it changes or forgets is noticed."""

import pytest

from dagctl.core.model.states import Actor, IllegalMove, RunState, RunType
from dagctl.core.schedules.timetables import Window
from dagctl.store import history
from dagctl.store.ledger import RunDates
from tests.store.bench import NOW, ago, fields

SCHEDULER, WORKER, PERSON = Actor.SCHEDULER, Actor.WORKER, Actor.PERSON
USED = {
    "ignore_past": True, "displaced": True, "started_at": ago(9), "ended_at": ago(1), "timer_since": ago(2),
    "timer_seconds": 30, "note": "old", "digest": "old",
}  # fmt: skip
DATES = RunDates(ago(10), ago(20), ago(30), ago(40), ago(50))
FAILED = {"state": "failed", "timer_since": None}

# Each case has: the run's state and other columns, the move, its arguments, the fields that change,
# and the actor and note of its event.
MOVES = {
    "start": (
        "queued", {"started_at": None}, "start_run", (),
        {"state": "running", "started_at": NOW, "displaced": False}, (SCHEDULER, None),
    ),
    "start again": (
        "queued", {}, "start_run", (), {"state": "running", "displaced": False}, (SCHEDULER, None),
    ),
    "end": (
        "running", {}, "end_run", (RunState.FAILED, "late"),
        FAILED | {"ended_at": NOW, "note": "late"}, (SCHEDULER, "late"),
    ),
    "mark a live run": (
        "queued", {"ended_at": None}, "mark_run", (RunState.FAILED,),
        FAILED | {"ended_at": NOW, "note": None}, (PERSON, None),
    ),
    "mark an ended run": (
        "success", {}, "mark_run", (RunState.FAILED,), FAILED | {"note": None}, (PERSON, None),
    ),
    "reopen": (
        "failed", {}, "reopen_run", (WORKER,),
        {"state": "queued", "cleared": True, "displaced": False, "started_at": None, "ended_at": None,
         "timer_seconds": 0, "note": None},
        (WORKER, None),
    ),
    "cleared": (
        "running", {}, "set_cleared", (),
        {"cleared": True, "ignore_past": False, "timer_since": None, "timer_seconds": 0}, None,
    ),
    "structure": ("queued", {}, "set_structure_matched", (), {"digest": "digest"}, None),
    "start the timer": ("running", {"timer_since": None}, "start_timer", (), {"timer_since": NOW}, None),
    "start it twice": ("running", {}, "start_timer", (), {}, None),
    "stop the timer": ("running", {}, "stop_timer", (), {"timer_since": None, "timer_seconds": 150}, None),
    "stop it twice": ("running", {"timer_since": None}, "stop_timer", (), {}, None),
    "the clock went back": (
        "running", {"timer_since": ago(-5)}, "stop_timer", (), {"timer_since": None}, None,
    ),
    "put on schedule": (
        "success", {}, "put_on_schedule", (DATES,), {"run_type": "backfill", **DATES._asdict()}, None,
    ),
}  # fmt: skip


@pytest.mark.parametrize("case", MOVES)
def test_a_move_changes_exactly_its_fields(bench, case):
    state, columns, move, arguments, changed, event = MOVES[case]
    bench.given("run", **USED | columns, state=state)
    before = fields(bench.run)
    getattr(bench.ledger, move)(bench.run, *arguments)
    assert fields(bench.run) == before | changed
    assert bench.events() == ([(state, changed["state"], *event)] if event else [])
    bench.assert_in_step()


def test_a_new_run_is_queued_with_what_it_was_given(bench):
    live, group = bench.ledger.view.live(bench.dag), bench.ledger.create_backfill(3, True, 9)
    run = bench.ledger.create_run(
        bench.dag, "new", RunType.BACKFILL, DATES, PERSON, conf='{"a": 1}', backfill=group, ignore_past=True
    )
    given = {"run_id": "new", "conf": '{"a": 1}', "backfill": group, "ignore_past": True, **DATES._asdict()}
    assert fields(run) == fields(run) | given
    assert (list(live), bench.events()) == ([bench.run, run], [(None, "queued", PERSON, None)])
    assert bench.table("backfill", "max_active_runs, backwards, size") == [(3, 1, 9)]
    assert not bench.run.ignore_past
    bench.assert_in_step()


def test_a_repeated_run_joins_its_backfill(bench):
    bench.given("run", cleared=True)
    before, group = fields(bench.run), bench.ledger.create_backfill(3, False, 9)
    bench.ledger.join_backfill(bench.run, group, "[]", ignore_past=True)
    changed = {"run_type": "backfill", "backfill": group, "conf": "[]", "ignore_past": True, "cleared": False}
    assert fields(bench.run) == before | changed
    bench.assert_in_step()


def test_a_displaced_run_is_queued_with_its_timer_stopped(bench):
    bench.given("run", state="running", timer_since=ago(1))
    before = fields(bench.run)
    bench.ledger.displace_run(bench.run, bench.run)
    changed = {"state": "queued", "displaced": True, "timer_since": None, "timer_seconds": 60}
    assert fields(bench.run) == before | changed
    assert bench.events() == [("running", "queued", SCHEDULER, "gave way to r")]


def test_an_untouched_run_is_deleted_with_its_cells(bench):
    live = bench.ledger.view.live(bench.dag)
    bench.ledger.delete_untouched_run(bench.run)
    assert (list(live), bench.table("run", "id"), bench.table("cell", "id")) == ([], [], [])
    assert bench.ledger.cells_deleted == 2


@pytest.mark.parametrize("columns", [{"try_number": 1}, {"state": "queued", "token": "t"}])
def test_a_run_with_history_is_not_deleted(bench, columns):
    bench.given("cell", **columns)
    with pytest.raises(IllegalMove, match="has history"):
        bench.ledger.delete_untouched_run(bench.run)


@pytest.mark.parametrize(
    ("move", "arguments", "allowed"),
    [
        ("start_run", (), {"queued"}),
        ("end_run", (RunState.SUCCESS, None), {"running"}),
        ("mark_run", (RunState.SUCCESS,), set(RunState)),
        ("mark_run", (RunState.RUNNING,), set()),
        ("reopen_run", (WORKER,), {"success", "failed"}),
    ],
)
def test_a_move_is_refused_from_every_other_state(bench, move, arguments, allowed):
    for state in RunState:
        bench.given("run", state=state)
        if state in allowed:
            getattr(bench.ledger, move)(bench.run, *arguments)
        else:
            with pytest.raises(IllegalMove, match="may not move"):
                getattr(bench.ledger, move)(bench.run, *arguments)
            assert bench.table("run", "state") == [(state,)]


def test_a_run_that_changed_since_it_was_read_is_not_moved(bench):
    bench.store.execute("UPDATE run SET state = 'failed'")
    with pytest.raises(IllegalMove, match="not as it was read"):
        bench.ledger.start_run(bench.run)
    assert (bench.table("run", "state"), bench.events()) == ([("failed",)], [])


def test_the_progress_of_a_schedule_is_stored(bench):
    bench.ledger.set_last_window(bench.dag, Window(ago(2), ago(1)))
    bench.ledger.set_next_due(bench.dag, NOW)
    assert (bench.dag.last_window, bench.dag.next_due) == ((ago(2), ago(1)), NOW)
    bench.assert_in_step()
    # An idle loop must write nothing, or other ticks would read their snapshots again.
    writes = bench.store.db.conn.total_changes
    bench.ledger.set_next_due(bench.dag, NOW)
    assert bench.store.db.conn.total_changes == writes


def test_pausing_and_unpausing_leave_events(bench):
    bench.ledger.set_paused(bench.dag, True, SCHEDULER, "it keeps failing")
    assert (bench.dag.paused, bench.dag.pause_note) == (True, "it keeps failing")
    bench.assert_in_step()
    bench.ledger.set_paused(bench.dag, False)
    assert [(one.paused, one.actor, one.note) for one in history.pause_events(bench.store, None, None)] == [
        (True, "scheduler", "it keeps failing"),
        (False, "person", None),
    ]
