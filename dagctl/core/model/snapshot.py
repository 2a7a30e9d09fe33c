"""The state of everything at one moment. Runs are read when a rule first asks for them."""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import cached_property, partial
from typing import Literal, Protocol

from dagctl.core.model.absences import Absence
from dagctl.core.model.cross_links import CrossLink, CrossLinks
from dagctl.core.model.limits import Usage
from dagctl.core.model.records import Cell, CellUpdate, Dag, Handoff, Run, RunUpdate
from dagctl.core.model.settlements import MissedUpdate, Settlement
from dagctl.core.model.states import RunState, RunType, State
from dagctl.core.model.versions import Version
from dagctl.core.settings import Settings


class Source(Protocol):
    """Reads from one transaction of the store, and gives the same object for the same run."""

    def run(self, key: int) -> Run: ...

    def cell(self, key: int) -> Cell | None: ...

    def keeps_item(self, cell: Cell) -> bool:
        """Returns whether the run still holds a mapped cell to an item of an earlier list."""

    def live_runs(self, dag: Dag) -> list[Run]: ...

    def with_cells(self, runs: Iterable[Run]) -> list[Run]:
        """Returns the same runs. It reads their cells together, which costs less than run by run."""

    def run_before(self, dag: Dag, date: datetime, *, on_schedule: bool = False) -> Run | None: ...

    def runs_named(self, dag: Dag, run_ids: tuple[str, ...], dates: tuple[datetime, ...]) -> list[Run]: ...

    def runs_between(
        self,
        dag: Dag,
        first: datetime | None = None,
        final: datetime | None = None,
        newest: int | None = None,
    ) -> list[Run]: ...

    def runs_not_done(self, dag: Dag, *, with_accepted: bool = False) -> list[Run]:
        """Returns the runs with a final cell that is stale, or was not passed by its own try or a rule."""

    def uncovered(
        self, dag: Dag, since: datetime | None = None, until: datetime | None = None
    ) -> list[tuple[datetime, datetime]]:
        """Returns each stretch of logical dates that has a run after it, and none in it."""

    def settlements(self, dag: Dag) -> list[Settlement]: ...

    def missed_updates(self, dag: Dag) -> list[MissedUpdate]: ...

    def pruned_before(self, dag: Dag) -> datetime | None:
        """Returns the logical date before which the DAG's runs have been deleted."""

    def last_served(self, dag: Dag) -> datetime | None:
        """Returns when a tick last came that was free to work on the DAG."""

    def latest_success(self, dag: Dag, task_id: str) -> Run | None:
        """Returns the latest run in which the task has succeeded, in all of its cells that had to run."""

    def absences(self, dag: Dag) -> list[Absence]: ...

    def runs_made_without(self, dag: Dag, absence: Absence) -> list[Run]:
        """Returns the runs that were made during an absence that is over, and still lack its task."""

    def run_with_task_before(
        self, dag: Dag, task_id: str, date: datetime, *, on_schedule: bool
    ) -> Run | None:
        """Returns the latest earlier run in which the task has a cell that is not removed."""

    def latest_failures(self, dag: Dag) -> list[Run]:
        """Returns the failed runs that no run has succeeded after, newest first."""

    def last_change(self, run: Run, cell: Cell | None = None) -> datetime:
        """Returns the time of the latest change of state in the run, or of this cell of it."""

    def created_at(self, run: Run) -> datetime: ...

    def run_durations(self, dag: Dag, newest: int) -> list[float]:
        """Returns the seconds that the DAG's newest successful runs took."""

    def durations(self, dag: Dag, task_id: str, newest: int) -> list[float]:
        """Returns the seconds that the task's newest successful tries took."""

    def cells_holding_slots(self) -> list[Cell]: ...

    def along_chain(
        self, cell: Cell, has: Literal["read", "passed"], *, later: bool, on_schedule: bool
    ) -> Run | None:
        """Returns the nearest earlier or later run in which the task has read its inputs, or passed."""

    def links_into(self, run: Run) -> list[CrossLink]: ...

    def links_from(self, run: Run) -> list[CrossLink]: ...

    def pulls_reaching(
        self, dag: Dag, task_id: str, date: datetime, until: datetime | None
    ) -> list[CrossLink]:
        """Returns the links of EARLIER_XCOMS that span this date, with source runs up to `until`."""

    def new_code(self, cell: Cell) -> tuple[Version, list[str]] | None:
        """Returns its try's version, with the files that differ from those of its task's last success."""

    def last_error(self, cell: Cell) -> str | None: ...

    def owes_callback(self, cell: Cell) -> bool:
        """Returns whether a callback that is owed for one of the cell's tries has yet to end."""

    def undelivered_assets(self, dag: Dag) -> set[str]:
        """Returns the names and URIs of the assets updated since the DAG's last run on them."""

    def last_update(self, dag: Dag) -> datetime | None:
        """Returns the time of the newest of those updates."""

    def undelivered_producers(self, dag: Dag) -> list[Cell]:
        """Returns the cells that made those updates, except any that were pruned."""


def rank(run: Run) -> tuple[bool, float, int]:
    """Returns the sort key for queued runs: oldest first, and a backfill's or a large redo's last."""
    backfill = None if run.cleared else run.backfill
    way = -1 if backfill and backfill.backwards else 1
    # A task may delay the run that it triggers, and that run must not hold up those with later dates.
    time = run.run_after if run.run_type is RunType.OPERATOR_TRIGGERED else run.date
    return backfill is not None or run.yields, way * time.timestamp(), run.id


