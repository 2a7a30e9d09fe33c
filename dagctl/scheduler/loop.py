"""One loop of the scheduler: one write transaction, and never a wait."""

import json
from collections.abc import Callable, Collection, Iterable
from datetime import datetime
from typing import Literal, NamedTuple, cast

from msgspec import structs

from dagctl.core.errors import StoreError
from dagctl.core.model.records import Dag, Handoff
from dagctl.core.model.states import LIVE_RUNS, SUSPENDED, State
from dagctl.core.settings import RuntimeName, Settings
from dagctl.executors.interface import Call, Ended, Executor, ExecutorMessage, Job, Unloadable
from dagctl.protocol.messages import Answer, Finish, Start
from dagctl.scheduler import endings
from dagctl.scheduler.containment import Contained, blamed_on
from dagctl.scheduler.creation import Warn
from dagctl.scheduler.dag_files import refresh
from dagctl.scheduler.dag_files.reports import stored_report
from dagctl.scheduler.planner import IsRead, Planner
from dagctl.scheduler.requests.lookups import granted
from dagctl.scheduler.requests.server import DURABLE, RequestServer
from dagctl.scheduler.triggers import Triggers
from dagctl.store import catalog, revisions
from dagctl.store.database import Store
from dagctl.store.ledger import Change, Ledger
from dagctl.store.locks import current_holds
from dagctl.system.shortages import current_limits

_MOST_FALSE_STARTS = 5
# A snapshot keeps every run that it has seen, so it is made anew once the ended ones hold this many cells.
_MOST_ENDED_CELLS = 2000


class Mode(NamedTuple):
    # Whether to create runs and hand out cells.
    starting: bool = True
    # Whether a cell that has been handed out may still begin.
    granting: bool = True
    # If given, this tick's running tries are failed with this message, and so stopped.
    abort: str | None = None


class Fault(NamedTuple):
    # The structure that it happened to. Another is given a new chance.
    digest: str
    message: str
    # It happened again while the DAG's waiting cells were taken back, so the DAG is left alone.
    repeated: bool


