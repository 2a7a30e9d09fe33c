"""Draws the list of alerts, and the results of sending a sample."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, Literal, NamedTuple

from dagctl.alerts.alert import Alert
from dagctl.cli import output
from dagctl.cli.render import shapes
from dagctl.core.text.naming import when

_COLOURS = {"sent": "green", "waiting": "yellow", "failed": "red", "dropped": "red"}


class Listed(NamedTuple):
    """All its fields but `alert` are keys of an alert in JSON."""

    time: datetime
    destination: str
    state: Literal["sent", "waiting", "failed", "dropped"]
    attempts: int
    error: str | None
    sent_at: datetime | None
    alert: Alert


def list_document(listed: list[Listed]) -> dict[str, Any]:
    return {"alerts": list(map(_shape, listed))}


def _shape(one: Listed) -> dict[str, Any]:
    shape = one._asdict()
    alert = shape.pop("alert")
    lists = {"opened": alert.opened, "still_open": alert.still_open, "closed": alert.closed}
    return (
        shape | {"title": alert.title} | {name: list(map(shapes.problem, own)) for name, own in lists.items()}
    )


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
    for destination, error in {one.destination: one.error for one in listed if one.state == "failed"}.items():
        yield f"{destination} failed: {error}. Ticks try again."


class Tested(NamedTuple):
    destination: str
    # What each of its routes takes, by the route's number. The top level is 0.
    routes: dict[int, str]
    error: str | None


def test_document(results: list[Tested]) -> dict[str, Any]:
    return {
        "destinations": [
            {
                "destination": one.destination,
                "routes": list(one.routes),
                "ok": not one.error,
                "error": one.error,
            }
            for one in results
        ]
    }


def test_lines(results: list[Tested]) -> Iterator[output.Line]:
    for label, routes, error in results:
        serves = " and ".join(
            f"route {number} ({text})" if number else text for number, text in routes.items()
        )
        word = output.style("failed", "red") if error else output.style("sent  ", "green")
        yield word, f"  {label}, for {serves}" + (f": {error}." if error else "")
