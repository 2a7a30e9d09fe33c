"""The JSON shapes that several commands share. Keys may be added, and never renamed or removed."""

from typing import Any

from dagctl.cli.session import Session
from dagctl.core.explain.why import Cause
from dagctl.core.model.records import Cell, Run


def cell_name(cell: Cell) -> dict[str, Any]:
    return {
        "dag_id": cell.run.dag.dag_id,
        "task_id": cell.task_id,
        "run_id": cell.run.run_id,
        "map_index": cell.map_index,
        "state": cell.state,
    }


def run_name(run: Run) -> dict[str, Any]:
    return {"dag_id": run.dag.dag_id, "run_id": run.run_id, "logical_date": run.logical_date}


def run(run: Run) -> dict[str, Any]:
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


def cause(cause: Cause, session: Session) -> dict[str, Any]:
    return {
        "message": cause.message,
        "cell": cell_name(cause.cell) if cause.cell else None,
        "needs_person": cause.needs_person,
        "fix": session.shell(cause.fix) if cause.fix else None,
    }
