"""Draws the list of events."""

import heapq
import sys
from collections.abc import Iterator
from datetime import datetime, tzinfo
from itertools import groupby
from typing import Any

from msgspec.structs import asdict

from dagctl.cli import output
from dagctl.core.text.naming import indexed
from dagctl.queries.events import ChangeEvent, Event, EventList, PauseEvent

_WIDEST_TASK_COLUMN = 16


def document(found: EventList) -> dict[str, Any]:
    keys = [{"old": "from", "new": "to"}.get(name, name) for name in Event._fields]
    return {
        "events": [dict(zip(keys, event, strict=True)) for event in found.events],
        "pauses": [asdict(pause) for pause in found.pauses],
        "changes": [asdict(change) for change in found.changes],
    }


def lines(found: EventList) -> Iterator[str]:
    """Gives each event a full row if there is room. Otherwise the day and the run become headings."""
    if not (found.events or found.pauses or found.changes):
        yield "No events match."
        return
    graph = found.dag.graph if found.dag else None
    time = f"time ({graph.zone_name if graph else 'UTC'})"
    headers = [time, "DAG", "run", "task", "try", "from", "to", "by", "note"]
    # A column is left out if the command named its one value.
    named = {"DAG": found.dag, "run": found.run_id}
    shown = [index for index, header in enumerate(headers) if not named.get(header)]
    merged = list(
        heapq.merge(
            found.events,
            map(_as_event, found.pauses),
            map(_as_event, found.changes),
            key=lambda event: event.time,
        )
    )
    if found.newest:
        merged = merged[-found.newest :]
    rows = [_row(event, graph.zone if graph else None) for event in merged]
    # A note is not counted, since it can be wrapped.
    needed = sum(max(len(row[index]) for row in [headers, *rows]) + 2 for index in shown[:-1])
    if needed + len("note") <= output.width(unknown=sys.maxsize):
        yield output.table(
            ([row[index] for index in shown] for row in rows), [headers[index] for index in shown]
        )
    else:
        yield from _under_headings(rows, graph.zone_name if graph else "UTC")


def _under_headings(rows: list[list[str]], zone_name: str) -> Iterator[str]:
    day = None
    longest = min(max(len(row[3]) for row in rows), _WIDEST_TASK_COLUMN)
    for (date, dag_id, run_id), group in groupby(rows, lambda row: (row[0][:10], row[1], row[2])):
        if date != day:
            yield output.style(f"{date}, times in {zone_name}", "dim")
            day = date
        yield output.style(f"{dag_id} {run_id}".rstrip(), "bold")
        for time, _, _, task, number, old, new, actor, note in group:
            by = output.style(f"by {actor}, try {number}" if number else f"by {actor}", "dim")
            start = output.clean(f"  {time[11:]}  {task:<{longest}}  {old or 'new'} -> ")
            yield output.Styled(f"{start}{new}  {by}")
            if note:
                yield f"      {note}"


def _as_event(one: PauseEvent | ChangeEvent) -> Event:
    """In the table, a pause or another change is a row with no run."""
    if isinstance(one, ChangeEvent):
        what = output.one_line(one.what, 60)
        return Event(one.time, one.dag_id or "", "", None, None, None, "", what, "person", one.note, one.by)
    old, new = ("unpaused", "paused") if one.paused else ("paused", "unpaused")
    return Event(one.time, one.dag_id, "", None, None, None, old, new, one.actor, one.note, one.by)


def _row(event: Event, zone: tzinfo | None) -> list[str]:
    time = datetime.fromisoformat(event.time)
    subject = "(run)" if event.run_id else "(DAG)" if event.dag_id else "(project)"
    return [
        f"{time.astimezone(zone) if zone else time:%Y-%m-%d %H:%M:%S.%f}"[:-3],
        event.dag_id,
        event.run_id,
        indexed(event.task_id, event.map_index) if event.task_id else subject,
        str(event.try_number or ""),
        event.old or "",
        output.state_word(event.new),
        output.one_line(event.by or event.actor, 30),
        output.one_line(event.note or "", 100),
    ]
