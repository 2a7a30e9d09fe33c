"""Creates runs with their cells, and keeps an unfinished run's cells in step with its file."""

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta

from dagctl.core.lineage.gaps import gaps_in, keeps_every_window
from dagctl.core.model.graph import Task
from dagctl.core.model.records import UNMAPPED, Cell, Dag, Run
from dagctl.core.model.settlements import SettledBy
from dagctl.core.model.states import Actor, RunType
from dagctl.core.rules.due import asset_run_is_due
from dagctl.core.rules.mapping import first_indexes
from dagctl.core.rules.membership import tasks_in
from dagctl.core.rules.runs import next_window, window_objection
from dagctl.core.schedules.timetables import LAST_DATE, Window
from dagctl.core.text.commands import Command
from dagctl.core.text.naming import when
from dagctl.scheduler import lineage
from dagctl.store import assets, catalog, history, settlements
from dagctl.store.ledger import Ledger, RunDates

Warn = Callable[[str, Command | None], None]
# After this many windows in a row that get no run, the schedule jumps ahead instead of stepping.
_MOST_STEPS = 50


def window_dates(dag: Dag, window: Window) -> RunDates:
    return RunDates(
        run_after=window.due,
        logical_date=window.start,
        interval_start=window.start,
        interval_end=window.end,
        covers_until=dag.graph.covers_until(window),
    )


def match_structure(ledger: Ledger, run: Run, actor: Actor) -> None:
    """Gives new tasks their cells. The cells of tasks that have gone are removed by a rule."""
    if run.digest != run.dag.digest:
        add_missing_cells(ledger, run, actor)
        ledger.set_structure_matched(run)


def create_scheduled_runs(ledger: Ledger, dag: Dag, warn: Warn) -> datetime | None:
    """Returns when the next window falls due, unless it is one that has to wait for its turn anyway."""
    now, passed = ledger.now, 0
    while (window := next_window(dag, now)) and window.due <= now:
        taken = ledger.reader.runs_named(dag, (), (window.start,))
        has_tasks = tasks_in(dag, RunType.SCHEDULED, window.start)
        if has_tasks and dag.first_date is None:
            ledger.set_first_date(dag, _first_date(dag, window, now))
        if not taken and has_tasks:
            if window_objection(dag, ledger.view, now):
                ledger.set_next_due(dag, window.due)
                return (
                    None if dag.spec.catchup else _pass_over(ledger, dag, window, window, "max_active_runs")
                )
            if not keeps_every_window(dag):
                settlements.stop_passing_over(ledger.store, dag, window.start)
            # A run from Airflow 3 is named after the end of its window, and so may have this id.
            run_id = unused_run_id(ledger, dag, f"scheduled__{window.start.isoformat()}")
            run = ledger.create_run(
                dag, run_id, RunType.SCHEDULED, window_dates(dag, window), Actor.SCHEDULER
            )
            furnish(ledger, run, Actor.SCHEDULER)
            _warn_of_gap(ledger, dag, window, warn)
            passed = 0
        elif taken and taken[0].interval_end != window.end:
            lost = f"the window of {when(window.start, dag)} gets no run: {taken[0].run_id} has its date"
            warn(f"{dag.dag_id}: {lost}.", Command("holes", (dag.dag_id,)))
        passed += 1
        if passed > _MOST_STEPS:
            window, passed = _jump_from(ledger, dag, window), 0
        ledger.set_last_window(dag, window)
    ledger.set_next_due(dag, window.due if window else dag.graph.timetable.runs_out_at)
    return window and window.due


def _first_date(dag: Dag, window: Window, now: datetime) -> datetime:
    """Without catchup, the first tick may come later than the window that was due when the DAG was found."""
    due = next_window(dag, min(dag.next_due, now)) if dag.next_due and not dag.spec.catchup else None
    return (
        min(due.start, window.start) if due and tasks_in(dag, RunType.SCHEDULED, due.start) else window.start
    )


def _pass_over(ledger: Ledger, dag: Dag, first: Window, last: Window, by: SettledBy) -> datetime | None:
    """Settles these windows, in case they get no run. Returns when the one after them falls due."""
    following = dag.graph.following(last)
    settlements.pass_over(
        ledger.store, dag, first.start, following.start if following else LAST_DATE, by, ledger.now
    )
    return following and following.due


def unpause(ledger: Ledger, dag: Dag) -> None:
    began = catalog.paused_since(ledger.store, dag)
    ledger.set_paused(dag, False)
    resume_schedule(ledger, dag, began, "pause")


def resume_schedule(ledger: Ledger, dag: Dag, began: datetime | None, by: SettledBy) -> None:
    """Ends a stop that a person wanted. Without catchup or a chain, the windows within it are settled."""
    now = ledger.now
    if dag.next_due is None or dag.next_due > now:
        return
    last = next_window(dag, now)
    if dag.first_date is None and dag.last_window is None:
        # Its schedule begins only now.
        ledger.set_next_due(dag, last and last.due)
    elif not keeps_every_window(dag) and (first := next_window(dag, min(began or dag.next_due, now))):
        _pass_over(ledger, dag, first, last or Window(now, now), by)


