"""Draws the list of alerts, and the results of sending a sample."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, Literal, NamedTuple

from dagctl.alerts.alert import Alert
from dagctl.cli import output
from dagctl.cli.render import shapes
from dagctl.core.text.naming import when

_COLOURS = {"sent": "green", "waiting": "yellow", "failed": "red"}


class Listed(NamedTuple):
    time: datetime
    destination: str
    state: Literal["sent", "waiting", "failed"]
    attempts: int
    error: str | None
    sent_at: datetime | None
    alert: Alert


def list_document(listed: list[Listed]) -> dict[str, Any]:
    return {
        "alerts": [
            {
                "time": one.time,
                "destination": one.destination,
                "state": one.state,
                "attempts": one.attempts,
                "error": one.error,
                "sent_at": one.sent_at,
                "title": one.alert.title,
                "opened": list(map(shapes.problem, one.alert.opened)),
                "still_open": list(map(shapes.problem, one.alert.still_open)),
                "closed": list(map(shapes.problem, one.alert.closed)),
            }
            for one in listed
        ]
    }


def list_lines(listed: list[Listed]) -> Iterator[str]:
    rows = [
        [
            when(one.time),
            one.destination,
            output.style(one.state, _COLOURS[one.state]),
            one.alert.title.removeprefix("dagctl: "),
        ]
        for one in listed
    ]
    yield output.table(rows, ["time (UTC)", "to", "state", "about"]) if rows else "There have been no alerts."
    for destination, error in {one.destination: one.error for one in listed if one.error}.items():
        yield f"{destination} failed: {error}. Each tick tries again."


def test_document(errors: dict[str, str | None]) -> dict[str, Any]:
    results = [{"destination": label, "ok": not error, "error": error} for label, error in errors.items()]
    return {"destinations": results}


def test_lines(errors: dict[str, str | None]) -> Iterator[output.Line]:
    for label, error in errors.items():
        if error:
            yield output.style("failed", "red"), f"  {label}: {error}."
        else:
            yield output.style("sent", "green"), f"    {label}"
