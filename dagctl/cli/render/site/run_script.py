"""Writes a run's record as a script that hands data to its page, since a `file://` page cannot fetch."""

import re
from collections.abc import Callable
from typing import Any

import msgspec

from dagctl.core.model.cross_links import LinkKind
from dagctl.core.model.records import Dag
from dagctl.core.text.addresses import address_of
from dagctl.core.text.naming import when
from dagctl.queries.results import CellRef
from dagctl.queries.run_record import CellStory, LogEnd, Neighbour, RunRecord
from dagctl.queries.timeline import TimedTry

_MOST_REASONS = 10
_LONGEST_MESSAGE = 2_000
_TERMINAL_CODES = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")
_RELATIONS = {
    (LinkKind.SENSOR, True): "Waited for",
    (LinkKind.SENSOR, False): "Awaited by",
    (LinkKind.TRIGGER, True): "Triggered by",
    (LinkKind.TRIGGER, False): "Triggered",
    (LinkKind.ASSET, True): "Started by an asset of",
    (LinkKind.ASSET, False): "Started, by an asset,",
    (LinkKind.XCOM, True): "Pulled an XCom of",
    (LinkKind.XCOM, False): "Gave an XCom to",
    (LinkKind.EARLIER_XCOMS, True): "Pulled the XComs from before",
    (LinkKind.EARLIER_XCOMS, False): "Has its earlier XComs pulled by",
}
# This masks secrets and escapes control characters.
Harmless = Callable[[str], str]


def run_script(key: int, record: RunRecord, harmless: Harmless) -> bytes:
    def message(text: str) -> str:
        return harmless(text)[:_LONGEST_MESSAGE]

    run, dag = record.info, record.info.dag
    data = {
        "key": key,
        "id": run.run_id,
        "name": run.name,
        "state": run.state,
        "summary": message(record.summary),
        "window": f"{when(run.interval_start, dag)} to {when(run.interval_end, dag)}"
        if run.interval_start and run.interval_end and run.interval_start != run.interval_end
        else None,
        "links": list(map(_link, record.neighbours)),
        "cells": [_cell(story, dag, message, harmless) for story in record.cells],
        "leftOut": record.left_out,
    }
    # With no "<" in it, no tool that takes the file for HTML can find a tag.
    return b"dagctl.receiveRun(%b);\n" % msgspec.json.encode(data).replace(b"<", rb"\u003c")


def _cell(story: CellStory, dag: Dag, message: Harmless, harmless: Harmless) -> dict[str, Any]:
    explanation, cell = story.explanation, story.explanation.cell
    shape: dict[str, Any] = {
        "task": cell.task_id,
        "index": cell.map_index,
        "state": cell.state,
        "message": message(explanation.message),
        "tries": [_try(one, log, dag, message, harmless) for one, log in story.tries],
    }
    if story.is_critical:
        shape["critical"] = True
    if story.neighbours:
        shape["links"] = list(map(_link, story.neighbours))
    if explanation.reasons:
        shape["reasons"] = [
            {"text": message(reason.message), "href": _href(reason.on)}
            for reason in explanation.reasons[:_MOST_REASONS]
        ]
    if explanation.root_causes:
        shape["causes"] = [
            {
                # The cell's own message has said why it failed.
                "text": None if cause.message == explanation.message else message(cause.message),
                "href": None if cause.cell == cell else _href(cause.cell),
                "needsPerson": cause.needs_person,
                "fix": cause.fix,
            }
            for cause in sorted(explanation.root_causes, key=lambda one: not one.needs_person)[:_MOST_REASONS]
        ]
    return shape


def _try(
    one: TimedTry, log: LogEnd | None, dag: Dag, message: Harmless, harmless: Harmless
) -> dict[str, Any]:
    shape: dict[str, Any] = {
        "number": one.number,
        "state": one.state,
        "started": when(one.started_at, dag),
        "ready": one.ready_at,
        "start": one.started_at,
        "end": one.ended_at,
    }
    if one.is_retry:
        shape["retry"] = True
    if one.error:
        shape["error"] = message(one.error)
    if log:
        shape["log"] = harmless(_TERMINAL_CODES.sub("", log.text).replace("\r\n", "\n").replace("\r", "\n"))
        shape["whole"] = log.is_whole
    return shape


def _href(cell: CellRef | None) -> str | None:
    return f"../{address_of(cell.dag_id, cell.run_id, cell.task_id, cell.map_index)}" if cell else None


def _link(other: Neighbour) -> dict[str, str]:
    run = other.run
    return {
        "relation": _RELATIONS[other.kind, other.is_source],
        "text": " ".join(filter(None, (run.dag.dag_id, other.task_id, run.name))),
        "href": f"../{address_of(run.dag.dag_id, run.run_id, other.task_id, other.map_index)}",
    }