def set_schedule_back(ledger: Ledger, dag: Dag) -> None:
    """Makes a schedule that a wrong clock has left in the future go on from the present."""
    run = ledger.reader.run_before(dag, ledger.now, on_schedule=True)
    while run and run.run_after > ledger.now:
        run = ledger.reader.run_before(dag, run.date, on_schedule=True)
    ledger.set_last_window(dag, Window(run.date, run.interval_end or run.run_after) if run else None)
    if run is None:
        ledger.set_first_date(dag, None)
    window = next_window(dag, ledger.now)
    ledger.set_next_due(dag, window and window.due)


def _jump_from(ledger: Ledger, dag: Dag, window: Window) -> Window:
    """Returns a closed window up to which none needs a run. It may be the one given."""
    if tasks_in(dag, RunType.SCHEDULED, window.start):
        return history.last_unbroken_window(ledger.store, dag, window, ledger.now) or window
    starts = (task.start_date for task in dag.spec.tasks if task.start_date)
    until = min([ledger.now, *(start for start in starts if start > window.start)])
    until = min(until, dag.graph.timetable.latest or until)
    # Halving the distance finds a window just before `until`, whatever the schedule.
    while True:
        halfway = window.start + (until - window.start) / 2
        later = next(dag.graph.timetable.between(halfway, until, window.end), None)
        if later is None or not window.start < later.start < until or later.due > ledger.now:
            return window
        window = later


def create_asset_run(ledger: Ledger, dag: Dag) -> None:
    if dag.spec.assets and asset_run_is_due(dag, ledger.view, ledger.now):
        kind = "dataset_triggered" if dag.spec.dates_asset_runs else "asset_triggered"
        run_id = unused_run_id(ledger, dag, f"{kind}__{ledger.now.replace(microsecond=0).isoformat()}")
        dates = _asset_run_dates(ledger, dag) if dag.spec.dates_asset_runs else RunDates(ledger.now)
        run = ledger.create_run(dag, run_id, RunType.ASSET_TRIGGERED, dates, Actor.SCHEDULER)
        furnish(ledger, run, Actor.SCHEDULER)
        assets.deliver(ledger.store, run)
        lineage.link_asset_run(ledger, run)


def _asset_run_dates(ledger: Ledger, dag: Dag) -> RunDates:
    """The run is dated now, and its window spans those of the runs that updated its assets."""
    date = ledger.now
    # A whole second may be the date of a window that is still to come.
    while not date.microsecond or ledger.reader.runs_named(dag, (), (date,)):
        date += timedelta(microseconds=1)
    events = assets.undelivered(ledger.store, dag)
    start = min(event.source_run.data_interval_start or event.time for event in events)
    end = max(event.source_run.data_interval_end or event.time for event in events)
    return RunDates(ledger.now, date, start, end)


def unused_run_id(ledger: Ledger, dag: Dag, wanted: str) -> str:
    run_id, number = wanted, 1
    while ledger.reader.run_with_id(dag.dag_id, run_id):
        number += 1
        run_id = f"{wanted}_{number}"
    return run_id


def furnish(ledger: Ledger, run: Run, actor: Actor) -> None:
    """Gives a new run its cells, and its links to the sensors that came too early for it."""
    add_missing_cells(ledger, run, actor)
    lineage.link_early_sensors(ledger, run)


def add_missing_cells(ledger: Ledger, run: Run, actor: Actor) -> None:
    keys = []
    for task in tasks_in(run.dag, run.run_type, run.logical_date):
        have = run.cells.by_task.get(task.id, {})
        wanted = first_indexes(task)
        if not have or not task.spec.length or (UNMAPPED not in have and wanted != [UNMAPPED]):
            keys += [(task.id, index) for index in wanted if index not in have]
    ledger.add_cells(run, keys, actor)


def add_first_cells(ledger: Ledger, run: Run, tasks: Iterable[Task], actor: Actor) -> list[Cell]:
    """Gives their cells to those of the tasks that have none in the run."""
    new = [task for task in tasks if task.id not in run.cells.by_task]
    return ledger.add_cells(run, [(task.id, index) for task in new for index in first_indexes(task)], actor)


def _warn_of_gap(ledger: Ledger, dag: Dag, window: Window, warn: Warn) -> None:
    before = ledger.reader.run_before(dag, window.start, on_schedule=True)
    if not before or not before.covers_until or before.covers_until >= window.start:
        return
    if _is_of_another_schedule(before):
        reason = "has a new schedule"
    elif dag.graph.chains:
        reason = "depends on the past"
    elif dag.spec.catchup:
        reason = "has catchup on"
    else:
        return
    for gap in gaps_in(dag, ledger.reader.uncovered(dag, before.logical_date)):
        warn(f"{dag.dag_id} {reason}, and {gap.message}.", gap.fill)


def _is_of_another_schedule(run: Run) -> bool:
    """Returns whether the DAG's present schedule would have given the run other dates."""
    if run.interval_start is None or run.interval_end is None:
        return False
    timetable, window = run.dag.graph.timetable, Window(run.interval_start, run.interval_end)
    if timetable.has_windows:
        return window not in timetable.between(window.start, window.start, window.start)
    return window_dates(run.dag, window).covers_until != run.covers_until
