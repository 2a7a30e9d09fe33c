"""Draws the list of events."""

import heapq
from datetime import datetime, tzinfo
from typing import Any

from msgspec.structs import asdict

from dagctl.cli import output
from dagctl.queries.events import Event, EventList, PauseEvent


def document(found: EventList) -> dict[str, Any]:
    keys = [{"old": "from", "new": "to"}.get(name, name) for name in Event._fields]
    return {
        "events": [dict(zip(keys, event, strict=True)) for event in found.events],
        "pauses": [asdict(pause) for pause in found.pauses],
    }


def table(found: EventList) -> str:
    if not found.events and not found.pauses:
        return "No events match."
    graph = found.dag.graph if found.dag else None
    time = f"time ({graph.zone_name if graph else 'UTC'})"
    headers = [time, "DAG", "run", "task", "try", "from", "to", "by", "note"]
    # A column is left out if the command named its one value.
    named = {"DAG": found.dag, "run": found.run_id}
    shown = [index for index, header in enumerate(headers) if not named.get(header)]
    merged = list(heapq.merge(found.events, map(_as_event, found.pauses), key=lambda event: event.time))
    if found.newest:
        merged = merged[-found.newest :]
    rows = (_row(event, graph.zone if graph else None) for event in merged)
    return output.table(
        ([row[index] for index in shown] for row in rows), [headers[index] for index in shown]
    )


def _as_event(pause: PauseEvent) -> Event:
    """In the table, a pause is a row with no run."""
    old, new = ("unpaused", "paused") if pause.paused else ("paused", "unpaused")
    return Event(pause.time, pause.dag_id, "", None, None, None, old, new, pause.actor, pause.note)


def _row(event: Event, zone: tzinfo | None) -> list[str]:
    time = datetime.fromisoformat(event.time)
    index = f"[{event.map_index}]" if event.map_index is not None and event.map_index >= 0 else ""
    subject = "(run)" if event.run_id else "(DAG)"
    return [
        f"{time.astimezone(zone) if zone else time:%Y-%m-%d %H:%M:%S.%f}"[:-3],
        event.dag_id,
        event.run_id,
        f"{event.task_id}{index}" if event.task_id else subject,
        str(event.try_number or ""),
        event.old or "",
        output.state_word(event.new),
        event.actor,
        output.one_line(event.note or "", 100),
    ]
