"""A tick: loops until nothing more can start and its own tries have ended, sleeping in between."""

import gc
import signal
import time
from collections.abc import Callable, Collection
from datetime import datetime
from typing import NamedTuple, Protocol

from dagctl.core.model.dag_filter import DagFilter
from dagctl.core.model.records import Dag
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.model.states import Actor
from dagctl.core.rules.watching import news
from dagctl.core.settings import Settings
from dagctl.core.text.commands import Command
from dagctl.executors.interface import Call, Executor, ExecutorMessage
from dagctl.protocol.checks import problem_with
from dagctl.protocol.messages import Sleep
from dagctl.scheduler.loop import Loop, Mode
from dagctl.scheduler.stopping import Stopper
from dagctl.scheduler.triggers import Triggers
from dagctl.store.database import Store
from dagctl.store.ledger import Change
from dagctl.system.clock import Clock

_GLANCE_SECONDS = 1.0
_SHORT_GLANCE_SECONDS = 0.02
_HEARTBEAT_SECONDS = 60
_COLLECTION_SECONDS = 5


class Options(NamedTuple):
    # These may be wildcards.
    dag_ids: Collection[str] = ()
    loops: int | None = None
    wait: bool = False
    until: datetime | None = None
    forever: bool = False
    simulated: bool = False
    # The one file whose DAGs are planned.
    only_file: str | None = None
    tags: Collection[str] = ()
    owners: Collection[str] = ()
    # The tick stays for as long as this returns True.
    stays_while: Callable[[], bool] = lambda: False

    @property
    def chosen(self) -> DagFilter:
        return DagFilter(self.dag_ids, self.tags, self.owners)

    def includes(self, dag: Dag) -> bool:
        return self.chosen.matches(dag) and self.only_file in (None, dag.path)


class Files(Protocol):
    @property
    def unread(self) -> frozenset[str]:
        """The files that are still loading."""

    @property
    def hanging(self) -> frozenset[str]:
        """The files that did not finish loading last time, and have not changed."""

    def is_read(self, path: str, due: datetime) -> bool:
        """Whether this tick has imported the file for work that arose at that time."""

    def read(self, paths: Collection[str]) -> None:
        """Begins to import these files, which are `unread` until that is done."""


class Observer(Protocol):
    def changed(self, changes: list[Change], view: Snapshot) -> None:
        """Called after every loop, and about once a second in between."""

    def warn(self, message: str, command: Command | None) -> None: ...


