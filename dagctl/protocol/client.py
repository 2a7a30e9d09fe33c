"""The worker's end of the gateway: all that a runtime may ask of the store."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from functools import cache
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import msgspec

from dagctl.core.model.connections import ConnectionInfo, parse_connection
from dagctl.core.model.states import State
from dagctl.core.model.structure import ListedWindow, Schedule
from dagctl.core.settings import Settings
from dagctl.core.text import masking
from dagctl.protocol import checks, messaging
from dagctl.protocol import messages as m
from dagctl.system.clock import Clock

if TYPE_CHECKING:
    from typing_extensions import TypeForm

T = TypeVar("T")
_decoder: Callable[[Any], msgspec.json.Decoder[Any]] = cache(msgspec.json.Decoder)
_LONGEST_MESSAGE = 4000
_GLANCE_SECONDS = 1.0


class Transport(Protocol):
    def exchange(self, request: m.AnyRequest) -> m.Answer:
        """Sends a request and returns its answer.

        It is safe to call from several threads, and from a process that the task forked.
        """


class RequestRefused(Exception):
    """The request was not granted. The message is for the task's author."""


class Gateway:
    """Makes a runtime's requests. A file that is loading may only read, and set Variables."""

    def __init__(self, transport: Transport, settings: Settings, clock: Clock) -> None:
        self.transport = transport
        self.settings = settings
        self.clock = clock
        # Under `tick --until` the clock jumps ahead, so a sleep must ask the tick.
        self.clock_jumps = False
        self.secrets = masking.spellings(masking.environment_secrets(os.environ))
        # Values are marked in a log that is kept, and not in the output of a test.
        self.marks_values = False
        # The cell whose code is running, and the end that this code has chosen for it.
        self._running: tuple[str, str, str, int] | None = None
        self._chosen_end: m.Outcome | None = None
        # Where the running cell's item stands in today's list, if that had to be looked for.
        self.item_place: int | None = None
        self._aside = self._has_sent = False
        # The last ending in another DAG that cut a sleep short.
        self._seen: str | None = None
        # The worker sets these hooks, to filter its log and to switch its time limits.
        self.on_new_secrets: Callable[[set[str]], None] = lambda secrets: None
        self.code_since_import: Callable[[], dict[str, str]] = dict
        self.read_while_loading: set[str] = set()
        self.before_finish: Callable[[], None] = lambda: None
        self.after_finish: Callable[[], None] = lambda: None

    def now(self) -> datetime:
        return self.clock.now()

    def sleep(self, seconds: float, watch: m.Watch | None = None) -> None:
        """Waits on dagctl's clock, which under `tick --until` takes no real time.

        It returns early once the cells or runs that `watch` names have ended.
        """
        until = self.now() + timedelta(seconds=seconds)
        watch = msgspec.structs.replace(watch, what="", seen=self._seen) if watch and watch.ends_on else None
        if self.clock_jumps:
            self.clock.set(self._ask(m.Sleep(until, watch), datetime))
        while watch and (left := (until - self.now()).total_seconds()) > 0:
            if ending := self._ask(m.GetNews(watch), str | None):
                self._seen = ending
                return
            time.sleep(min(left, _GLANCE_SECONDS))
        time.sleep(max((until - self.now()).total_seconds(), 0))

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Surrounds what is not a task's own code, so that it does not make the cell once-only."""
        before, self._aside = self._aside, True
        try:
            yield
        finally:
            self._aside = before

    def note_message(self) -> None:
        """Is called before a message leaves. It raises in a try that has been stopped."""
        if not self._aside and not self._has_sent:
            answer = self._exchange(m.Sending())
            if self._running:
                _granted(answer, None)
                self._has_sent = True

    def note_connection(self, conn_type: str | None, host: str | None) -> None:
        if messaging.is_messaging_connection(conn_type, host):
            self.note_message()

    def note_audit_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Python's audit events show a message that is sent with no help from Airflow."""
        if event == "smtplib.send" and arguments[1][:6].lower() == b"data\r\n":
            self.note_message()
        elif event == "socket.getaddrinfo":
            self.note_connection(None, str(arguments[0]))

    def kept_item(self) -> str | None:
        return self._ask(m.GetItem(), str | None)

    def keep_items(self, items: list[str]) -> list[str]:
        """Returns the items that the run keeps. `dagctl test` keeps none, and so takes those offered."""
        kept = self._ask(m.KeepItems("".join(items)), str | None) or "".join(items)
        return [kept[start : start + m.ITEM_WIDTH] for start in range(0, len(kept), m.ITEM_WIDTH)]

    def hide(self, secrets: Iterable[str]) -> None:
        """Masks these values in the log, the error and the rendered fields from now on."""
        if new := masking.spellings(secrets) - self.secrets:
            self.secrets |= new
            self.on_new_secrets(new)

    def secrets_in_xcom(self, key: str, value: str | None) -> tuple[str, ...]:
        """Masks what stands under a secret-looking name, and returns all the secrets that the value holds."""
        if not isinstance(value, str) or not isinstance(key, str):
            return ()
        self.hide(masking.xcom_secrets(key, value))
        return masking.held_in(value, self.secrets)

    def mask(self, text: str) -> str:
        return masking.mask(text, self.secrets).encode(errors="backslashreplace").decode()

    def start(self, request: m.Start) -> m.Assignment | None:
        assignment = self._ask(request, m.Assignment | None)
        if assignment:
            self._hide_confs([assignment.run, *(event.source_run for event in assignment.triggering_events)])
        if assignment and not assignment.callback:
            run = assignment.run
            self._running = run.dag_id, run.run_id, assignment.task_id, assignment.map_index
        return assignment

    def finish(self, outcome: m.Outcome) -> State | None:
        """Returns the state that was recorded, or None if the cell was cleared or marked meanwhile,
        in which case no callback may be called."""
        self._running, self.item_place, self._has_sent = None, None, False
        if self._chosen_end and self._chosen_end.kind != outcome.kind:
            outcome = self._chosen_end
        if problem := self._too_much(outcome):
            print(problem)
            outcome = m.Outcome("failed", problem)
        answer = self._report(outcome)
        if answer.refusal is not None:
            # The log may be on a full disk.
            with suppress(OSError):
                print(answer.refusal)
            answer = self._report(m.Outcome("failed", answer.refusal))
        state = _granted(answer, State | None)
        self.after_finish()
        return state

    def record_rendered(self, fields: dict[str, str]) -> None:
        """Keeps a try's template fields for `show`. It costs a write, so skip it when none changed."""
        rendered = {name: self.mask(text)[:_LONGEST_MESSAGE] for name, text in fields.items()}
        self._ask(m.Describe(rendered=rendered), None)

    def record_watch(self, watch: m.Watch) -> None:
        """Tells `why` what a sensor that keeps its worker is waiting for."""
        self._ask(m.Describe(watch=msgspec.structs.replace(watch, what=self.mask(watch.what))), None)

    def report_failed_callback(self, message: str) -> None:
        """A refusal is ignored, since it means that the try has been stopped."""
        self._exchange(m.CallbackFailed(self.mask(message)[:_LONGEST_MESSAGE]))

    def push_xcom(self, key: str, value: str | None) -> None:
        if problem := self._oversized(value):
            raise RequestRefused(problem)
        self._ask(m.PushXCom(key, value, self.secrets_in_xcom(key, value)), None)

    def pull_xcoms(self, request: m.PullXComs) -> list[str]:
        """Returns the values, oldest run first and then by map index, without those of `removed` cells."""
        values = self._ask(request, list[str])
        for value in values:
            self.hide(masking.xcom_secrets(request.key, value))
        return values

    def variable(self, key: str) -> str | None:
        value: str | None = os.environ.get(f"AIRFLOW_VAR_{_name(key, 'Variable').upper()}")
        if value is None:
            value = self._ask(m.GetVariable(key), str | None)
        self.hide(masking.variable_secrets(key, value or ""))
        return value

    def set_variable(self, key: str, value: str | None) -> None:
        self.hide(masking.variable_secrets(_name(key, "Variable"), value or ""))
        self._ask(m.SetVariable(key, value, self._aside), None)

    def variable_keys(self, prefix: str) -> list[str]:
        """Returns the keys of the stored Variables that begin with the prefix, in order."""
        return self._ask(m.ListVariables(prefix), list[str])

    def state(self, key: str, asset: m.AssetRef | None) -> str | None:
        return self._ask(m.GetState(key, asset), str | None)

    def set_state(self, key: str, value: str | None, asset: m.AssetRef | None) -> None:
        if problem := self._oversized(value, "A state store's value"):
            raise RequestRefused(problem)
        self._ask(m.SetState(key, value, asset, self._aside), None)

    def clear_state(self, asset: m.AssetRef | None) -> None:
        self._ask(m.ClearState(asset, self._aside), None)

    def connection(self, conn_id: str) -> ConnectionInfo | None:
        name = f"AIRFLOW_CONN_{_name(conn_id, 'Connection').upper()}"
        try:
            found: ConnectionInfo | None = (
                parse_connection(os.environ[name])
                if name in os.environ
                else self._ask(m.GetConnection(conn_id), ConnectionInfo | None)
            )
        except ValueError as error:
            raise RequestRefused(f"{name} cannot be read: {error}") from None
        if found:
            self.hide(masking.connection_secrets(found))
            self.note_connection(found.conn_type, found.host)
        return found

    def dag(self, dag_id: str) -> m.DagInfo | None:
        return self._ask(m.GetDag(dag_id), m.DagInfo | None)

    def schedule_of(self, dag_id: str) -> tuple[Schedule, ListedWindow | None]:
        return self._ask(m.GetSchedule(dag_id), tuple[Schedule, ListedWindow | None])

    def set_window(self, start: datetime, end: datetime) -> None:
        self._ask(m.Describe(window=(start, end)), None)

    def runs(self, request: m.GetRuns) -> list[m.RunInfo]:
        """Returns the runs with any of the ids or dates, oldest first, or all runs if none is given."""
        found = self._ask(request, list[m.RunInfo])
        self._hide_confs(found)
        return found

    def cells(self, request: m.GetCells) -> list[m.CellInfo]:
        """Returns the cells of the runs that `runs` would give, for the tasks named or else for all."""
        return self._ask(request, list[m.CellInfo])

    def previous_run(self, request: m.GetPreviousRun) -> m.RunInfo | None:
        found = self._ask(request, m.RunInfo | None)
        self._hide_confs([found] if found else [])
        return found

    def asset_events(self, name_or_uri: str) -> list[m.AssetEvent]:
        events = self._ask(m.GetAssetEvents(name_or_uri), list[m.AssetEvent])
        self._hide_confs(event.source_run for event in events)
        return events

    def trigger_run(self, request: m.TriggerRun) -> str | None:
        """Returns the id of the run created or reset, or None if one has that id or date already."""
        self.hide(masking.named_secrets(request.conf))
        return self._ask(request, str | None)

    def mark_cell(self, request: m.MarkCell) -> None:
        """Marks or clears a cell. For the running try's own cell, it only decides how the try will end."""
        if (request.dag_id, request.run_id, request.task_id, request.map_index) != self._running:
            self._ask(request, None)
        elif request.state in ("success", "failed", "skipped"):
            kind: Any = request.state
            self._chosen_end = m.Outcome(kind, f"The task set its own state to {kind}.")
        else:
            raise RequestRefused(
                f"A running task can set its own state to success, failed or skipped, not {request.state}. "
                "To be tried again, raise an exception."
            )

    def _hide_confs(self, runs: Iterable[m.RunInfo]) -> None:
        """Is called for every run that the task is given, since it may print that run's conf."""
        self.hide(masking.named_secrets([run.conf for run in runs]))

    def _ask(self, request: m.AnyRequest, kind: "TypeForm[T]") -> T:
        answer = self._exchange(request)
        self.hide(answer.secrets)
        return _granted(answer, kind)

    def _exchange(self, request: m.AnyRequest) -> m.Answer:
        if self._aside and isinstance(request, m.GetVariable) and isinstance(request.key, str):
            self.read_while_loading.add(request.key)
        try:
            request = checks.as_received(request, self.settings)
        except ValueError as error:
            return m.Answer(refusal=str(error))
        return self.transport.exchange(request)

    def _report(self, outcome: m.Outcome) -> m.Answer:
        secrets = self.secrets_in_xcom(m.RETURN_KEY, outcome.result)
        message = self.mask(outcome.message)[:_LONGEST_MESSAGE]
        self.before_finish()
        return self._exchange(
            m.Finish(
                msgspec.structs.replace(
                    outcome, message=message, secrets=secrets, code=self.code_since_import()
                )
            )
        )

    def _too_much(self, outcome: m.Outcome) -> str | None:
        if (outcome.length or 0) > self.settings.max_map_length:
            return (
                f"The task returned {outcome.length:,} items to map over, and the limit is "
                f"{self.settings.max_map_length:,}. Return batches, or raise the setting max_map_length."
            )
        return self._oversized(outcome.result)

    def _oversized(self, value: str | None, what: str = "An XCom") -> str | None:
        size = len(value.encode(errors="replace")) if isinstance(value, str) else 0
        if size > self.settings.max_xcom_bytes:
            return (
                f"{what} of {size:,} bytes is over the limit of {self.settings.max_xcom_bytes:,}. "
                "Write the data to a file and pass its path, or raise the setting max_xcom_bytes."
            )
        return None


def _name(name: object, kind: str) -> str:
    if not isinstance(name, str) or name.encode(errors="replace").decode() != name:
        raise RequestRefused(f"The name of a {kind} must be text in UTF-8, not {name!a}.")
    return name


def _granted(answer: m.Answer, kind: "TypeForm[T]") -> T:
    if answer.refusal is not None:
        raise RequestRefused(answer.refusal)
    value: T = _decoder(kind).decode(answer.value)
    return value


def warm_up() -> None:
    """Builds, before any fork, the decoders that nearly every try needs."""
    for kind in (m.Assignment | None, State | None, list[str], None):
        _decoder(kind)
