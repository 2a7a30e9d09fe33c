"""The methods with which Airflow's tests run a DAG or a task. They exist only in a test's process."""

import os
import re
from collections.abc import Callable
from datetime import datetime
from functools import wraps
from typing import Any
from unittest.mock import patch

from dagctl.core.errors import Refused
from dagctl.core.model.graph import Graph
from dagctl.core.model.json_values import json_object
from dagctl.core.schedules.timetables import Window
from dagctl.protocol.messages import CellInfo, RunInfo
from dagctl.runtimes.common.other_dags import arguments_of
from dagctl.scheduler.changes.trigger import require_runnable
from dagctl.scheduler.requests.lookups import run_info
from dagctl.sdk import current, dates
from dagctl.sdk.exceptions import AirflowException
from dagctl.sdk.running import xcom_json
from dagctl.sdk.running.dag_run import DagRun
from dagctl.sdk.running.task_instance import TaskInstance
from dagctl.sdk.unset import UNSET
from dagctl.testing.engine import window_at
from dagctl.testing.in_process.dagbag import DagBag
from dagctl.testing.in_process.session import Session

session: Session


def install(started: Session) -> None:
    global session
    session = started
    methods: dict[type, dict[str, object]] = {
        session.adapter.DAG: {"test": _test_dag, "create_dagrun": _create_dagrun, "clear": _clear},
        session.adapter.BaseOperator: {"run": _run_task},
        DagRun: {"__init__": _taking_fields(DagRun.__init__)},
        TaskInstance: {
            "__init__": _creating_run(TaskInstance.__init__),
            "run": _run_ti,
            "get_template_context": _template_context,
            "render_templates": _render_templates,
            "xcom_push": _pushing_outside_tries(TaskInstance.xcom_push),
        },
    }
    for owner, added in methods.items():
        for name, method in added.items():
            setattr(owner, name, method)


def _utc(moment: Any) -> datetime:
    return dates.utc(moment, "the logical date")


def _require_no_task(what: str) -> None:
    if session.is_loading or session.token:
        raise AirflowException(
            f"{what} cannot be called in a task, or while a file loads. "
            'Put it under `if __name__ == "__main__":`.'
        )


def _new_run(dag: Any, date: datetime | None, run_id: str | None, window: Window | None, conf: Any) -> Any:
    [spec] = session.describe(dag)
    window = window or (Graph(spec).timetable.manual(date) if date else None)
    run_id = run_id or f"manual__{(date or current.now()).isoformat()}"
    try:
        values = json_object(conf or {}, "conf")
        require_runnable(session.engine.ledger().view.dags[dag.dag_id], values)
        return session.engine.create_run(dag.dag_id, run_id, date, window, values)
    except Refused as refusal:
        raise ValueError(str(refusal)) from None


def _test_dag(
    dag: Any,
    execution_date: datetime | None = None,
    run_conf: dict[str, Any] | None = None,
    conn_file_path: str | None = None,
    variable_file_path: str | None = None,
    use_executor: bool = False,
    mark_success_pattern: str | re.Pattern[str] | None = None,
    *,
    logical_date: datetime | None = UNSET,
    run_after: datetime | None = None,
) -> DagRun:
    """Runs the whole DAG here, one task at a time, and returns the run. A failed task raises nothing."""
    from dagctl.testing.in_process.secret_files import as_environment

    _require_no_task("dag.test()")
    given = (execution_date or current.now()) if logical_date is UNSET else logical_date
    _record_dags_named_by(dag)
    run = _new_run(dag, _utc(given) if given else None, None, None, run_conf)
    secrets = as_environment(conn_file_path, variable_file_path)

    def is_stubbed(task_id: str) -> bool:
        return bool(mark_success_pattern and re.fullmatch(mark_success_pattern, task_id))

    with patch.dict(os.environ, secrets):
        return DagRun(session.run_dag(run, is_stubbed))


def _record_dags_named_by(dag: Any) -> None:
    """A task can trigger, or look for, only a DAG that the store knows."""
    named = {
        arguments_of(task).get(name) for task in dag.tasks for name in ("trigger_dag_id", "external_dag_id")
    }
    if any(isinstance(name, str) and name not in current.tested_dags for name in named):
        others = DagBag().dags
        session.describe(*(others[dag_id] for dag_id in others.keys() - current.tested_dags.keys()))


