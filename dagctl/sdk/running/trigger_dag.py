"""Airflow 2's functions for starting a run from a task's own code."""

from __future__ import annotations

import json
from datetime import datetime
from typing import Any

from dagctl.core.model.json_values import json_object
from dagctl.protocol.messages import TriggerRun
from dagctl.sdk import current, dates
from dagctl.sdk.exceptions import DagNotFound, DagRunAlreadyExists
from dagctl.sdk.running.dag_run import DagRun

_REPORTED = (
    "conf", "dag_id", "data_interval_end", "data_interval_start", "end_date", "external_trigger",
    "logical_date", "run_type", "start_date", "state",
)  # fmt: skip


def trigger_dag(
    dag_id: str,
    run_id: str | None = None,
    conf: dict[str, Any] | str | None = None,
    execution_date: datetime | None = None,
    replace_microseconds: bool = True,
    session: object = None,
    *,
    logical_date: datetime | None = None,
    triggered_by: object = None,
) -> DagRun:
    gateway = current.require_gateway()
    if gateway.dag(dag_id) is None:
        raise DagNotFound(f"There is no DAG {dag_id!r} to trigger. `dagctl dags` lists them.")
    date = dates.utc(logical_date or execution_date or gateway.now(), "execution_date")
    if replace_microseconds:
        date = date.replace(microsecond=0)
    run_id = run_id or f"manual__{date.isoformat()}"
    values = json_object(json.loads(conf) if isinstance(conf, str) else conf or {}, "conf")
    if gateway.trigger_run(TriggerRun(dag_id, run_id, date, values)) is None:
        existing: Any = (DagRun.find(dag_id, run_id) or DagRun.find(dag_id, logical_date=date))[0]
        error = DagRunAlreadyExists(existing)
        error.add_note("Give another run_id and date, or replace_microseconds=False.")
        raise error
    return DagRun.find(dag_id, run_id)[0]


class Client:
    """Airflow's local client. It needs no address and no credentials."""

    def __init__(self, api_base_url: object = None, auth: object = None, session: object = None) -> None:
        pass

    def trigger_dag(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        run = trigger_dag(*args, **kwargs)
        return {"dag_run_id": run.run_id} | {name: getattr(run, name) for name in _REPORTED}

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"The client has no {name}, only trigger_dag. Use the `dagctl` command.")
