"""Stretches of a DAG's schedule that no run covers, and which parts of them are settled."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from dagctl.core.model.records import Dag
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.rules.membership import leaves_tasks_out
from dagctl.core.rules.runs import next_window
from dagctl.core.schedules.fire_times import INSTANT
from dagctl.core.schedules.timetables import FIRST_DATE, LAST_DATE, Window
from dagctl.core.text.commands import Command, date_range
from dagctl.core.text.naming import count, settler, when

_MOST_COUNTED = 2000


class Gap(NamedTuple):
    start: datetime
    end: datetime
    message: str
    fill: Command


class Stretch(NamedTuple):
    """The logical dates from `start` up to `end`."""

    start: datetime
    end: datetime
    settled_by: str | None = None


def keeps_every_window(dag: Dag) -> bool:
    return dag.spec.catchup or bool(dag.graph.chains)


def gaps_in(dag: Dag, uncovered: Iterable[tuple[datetime, datetime]]) -> Iterator[Gap]:
    timetable = dag.graph.timetable
    for start, end in uncovered:
        owed = list(islice(timetable.filling(start, end), _MOST_COUNTED))
        if not owed:
            continue
        counted = len(owed) < _MOST_COUNTED
        number = count(len(owed), "window") + ("" if counted else " or more")
        reach = f"from {when(start, dag)} up to {when(end, dag)}"
        message = f"{number} {'has' if len(owed) == 1 else 'have'} no run, {reach}"
        anchor = dag.last_window.end if dag.last_window else None
        whole: list[Window] = list(islice(timetable.between(start, owed[-1].start, anchor), _MOST_COUNTED))
        dates = date_range(start, owed[-1].start if counted else end - INSTANT)
        is_plain = counted and whole == owed and dag.spec.allows("backfill")
        # A task's dates are one range, so if any window lacks it, the first or the last does.
        is_narrowed = any(leaves_tasks_out(dag, window.start) for window in (owed[0], owed[-1]))
        options = dates if is_plain and not is_narrowed else (*dates, "--gaps")
        yield Gap(start, end, message, Command("backfill", (dag.dag_id,), options))


def uncovered(dag: Dag, view: Snapshot) -> list[tuple[datetime, datetime]]:
    return [*view.source.uncovered(dag), *_before_the_end(dag, view)]


def passed_over(dag: Dag, view: Snapshot, now: datetime) -> list[Stretch]:
    """Returns each stretch that has no run, and that the schedule will not come to. The oldest is first."""
    stretches = [Stretch(*one) for one in uncovered(dag, view)]
    if not stretches:
        return []
    coming = next_window(dag, now)
    reached = coming.start if coming else LAST_DATE
    stretches = [one._replace(end=min(one.end, reached)) for one in stretches if one.start < reached]
    # What lies before a run that a wrong clock made is judged once the schedule has been set back.
    stretches = [one for one in stretches if one.end <= now or not coming]
    for settled in _settled(dag, view, stretches) if stretches else ():
        stretches = [part for one in stretches for part in _divide(one, settled)]
    return stretches


def first_window_gained(dag: Dag, known: Dag) -> datetime | None:
    """Catchup never goes back, so the windows that an earlier start_date adds become a gap."""
    if not (dag.spec.catchup and known.first_date) or dag.spec.start_date_moves:
        return None
    earliest, before = dag.graph.timetable.earliest, known.graph.timetable.earliest
    first = _first_from(dag, earliest) if earliest and before and earliest < before else None
    return first if first and first < known.first_date else None


def _before_the_end(dag: Dag, view: Snapshot) -> list[tuple[datetime, datetime]]:
    """Without catchup, a schedule's last windows may pass with no later run to show the gap."""
    if dag.next_due or dag.spec.catchup or not dag.last_window or not (end := _first_after_end_date(dag)):
        return []
    last = view.source.run_before(dag, LAST_DATE, on_schedule=True)
    return [(last.covers_until, end)] if last and last.covers_until and last.covers_until < end else []


def _settled(dag: Dag, view: Snapshot, stretches: list[Stretch]) -> Iterator[Stretch]:
    earliest = dag.graph.timetable.earliest
    if dag.spec.start_date_moves:
        yield Stretch(FIRST_DATE, dag.first_date or LAST_DATE, "its start_date")
    elif earliest:
        yield Stretch(FIRST_DATE, _owed_from(dag, earliest, stretches), "its start_date")
    if end := _first_after_end_date(dag):
        yield Stretch(end, LAST_DATE, "its end_date")
    if dag.spec.tasks and not dag.spec.start_date_moves:
        yield from _without_tasks(dag, stretches)
    # A backfill into pruned history has left this gap. Only a chain needs those windows again.
    if not dag.graph.chains and (pruned := view.source.pruned_before(dag)):
        yield Stretch(FIRST_DATE, pruned, "the prune that took its runs")
    if not keeps_every_window(dag):
        yield Stretch(FIRST_DATE, dag.first_date or LAST_DATE, "catchup being off when its schedule began")
    for one in view.source.settlements(dag):
        if one.until:
            yield Stretch(one.date, one.until, settler(one))


def _owed_from(dag: Dag, start_date: datetime, stretches: list[Stretch]) -> datetime:
    """A new schedule's first window may lie beyond gaps that the old one has left after the start_date."""
    early = [one.end for one in stretches if one.start < start_date]
    return min(_first_from(dag, start_date) or LAST_DATE, max(early)) if early else FIRST_DATE


def _without_tasks(dag: Dag, stretches: list[Stretch]) -> Iterator[Stretch]:
    """Yields the windows that lie outside the dates of every task, and so get no run from the schedule."""
    by, reached = "the start_date and end_date of its tasks", FIRST_DATE
    for task in sorted(dag.spec.tasks, key=lambda task: task.start_date or FIRST_DATE):
        if task.start_date and task.start_date > reached:
            yield Stretch(reached, _owed_from(dag, task.start_date, stretches), by)
        if not task.end_date or task.end_date >= LAST_DATE:
            return
        reached = max(reached, _first_from(dag, task.end_date + INSTANT) or LAST_DATE)
    yield Stretch(reached, LAST_DATE, by)


def _first_after_end_date(dag: Dag) -> datetime | None:
    latest = dag.graph.timetable.latest
    return _first_from(dag, latest + INSTANT) if latest and latest < LAST_DATE else None


def _first_from(dag: Dag, date: datetime) -> datetime | None:
    anchor = dag.last_window.end if dag.last_window else None
    return next((window.start for window in dag.graph.timetable.between(date, LAST_DATE, anchor)), None)


def _divide(stretch: Stretch, settled: Stretch) -> list[Stretch]:
    start, end = max(stretch.start, settled.start), min(stretch.end, settled.end)
    if stretch.settled_by or start >= end:
        return [stretch]
    parts = [
        Stretch(stretch.start, start),
        Stretch(start, end, settled.settled_by),
        Stretch(end, stretch.end),
    ]
    return [part for part in parts if part.start < part.end]
