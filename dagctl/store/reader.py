"""Turns rows into the snapshot that the rules read."""

import json
from collections.abc import Collection, Iterable
from contextlib import closing
from datetime import datetime
from itertools import groupby, takewhile
from typing import Any, Literal

from dagctl.core.model.absences import Absence
from dagctl.core.model.cross_links import CrossLink, with_linked
from dagctl.core.model.records import Backfill, Cell, Cells, Dag, Handoff, Run
from dagctl.core.model.settlements import MissedUpdate, Settlement
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.model.states import RunState, State
from dagctl.core.model.versions import Version
from dagctl.core.settings import Settings
from dagctl.store import assets, mapped_items, tries, versions
from dagctl.store.database import Store, moment
from dagctl.store.locks import current_holds
from dagctl.store.rows import BACKFILLS, CROSS_LINKS, HANDOFFS, RUNS, read_dag_again, read_dags, select_cells

# These are spelt as in the indexes, because SQLite matches an index by its text.
LIVE = "state IN ('queued', 'running')"
ON_SCHEDULE = "run_type IN ('scheduled', 'backfill')"
DATE = "coalesce(logical_date, run_after)"
_IN_CHAIN = "(cell.state = 'success' OR cell.state = 'skipped' OR cell.state = 'running')"
_NOT_DONE = """(state = 'failed' OR state = 'upstream_failed' OR stale IS NOT NULL OR accepted IS NOT NULL
    OR (ending != 'rule' AND ending != 'not_triggered' AND ending != 'done_elsewhere'))"""
_HAS = {"read": "(cell.state != 'skipped' OR ending IS NULL)", "passed": "cell.state != 'running'"}


