"""Turns rows into the snapshot that the rules read."""

import json
from datetime import datetime
from typing import Any

from dagctl.core.model.graph import NOBODY
from dagctl.core.model.records import Backfill, Cell, Dag, Handoff, Run
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.model.states import TIMED_OUT, RunState, RunType, State
from dagctl.core.schedules.timetables import Window
from dagctl.settings import Settings
from dagctl.store.database import Store, moment
from dagctl.store.locks import current_holds, hold_name

# Spelt as the partial indexes are, since SQLite matches them by their text.
LIVE = "state IN ('queued', 'running')"
ON_SCHEDULE = "run_type IN ('scheduled', 'backfill')"
DATE = "coalesce(logical_date, run_after)"

_RUN = """id, dag_id, run_id, run_type, state, run_after, logical_date, interval_start, interval_end,
    covers_until, conf, digest, backfill, ignore_past, cleared, displaced, started_at, ended_at,
    timer_since, timer_seconds, note"""
_CELL = """id, task_id, map_index, state, try_number, retry_base, token, due_at, queued_at, started_at,
    ended_at, first_poke_at, returned, length, skips, cleared, marked, note, stale, watch"""
_STATES = {state.value: state for state in State}


class Reader:
    """The snapshot's Source. It is good for as long as no other process has written."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self.store = store
        self.runs: dict[int, Run] = {}
        self._backfills: dict[int, Backfill] = {}
        self.view = Snapshot(
            self,
            dags={dag.dag_id: dag for dag in read_dags(store)},
            pools=dict(store.rows("SELECT name, value FROM pool")),
            handoffs={row[0]: Handoff(*row) for row in store.rows("SELECT * FROM handoff")},
            workers=int(store.meta("workers") or settings.workers),
            max_map_length=settings.max_map_length,
        )
        if (queues := store.meta("served_queues")) is not None:
            self.view.served_queues = frozenset(json.loads(queues))

    def select(self, clauses: str, *values: object) -> list[Run]:
        rows = self.store.rows(f"SELECT {_RUN} FROM run {clauses}", *values)
        return [self.runs.get(row[0]) or self._run(row) for row in rows]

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

    def live_runs(self, dag: Dag) -> list[Run]:
        return self.select(f"INDEXED BY run_live WHERE dag_id = ? AND {LIVE}", dag.dag_id)

    def run_before(self, dag: Dag, date: datetime, *, on_schedule: bool = False) -> Run | None:
        key = self.store.value(
            f"""SELECT id FROM run WHERE dag_id = ? AND logical_date < ?
            AND {ON_SCHEDULE if on_schedule else 1} ORDER BY logical_date DESC LIMIT 1""",
            dag.dag_id,
            date,
        )
        return self.run(key) if key else None

    def runs_named(self, dag: Dag, run_ids: tuple[str, ...], dates: tuple[datetime, ...]) -> list[Run]:
        wanted = [*(("run_id", run_id) for run_id in run_ids), *(("logical_date", date) for date in dates)]
        found = (
            self.select(f"WHERE dag_id = ? AND {column} = ?", dag.dag_id, value) for column, value in wanted
        )
        return list(dict.fromkeys(run for runs in found for run in runs))

    def runs_between(
        self,
        dag: Dag,
        first: datetime | None = None,
        final: datetime | None = None,
        newest: int | None = None,
    ) -> list[Run]:
        """Oldest first. A run with no logical date goes by when it was triggered."""
        return self.select(
            f"WHERE dag_id = ? AND {DATE} BETWEEN ? AND ? ORDER BY {DATE} DESC, id DESC LIMIT ?",
            dag.dag_id,
            first or "",
            final or "~",
            newest or -1,
        )[::-1]

    def runs_holding_slots(self) -> list[Run]:
        holding = "SELECT run FROM cell WHERE state = 'queued' OR state = 'running'"
        return self.select(f"WHERE id IN ({holding})")

    def runs_of_note(self, dag: Dag) -> list[Run]:
        of_note = f"""SELECT run FROM cell INDEXED BY cell_of_note WHERE dag_id = ?
            AND (state = 'failed' OR state = 'upstream_failed' OR marked = 1 OR stale IS NOT NULL
                OR note GLOB '{TIMED_OUT}*')"""
        return sorted(self.select(f"WHERE id IN ({of_note})", dag.dag_id), key=lambda run: run.date)

    def along_chain(
        self, cell: Cell, states: frozenset[State], *, later: bool, on_schedule: bool
    ) -> Run | None:
        if cell.run.logical_date is None:
            return None
        beyond, nearest, order = (">", "min", "ASC") if later else ("<", "max", "DESC")
        kind = ON_SCHEDULE if on_schedule else "1"
        key = self.store.value(
            f"""SELECT cell.run FROM cell INDEXED BY cell_in_chain JOIN run ON run.id = cell.run
            WHERE cell.dag_id = ?1 AND task_id = ?2 AND cell.logical_date {beyond}= (
                SELECT {nearest}(logical_date) FROM run
                WHERE dag_id = ?1 AND logical_date {beyond} ?3 AND {kind}
            ) AND (cell.state = 'success' OR cell.state = 'skipped' OR cell.state = 'running')
            AND instr(?4, cell.state) AND {kind} ORDER BY cell.logical_date {order} LIMIT 1""",
            cell.run.dag.dag_id,
            cell.task_id,
            cell.run.logical_date,
            " ".join(states),
        )
        return self.run(key) if key else None

    def last_error(self, cell: Cell) -> str | None:
        error: str | None = self.store.value(
            "SELECT error FROM try WHERE cell = ? AND number = ?", cell.id, cell.try_number
        )
        return error

    def owes_callback(self, cell: Cell) -> bool:
        return bool(self.store.value("SELECT 1 FROM notice WHERE cell = ?", cell.id))

    def undelivered_assets(self, dag: Dag) -> set[str]:
        rows = self.store.rows(
            """SELECT name, uri FROM asset_delivery JOIN asset_event ON asset_event.id = asset_delivery.event
            WHERE run IS NULL AND dag_id = ?""",
            dag.dag_id,
        )
        return {name for row in rows for name in row}

    def read_cells(self, run: Run) -> list[Cell]:
        return [_cell(run, row) for row in self.store.rows(f"SELECT {_CELL} FROM cell WHERE run = ?", run.id)]

    def _run(self, row: tuple[Any, ...]) -> Run:
        run = self.runs[row[0]] = Run(
            read_cells=self.read_cells,
            id=row[0],
            dag=self.view.dags[row[1]],
            run_id=row[2],
            run_type=RunType(row[3]),
            state=RunState(row[4]),
            run_after=datetime.fromisoformat(row[5]),
            logical_date=moment(row[6]),
            interval_start=moment(row[7]),
            interval_end=moment(row[8]),
            covers_until=moment(row[9]),
            conf=row[10],
            digest=row[11],
            backfill=self._backfill(row[12]) if row[12] else None,
            ignore_past=bool(row[13]),
            cleared=bool(row[14]),
            displaced=bool(row[15]),
            started_at=moment(row[16]),
            ended_at=moment(row[17]),
            timer_since=moment(row[18]),
            timer_seconds=row[19],
            note=row[20],
        )
        return run

    def _backfill(self, key: int) -> Backfill:
        if key not in self._backfills:
            [(limit, backwards)] = self.store.rows(
                "SELECT max_active_runs, backwards FROM backfill WHERE id = ?", key
            )
            self._backfills[key] = Backfill(key, limit, bool(backwards))
        return self._backfills[key]


def read_dags(store: Store) -> list[Dag]:
    rows = store.rows(
        """SELECT dag_id, path, runtime, spec, digest, first_seen, paused, pause_note, problem, gone,
        last_start, last_end, next_due, fault FROM dag JOIN dag_structure USING (dag_id) ORDER BY dag_id"""
    )
    holds = current_holds(store.home)
    return [
        Dag(
            *row[:5],
            first_seen=datetime.fromisoformat(row[5]),
            paused=bool(row[6]),
            pause_note=row[7],
            file_problem=row[8],
            fault=row[13],
            gone=bool(row[9]),
            last_window=Window(*map(datetime.fromisoformat, row[10:12])) if row[10] else None,
            next_due=moment(row[12]),
            held=bool(holds) and hold_name(row[0]) in holds,
        )  # type: ignore[misc]
        for row in rows
    ]


def _cell(run: Run, row: tuple[Any, ...]) -> Cell:
    key, task_id, index, state, tries, base, token, due, queued, started, ended, poked = row[:12]
    returned, length, skips, cleared, marked, note, stale, watch = row[12:]
    return Cell(
        run, key, task_id, index, _STATES[state], tries, base, token,
        due and moment(due), queued and moment(queued), started and moment(started),
        ended and moment(ended), poked and moment(poked), returned == 1, length,
        frozenset(skips.split()) if skips else NOBODY, cleared, marked == 1, note, stale, watch,
    )  # fmt: skip
