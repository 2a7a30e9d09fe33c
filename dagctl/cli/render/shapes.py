"""The JSON shapes that several commands share. Keys may be added, and never renamed or removed."""

from datetime import datetime
from typing import Any

import msgspec

from dagctl.queries.results import CauseInfo, CellRef, ProblemInfo, RunInfo


def cell(cell: CellRef) -> dict[str, Any]:
    return msgspec.structs.asdict(cell)


def run_ref(run: RunInfo) -> dict[str, Any]:
    return {"dag_id": run.dag.dag_id, "run_id": run.run_id, "logical_date": run.logical_date}


def run(run: RunInfo) -> dict[str, Any]:
    return {
        "run_id": run.run_id,
        "run_type": run.run_type,
        "state": run.state,
        "logical_date": run.logical_date,
        "data_interval_start": run.interval_start,
        "data_interval_end": run.interval_end,
        "start_date": run.started_at,
        "end_date": run.ended_at,
    }


def cause(cause: CauseInfo) -> dict[str, Any]:
    return {
        "message": cause.message,
        "cell": cell(cause.cell) if cause.cell else None,
        "needs_person": cause.needs_person,
        "fix": cause.fix,
    }


def load_errors(errors: dict[str, str]) -> list[dict[str, str]]:
    return [{"path": path, "error": text} for path, text in errors.items()]


def problem(problem: ProblemInfo) -> dict[str, Any]:
    shape: dict[str, Any] = msgspec.to_builtins(problem, builtin_types=[datetime])
    return shape
