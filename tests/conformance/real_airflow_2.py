"""Airflow 2's real scheduler and task runner, driven in one process on a moved clock."""

import os
import sys
import traceback
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import time_machine
from airflow.api.common.trigger_dag import trigger_dag
from airflow.callbacks.callback_requests import DagCallbackRequest
from airflow.jobs.job import Job
from airflow.jobs.scheduler_job_runner import SchedulerJobRunner
from airflow.models import DagBag, DagRun, Variable
from airflow.utils.session import create_session
from replay import Run, Step
from sqlalchemy import event, select
from sqlalchemy.engine import Engine

DAGS = Path(os.environ["AIRFLOW_HOME"], "dags")
QUIET_LOOPS = 3


@event.listens_for(Engine, "connect")
def move_database_clock(connection: Any, _record: Any) -> None:
    """Airflow asks the database what time it is when it creates runs."""
    connection.create_function(
        "current_timestamp", 0, lambda: datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S.%f")
    )


def parse() -> DagBag:
    bag = DagBag(DAGS)
    if bag.import_errors:
        sys.exit(f"import errors: {bag.import_errors}")
    return bag


def run_try(key: Any) -> None:
    task = parse().dags[key.dag_id].get_task(key.task_id)
    ti = task.dag.get_dagrun(run_id=key.run_id).get_task_instance(key.task_id, map_index=key.map_index)
    ti.refresh_from_task(task)
    try:
        ti.run()
    except Exception:
        traceback.print_exc(limit=-1)


def call_back(request: DagCallbackRequest) -> None:
    dag = parse().dags[request.dag_id]
    with create_session() as session:
        run = dag.get_dagrun(run_id=request.run_id, session=session)
        dag.handle_callback(run, success=not request.is_failure_callback, reason=request.msg, session=session)


class Airflow:
    def __init__(self) -> None:
        # Airflow's settings found no DAG folder to put on the path.
        sys.path.append(str(DAGS))
        self.requests: list[object] = []
        job = Job()
        # It only holds the queue, which `tick` empties.
        self.executor = job.executors[0]
        self.executor.callback_sink = SimpleNamespace(send=self.requests.append)
        self.scheduler = SchedulerJobRunner(job)
        job.prepare_for_execution()

    def act(self, step: Step, now: datetime) -> None:
        with time_machine.travel(now, tick=True):
            parse().sync_to_db()
            getattr(self, step["do"])(step)

    def tick(self, step: Step) -> None:
        quiet, before = 0, None
        while quiet < QUIET_LOOPS:
            with create_session() as session:
                self.scheduler._do_scheduling(session)
                session.expunge_all()
            for key in list(self.executor.queued_tasks):
                del self.executor.queued_tasks[key]
                run_try(key)
            while self.requests:
                if isinstance(request := self.requests.pop(0), DagCallbackRequest):
                    call_back(request)
            after = self.runs()
            quiet, before = (quiet + 1 if after == before else 0), after

    def trigger(self, step: Step) -> None:
        date = datetime.fromisoformat(step["logical_date"])
        trigger_dag(step["dag"], run_id=step.get("run_id"), conf=step.get("conf"), execution_date=date)

    def variable(self, step: Step) -> None:
        Variable.set(step["name"], step["value"])

    def runs(self) -> dict[str, list[Run]]:
        dags: dict[str, list[Run]] = {}
        with create_session() as session:
            for run in session.scalars(select(DagRun).order_by(DagRun.id)):
                times = {
                    name: getattr(run, name).isoformat()
                    for name in ("logical_date", "data_interval_start", "data_interval_end")
                }
                cells = [
                    {
                        "task_id": ti.task_id,
                        "map_index": ti.map_index,
                        "state": str(ti.state or "none"),
                        "try_number": ti.try_number,
                    }
                    for ti in run.get_task_instances(session=session)
                ]
                run_type = str(run.run_type).replace("dataset", "asset")
                head = {"run_id": run.run_id, "run_type": run_type, "state": str(run.state)}
                dags.setdefault(run.dag_id, []).append(head | times | {"cells": cells})
        return dags
