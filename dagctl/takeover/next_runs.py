"""Sets Airflow's next run of a DAG beside dagctl's."""

from datetime import datetime
from typing import NamedTuple

from dagctl.core.model.records import Dag
from dagctl.core.rules.runs import next_window
from dagctl.core.schedules.timetables import Window
from dagctl.core.text.naming import when
from dagctl.store.reader import Reader
from dagctl.takeover.source import SourceDag


class NextRuns(NamedTuple):
    # These two are logical dates.
    in_airflow: datetime | None
    in_dagctl: datetime | None
    # This is None if they agree.
    difference: str | None


def compare(dag: Dag, source: SourceDag, reader: Reader, now: datetime) -> NextRuns:
    """Without catchup the next run moves with the clock, so ours is worked out for when Airflow's was."""
    is_full = len(list(reader.view.live(dag))) >= dag.spec.max_active_runs
    due = source.next_due or source.next_interval_end
    theirs = source.next_date
    candidates = [_next_without_run(dag, reader, time) for time in _times(source, due, is_full) or [now]]
    if theirs and dag.spec.schedule.kind == "listed" and not dag.spec.catchup:
        # Its code was asked just now, and so may have passed over a window that was next when Airflow asked.
        asked_at = min(_times(source, due, is_full), default=now)
        for window in dag.graph.timetable.between(theirs, theirs, None):
            if (following := dag.graph.following(window)) is None or following.due > asked_at:
                candidates.append(window)
    # A continuous window ends whenever its run is made.
    their_end = None if dag.spec.schedule.kind == "continuous" else source.next_interval_end
    for ours in candidates:
        if ours and ours.start == theirs and their_end in (None, ours.end):
            return NextRuns(theirs, ours.start, None)
    ours = candidates[0]
    if _is_left_behind(dag, source, reader):
        return NextRuns(ours.start if ours else None, ours.start if ours else None, None)
    # Airflow does not keep the next run up to date for a DAG that can have none just now.
    if theirs is None and (ours is None or source.paused or is_full):
        return NextRuns(None, ours.start if ours else None, None)
    their_window = Window(theirs, source.next_interval_end or theirs) if theirs else None
    difference = f"Airflow's next run is {_words(their_window, dag)}, and dagctl's is {_words(ours, dag)}"
    return NextRuns(
        theirs, ours.start if ours else None, f"{difference}. {_likely_cause(their_window, ours)}"
    )


def _is_left_behind(dag: Dag, source: SourceDag, reader: Reader) -> bool:
    """At max_active_runs, Airflow 2 goes on naming the run that it made last.

    If that run's window is one of ours, both schedules go on from the same place.
    """
    date = source.next_date
    if date is None or not reader.runs_named(dag, (), (date,)):
        return False
    return dag.last_window == Window(date, source.next_interval_end or date) and (
        dag.spec.schedule.kind == "continuous"
        or dag.last_window in dag.graph.timetable.between(date, date, date)
    )


def _times(source: SourceDag, due: datetime | None, is_full: bool) -> list[datetime]:
    if due is None:
        return []
    latest = max(due, source.parsed_at or due)
    return [latest, due] if is_full or source.paused else [latest]


def _next_without_run(dag: Dag, reader: Reader, now: datetime) -> Window | None:
    window = next_window(dag, now)
    while window and reader.runs_named(dag, (), (window.start,)):
        window = dag.graph.timetable.next(window, min(dag.first_seen, now), now)
    return window


def _words(window: Window | None, dag: Dag) -> str:
    if window is None:
        return "none"
    start = when(window.start, dag)
    return f"at {start}" if window.start == window.end else f"for {start} to {when(window.end, dag)}"


def _likely_cause(theirs: Window | None, ours: Window | None) -> str:
    if theirs and ours and (theirs.start == theirs.end) != (ours.start == ours.end):
        return "Only one of them gives it windows: set compat, or name a timetable in its file"
    if theirs and ours and theirs.end - theirs.start == ours.end - ours.start:
        return "Its catchup or its time zone may come from airflow.cfg: give --airflow-home"
    return "Check that its file is the one that Airflow last read"
