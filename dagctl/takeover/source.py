"""Airflow's DAGs, runs and task instances, in one form for all its versions."""

from collections import defaultdict
from collections.abc import Container, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from msgspec import Struct, field

from dagctl.core.text.naming import count, some
from dagctl.takeover.database import AirflowDatabase, utc

# In these states a task's code has begun, and has not ended.
UNDER_WAY = ("running", "deferred", "sensing", "awaiting_input", "shutdown")
_LIMITS = ("max_active_runs", "max_active_tasks", "max_consecutive_failed_dag_runs")
_HEARTBEAT_LASTS = timedelta(seconds=60)


class SourceDag(NamedTuple):
    dag_id: str
    paused: bool
    is_live: bool
    parsed_at: datetime | None
    next_date: datetime | None
    next_interval_end: datetime | None
    next_due: datetime | None
    # These go by the names of the arguments of a DAG.
    limits: dict[str, int]


class SourceRun(Struct, gc=False):
    id: int
    run_id: str
    run_type: str
    state: str
    logical_date: datetime | None
    interval_start: datetime | None
    interval_end: datetime | None
    run_after: datetime
    started_at: datetime | None
    ended_at: datetime | None
    log_template: int | None
    backfill: int | None = None

    @property
    def date(self) -> datetime:
        return self.logical_date or self.run_after

    @property
    def is_live(self) -> bool:
        return self.state not in ("success", "failed")


class SourceTry(Struct, gc=False):
    state: str | None
    number: int
    queued_at: datetime | None
    started_at: datetime | None
    ended_at: datetime | None
    host: str | None


class SourceCell(Struct):
    task_id: str
    map_index: int
    # Its number is that of the last try whose code began.
    latest: SourceTry
    max_tries: int
    note: str | None
    earlier: list[SourceTry] = field(default_factory=list)
    xcoms: list[tuple[str, Any]] = field(default_factory=list)
    kept_state: dict[str, str] = field(default_factory=dict)
    # This is the number of items in its result, if a task is mapped over that.
    length: int | None = None


class RunContents(Struct):
    run: SourceRun
    conf: Any
    note: str | None
    cells: list[SourceCell]


def source_dags(database: AirflowDatabase) -> dict[str, SourceDag]:
    columns = """dag_id is_paused is_active is_stale
        last_parsed_time next_dagrun next_dagrun_data_interval_end next_dagrun_create_after"""
    limits = {
        dag_id: {name: one for name, one in zip(_LIMITS, given, strict=True) if one is not None}
        for dag_id, *given in database.select("dag", " ".join(("dag_id", *_LIMITS)))
    }
    dags = {}
    for dag_id, paused, active, stale, *times in database.select("dag", columns):
        parsed, date, end, due = map(utc, times)
        is_live = bool(active or stale == 0)
        dags[dag_id] = SourceDag(dag_id, bool(paused), is_live, parsed, date, end, due, limits[dag_id])
    return dags


def source_runs(database: AirflowDatabase, dag_id: str) -> list[SourceRun]:
    """Returns them oldest first."""
    columns = """id run_id run_type state log_template_id backfill_id logical_date|execution_date
        data_interval_start data_interval_end run_after start_date end_date"""
    runs = []
    for key, run_id, run_type, state, template, backfill, *times in database.select(
        "dag_run", columns, dag_id=dag_id
    ):
        date, start, end, run_after, started, ended = map(utc, times)
        run_after = run_after or (end if run_type in ("scheduled", "backfill") else None) or date
        assert run_after is not None
        runs.append(
            SourceRun(
                key, run_id, run_type, state, date, start, end, run_after, started, ended, template, backfill
            )
        )
    return sorted(runs, key=lambda run: (run.date, run.id))


def stopped_backfills(database: AirflowDatabase, runs: list[SourceRun], most: int) -> dict[str, str]:
    """Says, by run id, why an unfinished run of a backfill must not go on. `most` is the DAG's limit."""
    live = [run for run in runs if run.is_live and run.run_type == "backfill"]
    if not live or database.major_version == 2:
        return {run.run_id: "Airflow's scheduler would never have run it" for run in live}
    stopped: dict[str, str] = {}
    for key, paused, limit in database.select("backfill", "id is_paused max_active_runs"):
        own = [run.run_id for run in live if run.backfill == key]
        if paused or (limit or most) < min(most, len(own)):
            why = "it was paused" if paused else f"it was held to {count(limit, 'run')} at a time"
            stopped |= dict.fromkeys(own, why)
    return stopped


def activity(database: AirflowDatabase, deferred: Container[tuple[str, str, str, int]]) -> list[str]:
    """Says in which ways Airflow is still at work."""
    found = []
    jobs = database.select("job", "hostname latest_heartbeat", job_type="SchedulerJob", state="running")
    for host, heartbeat in jobs:
        if (time := utc(heartbeat)) and datetime.now(UTC) - time < _HEARTBEAT_LASTS:
            found.append(f"its scheduler on {host} is alive")
    live = set(database.select("dag_run", "dag_id run_id", state=["queued", "running"]))
    busy = database.select(
        "task_instance", "dag_id run_id task_id map_index", state=[*UNDER_WAY, "queued", "restarting"]
    )
    if tasks := [f"{key[0]}.{key[2]}" for key in busy if key[:2] in live and key not in deferred]:
        found.append(f"it has {count(len(tasks), 'task')} under way ({some(sorted(set(tasks)))})")
    return found


