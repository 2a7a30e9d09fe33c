"""Checks that a request can be sent and stored. The worker checks first, and the store's end checks again."""

import operator
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

import msgspec

from dagctl.core.model.json_values import json_object, require_utf8
from dagctl.core.settings import Settings
from dagctl.protocol import messages as m

_LARGEST_INTEGER = 2**31 - 1
_LONGEST_WAIT_SECONDS = 10 * 365 * 24 * 3600
# A stored time needs room on both sides, for its time zone and for the windows next to it.
_STORED_YEARS = range(100, 9900)
_PURPOSES: dict[type, str] = {
    m.Start: "start the try",
    m.Finish: "record the task's result",
    m.Describe: "record what the task is doing",
    m.CallbackFailed: "record that a callback failed",
    m.PushXCom: "push an XCom",
    m.PullXComs: "pull an XCom",
    m.GetVariable: "get a Variable",
    m.SetVariable: "set a Variable",
    m.ListVariables: "list the Variables",
    m.GetState: "read from the state store",
    m.SetState: "write to the state store",
    m.ClearState: "clear the state store",
    m.Sending: "record that the task sends a message",
    m.GetItem: "look up the cell's item",
    m.KeepItems: "record the task's items",
    m.GetConnection: "get a Connection",
    m.GetDag: "look up a DAG",
    m.GetSchedule: "look up a schedule",
    m.GetRuns: "look up runs",
    m.GetCells: "look up tasks",
    m.GetPreviousRun: "look up the previous run",
    m.GetAssetEvents: "look up an asset's events",
    m.TriggerRun: "trigger a run",
    m.MarkCell: "set a task's state",
    m.GetNews: "look up what the sensor waits for",
    m.Sleep: "sleep",
}


def as_received(request: m.AnyRequest, settings: Settings) -> m.AnyRequest:
    """Returns the request as the other end will decode it. Raises ValueError if it would be refused."""
    try:
        # This comes before encoding, which would turn a NaN into null and a date into text.
        _check_json(request)
        for name in request.__struct_fields__:
            if isinstance(text := getattr(request, name), str):
                require_utf8(text, f"its {name}")
        received: m.AnyRequest = m.REQUESTS.decode(msgspec.json.encode(request, enc_hook=_builtin))
        _check_values(received, settings)
    except (*m.UNDECODABLE, TypeError, OverflowError) as error:
        raise ValueError(_refusal(request, error)) from None
    return received


def problem_with(request: m.AnyRequest, settings: Settings | None = None) -> str | None:
    """Says why a request that has been decoded must be refused. Only a Finish needs the settings."""
    if isinstance(request, m.Undecodable):
        return f"The request cannot be read: {request.problem}."
    try:
        _check_json(request)
        _check_values(request, settings)
    except ValueError as error:
        return _refusal(request, error)
    return None


def _refusal(request: m.AnyRequest, error: Exception) -> str:
    cause = str(error).replace(" - at `$.", " for `")
    return f"Cannot {_PURPOSES.get(type(request), 'send the request')}: {cause}."


def _builtin(value: Any) -> object:
    """Converts a subclass, such as numpy's text or pendulum's times, to a type that msgspec encodes."""
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, datetime):
        return (value.astimezone(UTC) if value.tzinfo else value).isoformat()
    if hasattr(value, "__index__"):
        return operator.index(value)
    raise TypeError(f"it takes text, numbers and times, not the type {type(value).__name__}")


def _check_json(request: m.AnyRequest) -> None:
    if isinstance(request, m.TriggerRun):
        json_object(request.conf, "conf")
    elif isinstance(request, m.Finish):
        for update in request.outcome.assets:
            json_object(update.extra, "extra")


def _check_values(request: m.AnyRequest, settings: Settings | None) -> None:
    match request:
        case m.Start():
            _check_number(request.pid, "the process id", 0, _LARGEST_INTEGER)
        case m.Finish(outcome, seconds_ago):
            _check_number(seconds_ago, "its age in seconds", 0, _LONGEST_WAIT_SECONDS)
            longest = settings.max_map_length if settings else _LARGEST_INTEGER
            _check_number(outcome.length, "the number of items", 0, longest)
            _check_stored_times([outcome.again_at], "the time of the next try")
            _check_watch(outcome.watch)
        case m.Describe():
            _check_stored_times(request.window or (), "the window of the run")
            _check_watch(request.watch)
        case m.PullXComs():
            _check_number(request.map_index, "the map index", -_LARGEST_INTEGER, _LARGEST_INTEGER)
        case m.GetRuns() | m.GetCells():
            _check_times(request.logical_dates, "the logical date")
        case m.GetPreviousRun():
            _check_times([request.before], "the logical date")
        case m.TriggerRun():
            _check_stored_times([request.logical_date], "the logical date")
            _check_stored_times([request.run_after], "run_after")
        case m.MarkCell() if request.state not in ("success", "failed", "skipped", "none"):
            raise ValueError(f"it must be success, failed, skipped or None, not {request.state}")
        case m.Sleep():
            _check_stored_times([request.until], "the time to wake")
            _check_watch(request.watch)
        case m.GetNews():
            _check_watch(request.watch)


def _check_watch(watch: m.Watch | None) -> None:
    if watch:
        _check_stored_times(watch.logical_dates, "the logical date to wait for")


def _check_number(number: float | None, name: str, least: int, most: int) -> None:
    if number is not None and not least <= number <= most:
        raise ValueError(f"{name} must be from {least:,} to {most:,}, not {number}")


def _check_times(times: Iterable[datetime | None], name: str) -> None:
    for time in filter(None, times):
        if time.tzinfo is None:
            raise ValueError(f"{name}, {time}, has no time zone")
        # The store compares times as text.
        if time.utcoffset():
            raise ValueError(f"{name}, {time}, is not in UTC")


def _check_stored_times(times: Iterable[datetime | None], name: str) -> None:
    for time in filter(None, times):
        _check_times([time], name)
        if time.year not in _STORED_YEARS:
            raise ValueError(
                f"{name}, {time}, must be in a year from {_STORED_YEARS[0]} to {_STORED_YEARS[-1]}"
            )