class Tick:
    def __init__(
        self,
        store: Store,
        settings: Settings,
        clock: Clock,
        executor: Executor,
        options: Options,
        observer: Observer,
        files: Files,
        triggers: Triggers,
    ) -> None:
        self._files, self._unread = files, files.unread
        # The files that the present loop has found to have work, and that must be imported first.
        self._to_read: set[str] = set()
        # Requests about a DAG that may be in a file that is still loading.
        self._early_calls: list[Call] = []
        self._clock, self._executor, self._options, self._observer = clock, executor, options, observer
        self.loop = Loop(store, settings, executor, observer.warn, self._is_wanted, self._is_read)
        self.loop.keeps_clock = options.simulated
        self._triggers = self.loop.triggers = triggers
        self._stopper = Stopper(executor, settings.stop_grace)
        self._loops = 0
        self._last_heartbeat = -float("inf")
        self._last_collection = time.monotonic()
        self._sleepers: list[tuple[Sleep, Call]] = []
        self._signals_seen = 0
        self._in_outage = False
        # Each SIGINT or SIGTERM so far. The first starts nothing new; the second stops the tries.
        self.signals: list[signal.Signals] = []
        # A tick outwaits a locked store while it has tries, so that their results are recorded.
        store.keep_waiting = lambda: bool(executor.watching()) and not self.signals

    def run(self) -> None:
        messages: list[ExecutorMessage] = []
        while True:
            messages = self._follow_files(messages)
            changes = self._loop(messages) if messages or self._something_to_do() else []
            self._observer.changed(changes, self.loop.ledger.view)
            stopping = self._stopper.press(self.loop.ledger.view.handoffs.values())
            self._mention_trouble()
            if self._jump():
                messages = self._set_sleepers_aside([])
                continue
            if not (stopping or self._executor.watching() or self._stays()):
                break
            if self._options.forever and not self._executor.watching():
                self._executor.release_idle()
            messages = self._set_sleepers_aside(self._triggers.wait(self._executor, self._patience(stopping)))
        if self._options.simulated or time.monotonic() - self._last_heartbeat > 1:
            self._last_heartbeat = -float("inf")
            self._observer.changed(self._loop([], closing=True), self.loop.ledger.view)

    def _is_wanted(self, dag: Dag) -> bool:
        return self._options.includes(dag) and dag.path not in self._unread

    def _is_read(self, dag: Dag, due: datetime) -> bool:
        if dag.path not in self._unread and not self._files.is_read(dag.path, due):
            self._to_read.add(dag.path)
        return dag.path not in self._to_read and dag.path not in self._unread

    def _follow_files(self, messages: list[ExecutorMessage]) -> list[ExecutorMessage]:
        """Takes up the DAGs of the files that have loaded. Returns the messages that need not wait."""
        if self._unread != (unread := self._files.unread):
            self.loop.take_up(self._unread - unread)
            self._unread = unread
            messages, self._early_calls = [*self._early_calls, *messages], []
        if not self._unread:
            return messages
        early = [item for item in messages if isinstance(item, Call) and self._names_unknown_dag(item)]
        self._early_calls += early
        return [item for item in messages if not any(item is call for call in early)]

    def _names_unknown_dag(self, call: Call) -> bool:
        dag_id = getattr(call.request, "dag_id", None)
        return dag_id is not None and dag_id not in self.loop.ledger.view.dags

    def _awaits_files(self) -> bool:
        """A tick for named DAGs does not stay for another file that is known to hang."""
        if not self._options.chosen:
            return bool(self._unread)
        named = {dag.path for dag in self.loop.ledger.view.dags.values() if self._options.includes(dag)}
        return bool(self._unread - (self._files.hanging - named))

    @property
    def _starting(self) -> bool:
        return not self.signals and (self._options.loops is None or self._loops < self._options.loops)

    def _loop(self, messages: list[ExecutorMessage], *, closing: bool = False) -> list[Change]:
        now = self._clock.now()
        if time.monotonic() - self._last_heartbeat > _HEARTBEAT_SECONDS:
            self._last_heartbeat = time.monotonic()
            self.loop.notes["last_tick"] = now.isoformat()
            if not self._executor.outage:
                is_filtered = self._options.chosen or self._options.only_file
                self.loop.heartbeat = self._options.includes if is_filtered else "all"
            if self._options.simulated:
                self.loop.notes["clock"] = now.isoformat()
        signals = self.signals[:]
        if signals and not self._signals_seen:
            self._executor.withdraw_queued()
            self._observer.warn(
                "Starting nothing new, and waiting for running tries. Once more stops them.", None
            )
        self._signals_seen = len(signals)
        abort = f"Stopped: its tick was sent {signals[-1].name} twice." if len(signals) > 1 else None
        changes = self.loop.run(messages, now, Mode(self._starting and not closing, not signals, abort))
        if self._to_read:
            self._files.read(self._to_read)
            self._unread, self._to_read = self._unread | self._to_read, set()
        # Answering a worker counts for --loops only if the scheduler then moved something.
        if (not self._loops and not self._unread) or any(
            change.actor is Actor.SCHEDULER for change in changes
        ):
            self._loops += 1
        self._collect_garbage()
        return changes

    def _collect_garbage(self) -> None:
        """An old snapshot is full of cycles, and the command has Python look for those only rarely."""
        if time.monotonic() - self._last_collection >= _COLLECTION_SECONDS:
            gc.collect()
            self._last_collection = time.monotonic()

    def _mention_trouble(self) -> None:
        """A tick that is about to end leaves this to its caller."""
        outage = self._executor.outage
        if outage and not self._in_outage and (self._options.forever or self._executor.watching()):
            self._observer.warn(outage, None)
        self._in_outage = bool(outage)

    def _something_to_do(self) -> bool:
        if (
            self.loop.owes_answers
            or not self.loop.is_current()
            or len(self.signals) > self._signals_seen
            or self.loop.others_handoffs()
            or self._triggers.elsewhere
        ):
            return True
        if self._executor.served_queues() != self.loop.ledger.view.served_queues:
            return True
        wake_up = self.loop.planner.next_wake_up()
        return (
            bool(wake_up and wake_up <= self._clock.now())
            or time.monotonic() - self._last_heartbeat > _HEARTBEAT_SECONDS
        )

    def _stays(self) -> bool:
        options = self._options
        if not self._starting or (self._executor.outage and not options.forever):
            return False
        if self._awaits_files() or self._triggers.watching() or options.stays_while():
            return True
        dags = {dag.dag_id for dag in self.loop.planner.dags}
        others = any(handoff.dag_id in dags for handoff in self.loop.others_handoffs())
        waits_for_workers = bool(self.loop.others_handoffs()) and self.loop.planner.queue.has_work()
        if (options.wait or options.until) and (others or waits_for_workers or self._triggers.elsewhere):
            return True
        return options.forever or (options.wait and not options.until and self.loop.planner.cells_pending())

    def _patience(self, stopping: bool) -> float:
        wake_up = self.loop.planner.next_wake_up()
        expecting = stopping or self.loop.owes_answers or self._unread
        seconds = _SHORT_GLANCE_SECONDS if expecting else _GLANCE_SECONDS
        return max(min(seconds, (wake_up - self._clock.now()).total_seconds()), 0) if wake_up else seconds

    def _jump(self) -> bool:
        """Under --until, sets the clock to the next wake-up once no try has anything to do but wait."""
        until, now = self._options.until, self._clock.now()
        if until is None or now >= until or not self._starting:
            return False
        # A trigger waits for the world outside, whose clock does not jump.
        if self._unread - self._files.hanging or self._triggers.watching() or self._triggers.elsewhere:
            return False
        asleep = {call.token for _, call in self._sleepers}
        if any(token not in asleep for token in self.loop.ledger.view.handoffs):
            return False
        times = [
            until,
            self.loop.planner.next_wake_up(),
            *(self._end_of(sleep, now) for sleep, _ in self._sleepers),
        ]
        self._clock.set(max(min(filter(None, times)), now))
        return True

    def _set_sleepers_aside(self, messages: list[ExecutorMessage]) -> list[ExecutorMessage]:
        """A sensor's sleep is answered when the clock has jumped that far, or can jump no further."""
        until, now = self._options.until, self._clock.now()
        if until is None:
            return messages
        awake: list[ExecutorMessage] = []
        for item in messages:
            if isinstance(item, Call) and isinstance(item.request, Sleep):
                self._sleepers.append((item.request, item))
            else:
                awake.append(item)
        over = now >= until or not self._starting
        sleepers, self._sleepers = self._sleepers, []
        for sleep, call in sleepers:
            if over or self._end_of(sleep, now) <= now:
                awake.append(call)
            else:
                self._sleepers.append((sleep, call))
        return awake

    def _end_of(self, sleep: Sleep, now: datetime) -> datetime:
        # A request that the gateway would refuse must not reach the store.
        has_news = sleep.watch and not problem_with(sleep) and news(sleep.watch, self.loop.ledger.view)
        return now if has_news else sleep.until