def _create_dagrun(
    dag: Any,
    state: object = None,
    execution_date: datetime | None = None,
    run_id: str | None = None,
    *,
    logical_date: datetime | None = None,
    data_interval: tuple[datetime, datetime] | None = None,
    conf: dict[str, Any] | None = None,
    **about_airflows_scheduler: object,
) -> DagRun:
    _require_no_task("dag.create_dagrun()")
    window = Window(*map(_utc, data_interval)) if data_interval else None
    date = _utc(logical_date or execution_date or current.now())
    return DagRun(run_info(_new_run(dag, date, run_id, window, conf)))


def _clear(dag: Any, *args: object, **which: object) -> None:
    """Does nothing, since `dag.test()` and `task.run()` run their tasks whatever ran before."""
    _require_no_task("dag.clear()")


def _run_task(
    task: Any, start_date: Any = None, end_date: Any = None, *args: object, **ignored: object
) -> None:
    """Runs the task for the first date, and for each later one of its schedule up to the last."""
    _require_no_task("task.run()")
    _record_dags_named_by(_dag_of(task))
    graph = Graph(session.describe(task.dag)[0])
    first = _utc(start_date or task.start_date or current.now())
    windows = graph.timetable.between(first, _utc(end_date or task.end_date or current.now()), None)
    for date in dict.fromkeys([first, *(window.start for window in windows)]):
        if not DagRun.find(task.dag.dag_id, logical_date=date):
            _new_run(task.dag, date, None, window_at(graph, date), None)
        _run_ti(TaskInstance(task, date))


def _dag_of(task: Any) -> Any:
    if not task.has_dag():
        task.dag = session.adapter.DAG("adhoc", schedule=None)
    return task.dag


def _creating_run(make: Callable[..., None]) -> Callable[..., None]:
    @wraps(make)
    def init(
        ti: TaskInstance,
        task: Any,
        execution_date: Any = None,
        run_id: str | None = None,
        map_index: int = -1,
        **about_airflows_database: object,
    ) -> None:
        if not isinstance(task, CellInfo) and not session.token:
            dag, date = _dag_of(task), _utc(execution_date) if execution_date else None
            if not ((run_id or date) and DagRun.find(dag.dag_id, run_id, date)):
                run_id = _new_run(dag, date or current.now(), run_id, None, None).run_id
        make(ti, task, execution_date, run_id, map_index)

    return init


def _taking_fields(make: Callable[..., None]) -> Callable[..., None]:
    """Lets a test make a run for a context of its own. No store knows of such a run."""

    @wraps(make)
    def init(run: DagRun, dag_id: RunInfo | str = "", run_id: str = "", **fields: Any) -> None:
        if isinstance(dag_id, RunInfo):
            make(run, dag_id)
            return
        date = fields.get("logical_date") or fields.get("execution_date")
        run_type, state = fields.get("run_type") or "manual", fields.get("state") or "queued"
        start, end = fields.get("data_interval") or (None, None)
        times: list[Any] = [one and _utc(one) for one in (date, start, end, fields.get("start_date"))]
        info = RunInfo(dag_id, run_id, run_type, state, current.now(), *times, conf=fields.get("conf") or {})  # type: ignore[misc]
        make(run, info)

    return init


def _run_ti(ti: TaskInstance, *args: object, **ignored: object) -> None:
    """Runs one try, whatever the tasks above have done, and raises what the task raised."""
    _require_no_task("ti.run()")
    ended = session.run_cell(ti)
    ti.refresh_from_db()
    ti.task = ended.task
    if ended.error:
        raise ended.error


def _template_context(ti: TaskInstance, *args: object, **ignored: object) -> Any:
    _require_no_task("get_template_context() of another task instance")
    return session.context_of(ti)


def _render_templates(ti: TaskInstance, context: Any = None, jinja_env: Any = None) -> Any:
    ti.task.render_template_fields(context or _template_context(ti), jinja_env)
    return ti.task


def _pushing_outside_tries(refuse: Callable[..., None]) -> Callable[..., None]:
    def xcom_push(ti: TaskInstance, key: str, value: Any, **ignored: object) -> None:
        if session.token:
            refuse(ti, key, value)
        with session.pushing_as(ti):
            session.gateway.push_xcom(key, xcom_json.dumps(value))

    return xcom_push
