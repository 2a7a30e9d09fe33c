"""Answers the requests that only read."""

import json
from collections.abc import Iterable

import msgspec

from dagctl.core.model.asset_uris import tidy_uri
from dagctl.core.model.records import Cell, Run
from dagctl.core.model.structure import Schedule
from dagctl.core.rules.watching import news
from dagctl.core.settings import Settings
from dagctl.protocol import messages as m
from dagctl.protocol.checks import problem_with
from dagctl.store import assets, history, state_stores, tries, variables
from dagctl.store.database import Store
from dagctl.store.reader import Reader

LOOKUPS = (
    m.GetVariable, m.GetConnection, m.PullXComs, m.GetDag, m.GetRuns, m.GetCells, m.GetPreviousRun,
    m.GetAssetEvents, m.ListVariables, m.GetNews,
)  # fmt: skip


def granted(value: object, secrets: Iterable[str] = ()) -> m.Answer:
    return m.Answer(msgspec.Raw(msgspec.json.encode(value)), secrets=tuple(secrets))


def answer_while_loading(
    store: Store | None, request: m.AnyRequest, settings: Settings | None = None, *, may_write: bool = True
) -> m.Answer:
    """With `settings`, runs and cells can be read as well."""
    if problem := problem_with(request):
        return m.Answer(refusal=problem)
    match request:
        case m.GetVariable(key):
            return granted(store and variables.get(store, "variable", key))
        case m.ListVariables(prefix):
            return granted(variables.names(store, "variable", prefix) if store else [])
        case m.GetConnection(conn_id):
            return granted(store and variables.connection(store, conn_id))
        case m.SetVariable(key, value):
            if store and may_write:
                variables.put(store, "variable", key, value)
            return granted(None)
        case m.GetSchedule(dag_id):
            dag = Reader(store, settings).view.dags.get(dag_id) if store and settings else None
            last = dag.last_window if dag else None
            return granted((dag.spec.schedule if dag else Schedule(), last and (*last, last.end)))
        case m.GetDag() | m.GetPreviousRun() | m.GetRuns() | m.GetCells() if store and settings:
            return look_up(Reader(store, settings), request)
        case m.GetDag() | m.GetPreviousRun() | m.GetNews():
            return granted(None)
        case m.GetRuns() | m.GetCells():
            return granted([])
    return m.Answer(refusal="While a file loads, only Variables, Connections and reading runs can be used.")


def look_up(reader: Reader, request: m.AnyRequest) -> m.Answer:
    store, dag = reader.store, reader.view.dags.get(getattr(request, "dag_id", ""))
    match request:
        case m.GetState(key, asset) if asset:
            return granted(state_stores.get(store, asset_name(reader, asset), key))
        case m.PullXComs():
            pulled = tries.pull_xcoms(store, request)
            return granted(pulled.values, pulled.secrets)
        case m.GetAssetEvents(asset):
            return granted(assets.events_of(store, asset))
        case m.GetDag():
            if dag is None or dag.gone:
                return granted(None)
            return granted(m.DagInfo(dag.paused, {task.task_id: task.groups for task in dag.spec.tasks}))
        case m.GetPreviousRun(_, before, state):
            run = history.previous_run(reader, dag, before, state) if dag else None
            return granted(run and run_info(run))
        case m.GetNews(watch):
            return granted(news(watch, reader.view))
        case m.GetRuns():
            return granted([run_info(run) for run in _runs(reader, request)])
        case m.GetCells(task_ids=task_ids):
            return granted(
                [
                    cell_info(cell)
                    for run in _runs(reader, request)
                    for task_id in task_ids or run.cells.by_task
                    for cell in run.cells.of(task_id)
                ]
            )
    return answer_while_loading(store, request, may_write=False)


def asset_name(reader: Reader, asset: m.AssetRef) -> str:
    """An asset that is known by its URI has the name that a task's outlets give it, or else that URI."""
    tasks = (task for dag in reader.view.dags.values() for task in dag.spec.tasks)
    names = (name for task in tasks for name, uri in task.outlets if tidy_uri(uri) == tidy_uri(asset.uri))
    return asset.name or next(names, asset.uri)


def run_info(run: Run) -> m.RunInfo:
    return m.RunInfo(
        run.dag.dag_id,
        run.run_id,
        run.run_type,
        run.state,
        run.run_after,
        run.logical_date,
        run.interval_start,
        run.interval_end,
        run.started_at,
        run.ended_at,
        json.loads(run.conf),
    )


def cell_info(cell: Cell) -> m.CellInfo:
    run = cell.run
    return m.CellInfo(
        run.dag.dag_id,
        cell.task_id,
        run.run_id,
        cell.map_index,
        cell.state,
        cell.try_number,
        run.logical_date,
        cell.started_at,
        cell.ended_at,
    )


def _runs(reader: Reader, request: m.GetRuns | m.GetCells) -> list[Run]:
    dag = reader.view.dags.get(request.dag_id)
    if dag is None:
        return []
    if not request.run_ids and not request.logical_dates:
        return reader.runs_between(dag)
    return sorted(reader.runs_named(dag, request.run_ids, request.logical_dates), key=lambda run: run.date)
