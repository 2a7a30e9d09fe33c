"""The moves of a run."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from dagctl.core.model.records import Backfill, Cells, Dag, Run, RunUpdate
from dagctl.core.model.states import RUN_MOVES, Actor, IllegalMove, RunState, RunType
from dagctl.store.ledger.base import Change, LedgerBase


class RunDates(NamedTuple):
    """Where a run lies in time. Each field means what the field of `Run` with its name means."""

    run_after: datetime
    logical_date: datetime | None = None
    interval_start: datetime | None = None
    interval_end: datetime | None = None
    covers_until: datetime | None = None


class RunMoves(LedgerBase):
    def create_run(
        self,
        dag: Dag,
        run_id: str,
        run_type: RunType,
        dates: RunDates,
        actor: Actor,
        *,
        conf: str = "{}",
        backfill: Backfill | None = None,
        ignore_past: bool = False,
    ) -> Run:
        """Creates a queued run that has no cells yet."""
        fields = dates._asdict()
        fields |= {"run_id": run_id, "run_type": run_type, "state": RunState.QUEUED}
        fields |= {"conf": conf, "digest": dag.digest, "ignore_past": ignore_past}
        key = self.store.insert("run", fields | {"dag_id": dag.dag_id, "backfill": backfill and backfill.id})
        run = self.reader.runs[key] = Run(
            dag=dag, read_cells=self.reader.read_cells, id=key, backfill=backfill, **fields
        )
        run.cells = Cells(())
        self.view.add_run(run)
        self._record(Change(run, None, None, run.state, actor, None))
        return run

    def start_run(self, run: Run) -> None:
        started_at = run.started_at or self.now
        update: RunUpdate = {"state": RunState.RUNNING, "started_at": started_at, "displaced": False}
        self._move_run(run, Actor.SCHEDULER, None, update)

    def displace_run(self, run: Run, awaited: Run) -> None:
        """Queues a running run again, so that the older run that it waits on can have its slot."""
        self.stop_timer(run)
        update: RunUpdate = {"state": RunState.QUEUED, "displaced": True}
        self._move_run(run, Actor.SCHEDULER, f"gave way to {awaited.run_id}", update)

    def end_run(self, run: Run, state: RunState, note: str | None) -> None:
        note = note or (run.note if run.replaced_by else None)
        update: RunUpdate = {"state": state, "ended_at": self.now, "timer_since": None, "note": note}
        self._move_run(run, Actor.SCHEDULER, note, update)

    def mark_run(self, run: Run, state: RunState) -> None:
        """Gives a run the final state that follows from a person's change to its cells."""
        ended_at = run.ended_at or self.now
        update: RunUpdate = {"state": state, "ended_at": ended_at, "timer_since": None, "note": None}
        self._move_run(run, Actor.PERSON, None, update)

    def reopen_run(self, run: Run, actor: Actor) -> None:
        """Queues a run that had ended, because one of its cells is to run again."""
        update: RunUpdate = {
            "state": RunState.QUEUED,
            "cleared": True,
            "displaced": False,
            "started_at": None,
            "ended_at": None,
            "timer_seconds": 0,
            "note": None,
        }
        self._move_run(run, actor, None, update)

    def delete_untouched_run(self, run: Run) -> None:
        """Deletes a run of a cancelled backfill, so that its window has no run again."""
        if any(cell.try_number or cell.token for cell in run.cells):
            raise IllegalMove(f"{run!r} has history")
        # A final state takes it out of the snapshot's live runs.
        self.view.change_run(run, {"state": RunState.FAILED})
        self.cells_deleted += sum(run.cells.counts.values())
        self.store.execute("DELETE FROM run WHERE id = ?", [run.id])

    def set_cleared(self, run: Run, *, yields: bool | None = None) -> None:
        """Records that a cell of the run was cleared, which ends --ignore-past and resets the timer."""
        update: RunUpdate = {"cleared": True, "ignore_past": False, "timer_since": None, "timer_seconds": 0}
        self._update_run(run, update if yields is None else update | {"yields": yields})

    def set_conf(self, run: Run, conf: str) -> None:
        self._update_run(run, {"conf": conf})

    def set_window(self, run: Run, start: datetime, end: datetime) -> None:
        self._update_run(run, {"interval_start": start, "interval_end": end})

    def set_replaced(self, run: Run, by: Run) -> None:
        self._update_run(run, {"replaced_by": by.run_id, "note": f"{by.run_id} has replaced it"})

    def set_structure_matched(self, run: Run) -> None:
        """Records that the run has the cells of its DAG's present structure."""
        self._update_run(run, {"digest": run.dag.digest})

    def start_timer(self, run: Run) -> None:
        """Starts counting time towards the dagrun_timeout, unless it is being counted already."""
        if run.timer_since is None:
            self._update_run(run, {"timer_since": self.now})

    def stop_timer(self, run: Run) -> None:
        """Stops counting time towards the dagrun_timeout, and keeps what was counted."""
        if run.timer_since:
            seconds = run.timer_seconds + max((self.now - run.timer_since).total_seconds(), 0)
            self._update_run(run, {"timer_since": None, "timer_seconds": seconds})

    def create_backfill(self, max_active_runs: int, backwards: bool, size: int) -> Backfill:
        row = {"max_active_runs": max_active_runs, "backwards": backwards, "size": size}
        return Backfill(self.store.insert("backfill", row), max_active_runs, backwards)

    def join_backfill(self, run: Run, backfill: Backfill, conf: str, *, ignore_past: bool) -> None:
        """Makes an existing run part of the backfill that repeats it."""
        update: RunUpdate = {
            "run_type": RunType.BACKFILL,
            "backfill": backfill,
            "conf": conf,
            "ignore_past": ignore_past,
            "cleared": False,
        }
        self._update_run(run, update)

    def put_on_schedule(self, run: Run, dates: RunDates) -> None:
        """Makes a manual run count as the run of a window of the schedule."""
        update: RunUpdate = {
            "run_type": RunType.BACKFILL,
            "run_after": dates.run_after,
            "logical_date": dates.logical_date,
            "interval_start": dates.interval_start,
            "interval_end": dates.interval_end,
            "covers_until": dates.covers_until,
        }
        self._update_run(run, update)

    def _move_run(self, run: Run, actor: Actor, reason: str | None, update: RunUpdate) -> None:
        old, new = run.state, update["state"]
        if (actor, old, new) not in RUN_MOVES:
            raise IllegalMove(f"a {actor} may not move {run!r} to {new}")
        self._update_run(run, update)
        self._record(Change(run, None, old, new, actor, reason))

    def _update_run(self, run: Run, update: RunUpdate) -> None:
        columns: Mapping[str, object] = update
        if "backfill" in update:
            columns = {**update, "backfill": update["backfill"].id}
        if not self.store.update_where("run", columns, "id = ? AND state = ?", run.id, run.state):
            raise IllegalMove(f"{run!r} is not as it was read")
        self.view.change_run(run, update)