def contents(database: AirflowDatabase, dag_id: str, runs: list[SourceRun]) -> Iterator[RunContents]:
    """Reads all that belongs to a few runs."""
    keys, chosen = [run.id for run in runs], {"dag_id": dag_id, "run_id": [run.run_id for run in runs]}
    confs = database.pairs("dag_run", "id conf", id=keys)
    notes = database.pairs("dag_run_note", "dag_run_id content", dag_run_id=keys)
    cells = _cells(database, chosen)
    for run_id, task_id, index, *rest in database.select("task_instance_history", _TRY_COLUMNS, **chosen):
        if cell := cells[run_id].get((task_id, index)):
            cell.earlier.append(_try(*rest))
    _add_failures(database, chosen, cells)
    for run_id, task_id, index, key, value in _xcoms(database, dag_id, runs):
        if cell := cells[run_id].get((task_id, -1 if index is None else index)):
            cell.xcoms.append((key, value))
    for run_id, task_id, index, length in database.select(
        "task_map", "run_id task_id map_index length", **chosen
    ):
        if cell := cells[run_id].get((task_id, index)):
            cell.length = length
    states = database.select("task_state_store", "run_id task_id map_index key value", dag_run_id=keys)
    for run_id, task_id, index, key, value in states:
        if cell := cells[run_id].get((task_id, index)):
            cell.kept_state[key] = value
    for run in runs:
        own = cells[run.run_id]
        yield RunContents(run, confs.get(run.id), notes.get(run.id), [own[key] for key in sorted(own)])


_TRY_COLUMNS = "run_id task_id map_index state try_number queued_dttm start_date end_date hostname"


def _try(
    state: str | None, number: int | None, queued: Any, started: Any, ended: Any, host: str
) -> SourceTry:
    return SourceTry(state, number or 0, utc(queued), utc(started), utc(ended), host)


def _cells(database: AirflowDatabase, chosen: dict[str, Any]) -> dict[str, dict[tuple[str, int], SourceCell]]:
    rows = list(database.select("task_instance", f"{_TRY_COLUMNS} max_tries id", **chosen))
    if "ti_id" in database.columns("task_instance_note"):
        # The ids are too many for one query, and notes are few.
        notes = database.pairs("task_instance_note", "ti_id content")
    else:
        noted = database.select("task_instance_note", "run_id task_id map_index content", **chosen)
        notes = {tuple(key): text for *key, text in noted}
    counts_when_scheduled = bool(database.columns("task_instance_history"))
    cells: dict[str, dict[tuple[str, int], SourceCell]] = defaultdict(dict)
    for run_id, task_id, index, *rest, max_tries, key in rows:
        latest, index = _try(*rest), -1 if index is None else index
        if counts_when_scheduled and latest.state in ("scheduled", "queued", "up_for_reschedule"):
            latest.number = max(latest.number - 1, 0)
        elif not counts_when_scheduled and latest.state == "deferred":
            latest.number += 1
        note = notes.get(key or (run_id, task_id, index))
        cells[run_id][task_id, index] = SourceCell(task_id, index, latest, max_tries or 0, note)
    return cells


def _add_failures(
    database: AirflowDatabase, chosen: dict[str, Any], cells: dict[str, dict[tuple[str, int], SourceCell]]
) -> None:
    """Before 2.10, Airflow kept only the tries that failed, and not their numbers.

    They can be numbered if every try before the last one failed.
    """
    if "run_id" not in database.columns("task_fail"):
        return
    failures = defaultdict(list)
    for *key, started, ended in database.select(
        "task_fail", "run_id task_id map_index start_date end_date", **chosen
    ):
        if started:
            failures[tuple(key)].append((started, ended))
    for (run_id, task_id, index), times in failures.items():
        if (cell := cells[run_id].get((task_id, index))) and not cell.earlier:
            earlier = sorted(one for one in times if utc(one[0]) != cell.latest.started_at)
            if len(earlier) == cell.latest.number - 1:
                cell.earlier = [
                    _try("failed", number, None, started, ended, "")
                    for number, (started, ended) in enumerate(earlier, 1)
                ]


def _xcoms(database: AirflowDatabase, dag_id: str, runs: list[SourceRun]) -> Iterator[tuple[Any, ...]]:
    columns = "task_id map_index key value"
    if "dag_run_id" in database.columns("xcom"):
        yield from database.select("xcom", f"run_id {columns}", dag_run_id=[run.id for run in runs])
        return
    # Airflow 2.2 knows an XCom's run only by its date, which must be asked for as the database spells it.
    run_ids = database.pairs("dag_run", "execution_date run_id", id=[run.id for run in runs])
    for date, *rest in database.select(
        "xcom", f"execution_date {columns}", dag_id=dag_id, execution_date=list(run_ids)
    ):
        yield run_ids[date], *rest
