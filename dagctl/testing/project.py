"""A throwaway project, with the real scheduler and real workers."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from typing import Any, Literal, Self

from msgspec.structs import replace

from dagctl.core.errors import Refused
from dagctl.core.model.graph import Graph
from dagctl.core.model.json_values import json_object
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.model.states import Actor, State
from dagctl.core.text.commands import Command
from dagctl.project import project as projects
from dagctl.project.config import checked_setting
from dagctl.project.locating import project_around
from dagctl.project.ticking import run_tick
from dagctl.project.times import parse_time
from dagctl.protocol.messages import RETURN_KEY, Assignment, Outcome
from dagctl.queries import holes, selecting, status, why
from dagctl.queries.results import CellRef
from dagctl.scheduler.changes import clearing, repairing
from dagctl.scheduler.changes.trigger import free_date_now, trigger
from dagctl.scheduler.tick import Options
from dagctl.store import tries
from dagctl.store import variables as stored
from dagctl.store.ledger import Change, Ledger
from dagctl.store.scratch import scratch_store
from dagctl.system.clock import Clock
from dagctl.testing.engine import stub_success
from dagctl.testing.results import Cause, Cell, Hole, Problem
from dagctl.testing.scripted import Script, ScriptedExecutor
from dagctl.testing.settings import settings_for_tests

Time = str | datetime
PathLike = str | os.PathLike[str]


class Project:
    """Use it in a `with` block. Times, tasks and runs are written as on the command line."""

    def __init__(
        self,
        dags: PathLike,
        *,
        now: Time,
        folder: PathLike | None = None,
        variables: Mapping[str, str] | None = None,
        pools: Mapping[str, int] | None = None,
        settings: Mapping[str, object] | None = None,
    ) -> None:
        """`dags` is a folder or one file. Tasks run in `folder`, which by default is new and empty."""
        path = Path(os.path.abspath(dags))
        self._failures: list[Script] = []
        self._stubs: list[Script] = []
        self._given_time = _moment(now)
        with ExitStack() as stack:
            store = stack.enter_context(scratch_store())
            scratch = store.home.parent
            self.folder = Path(folder or scratch / "project").absolute()
            self.folder.mkdir(parents=True, exist_ok=True)
            given = {
                name: checked_setting("settings", name, value) for name, value in (settings or {}).items()
            }
            chosen = replace(settings_for_tests(project_around(path) or scratch), **given)
            chosen = replace(chosen, dags=str(path), home=str(store.home), executor="local")
            clock = Clock()
            clock.set(self._given_time)
            with store.write():
                for key, text in (variables or {}).items():
                    stored.put(store, "variable", key, text)
                for name, slots in (pools or {}).items():
                    stored.put(store, "pool", name, slots)
            self._project = project = projects.Project(
                self.folder, chosen, clock, simulated=True, store=store
            )
            stack.enter_context(closing(project))
            project.require_dag_files()
            executor = ScriptedExecutor(project.fork_servers, clock, self._scripted_outcome)
            stack.enter_context(closing(executor))
            stack.callback(executor.kill_all)
            project.use_executor(executor)
            self._refresh()
            self._cleanup = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._cleanup.close()

    @property
    def now(self) -> datetime:
        return self._project.clock.now()

    def jump(self, to: Time) -> None:
        """Moves the clock with no tick on the way, as when the machine is down."""
        self._project.clock.set(self._ahead(to))

    def tick(self, until: Time | None = None) -> None:
        """Does all that is due. With `until`, it goes on from one wake-up to the next, up to that time."""
        run_tick(self._project, Options(until=self._ahead(until) if until else self.now), _Quiet())
        self._require_files_to_load()

    @contextmanager
    def failing(self, dag: str, task: str, date: Time | None = None) -> Iterator[None]:
        """Within the block, each try of the task fails without running, or each try for one logical date."""
        graph, task_ids = self._tasks(dag, task)
        moment = _moment(date, graph.zone) if date else None
        failed: list[Assignment] = []

        def script(given: Assignment) -> Outcome | None:
            if given.run.dag_id != dag or given.task_id not in task_ids:
                return None
            if moment not in (None, given.run.logical_date):
                return None
            failed.append(given)
            return Outcome("error", "The test made it fail.", owes_callback=True)

        self._failures.append(script)
        try:
            yield
        finally:
            self._failures.remove(script)
        if not failed:
            which = f" for {moment.isoformat()}" if moment else ""
            raise Refused(f"No try of {task}{which} started within the block, so nothing was made to fail.")

    def stub(self, dag: str, task: str, returns: object = None) -> None:
        """From now on the task succeeds without running, and returns this JSON value."""
        graph, task_ids = self._tasks(dag, task)
        result = None if returns is None else json.dumps(returns)
        length = len(returns) if isinstance(returns, list | tuple | dict) else None

        def script(given: Assignment) -> Outcome | None:
            if given.run.dag_id != dag or given.task_id not in task_ids:
                return None
            return stub_success(
                graph.tasks[given.task_id].spec, result, length if given.map_index < 0 else None
            )

        self._stubs.insert(0, script)

    def trigger(self, dag: str, date: Time | None = None, conf: Mapping[str, Any] | None = None) -> str:
        """Creates a manual run, and returns its id."""
        with self._change() as ledger:
            target = self._project.dag(ledger.reader, dag)
            moment = _moment(date, target.graph.zone) if date else free_date_now(ledger, target)
            values = json_object(dict(conf or {}), "conf")
            return trigger(ledger, target, moment, None, values, Actor.PERSON).run_id

    def clear(self, dag: str, task: str, run: Time, *, downstream: bool = False) -> None:
        with self._change() as ledger:
            clearing.clear(ledger, self._select(ledger, dag, task, run)._replace(downstream=downstream))

    def mark(self, state: Literal["success", "failed", "skipped"], dag: str, task: str, run: Time) -> None:
        with self._change() as ledger:
            clearing.mark(ledger, self._select(ledger, dag, task, run), State(state), None)

    def repair(self) -> None:
        """Does what `dagctl holes --repair` does. Tick afterwards."""
        with self._change() as ledger:
            found = holes.chosen_holes(self._project, ledger.reader, holes.Selector())
            reruns = holes.reruns_to_follow(self._project, ledger.reader, holes.Selector(), found)
            repairing.repair(ledger, found, reruns)

    def grid(self, dag: str) -> dict[str, list[str | None]]:
        """Returns each task's states, oldest run first, with None where a run has no such cell.

        The cells of a mapped task have rows such as `load[0]`, and the runs' own states are in `(run)`.
        """
        with self._project.read() as reader:
            target = self._project.dag(reader, dag)
            runs = reader.runs_between(target)
            rows: dict[str, list[str | None]] = {}
            for column, run in enumerate(runs):
                for cell in run.cells:
                    name = cell.task_id if cell.map_index < 0 else f"{cell.task_id}[{cell.map_index}]"
                    rows.setdefault(name, [None] * len(runs))[column] = cell.state.value
            return rows | {"(run)": [run.state.value for run in runs]}

    def xcom(
        self, dag: str, task: str, run: Time, key: str = RETURN_KEY, *, map_index: int | None = None
    ) -> Any:
        """Returns what a cell returned, or pushed under the key, as the JSON that `dagctl show` gives."""
        with self._project.read() as reader:
            found = selecting.find_run(reader, self._project.dag(reader, dag), _text(run))
            text = tries.xcoms_of(reader.store, selecting.find_cell(found, task, map_index)).get(key)
        return None if text is None else json.loads(text)

    def why(self, dag: str, task: str | None = None, run: Time | None = None) -> list[Cause]:
        """Returns each root cause, once, of where a cell stands, or a run's or the DAG's waiting cells."""
        with self._project.read() as reader:
            found = why.why(self._project, reader, dag, task, _text(run) if run else None, each_cell=True)
        causes = dict.fromkeys(cause for cell in found.cells for cause in cell.root_causes)
        return [Cause(one.message, _cell(one.cell), one.needs_person, one.fix) for one in causes]

    def holes(self) -> list[Hole]:
        with self._project.read() as reader:
            found = holes.holes(self._project, reader, holes.Selector()).holes
        return [Hole(one.kind, one.dag.dag_id, one.task_id, one.logical_date, one.message) for one in found]

    def problems(self) -> list[Problem]:
        """Returns what `dagctl status` lists, the worst first."""
        with self._project.read() as reader:
            findings = status.Findings(self._project, reader)
            found = list(map(findings.describe, findings.problems))
        return [Problem(one.kind, one.dag_id, one.message, _cell(one.cell), one.fix) for one in found]

    def _scripted_outcome(self, given: Assignment) -> Outcome | None:
        return next(filter(None, (script(given) for script in (*self._failures, *self._stubs))), None)

    def _refresh(self) -> None:
        self._project.refresh()
        self._require_files_to_load()

    def _require_files_to_load(self) -> None:
        if errors := self._project.load_errors():
            raise Refused("\n".join(f"A file does not load: {error}" for error in errors.values()))

    def _ahead(self, time: Time) -> datetime:
        """The clock runs on between calls, so a time that it has only just passed counts as the present."""
        moment = _moment(time)
        if moment < self._given_time:
            raise Refused(
                f"The clock is at {self._given_time.isoformat()} already, and cannot go back to {time}."
            )
        self._given_time = moment
        return max(moment, self.now)

    def _tasks(self, dag: str, task: str) -> tuple[Graph, list[str]]:
        self._refresh()
        with self._project.read() as reader:
            target = self._project.dag(reader, dag)
        if not (task_ids := selecting.find_tasks(target, task)):
            raise Refused(f"{task} matches no task of {dag}.")
        return target.graph, task_ids

    @contextmanager
    def _change(self) -> Iterator[Ledger]:
        self._refresh()
        with self._project.batches(preview=False).batch() as ledger:
            yield ledger

    def _select(self, ledger: Ledger, dag: str, task: str, run: Time) -> clearing.Selection:
        target = self._project.dag(ledger.reader, dag)
        runs = [selecting.find_run(ledger.reader, target, _text(run))]
        return clearing.Selection(target, runs, selecting.find_tasks(target, task, runs), by_name=[task])


class _Quiet:
    def changed(self, changes: list[Change], view: Snapshot) -> None:
        pass

    def warn(self, message: str, command: Command | None) -> None:
        pass

    def load_failed(self, error: str) -> None:
        pass


def _text(time: Time) -> str:
    return time if isinstance(time, str) else time.isoformat()


def _moment(time: Time, zone: tzinfo = UTC) -> datetime:
    return parse_time(_text(time), zone)


def _cell(cell: CellRef | None) -> Cell | None:
    return Cell(cell.dag_id, cell.task_id, cell.run_id, cell.map_index, cell.state.value) if cell else None
