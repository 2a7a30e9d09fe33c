"""The one door for state: every move is checked, guarded, and written together with its event."""

import os
from collections.abc import Iterable
from datetime import datetime
from typing import Any, NamedTuple

from dagctl.core.model.records import Backfill, Cell, Cells, Dag, Handoff, Run
from dagctl.core.model.states import CELL_MOVES, RUN_MOVES, Actor, IllegalMove, RunState, RunType, State
from dagctl.core.schedules.timetables import Window
from dagctl.settings import Settings
from dagctl.store.database import Store
from dagctl.store.reader import Reader


class Change(NamedTuple):
    run: Run
    # None for the run's own change.
    cell: Cell | None
    # None at creation.
    old: str | None
    new: str
    actor: Actor
    reason: str | None


class Ledger:
    """Changes the store and the snapshot in step. After a rollback it must be thrown away."""

    def __init__(self, store: Store, settings: Settings, now: datetime) -> None:
        self.store = store
        self.settings = settings
        self.now = now
        self.reader = Reader(store, settings)
        self.view = self.reader.view
        self.changes: list[Change] = []
        self.cells_deleted = 0

    def move(self, cell: Cell, to: State, actor: Actor, *, reason: str | None = None, **fields: Any) -> None:
        """Any move but the start of a try takes the cell's token away, so a late report changes nothing."""
        old, token = cell.state, cell.token
        if (actor, old, to) not in CELL_MOVES:
            raise IllegalMove(f"a {actor} may not move {cell!r} to {to}")
        fields["state"] = to
        if token and to is not State.RUNNING:
            fields["token"] = None
            self._release(token, reported=actor is Actor.WORKER and to is not State.NONE)
        if (
            self.store.update(
                "cell", _columns(fields), "id = ? AND state = ? AND token IS ?", cell.id, old, token
            )
            != 1
        ):
            raise IllegalMove(f"{cell!r} is not as it was read")
        self.view.change_cell(cell, fields)
        if to is State.NONE and actor is not Actor.SCHEDULER and cell.try_number:
            self._stop_callbacks(cell)
        self._record(cell.run, cell, old, to, actor, reason)

    def amend(self, cell: Cell, **fields: Any) -> None:
        """Changes anything but the state."""
        self.store.update("cell", _columns(fields), "id = ?", cell.id)
        self.view.change_cell(cell, fields)

    def move_run(
        self, run: Run, to: RunState, actor: Actor, *, reason: str | None = None, **fields: Any
    ) -> None:
        old = run.state
        if (actor, old, to) not in RUN_MOVES:
            raise IllegalMove(f"a {actor} may not move {run!r} to {to}")
        fields["state"] = to
        if self.store.update("run", _columns(fields), "id = ? AND state = ?", run.id, old) != 1:
            raise IllegalMove(f"{run!r} is not as it was read")
        self.view.change_run(run, fields)
        self._record(run, None, old, to, actor, reason)

    def amend_run(self, run: Run, **fields: Any) -> None:
        self.store.update("run", _columns(fields), "id = ?", run.id)
        self.view.change_run(run, fields)

    def create_run(self, dag: Dag, run_type: RunType, actor: Actor, **fields: Any) -> Run:
        fields = {
            "conf": "{}",
            **fields,
            "run_type": run_type,
            "state": RunState.QUEUED,
            "digest": dag.digest,
        }
        key = self.store.insert("run", {"dag_id": dag.dag_id, **_columns(fields)})
        run = self.reader.runs[key] = Run(dag=dag, read_cells=self.reader.read_cells, id=key, **fields)
        run.cells = Cells(())
        self.view.add_run(run)
        self._record(run, None, None, run.state, actor, None)
        return run

    def add_cells(self, run: Run, keys: Iterable[tuple[str, int]], actor: Actor) -> list[Cell]:
        cells, added, date = run.cells, [], run.logical_date and run.logical_date.isoformat()
        for task_id, index in keys:
            key = self.store.insert_row(
                "INSERT INTO cell (run, dag_id, logical_date, task_id, map_index) VALUES (?, ?, ?, ?, ?)",
                (run.id, run.dag.dag_id, date, task_id, index),
            )
            cell = Cell(run, key, task_id, index)
            cells.add(cell)
            added.append(cell)
            self._record(run, cell, None, cell.state, actor, None)
        return added

    def delete_untouched_run(self, run: Run) -> None:
        """For a cancelled backfill: its window is again one that has no run."""
        if any(cell.try_number or cell.token for cell in run.cells):
            raise IllegalMove(f"{run!r} has history")
        self.view.change_run(run, {"state": RunState.FAILED})
        self.cells_deleted += sum(run.cells.counts.values())
        self.store.execute("DELETE FROM run WHERE id = ?", [run.id])

    def create_backfill(self, max_active_runs: int, backwards: bool, size: int) -> Backfill:
        fields: dict[str, object] = {"max_active_runs": max_active_runs, "backwards": backwards, "size": size}
        return Backfill(self.store.insert("backfill", fields), max_active_runs, backwards)

    def next_clear_number(self) -> int:
        number = int(self.store.meta("clears") or 0) + 1
        self.store.set_meta("clears", str(number))
        return number

    def set_paused(self, dag: Dag, paused: bool, note: str | None = None) -> None:
        dag.paused, dag.pause_note = paused, note
        self.store.update("dag", {"paused": paused, "pause_note": note}, "dag_id = ?", dag.dag_id)

    def set_last_window(self, dag: Dag, window: Window) -> None:
        dag.last_window = window
        self.store.update(
            "dag", {"last_start": window.start, "last_end": window.end}, "dag_id = ?", dag.dag_id
        )

    def set_next_due(self, dag: Dag, due: datetime | None) -> None:
        if due != dag.next_due:
            dag.next_due = due
            self.store.update("dag", {"next_due": due}, "dag_id = ?", dag.dag_id)

    def hand_off(self, run: Run, cell: Cell | None, notice: int | None, executor: str, owner: str) -> Handoff:
        token = os.urandom(12).hex()
        handoff = Handoff(token, run.dag.dag_id, run.id, cell.id if cell else None, notice, executor, owner)
        self.store.execute(
            "INSERT INTO handoff VALUES (?, ?, ?, ?, ?, ?, ?, 'sent', NULL, NULL, NULL)",
            (handoff.token, handoff.dag_id, run.id, handoff.cell, notice, executor, owner),
        )
        self.view.handoffs[handoff.token] = handoff
        if cell:
            self.amend(cell, token=handoff.token)
        return handoff

    def amend_handoff(self, handoff: Handoff, **fields: Any) -> None:
        self.store.update("handoff", fields, "token = ?", handoff.token)
        for name, value in fields.items():
            setattr(handoff, name, value)

    def close_handoff(self, handoff: Handoff) -> None:
        self.store.execute("DELETE FROM handoff WHERE token = ?", [handoff.token])
        del self.view.handoffs[handoff.token]

    def cell_of(self, handoff: Handoff) -> Cell | None:
        """The cell, for as long as it carries this hand-off's token."""
        cell = self.reader.cell(handoff.cell) if handoff.cell else None
        return cell if cell and cell.token == handoff.token else None

    def _release(self, token: str, *, reported: bool) -> None:
        handoff = self.view.handoffs.get(token)
        if handoff and handoff.phase == "sent":
            self.close_handoff(handoff)
        elif handoff:
            self.amend_handoff(handoff, phase="reported" if reported else "revoked")

    def _stop_callbacks(self, cell: Cell) -> None:
        """A cleared cell waits for the callbacks of its last try, so those are told to stop."""
        for handoff in self.view.handoffs.values():
            if handoff.run != cell.run.id or handoff.phase not in ("started", "reported"):
                continue
            if cell.id == (
                handoff.cell or self.store.value("SELECT cell FROM notice WHERE id = ?", handoff.notice)
            ):
                self.amend_handoff(handoff, phase="revoked")

    def _record(
        self, run: Run, cell: Cell | None, old: str | None, new: str, actor: Actor, note: str | None
    ) -> None:
        self.store.execute(
            """INSERT INTO event (run, cell, time, try_number, old, new, actor, note)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?)""",
            (run.id, cell and cell.id, self.now, cell and cell.try_number, old, new, actor, note),
        )
        self.changes.append(Change(run, cell, old, new, actor, note))


def _columns(fields: dict[str, Any]) -> dict[str, Any]:
    if "skips" in fields:
        return fields | {"skips": " ".join(sorted(fields["skips"])) or None}
    if fields.get("backfill"):
        return fields | {"backfill": fields["backfill"].id}
    return fields
