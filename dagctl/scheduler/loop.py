"""One loop of the scheduler: one write transaction, and never a wait."""

import json
from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple, cast

from dagctl.core.model import Handoff
from dagctl.core.states import State
from dagctl.errors import StoreError
from dagctl.executors.interface import Call, Ended, Executor, Job, News, Unloadable
from dagctl.link.messages import Answer, Finish, Start
from dagctl.scheduler import endings, files
from dagctl.scheduler.creation import Warn
from dagctl.scheduler.link_server import DURABLE, LinkServer
from dagctl.scheduler.lookups import granted
from dagctl.scheduler.planner import Planner
from dagctl.settings import RuntimeName, Settings
from dagctl.store.database import Store
from dagctl.store.ledger import Change, Ledger

_MOST_FALSE_STARTS = 5


class Mode(NamedTuple):
    # Whether to create runs and hand out cells.
    starting: bool = True
    # Whether a cell that has been handed out may still begin.
    granting: bool = True
    # If given, this tick's running tries are failed with this message, and so stopped.
    abort: str | None = None


class Loop:
    """Keeps its snapshot from one loop to the next, for as long as no other process writes."""

    def __init__(
        self, store: Store, settings: Settings, executor: Executor, warn: Warn, dag_ids: Collection[str] = ()
    ) -> None:
        self._store, self._settings, self._executor = store, settings, executor
        self._warn, self._dag_ids = warn, dag_ids
        self._current = False
        self._owed: list[tuple[Call, Answer]] = []
        self._false_starts: dict[int, int] = {}
        self._versions: dict[str, tuple[str, tuple[str, ...]]] = {}
        self.ledger: Ledger
        self.planner: Planner
        self._server: LinkServer
        # Values for the store's meta table, written with the next loop.
        self.notes: dict[str, str | None] = {"workers": str(settings.workers)}
        self.keeps_clock = False

    def forget(self) -> None:
        self._current = False

    def is_current(self) -> bool:
        if self._store.changed_elsewhere():
            self._current = False
        return self._current

    def run(self, news: list[News], now: datetime, mode: Mode) -> list[Change]:
        calls = [item for item in news if isinstance(item, Call)]
        queues = self._executor.served_queues()
        durable = self.owes_answers or any(isinstance(call.request, DURABLE) for call in calls)
        with self._store.write(durable=durable):
            for item in news:
                if isinstance(item, Unloadable):
                    files.record_failure(self._store, item.job.path, item.loaded, now)
                    self.forget()
            self._prepare(now, queues)
            self._current = False
            answers = [self._answer(call, mode) for call in calls]
            self._bury([item for item in news if isinstance(item, Ended)], mode)
            if mode.abort:
                self._abort(mode.abort)
            self.planner.look_at_dags(self._server.woken)
            self._server.woken.clear()
            changes = self.planner.plan(starting=mode.starting)
            jobs = self._hand_out() if mode.starting else []
            if changes and self.keeps_clock:
                self._store.set_meta("clock", now.isoformat())
        self._current = True
        for job in jobs:
            self._executor.submit(job)
        self._reply(list(zip(calls, answers, strict=True)), a_start_is_near=bool(jobs) and not durable)
        return changes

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
        return [
            one
            for one in handoffs
            if one.owner != self._executor.owner and one.executor == self._executor.name
        ]

    def _prepare(self, now: datetime, queues: frozenset[str] | None) -> None:
        if not self.is_current():
            self.ledger = Ledger(self._store, self._settings, now)
            self.ledger.view.workers = self._settings.workers
            self.planner = Planner(self.ledger, self._warn, self._dag_ids)
            self._server = LinkServer(self.ledger)
            self._versions.clear()
        self.ledger.now = now
        if queues != self.ledger.view.served_queues:
            self.ledger.view.served_queues = queues
            self.notes["served_queues"] = None if queues is None else json.dumps(sorted(queues))
        while self.notes:
            self._store.set_meta(*self.notes.popitem())

    def _answer(self, call: Call, mode: Mode) -> Answer:
        handoff = self.ledger.view.handoffs.get(call.token or "")
        if isinstance(call.request, Start) and not mode.granting and handoff and handoff.phase == "sent":
            return granted(None)
        return self._server.handle(call.token, call.request)

    def _bury(self, ours: list[Ended], mode: Mode) -> None:
        others = self.others_handoffs()
        for ended in [*ours, *(self._executor.look_at(others) if others else ())]:
            handoff = self.ledger.view.handoffs.get(ended.token)
            if handoff is None:
                continue
            cell = self.ledger.reader.cell(handoff.cell) if handoff.cell else None
            quiet = (
                handoff.phase == "reported"
                and cell
                and cell.state in (State.SUCCESS, State.UP_FOR_RESCHEDULE)
            )
            self._executor.clean_up(handoff, thorough=not quiet)
            if handoff.phase == "sent" and mode.granting and ended in ours:
                self._count_false_start(handoff, ended)
            if unstarted := endings.bury(self.ledger, handoff, ended.how, just_now=ended in ours):
                self.planner.queue.add(unstarted)

    def _count_false_start(self, handoff: Handoff, ended: Ended) -> None:
        key = handoff.cell or -(handoff.notice or 0)
        self._false_starts[key] = self._false_starts.get(key, 0) + 1
        if self._false_starts[key] > _MOST_FALSE_STARTS:
            raise StoreError(
                f"Workers for {handoff.dag_id} cannot start: the last one {ended.how}. No try was used. "
                "Check the free disk space and memory, and the limits on processes and open files."
            )

    def _abort(self, message: str) -> None:
        for handoff in list(self.ledger.view.handoffs.values()):
            if handoff.owner == self._executor.owner and handoff.phase in ("started", "reported"):
                if cell := self.ledger.cell_of(handoff):
                    endings.fail_unreported(self.ledger, cell, message)
                else:
                    self.ledger.amend_handoff(handoff, phase="revoked")

    def _hand_out(self) -> list[Job]:
        jobs = []
        for handoff, queue in self.planner.queue.hand_out(
            self.planner.dags, self._executor.name, self._executor.owner
        ):
            dag = self.ledger.view.dags[handoff.dag_id]
            if dag.path not in self._versions:
                self._versions[dag.path] = files.version_of(self._store, dag.path)
            version, sources = self._versions[dag.path]
            jobs.append(Job(handoff.token, dag.path, cast(RuntimeName, dag.runtime), version, queue, sources))
        return jobs
