"""Stretches between a DAG's runs that no window covers."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from dagctl.core.model.records import Dag
from dagctl.core.schedules.timetables import Window
from dagctl.core.text.commands import Command, date_range
from dagctl.core.text.naming import count, when

_MOST_COUNTED = 2000


class Gap(NamedTuple):
    start: datetime
    end: datetime
    message: str
    fill: Command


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
        if counted and whole == owed:
            dates = date_range(start, owed[-1].start)
            yield Gap(start, end, message, Command("backfill", (dag.dag_id,), dates))
        else:
            yield Gap(start, end, message, fill_gaps(dag, start, end))


def fill_gaps(dag: Dag, start: datetime, end: datetime) -> Command:
    return Command("backfill", (dag.dag_id,), (*date_range(start, end), "--gaps"))