class Loop:
    """Keeps its snapshot from one loop to the next, and reads again only the DAGs that others change."""

    def __init__(
        self,
        store: Store,
        settings: Settings,
        executor: Executor,
        warn: Warn,
        is_wanted: Callable[[Dag], bool] = lambda dag: True,
        is_read: IsRead = lambda dag, due: True,
    ) -> None:
        """It plans only the DAGs that are wanted. When more are, call `take_up`."""
        self._store, self._settings, self._executor = store, settings, executor
        self._warn, self._is_wanted, self._is_read = warn, is_wanted, is_read
        # The DAGs that an unexpected error has stopped, by id.
        self.faults: dict[str, Fault] = {}
        # The store's revision at the end of the last loop. It is None if the snapshot must be made anew.
        self._revision: int | None = None
        self._behind = False
        self._newly_wanted: set[str] = set()
        self._ended_cells = 0
        self._owed: list[tuple[Call, Answer]] = []
        self._false_starts: dict[int, int] = {}
        self._jobs: dict[str, Job] = {}
        self.ledger: Ledger
        self.planner: Planner
        self._server: RequestServer
        # Values for the store's meta table, written with the next loop.
        self.notes: dict[str, str | None] = {"workers": str(settings.workers)}
        self.keeps_clock = False
        self.triggers: Triggers | None = None
        # When set, the next loop records that a tick has come: for all DAGs, or for those that this chooses.
        self.heartbeat: Callable[[Dag], bool] | Literal["all"] | None = None

    def forget(self) -> None:
        self._revision = None

    def take_up(self, paths: Collection[str]) -> None:
        """Has the next loop look at the DAGs of these files."""
        if self._revision is not None:
            self._newly_wanted |= {dag.dag_id for dag in self.ledger.view.dags.values() if dag.path in paths}
            self._behind = True

    def is_current(self) -> bool:
        self._behind |= self._store.changed_elsewhere()
        return self._revision is not None and not self._behind

    def run(self, messages: list[ExecutorMessage], now: datetime, mode: Mode) -> list[Change]:
        # By the id of the call.
        refusals: dict[int, Answer] = {}
        while True:
            try:
                return self._run(messages, now, mode, refusals)
            except Contained as error:
                self.forget()
                if isinstance(error.culprit, Dag):
                    self._note_fault(error.culprit, error)
                else:
                    refusals[id(error.culprit)] = Answer(refusal=f"The request could not be served: {error}")

    def _note_fault(self, dag: Dag, error: Contained) -> None:
        if fault := self.faults.get(dag.dag_id):
            if fault.repeated:
                raise error
            self.faults[dag.dag_id] = fault._replace(repeated=True)
            return
        message = f"{dag.dag_id} cannot be scheduled: {error}. Look for an extreme value in {dag.path}"
        self.faults[dag.dag_id] = Fault(dag.digest, message, repeated=False)
        self._warn(f"{message}. Other DAGs go on.", None)

    def _is_abandoned(self, dag_id: str) -> bool:
        return dag_id in self.faults and self.faults[dag_id].repeated

    def _run(
        self, messages: list[ExecutorMessage], now: datetime, mode: Mode, refusals: dict[int, Answer]
    ) -> list[Change]:
        calls = [item for item in messages if isinstance(item, Call)]
        queues = self._executor.served_queues()
        durable = self.owes_answers or any(isinstance(call.request, DURABLE) for call in calls)
        with self._store.write(durable=durable):
            for item in messages:
                if isinstance(item, Unloadable):
                    refresh.record_failure(self._store, item.job.path, item.job.version, item.loaded, now)
                    self.forget()
            self._prepare(now, queues)
            answers = [refusals.get(id(call)) or self._answer(call, mode) for call in calls]
            self._close_ended([item for item in messages if isinstance(item, Ended)], mode)
            if mode.abort:
                self._abort(mode.abort)
            self.planner.look_at_dags(self._server.woken)
            self._server.woken.clear()
            self.planner.look_at_cells(self._server.fired)
            self._server.fired.clear()
            changes = self.planner.plan(starting=mode.starting)
            jobs = self._hand_out() if mode.starting else []
            if self.triggers:
                self.triggers.follow(self._server, self.planner.dags, starting=mode.starting)
            if changes and self.keeps_clock:
                self._store.set_meta("clock", now.isoformat())
            revision = revisions.latest(self._store)
        self._revision, self._behind, self._newly_wanted = revision, False, set()
        self._count_ended_cells(changes)
        self.notes.clear()
        self.heartbeat = None
        while self._server.warnings:
            self._warn(self._server.warnings.pop(0), None)
        for job in jobs:
            self._executor.submit(job)
        self._reply(list(zip(calls, answers, strict=True)), a_start_is_near=bool(jobs) and not durable)
        return changes

    def _count_ended_cells(self, changes: list[Change]) -> None:
        for change in changes:
            if change.cell is None and change.new not in LIVE_RUNS:
                self._ended_cells += 1 + sum(change.run.cells.counts.values())
        if self._ended_cells > _MOST_ENDED_CELLS:
            self.forget()

    @property
    def owes_answers(self) -> bool:
        return bool(self._owed)

    def _reply(self, replies: list[tuple[Call, Answer]], *, a_start_is_near: bool) -> None:
        """A result is acknowledged once on disk. If it can, it shares the sync of the next try's start."""
        results = [reply for reply in replies if isinstance(reply[0].request, Finish)]
        if a_start_is_near:
            self._owed, replies = results, [reply for reply in replies if reply not in results]
        elif results or self._owed:
            self._store.sync()
            self._owed, replies = [], replies + self._owed
        for call, answer in replies:
            call.answer(answer)

    def others_handoffs(self) -> list[Handoff]:
        handoffs = self.ledger.view.handoffs.values()
        return [one for one in handoffs if one.owner != self._executor.owner]

    def _prepare(self, now: datetime, queues: frozenset[str] | None) -> None:
        is_current, revision = self.is_current(), self._revision
        # If this loop is rolled back, the snapshot no longer matches the store.
        self.forget()
        changed = None if is_current or revision is None else self._dags_changed_since(revision)
        if changed is not None:
            self.ledger.now = now
            outdated = self.ledger.reader.read_again(changed | self._newly_wanted)
            self.planner.drop(outdated)
            self.planner.take_up(self._dags_to_plan(sorted(outdated, key=lambda dag: dag.dag_id)))
        elif not is_current:
            self.ledger = Ledger(self._store, self._settings, now)
            self.ledger.view.workers = self._settings.workers
            self.planner = Planner(
                self.ledger, self._warn, self._dags_to_plan(self.ledger.view.dags.values()), self._is_read
            )
            self._server = RequestServer(self.ledger)
            self._jobs.clear()
            self._ended_cells = 0
        self.ledger.now = now
        if queues != self.ledger.view.served_queues:
            self.ledger.view.served_queues = queues
            self.notes["served_queues"] = None if queues is None else json.dumps(sorted(queues))
        for key, value in self.notes.items():
            self._store.set_meta(key, value)
        if serves := self.heartbeat:
            dags = self.ledger.view.dags.values()
            catalog.set_served(
                self._store, None if serves == "all" else [dag.dag_id for dag in dags if serves(dag)], now
            )

    def _dags_changed_since(self, revision: int) -> set[str] | None:
        """Returns None if reading single DAGs again would not be enough."""
        if current_holds(self._store.home) != self.ledger.reader.holds:
            return None
        return revisions.dags_changed_since(self._store, revision)

    def _dags_to_plan(self, known: Iterable[Dag]) -> list[Dag]:
        """The faults that earlier ticks recorded are lifted, and come back only if they happen again."""
        dags = [dag for dag in known if self._is_wanted(dag)]
        for dag in dags:
            if dag.dag_id in self.faults and self.faults[dag.dag_id].digest != dag.digest:
                del self.faults[dag.dag_id]
            fault = self.faults.get(dag.dag_id)
            catalog.set_fault(self._store, dag, fault.message if fault else None)
        return [dag for dag in dags if not self._is_abandoned(dag.dag_id)]

    def _answer(self, call: Call, mode: Mode) -> Answer:
        view = self.ledger.view
        handoff = view.handoffs.get(call.token or "")
        culprit: Dag | Call = call
        if isinstance(call.request, Start) and handoff:
            if self._is_abandoned(handoff.dag_id) or (not mode.granting and handoff.phase == "sent"):
                return granted(None)
            culprit = view.dags[handoff.dag_id]
        with blamed_on(culprit):
            return self._server.handle(call.token, call.request)

    def _close_ended(self, ours: list[Ended], mode: Mode) -> None:
        others = self.others_handoffs()
        for ended in [*ours, *(self._executor.look_at(others) if others else ())]:
            handoff = self.ledger.view.handoffs.get(ended.token)
            if handoff is None or self._is_abandoned(handoff.dag_id):
                continue
            cell = self.ledger.reader.cell(handoff.cell) if handoff.cell else None
            quiet = handoff.phase == "reported" and cell and cell.state in {State.SUCCESS, *SUSPENDED}
            self._executor.clean_up(handoff, thorough=not quiet)
            is_unloadable = self.ledger.view.dags[handoff.dag_id].file_problem
            if handoff.phase == "sent" and mode.granting and ended in ours and not is_unloadable:
                self._count_false_start(handoff, ended)
            with blamed_on(self.ledger.view.dags[handoff.dag_id]):
                if unstarted := endings.close_dead_handoff(
                    self.ledger, handoff, ended.how, just_now=ended in ours
                ):
                    self.planner.queue.add(unstarted)

    def _count_false_start(self, handoff: Handoff, ended: Ended) -> None:
        key = handoff.cell or -(handoff.callback_id or 0)
        self._false_starts[key] = self._false_starts.get(key, 0) + 1
        if self._false_starts[key] > _MOST_FALSE_STARTS:
            raise StoreError(
                f"Workers for {handoff.dag_id} cannot start: the last one {ended.how}. No try was used. "
                f"Check the free disk space and memory, and the limits: {current_limits()}."
            )

    def _abort(self, message: str) -> None:
        for handoff in list(self.ledger.view.handoffs.values()):
            if handoff.owner == self._executor.owner and handoff.phase in ("started", "reported"):
                if cell := self.ledger.cell_of(handoff):
                    endings.fail_unreported(self.ledger, cell, message)
                else:
                    self.ledger.revoke_handoff(handoff)

    def _hand_out(self) -> list[Job]:
        jobs = []
        for handoff, queue in self.planner.queue.hand_out(
            self.planner.dags, self._executor.name, self._executor.owner
        ):
            dag = self.ledger.view.dags[handoff.dag_id]
            if dag.path not in self._jobs:
                self._jobs[dag.path] = self._job_for(dag)
            task = (dag.dag_id, cell.task_id) if (cell := self.ledger.cell_of(handoff)) else None
            jobs.append(structs.replace(self._jobs[dag.path], token=handoff.token, queue=queue, task=task))
        return jobs

    def _job_for(self, dag: Dag) -> Job:
        """Returns what the jobs of one file have in common."""
        version, report = stored_report(self._store, dag.path)
        return Job("", dag.path, cast(RuntimeName, dag.runtime), version, "", tuple(report.stamps))
