"""Reads the links or the signs of change of many runs at once, for graphs and the site."""

import json
from datetime import datetime

from dagctl.core.model.cross_links import LinkKind
from dagctl.core.model.records import Dag, Run
from dagctl.store.database import Row, Store
from dagctl.store.reader import DATE


class RecordedLink(Row):
    kind: LinkKind
    source: str
    target: str


class RunSigns(Row):
    """A fingerprint of a run: some field changes whenever the run, its cells or its links do."""

    id: int
    last_event: int | None
    # A rename, and a cell's turning stale or being accepted, write no event.
    cells: str | None
    links_in: str | None
    links_out: str | None
    # This is the path of any one of its logs, which share a folder.
    log: str | None


def links_of_latest_runs(store: Store) -> list[RecordedLink]:
    """Returns what each DAG's latest linked run was built on. Older links may have left the files."""
    return store.select(
        RecordedLink,
        """FROM (
            SELECT DISTINCT replace(kind, 'earlier_xcoms', 'xcom') AS kind,
                source.dag_id AS source, target.dag_id AS target
            FROM cross_link JOIN run source ON source.id = source_run JOIN run target ON target.id = run
            WHERE run IN (SELECT max(run) FROM cross_link JOIN run ON run.id = run GROUP BY dag_id)
            AND (key IS NULL OR source.dag_id != target.dag_id)
        )""",
    )


def troubled_since(store: Store, since: datetime) -> list[int]:
    """Returns the ids of the runs in which something has failed, been redone or been accepted."""
    return store.column(
        """SELECT run FROM event WHERE time >= ?1
            AND (new = 'failed' OR old = 'failed' OR old = 'success' OR old = 'skipped')
        UNION ALL SELECT run.id FROM settlement CROSS JOIN run
            ON run.dag_id = settlement.dag_id AND logical_date = date WHERE time >= ?1""",
        since,
    )


def dates_and_states(store: Store, dag: Dag) -> list[tuple[datetime, str]]:
    rows = store.rows(f"SELECT {DATE}, state FROM run WHERE dag_id = ?", dag.dag_id)
    return [(datetime.fromisoformat(date), state) for date, state in rows]


def signs_of_history(store: Store, dag: Dag) -> list[tuple[object, ...]]:
    """These change when a run of any age is made, ends, is reopened or is pruned."""
    sql = "SELECT count(*), count(ended_at), max(ended_at), total(state = 'failed') FROM run WHERE dag_id = ?"
    return store.rows(sql, dag.dag_id)


def signs_of_change(store: Store, runs: list[Run]) -> dict[int, RunSigns]:
    """Returns them by each run's id."""
    links = "SELECT group_concat(cross_link.id || dag_id) FROM cross_link JOIN run ON run.id ="
    rows = store.select(
        RunSigns,
        f"""FROM (SELECT value AS id,
            (SELECT max(id) FROM event WHERE run = value) AS last_event,
            (SELECT group_concat(task_id || ifnull(' ' || stale, '') || ifnull('/' || accepted, ''))
                FROM cell WHERE run = value) AS cells,
            ({links} source_run WHERE run = value) AS links_in,
            ({links} run WHERE source_run = value) AS links_out,
            (SELECT log FROM cell JOIN try ON try.cell = cell.id WHERE run = value) AS log
        FROM json_each(?))""",
        json.dumps([run.id for run in runs]),
    )
    return {row.id: row for row in rows}
