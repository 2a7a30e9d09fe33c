"""The moves of a cell, each with what it does to the cell's try."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import NamedTuple

from dagctl.core.model.cross_links import LinkKind
from dagctl.core.model.records import Cell, CellUpdate, Handoff, Run
from dagctl.core.model.states import (
    CELL_MOVES,
    SUSPENDED,
    UNSTARTED,
    Actor,
    Ending,
    IllegalMove,
    OnceOnly,
    State,
)
from dagctl.core.model.tries import STOPPED
from dagctl.store import state_stores, tries
from dagctl.store.ledger.base import Change
from dagctl.store.ledger.handoffs import HandoffMoves

# These changes cancel a retry or a sensor's poke that was still to come.
_NOTHING_PENDING: CellUpdate = {"due_at": None, "first_poke_at": None, "watch": None}


class TryResult(NamedTuple):
    """How a try ended, or how one poke of a rescheduled sensor ended."""

    state: State
    ended_at: datetime
    message: str | None = None
    # The time of the next try or the next poke.
    due_at: datetime | None = None
    # Whether the result came with a return value.
    returned: bool = False
    # A success gives the length of its return value, and the tasks that it skips.
    length: int | None = None
    skips: frozenset[str] = frozenset()
    # A rescheduled sensor gives what it waits for, and what its next poke needs, both as JSON.
    watch: str | None = None
    resume: str | None = None


class CellMoves(HandoffMoves):
    def add_cells(self, run: Run, keys: Iterable[tuple[str, int]], actor: Actor) -> list[Cell]:
        """Creates a cell for each pair of a task id and a map index."""
        cells, added, date = run.cells, [], run.logical_date and run.logical_date.isoformat()
        of_run = {"run": run.id, "dag_id": run.dag.dag_id, "logical_date": date}
        for task_id, index in keys:
            key = self.store.insert("cell", of_run | {"task_id": task_id, "map_index": index})
            cell = Cell(run, key, task_id, index)
            cells.add(cell)
            self.view.forget_chains()
            added.append(cell)
            self._record(Change(run, cell, None, cell.state, actor, None))
        return added

    def schedule(self, cell: Cell) -> None:
        self._move_cell(cell, Actor.SCHEDULER, None, {"state": State.SCHEDULED})

    def queue(self, cell: Cell) -> None:
        self._move_cell(cell, Actor.SCHEDULER, None, {"state": State.QUEUED, "queued_at": self.now})

    def take_back(self, cell: Cell, reason: str | None) -> None:
        """Makes a scheduled or queued cell wait again."""
        self._move_cell(cell, Actor.SCHEDULER, reason, {"state": State.NONE, "queued_at": None})

    def end_without_running(
        self, cell: Cell, state: State, ending: Ending, note: str | None, stale: int | None
    ) -> None:
        """Gives a final state to a waiting cell that can never run."""
        update: CellUpdate = {
            "state": state,
            "ending": ending,
            "note": note,
            "returned": False,
            "length": None,
        }
        self._move_cell(cell, Actor.SCHEDULER, note, update | _NOTHING_PENDING | self._staleness(stale))
        if cell.try_number and state is not State.REMOVED:
            # The cells below it must not be given a value from before it was cleared.
            tries.drop_xcoms(self.store, cell)

    def hand_off_try(self, cell: Cell, executor: str, owner: str) -> Handoff:
        handoff = self._open_handoff(cell.run, cell.id, None, executor, owner)
        self._update_cell(cell, {"token": handoff.token})
        return handoff

    def start_try(self, cell: Cell, host: str, log: str, stale: int | None) -> None:
        update: CellUpdate = {
            "state": State.RUNNING,
            "try_number": cell.try_number + 1,
            "started_at": self.now,
            "ended_at": None,
            "due_at": None,
            "returned": False,
            "length": None,
            "accepted": None,
        }
        if cell.try_number:
            tries.drop_xcoms(self.store, cell)
            if cell.try_number == cell.retry_base:
                # It was cleared, so it must do its work again, and not find the job that it ran before.
                state_stores.clear(self.store, cell)
        self._move_cell(cell, Actor.WORKER, None, update | self._staleness(stale))
        tries.open_try(self.store, cell, host, log)

    def resume_try(self, cell: Cell) -> None:
        """Starts the next poke of a rescheduled sensor, which belongs to the same try."""
        self._move_cell(cell, Actor.WORKER, None, {"state": State.RUNNING, "due_at": None, "ended_at": None})
        tries.update_latest(self.store, cell, ended_at=None, outcome=None)

    def fire_trigger(self, cell: Cell, resume: str | None) -> None:
        """Makes a deferred cell due, with its trigger's event."""
        tries.update_latest(self.store, cell, resume=resume)
        self._update_cell(cell, {"due_at": self.now, "watch": None})

    def end_try(self, cell: Cell, actor: Actor, result: TryResult) -> None:
        update: CellUpdate = {
            "state": result.state,
            "ended_at": result.ended_at,
            "due_at": result.due_at,
            "first_poke_at": None,
            "watch": result.watch,
            "returned": cell.returned or result.returned,
            "length": result.length,
            "skips": result.skips,
        }
        if result.state in SUSPENDED or cell.first_poke_at:
            tries.update_latest(self.store, cell, resume=result.resume)
        if result.state in SUSPENDED:
            update["first_poke_at"] = cell.first_poke_at or cell.started_at
        self._move_cell(cell, actor, result.message, update)
        tries.update_latest(
            self.store, cell, ended_at=result.ended_at, outcome=result.state, error=result.message
        )

    def cut_short(self, cell: Cell, state: State, ending: Ending, note: str) -> None:
        """Ends an unfinished cell along with the rest of its run."""
        update: CellUpdate = {"state": state, "note": note, "ending": ending}
        self._move_cell(cell, Actor.SCHEDULER, note, update | self._stop_try(cell, note))

    def mark(
        self, cell: Cell, state: State, ending: Ending, note: str | None, stale: int | None = None
    ) -> None:
        """Gives a cell a final state from outside."""
        update: CellUpdate = {"state": state, "ending": ending, "note": note, "accepted": None}
        stopped = self._stop_try(cell, f"it was marked {state}")
        self._move_cell(cell, Actor.PERSON, note, update | self._staleness(stale) | stopped)

    def reset(self, cell: Cell, actor: Actor, clear_number: int, *, in_repair: bool = False) -> None:
        """Clears a cell, so that it runs again with all its retries."""
        update: CellUpdate = {
            "state": State.NONE,
            "retry_base": cell.try_number,
            "cleared": clear_number,
            "in_repair": in_repair,
            "queued_at": None,
            "started_at": None,
            "ended_at": None,
            "skips": frozenset(),
            "ending": None,
            "note": None,
            "stale": None,
            "stale_since": None,
            "accepted": None,
        }
        self._move_cell(cell, actor, None, self._stop_try(cell, "it was cleared") | update)
        if cell.try_number:
            self._revoke_callbacks(cell)

    def next_clear_number(self) -> int:
        number = int(self.store.meta("clears") or 0) + 1
        self.store.set_meta("clears", str(number))
        return number

    def set_clear_number(self, cell: Cell, clear_number: int, *, in_repair: bool = False) -> None:
        self._update_cell(cell, {"cleared": clear_number, "in_repair": in_repair})

    def set_map_index(self, cell: Cell, index: int) -> None:
        self._update_cell(cell, {"map_index": index})

    def set_returned(self, cell: Cell, returned: bool) -> None:
        self._update_cell(cell, {"returned": returned})

    def set_skips(self, cell: Cell, task_ids: frozenset[str]) -> None:
        self._update_cell(cell, {"skips": task_ids})

    def set_stale(self, cell: Cell, origin_id: int | None) -> None:
        """Records that the cell was built on the cell with this id, which has run again since."""
        self._update_cell(cell, self._staleness(origin_id))
        # A cleared sensor waits while a cell that it matched is stale.
        for link in self.view.links.from_cell(cell, LinkKind.SENSOR):
            if (sensor := self.view.source.cell(link.cell or 0)) and sensor.state in UNSTARTED:
                self.woken_runs.append(link.run)

    def accept(self, cell: Cell, settlement_id: int) -> None:
        """An accepted cell is no longer stale, so that nothing built on it later is stale for its sake."""
        self.set_stale(cell, None)
        self._update_cell(cell, {"accepted": settlement_id})

    def set_once_only(self, cell: Cell, reason: OnceOnly | None) -> None:
        self._update_cell(cell, {"once_only": reason})

    def set_watch(self, cell: Cell, watch: str) -> None:
        self._update_cell(cell, {"watch": watch})

    def drop_token(self, cell: Cell) -> None:
        """Lets a queued cell be handed off again, after its worker died without starting it."""
        self._update_cell(cell, {"token": None})

    def _staleness(self, origin_id: int | None) -> CellUpdate:
        if origin_id is None:
            return {"stale": None, "stale_since": None}
        return {"stale": origin_id, "stale_since": self.now, "accepted": None}

    def _stop_try(self, cell: Cell, reason: str) -> CellUpdate:
        """Closes the cell's try if it is still going on. Returns what the move must change for that."""
        if cell.state is not State.RUNNING and not cell.first_poke_at:
            return _NOTHING_PENDING
        tries.update_latest(self.store, cell, ended_at=self.now, outcome=STOPPED, error=reason)
        return _NOTHING_PENDING | {"ended_at": self.now}

    def _move_cell(self, cell: Cell, actor: Actor, reason: str | None, update: CellUpdate) -> None:
        """Any move but the start of a try takes the cell's token away, so a late report changes nothing."""
        old, new, token = cell.state, update["state"], cell.token
        if (actor, old, new) not in CELL_MOVES:
            raise IllegalMove(f"a {actor} may not move {cell!r} to {new}")
        if token and new is not State.RUNNING:
            update["token"] = None
            self._release_token(token, reported=actor is Actor.WORKER and new is not State.NONE)
        self._update_cell(cell, update)
        self._record(Change(cell.run, cell, old, new, actor, reason))

    def _update_cell(self, cell: Cell, update: CellUpdate) -> None:
        columns: Mapping[str, object] = update
        if "skips" in update:
            columns = {**update, "skips": " ".join(sorted(update["skips"])) or None}
        guard = "id = ? AND state = ? AND token IS ?"
        if not self.store.update_where("cell", columns, guard, cell.id, cell.state, cell.token):
            raise IllegalMove(f"{cell!r} is not as it was read")
        self.view.change_cell(cell, update)