def _lane_of(run: Run) -> int | None:
    """No backfill has the id 0, so that stands for the large redos."""
    return run.backfill.id if run.backfill else 0 if run.yields else None


class LiveRuns:
    """One DAG's unfinished runs. Those queued are kept in order, in a lane for each backfill."""

    def __init__(self, runs: list[Run]) -> None:
        self.running: dict[Run, None] = {}
        self.running_by_backfill: Counter[int | None] = Counter()
        self.lanes: dict[int | None, list[Run]] = {}
        # The queued runs that have given up their slots, and so may have tries between two looks.
        self.displaced: dict[Run, None] = {}
        # One sort costs less than finding each run's place.
        for run in runs:
            self._add(run, list.append)
        for lane in self.lanes.values():
            lane.sort(key=rank)

    def __iter__(self) -> Iterator[Run]:
        yield from self.running
        for lane in self.lanes.values():
            yield from lane

    def add(self, run: Run) -> None:
        self._add(run, partial(insort, key=rank))

    def _add(self, run: Run, put: Callable[[list[Run], Run], None]) -> None:
        lane = _lane_of(run)
        if run.state is RunState.RUNNING:
            self.running[run] = None
            self.running_by_backfill[lane] += 1
        elif run.state is RunState.QUEUED:
            put(self.lanes.setdefault(lane, []), run)
            if run.displaced:
                self.displaced[run] = None

    def remove(self, run: Run) -> None:
        lane = _lane_of(run)
        if run.state is RunState.RUNNING:
            del self.running[run]
            self.running_by_backfill[lane] -= 1
        elif run.state is RunState.QUEUED:
            del self.lanes[lane][bisect_left(self.lanes[lane], rank(run), key=rank)]
            self.displaced.pop(run, None)
            if not self.lanes[lane]:
                del self.lanes[lane]


class Snapshot:
    def __init__(
        self,
        source: Source,
        dags: dict[str, Dag],
        pools: dict[str, int],
        handoffs: dict[str, Handoff],
        workers: int,
        settings: Settings,
    ) -> None:
        self.source = source
        self.links = CrossLinks(source.links_into, source.links_from)
        self.settings = settings
        self.dags = dags
        self.pools = pools
        # The pools in which a deferred cell keeps its slots.
        self.pools_with_deferred: list[str] = []
        self.handoffs = handoffs
        self.workers = workers
        self.maintenance_since: datetime | None = None
        # The queues that remote workers were last seen to serve; None where tries run locally.
        self.served_queues: frozenset[str] | None = None
        self._live: dict[Dag, LiveRuns] = {}
        self._previous: dict[Dag, dict[Run, list[Run]]] = {}
        self._looked_through: dict[tuple[Run, str], list[Run]] = {}

    @cached_property
    def usage(self) -> Usage:
        return Usage(self.source.cells_holding_slots(), self.pools_with_deferred)

    def live(self, dag: Dag) -> LiveRuns:
        if dag not in self._live:
            self._live[dag] = LiveRuns(self.source.live_runs(dag))
        return self._live[dag]

    def previous(self, run: Run) -> list[Run]:
        """Returns the run with the latest earlier date and, if that is manual, the last on schedule."""
        known = self._previous.setdefault(run.dag, {})
        if run not in known:
            found = []
            if run.logical_date and (before := self.source.run_before(run.dag, run.logical_date)):
                found.append(before)
                if not before.on_schedule and (
                    scheduled := self.source.run_before(run.dag, before.date, on_schedule=True)
                ):
                    found.append(scheduled)
            known[run] = found
        return known[run]

    def previous_in_chain(self, run: Run, task_id: str) -> list[Run]:
        """Is like `previous`, but looks through the runs in which the task's cells are removed or absent."""
        previous, itself = self.previous(run), frozenset({task_id})
        if all(before.cells.states(itself) - {State.REMOVED} for before in previous):
            return previous
        if (run, task_id) not in self._looked_through:
            found: list[Run] = []
            for on_schedule in (False, True):
                before = self.source.run_with_task_before(run.dag, task_id, run.date, on_schedule=on_schedule)
                found += [before] if before else []
                if before is None or before.on_schedule:
                    break
            self._looked_through[run, task_id] = found
        return self._looked_through[run, task_id]

    def forget(self, dags: set[Dag], runs: list[Run]) -> None:
        """Drops all that is known of the runs of these DAGs, which another process has changed."""
        for dag in dags:
            self._live.pop(dag, None)
            self._previous.pop(dag, None)
        self.links.forget(runs)
        self.forget_chains()
        if dags:
            vars(self).pop("usage", None)

    def forget_chains(self) -> None:
        """Is called when a cell appears or is removed, which may change what a chain looks back to."""
        self._looked_through.clear()

    def add_run(self, run: Run) -> None:
        if run.dag in self._live:
            self._live[run.dag].add(run)
        self._previous.pop(run.dag, None)

    def change_run(self, run: Run, update: RunUpdate) -> None:
        live = self._live.get(run.dag)
        if live:
            live.remove(run)
        for name, value in update.items():
            setattr(run, name, value)
        if live:
            live.add(run)

    def change_cell(self, cell: Cell, update: CellUpdate) -> None:
        if State.REMOVED in (cell.state, update.get("state")):
            self.forget_chains()
        cell.run.cells.change(cell, update)
        if "usage" in vars(self):
            self.usage.update(cell)
