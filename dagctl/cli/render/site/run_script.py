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
from dagctl.queries.site import ShownRun
from dagctl.queries.site_history import Owed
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


class RunScripts:
    def __init__(self, harmless: Callable[[str], str], dag_ids: set[str]) -> None:
        """`harmless` masks secrets and escapes control characters. `dag_ids` are the DAGs with a page."""
        self._harmless, self._dag_ids = harmless, dag_ids

    def of(self, shown: ShownRun, record: RunRecord) -> bytes:
        run, dag = record.info, record.info.dag
        data = {
            "key": shown.key,
            "id": run.run_id,
            "name": run.name,
            "state": run.state,
            "summary": self._message(record.summary),
            "window": f"{when(run.interval_start, dag)} to {when(run.interval_end, dag)}"
            if run.interval_start and run.interval_end and run.interval_start != run.interval_end
            else None,
            "links": list(map(self._link, record.neighbours)),
            "cells": [self._cell(story, dag) for story in record.cells],
            "leftOut": record.left_out,
            "owed": list(map(self._owed, shown.owed)),
        }
        # With no "<" in it, no tool that takes the file for HTML can find a tag.
        return b"dagctl.receiveRun(%b);\n" % msgspec.json.encode(data).replace(b"<", rb"\u003c")

    def _message(self, text: str) -> str:
        return self._harmless(text)[:_LONGEST_MESSAGE]

    def _cell(self, story: CellStory, dag: Dag) -> dict[str, Any]:
        explanation, cell = story.explanation, story.explanation.cell
        shape: dict[str, Any] = {
            "task": cell.task_id,
            "index": cell.map_index,
            "state": cell.state,
            "message": self._message(explanation.message),
            "tries": [self._try(one, log, dag) for one, log in story.tries],
        }
        if story.is_critical:
            shape["critical"] = True
        if story.neighbours:
            shape["links"] = list(map(self._link, story.neighbours))
        if explanation.reasons:
            shape["reasons"] = [
                {"text": self._message(reason.message), "href": self._href(reason.on)}
                for reason in explanation.reasons[:_MOST_REASONS]
            ]
        if explanation.root_causes:
            causes = sorted(explanation.root_causes, key=lambda one: not one.needs_person)
            shape["causes"] = [
                {
                    # The cell's own message has said why it failed.
                    "text": None if cause.message == explanation.message else self._message(cause.message),
                    "href": self._href(cause.cell),
                    "needsPerson": cause.needs_person,
                    "fix": cause.fix,
                }
                for cause in causes[:_MOST_REASONS]
            ]
        return shape

    def _try(self, one: TimedTry, log: LogEnd | None, dag: Dag) -> dict[str, Any]:
        shape: dict[str, Any] = {
            "number": one.number,
            "state": one.state,
            "started": when(one.started_at, dag),
            "ready": one.ready_at,
            "start": one.started_at,
            "end": one.ended_at,
            "version": one.version,
        }
        if one.is_retry:
            shape["retry"] = True
        if one.error:
            shape["error"] = self._message(one.error)
        if log:
            text = _TERMINAL_CODES.sub("", log.text).replace("\r\n", "\n").replace("\r", "\n")
            shape |= {"log": self._harmless(text), "whole": log.is_whole}
        return shape

    def _owed(self, one: Owed) -> dict[str, Any]:
        return {
            "kind": one.kind,
            "task": one.task_id,
            "index": one.cell.map_index if one.cell else -1,
            "at": self._href(one.cell),
            "text": self._message(one.message),
            "href": self._href(one.cause),
            "fix": one.fix,
            "runs": one.runs,
        }

    def _href(self, cell: CellRef | None) -> str | None:
        return self._address(cell.dag_id, cell.run_id, cell.task_id, cell.map_index) if cell else None

    def _address(self, dag_id: str, run_id: str, task_id: str | None, map_index: int | None) -> str | None:
        return f"../{address_of(dag_id, run_id, task_id, map_index)}" if dag_id in self._dag_ids else None

    def _link(self, other: Neighbour) -> dict[str, str | None]:
        run = other.run
        return {
            "relation": _RELATIONS[other.kind, other.is_source],
            "text": " ".join(filter(None, (run.dag.dag_id, other.task_id, run.name))),
            "href": self._address(run.dag.dag_id, run.run_id, other.task_id, other.map_index),
        }
