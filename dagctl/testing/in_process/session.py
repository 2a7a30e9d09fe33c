"""The gateway, the scratch store and the runtime that all the tests of one process share."""

import os
import signal
import threading
from bdb import BdbQuit
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from copy import copy
from types import ModuleType
from typing import Any, NamedTuple

from dagctl.core.model.records import Cell, Run
from dagctl.core.model.structure import DagSpec
from dagctl.core.model.validation import validate
from dagctl.protocol import messages as m
from dagctl.protocol.client import Gateway
from dagctl.runtimes.common import plugins
from dagctl.runtimes.interface import InvalidDag, Runtime
from dagctl.scheduler.requests.lookups import run_info
from dagctl.sdk import current
from dagctl.testing.engine import START, Engine


class TryEnd(NamedTuple):
    # This is a copy of the operator as the try left it, with its fields rendered.
    task: Any = None
    error: BaseException | None = None


class Session:
    def __init__(self, engine: Engine, runtime: Runtime, adapter: Any) -> None:
        """`adapter` is the runtime's module `in_process`."""
        self.engine, self.adapter, self.runtime = engine, adapter, runtime
        self.settings = engine.settings
        self.gateway = Gateway(self, self.settings, engine.clock)
        # This is the token of the try that is running.
        self.token: str | None = None
        self.is_loading = False
        self.failed_runs = 0
        # An XCom that is pushed outside a try goes to the cell whose context was asked for last.
        self._pushing_cell: Cell | None = None
        self._lock = threading.RLock()

    def exchange(self, request: m.AnyRequest) -> m.Answer:
        with self._lock:
            if self.token:
                return self.engine.answer(self.token, request)
            return self.engine.answer_outside_try(request, self._pushing_cell)

    def read(self, execute: Callable[[], ModuleType]) -> list[DagSpec]:
        """Has the runtime read a file's DAGs, and checks them as `dagctl check` does."""
        self.is_loading = True
        try:
            with self._apart_from_open_blocks():
                specs = self.runtime.read(execute, self.gateway)[0]
        finally:
            self.is_loading = False
        for spec in specs:
            try:
                validate(spec, self.settings.max_tasks, self.settings.max_map_length)
            except ValueError as error:
                raise InvalidDag(f"DAG {spec.dag_id}: {error}") from None
        return specs

    def describe(self, *dags: Any) -> list[DagSpec]:
        """Makes these the DAGs whose tasks the runtime runs, and records them in the store."""

        def execute() -> ModuleType:
            if dags:
                plugins.load(self.settings)
            # They were declared earlier, so it is not known whether one has an output in an f-string.
            current.file.quotes_outputs = True
            module = ModuleType("dags_under_test")
            vars(module).update({"__file__": "", **{f"dag_{number}": dag for number, dag in enumerate(dags)}})
            return module

        specs = self.read(execute)
        for spec in specs:
            self.engine.deploy(spec)
        current.tested_dags.update({dag.dag_id: dag for dag in dags})
        return specs

    def run_dag(self, run: Run, is_stubbed: Callable[[str], bool]) -> m.RunInfo:
        with closing(self.engine.jobs(run, is_stubbed)) as jobs:
            for job in jobs:
                self._perform(job.token)
                self.engine.end(job.token, "ended")
        [ended] = self.gateway.runs(m.GetRuns(run.dag.dag_id, (run.run_id,)))
        self.failed_runs += ended.state != "success"
        return ended

    def run_cell(self, ti: Any) -> TryEnd:
        self.describe(ti.task.dag)
        cell = self._cell(ti)
        try:
            ended = self._perform(self.engine.start_alone(cell.run.id, cell.id))
        finally:
            self.engine.abandon_tries()
        self.engine.apply_skips(cell.id)
        return ended

    def context_of(self, ti: Any) -> Any:
        [spec] = self.describe(ti.task.dag)
        cell = self._pushing_cell = self._cell(ti)
        assignment = m.Assignment(
            run_info(cell.run),
            self.gateway.now(),
            "",
            cell.task_id,
            cell.map_index,
            try_number=cell.try_number,
            last_try=(ti.task.retries or 0) + 1,
            is_test_run=True,
        )
        try:
            return self.adapter.context_for(assignment, ti.task.dag, spec, self.gateway)
        finally:
            current.context = None

    @contextmanager
    def pushing_as(self, ti: Any) -> Iterator[None]:
        before, self._pushing_cell = self._pushing_cell, self._cell(ti)
        try:
            yield
        finally:
            self._pushing_cell = before

    def _cell(self, ti: Any) -> Cell:
        return self.engine.cell(ti.dag_id, ti.run_id, ti.task_id, ti.map_index)

    def _perform(self, token: str) -> TryEnd:
        """Does what a worker does, and then undoes what a worker would have taken with it as it ended."""
        gateway, self.token = Gateway(self, self.settings, self.engine.clock), token
        ended = TryEnd()

        def before_finish() -> None:
            nonlocal ended
            context: Any = current.context
            ended = TryEnd(copy(context["ti"].task), context.get("exception"))
            if _ends_the_test(ended.error):
                assert ended.error is not None
                raise ended.error

        gateway.before_finish = before_finish
        try:
            if assignment := gateway.start(START):
                task = current.tested_dags[assignment.run.dag_id].task_dict.get(assignment.task_id)
                with self._apart_from_open_blocks(), _process_restored(), _attributes_restored(task):
                    current.gateway = gateway
                    self.runtime.run(assignment, gateway)
        finally:
            self.token, current.gateway, current.context = None, self.gateway, None
            self.adapter.leave_try(self.gateway)
        return ended

    @contextmanager
    def _apart_from_open_blocks(self) -> Iterator[None]:
        """A test may call `dag.test()` inside `with DAG(...)`."""
        file, current.file = current.file, current.DagFile()
        try:
            with self.adapter.no_open_dags():
                yield
        finally:
            current.file = file


def _ends_the_test(error: BaseException | None) -> bool:
    """Ctrl-C, leaving the debugger, `pytest.fail` and pytest's timeouts are not failures of the task."""
    if error is None or isinstance(error, SystemExit) or type(error).__name__ == "AirflowTaskTimeout":
        return False
    return isinstance(error, BdbQuit) or not isinstance(error, Exception)


@contextmanager
def _process_restored() -> Iterator[None]:
    handlers = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGALRM)}
    alarm = signal.getitimer(signal.ITIMER_REAL)
    exported = {name: value for name, value in os.environ.items() if name.startswith("AIRFLOW_CTX_")}
    try:
        yield
    finally:
        for name in [name for name in os.environ if name.startswith("AIRFLOW_CTX_")]:
            del os.environ[name]
        os.environ.update(exported)
        if signal.getsignal(signal.SIGALRM) is not handlers[signal.SIGALRM] or not signal.getitimer(0)[0]:
            # The task's execution_timeout has taken the place of the test's own alarm.
            signal.setitimer(signal.ITIMER_REAL, *alarm)
        for number, handler in handlers.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)


@contextmanager
def _attributes_restored(task: object) -> Iterator[None]:
    """Rendering changes an operator's fields, and its next try must find the templates again."""
    attributes = getattr(task, "__dict__", {})
    before = dict(attributes)
    try:
        yield
    finally:
        attributes.clear()
        attributes.update(before)
