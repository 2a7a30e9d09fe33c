"""Draws the lists of DAGs and of runs."""

import json
from collections.abc import Iterator
from typing import Any

from dagctl.cli import output
from dagctl.cli.render import shapes
from dagctl.cli.render.schedules import describe_schedule
from dagctl.core.model.records import Dag
from dagctl.core.text.naming import span, when
from dagctl.queries.lists import DagList, RunList


def dags_document(found: DagList) -> dict[str, Any]:
    dags = [
        {
            "dag_id": dag.dag_id,
            "path": dag.path,
            "runtime": dag.runtime,
            "schedule": describe_schedule(dag.spec),
            "timezone": dag.graph.zone_name,
            "paused": dag.paused,
            "error": dag.problem,
            "next_logical_date": window.start if window else None,
            "next_run_after": window.due if window else None,
        }
        for dag, window in found.dags
    ]
    return {"dags": dags, "load_errors": shapes.load_errors(found.load_errors)}


def dags_lines(found: DagList) -> Iterator[output.Line]:
    rows = [
        [
            dag.dag_id,
            describe_schedule(dag.spec),
            when(window.due, dag) if window else _why_not_due(dag),
            dag.runtime,
            dag.path,
        ]
        for dag, window in found.dags
    ]
    headers = ["DAG", "schedule", "next run due", "runtime", "file"]
    yield output.table(rows, headers) if rows else "There are no DAGs."
    for error in dict.fromkeys(found.load_errors.values()):
        yield output.style("Does not load: ", "red"), error


def _why_not_due(dag: Dag) -> str:
    if dag.gone:
        return "(file gone)"
    if dag.problem:
        return "(does not load)"
    return "(paused)" if dag.paused else "-"


def runs_document(found: RunList) -> dict[str, Any]:
    runs = [shapes.run(run) | {"conf": json.loads(run.conf_json)} for run in found.runs]
    return {"dag_id": found.dag.dag_id, "runs": runs, "next_run_after": found.next_run_after}


def runs_lines(found: RunList) -> Iterator[str]:
    rows = [
        [
            run.run_id,
            output.state_word(run.state),
            when(run.logical_date, found.dag) if run.logical_date else "-",
            span(run.ended_at - run.started_at) if run.started_at and run.ended_at else "",
        ]
        for run in found.runs
    ]
    yield output.table(rows, ["run", "state", "logical date", "took"]) if rows else "No runs match."
    if found.next_run_after:
        yield f"The next is due at {when(found.next_run_after, found.dag)}."