class Reader:
    """Reads for one snapshot, and keeps each run that it has read until it is told to read a DAG again."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self.store = store
        self.runs: dict[int, Run] = {}
        self.cross_links: dict[int, CrossLink] = {}
        self._backfills: dict[int, Backfill] = {}
        # The cells that were read without the rest of their run, by the id of that run and their own.
        self._lone_cells: dict[int, dict[int, Cell]] = {}
        self.holds = current_holds(store.home)
        self.view = Snapshot(
            self,
            dags={dag.dag_id: dag for dag in read_dags(store, self.holds)},
            pools=dict(store.rows("SELECT name, value FROM pool")),
            handoffs=self._read_handoffs(),
            workers=int(store.meta("workers") or settings.workers),
            settings=settings,
        )
        self.view.pools_with_deferred = store.column("SELECT name FROM pool_with_deferred")
        self.view.maintenance_since = moment(store.meta("maintenance"))
        for dag in self.view.dags.values() if self.view.maintenance_since else ():
            dag.in_maintenance = True
        if (queues := store.meta("served_queues")) is not None:
            self.view.served_queues = frozenset(json.loads(queues))

    def read_again(self, dag_ids: Collection[str]) -> set[Dag]:
        """Forgets the runs of these DAGs, and of those whose runs are linked to them. Returns all of them."""
        dags = with_linked({self.view.dags[dag_id] for dag_id in dag_ids}, self.cross_links.values())
        for dag in dags:
            read_dag_again(self.store, dag)
        runs = [run for run in self.runs.values() if run.dag in dags]
        for run in runs:
            del self.runs[run.id]
            self._lone_cells.pop(run.id, None)
        self.cross_links = {key: link for key, link in self.cross_links.items() if link.run.dag not in dags}
        self.view.forget(dags, runs)
        self.view.handoffs = self._read_handoffs()
        return dags

    def select(self, clauses: str, *values: object) -> list[Run]:
        """Returns the runs that these SQL clauses choose."""
        rows = RUNS.in_order(self.store, f"FROM run {clauses}", *values)
        return [self.runs.get(row[0]) or self._run(row) for row in rows]

    def first(self, clauses: str, *values: object) -> Run | None:
        # Only the id is read, since the run is often known already.
        key = self.store.value(f"SELECT id FROM run {clauses} LIMIT 1", *values)
        return self.run(key) if key else None

    def run(self, key: int) -> Run:
        return self.runs.get(key) or self.select("WHERE id = ?", key)[0]

    def runs_with_ids(self, keys: list[int]) -> list[Run]:
        """Returns those that still exist, in the order given."""
        return [run for key in keys for run in self.select("WHERE id = ?", key)]

    def cell_count(self, run: Run) -> int:
        return int(self.store.value("SELECT count(*) FROM cell WHERE run = ?", run.id))

    def cell(self, key: int) -> Cell | None:
        for run, task_id, index in self.store.rows(
            "SELECT run, task_id, map_index FROM cell WHERE id = ?", key
        ):
            return self.run(run).cells.get(task_id, index)
        return None

    def keeps_item(self, cell: Cell) -> bool:
        return mapped_items.item_of(self.store, cell) is not None and mapped_items.in_use(cell)

    def live_runs(self, dag: Dag) -> list[Run]:
        return self.select(f"INDEXED BY run_live WHERE dag_id = ? AND {LIVE}", dag.dag_id)

    def run_before(self, dag: Dag, date: datetime, *, on_schedule: bool = False) -> Run | None:
        earlier = f"dag_id = ? AND logical_date < ? AND {ON_SCHEDULE if on_schedule else 1}"
        return self.first(f"WHERE {earlier} ORDER BY logical_date DESC", dag.dag_id, date)

    def runs_named(self, dag: Dag, run_ids: tuple[str, ...], dates: tuple[datetime, ...]) -> list[Run]:
        wanted = [*(("run_id", run_id) for run_id in run_ids), *(("logical_date", date) for date in dates)]
        found = (
            self.select(f"WHERE dag_id = ? AND {column} = ?", dag.dag_id, value) for column, value in wanted
        )
        return list(dict.fromkeys(run for runs in found for run in runs))

    def run_with_id(self, dag_id: str, run_id: str) -> Run | None:
        return self.first("WHERE dag_id = ? AND run_id = ?", dag_id, run_id)

    def runs_between(
        self,
        dag: Dag,
        first: datetime | None = None,
        final: datetime | None = None,
        newest: int | None = None,
    ) -> list[Run]:
        """Returns them oldest first. A run with no logical date is placed by when it was triggered."""
        return self.select(
            f"WHERE dag_id = ? AND {DATE} BETWEEN ? AND ? ORDER BY {DATE} DESC, id DESC LIMIT ?",
            dag.dag_id,
            first or "",
            final or "~",
            newest or -1,
        )[::-1]

    def cells_holding_slots(self) -> list[Cell]:
        """The rest of a run is left unread, since it may be a wide one that another tick is working on."""
        active = "FROM cell INDEXED BY cell_holding_slots WHERE (state = 'queued' OR state = 'running')"
        return [
            self._lone_cell(cell)
            for holding in (active, "FROM cell INDEXED BY cell_deferred WHERE state = 'deferred'")
            for run in self.select(f"WHERE id IN (SELECT run {holding})")
            for cell in select_cells(self.store, self.runs, f"{holding} AND run = ?", run.id)
        ]

    def runs_not_done(self, dag: Dag, *, with_accepted: bool = False) -> list[Run]:
        cells = f"""SELECT run FROM cell INDEXED BY cell_not_done
            WHERE dag_id = ? AND {1 if with_accepted else "accepted IS NULL"} AND {_NOT_DONE}"""
        return sorted(self.select(f"WHERE id IN ({cells})", dag.dag_id), key=lambda run: run.date)

    def uncovered(
        self, dag: Dag, since: datetime | None = None, until: datetime | None = None
    ) -> list[tuple[datetime, datetime]]:
        starts = """SELECT logical_date FROM run INDEXED BY run_after_gap
            WHERE dag_id = ? AND may_follow_gap LIMIT 2"""
        # The first run has none before it. If it is alone in that, the rest of the history need not be read.
        if len(dates := self.store.column(starts, dag.dag_id)) < 2:
            until = min(filter(None, [until, *map(moment, dates)]), default=None)
        # Before the first run comes what the schedule had to begin with, unless a prune has taken that.
        first = """SELECT first_date FROM dag
            WHERE dag_id = :dag AND first_date >= max(:since, ifnull(pruned_before, ''))"""
        rows = self.store.execute(
            f"""SELECT ifnull(reached, ({first})) AS start, logical_date FROM (
                SELECT logical_date, max(covers_until) OVER (
                    ORDER BY logical_date ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
                ) AS reached FROM run
                WHERE dag_id = :dag AND logical_date BETWEEN :since AND :until AND {ON_SCHEDULE}
            ) WHERE start < logical_date""",
            {"dag": dag.dag_id, "since": since or "", "until": until or "~"},
        )
        return [(datetime.fromisoformat(start), datetime.fromisoformat(end)) for start, end in rows]

    def settlements(self, dag: Dag) -> list[Settlement]:
        return self.store.select(Settlement, "FROM settlement WHERE dag_id = ? ORDER BY id", dag.dag_id)

    def missed_updates(self, dag: Dag) -> list[MissedUpdate]:
        return assets.missed_by(self.store, dag)

    def pruned_before(self, dag: Dag) -> datetime | None:
        return moment(self.store.value("SELECT pruned_before FROM dag WHERE dag_id = ?", dag.dag_id))

    def last_served(self, dag: Dag) -> datetime | None:
        return moment(self.store.value("SELECT max(time) FROM served WHERE dag_id IN ('', ?)", dag.dag_id))

    def latest_success(self, dag: Dag, task_id: str) -> Run | None:
        cells = "SELECT 1 FROM cell WHERE cell.run = run.id AND task_id = ? AND cell.state"
        return self.first(
            f"""WHERE dag_id = ? AND EXISTS ({cells} = 'success')
            AND NOT EXISTS ({cells} NOT IN ('success', 'skipped', 'removed')) ORDER BY {DATE} DESC""",
            *(dag.dag_id, task_id, task_id),
        )

    def absences(self, dag: Dag) -> list[Absence]:
        return self.store.select(Absence, "FROM task_absence WHERE dag_id = ?", dag.dag_id)

    def runs_made_without(self, dag: Dag, absence: Absence) -> list[Run]:
        return self.select(
            """WHERE dag_id = ? AND id > ? AND id <= ?
            AND NOT EXISTS (SELECT 1 FROM cell WHERE cell.run = run.id AND task_id = ?)""",
            *(dag.dag_id, absence.after_run, absence.last_run, absence.task_id),
        )

    def run_with_task_before(
        self, dag: Dag, task_id: str, date: datetime, *, on_schedule: bool
    ) -> Run | None:
        return self.first(
            f"""WHERE dag_id = ? AND logical_date < ? AND {ON_SCHEDULE if on_schedule else 1}
            AND EXISTS (SELECT 1 FROM cell WHERE cell.run = run.id AND task_id = ? AND state != 'removed')
            ORDER BY logical_date DESC""",
            *(dag.dag_id, date, task_id),
        )

    def latest_failures(self, dag: Dag) -> list[Run]:
        rows = self.store.execute(
            f"SELECT id, state FROM run WHERE dag_id = ? AND NOT {LIVE} ORDER BY {DATE} DESC, id DESC",
            (dag.dag_id,),
        )
        with closing(rows):
            keys = [key for key, _ in takewhile(lambda row: row[1] == RunState.FAILED, rows)]
        return [self.run(key) for key in keys]

    def last_change(self, run: Run, cell: Cell | None = None) -> datetime:
        sql = "SELECT time FROM event WHERE run = ? AND (? OR cell = ?) ORDER BY id DESC LIMIT 1"
        return moment(self.store.value(sql, run.id, cell is None, cell and cell.id)) or run.run_after

    def created_at(self, run: Run) -> datetime:
        time = self.store.value("SELECT time FROM event WHERE run = ? ORDER BY id LIMIT 1", run.id)
        return moment(time) or run.run_after

    def run_durations(self, dag: Dag, newest: int) -> list[float]:
        return self.store.column(
            f"""SELECT (julianday(ended_at) - julianday(started_at)) * 86400 FROM run
            WHERE dag_id = ? AND state = 'success' AND started_at < ended_at ORDER BY {DATE} DESC LIMIT ?""",
            dag.dag_id,
            newest,
        )

    def durations(self, dag: Dag, task_id: str, newest: int) -> list[float]:
        return self.store.column(
            f"""SELECT (julianday(try.ended_at) - julianday(try.started_at)) * 86400
            FROM cell INDEXED BY cell_in_chain JOIN try ON try.cell = cell.id AND number = try_number
            WHERE dag_id = ? AND task_id = ? AND {_IN_CHAIN}
            AND outcome = 'success' ORDER BY logical_date DESC LIMIT ?""",
            dag.dag_id,
            task_id,
            newest,
        )

    def along_chain(
        self, cell: Cell, has: Literal["read", "passed"], *, later: bool, on_schedule: bool
    ) -> Run | None:
        if cell.run.logical_date is None:
            return None
        beyond, nearest, order = (">", "min", "ASC") if later else ("<", "max", "DESC")
        kind = ON_SCHEDULE if on_schedule else "1"
        key = self.store.value(
            f"""SELECT cell.run FROM cell INDEXED BY cell_in_chain JOIN run ON run.id = cell.run
            WHERE cell.dag_id = ? AND task_id = ? AND cell.logical_date {beyond}= (
                SELECT {nearest}(logical_date) FROM run
                WHERE dag_id = ? AND logical_date {beyond} ? AND {kind}
            ) AND {_IN_CHAIN} AND {_HAS[has]} AND {kind} ORDER BY cell.logical_date {order} LIMIT 1""",
            cell.run.dag.dag_id,
            cell.task_id,
            cell.run.dag.dag_id,
            cell.run.logical_date,
        )
        return self.run(key) if key else None

    def links_into(self, run: Run) -> list[CrossLink]:
        return self._links("run = ?", run.id)

    def links_from(self, run: Run) -> list[CrossLink]:
        return self._links("source_run = ?", run.id)

    def pulls_reaching(
        self, dag: Dag, task_id: str, date: datetime, until: datetime | None
    ) -> list[CrossLink]:
        if not self.store.value(
            "SELECT 1 FROM cross_link WHERE source_task = ? AND since IS NOT NULL LIMIT 1", task_id
        ):
            return []
        return self._links(
            """+source_task = ? AND +since <= ? AND source_run IN (
                SELECT id FROM run WHERE dag_id = ? AND logical_date > ? AND logical_date <= ?
            )""",
            *(task_id, date, dag.dag_id, date, until or "~"),
        )

    def new_code(self, cell: Cell) -> tuple[Version, list[str]] | None:
        own, used = versions.of_last_try(self.store, cell)
        before = own and versions.of_latest_success(self.store, cell)
        if not (own and before and before.first_seen <= own.first_seen):
            return None
        # What a running task has loaded is not known yet.
        loaded = own.files if cell.state is State.RUNNING else own.loaded(used)
        changed = [path for path in own.changes_since(before) if path in loaded]
        return (own, changed) if changed else None

    def last_error(self, cell: Cell) -> str | None:
        return tries.of_latest(self.store, cell, "error")

    def owes_callback(self, cell: Cell) -> bool:
        return bool(self.store.value("SELECT 1 FROM owed_callback WHERE cell = ?", cell.id))

    def undelivered_assets(self, dag: Dag) -> set[str]:
        rows = self.store.rows(
            """SELECT name, uri FROM asset_delivery JOIN asset_event ON asset_event.id = asset_delivery.event
            WHERE run IS NULL AND dag_id = ?""",
            dag.dag_id,
        )
        return {name for row in rows for name in row}

    def last_update(self, dag: Dag) -> datetime | None:
        sql = """SELECT max(time) FROM asset_delivery
            JOIN asset_event ON asset_event.id = asset_delivery.event
            WHERE run IS NULL AND dag_id = ?"""
        return moment(self.store.value(sql, dag.dag_id))

    def undelivered_producers(self, dag: Dag) -> list[Cell]:
        rows = self.store.rows(
            """SELECT DISTINCT run.id, json_extract(event.event, '$.source_task_id'),
                json_extract(event.event, '$.source_map_index')
            FROM asset_delivery AS delivery JOIN asset_event AS event ON event.id = delivery.event
            JOIN run ON run.dag_id = json_extract(event.event, '$.source_run.dag_id')
                AND run.run_id = json_extract(event.event, '$.source_run.run_id')
            WHERE delivery.run IS NULL AND delivery.dag_id = ?""",
            dag.dag_id,
        )
        cells = (self.run(key).cells.get(task_id, index) for key, task_id, index in rows)
        return list(filter(None, cells))

    def read_cells(self, run: Run) -> list[Cell]:
        known = self._lone_cells.pop(run.id, {})
        cells = select_cells(self.store, {run.id: run}, "FROM cell WHERE run = ?", run.id)
        return [known.get(cell.id, cell) for cell in cells]

    def with_cells(self, runs: Iterable[Run]) -> list[Run]:
        wanted = list(runs)
        unread = {
            run.id: run for run in wanted if "cells" not in vars(run) and run.id not in self._lone_cells
        }
        if len(unread) > 1:
            clauses = (
                "FROM cell WHERE run IN (SELECT value FROM json_each(?)) ORDER BY run, task_id, map_index"
            )
            cells = select_cells(self.store, unread, clauses, json.dumps(list(unread)))
            for run, own in groupby(cells, lambda cell: cell.run):
                run.cells = Cells(own)
        return wanted

    def _lone_cell(self, cell: Cell) -> Cell:
        if "cells" in vars(cell.run):
            return cell.run.cells.get(cell.task_id, cell.map_index) or cell
        return self._lone_cells.setdefault(cell.run.id, {}).setdefault(cell.id, cell)

    def _read_handoffs(self) -> dict[str, Handoff]:
        return {row["token"]: Handoff(**row) for row in HANDOFFS.by_name(self.store, "FROM handoff")}

    def _links(self, where: str, *values: object) -> list[CrossLink]:
        rows = CROSS_LINKS.by_name(self.store, f"FROM cross_link WHERE {where} ORDER BY +id", *values)
        return [self.cross_links.get(row["id"]) or self._link(row) for row in rows]

    def _link(self, row: dict[str, Any]) -> CrossLink:
        row |= {"run": self.run(row["run"]), "source_run": self.run(row["source_run"])}
        link = self.cross_links[row["id"]] = CrossLink(**row)
        return link

    def _run(self, row: tuple[Any, ...]) -> Run:
        *fields, dag_id, backfill = row
        run = Run(self.view.dags[dag_id], self.read_cells, *fields)
        run.backfill = self._backfill(backfill) if backfill else None
        self.runs[run.id] = run
        return run

    def _backfill(self, key: int) -> Backfill:
        if key not in self._backfills:
            [row] = BACKFILLS.by_name(self.store, "FROM backfill WHERE id = ?", key)
            self._backfills[key] = Backfill(**row)
        return self._backfills[key]
