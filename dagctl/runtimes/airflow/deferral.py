"""Runs the trigger of an operator that has deferred.

A tick's triggerer awaits it, and the try then resumes with what came of it. The standard provider's triggers
only look at the clock, a file or another DAG, so they need no process while they wait: the try runs one until
it would sleep, and is deferred for that long. In a test the try awaits any other trigger itself.
"""

import asyncio
import traceback
import uuid
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from datetime import datetime, timedelta
from typing import Any
from unittest.mock import patch

import msgspec
from airflow.sdk import serde
from airflow.sdk.execution_time import task_runner

from dagctl.core.text import masking
from dagctl.protocol.client import Gateway
from dagctl.protocol.messages import Assignment, Outcome
from dagctl.runtimes.airflow.supervisor import Supervisor
from dagctl.runtimes.common.tracebacks import print_traceback
from dagctl.sdk import current
from dagctl.sdk.dates import plain_utc
from dagctl.sdk.helpers import import_string

STANDARD = "airflow.providers.standard."
_TIDYING_SECONDS = 30
_supervisor: ContextVar[Supervisor] = ContextVar("supervisor")


class Resumption(msgspec.Struct, frozen=True, tag=True):
    method: str
    arguments: dict[str, Any]


class Ending(msgspec.Struct, frozen=True, tag=True):
    """The trigger has ended the task by itself."""

    state: str
    xcoms: dict[str, Any]


class Deferral(msgspec.Struct, frozen=True):
    """What a deferred operator waits for, and once its trigger has fired, what came of it."""

    trigger: str
    trigger_arguments: dict[str, Any]
    method: str
    arguments: dict[str, Any]
    deadline: datetime | None
    fired: Resumption | Ending | None = None

    @property
    def only_looks(self) -> bool:
        return self.trigger.startswith(STANDARD)

    @property
    def is_overdue(self) -> bool:
        return bool(self.deadline and current.now() >= self.deadline)


class ResumeState(msgspec.Struct, frozen=True):
    """What a rescheduled or deferred try keeps from one of its processes to the next."""

    reschedule_count: int = 0
    deferral: Deferral | None = None
    redone_runs: dict[str, str] = {}
    # The secrets that the deferral holds, which the next process must mask too.
    secrets: tuple[str, ...] = ()

    @staticmethod
    def of(assignment: Assignment, gateway: Gateway) -> "ResumeState":
        state = msgspec.json.decode(assignment.resume or "{}", type=ResumeState)
        gateway.hide(state.secrets)
        return state

    def as_json(self, gateway: Gateway) -> str:
        if self.deferral:
            gateway.hide(masking.named_secrets(self.deferral.trigger_arguments))
        secrets = masking.held_in(msgspec.json.encode(self).decode(), gateway.secrets)
        return msgspec.json.encode(msgspec.structs.replace(self, secrets=secrets)).decode()


class _WouldSleep(BaseException):
    pass


class _OwnSupervisor:
    """Gives each trigger of a triggerer the supervisor of its own try. A plain thread has none."""

    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway

    def __getattr__(self, name: str) -> Any:
        return getattr(_supervisor.get(None) or Supervisor(self._gateway), name)


async def await_for_tick(assignment: Assignment, gateway: Gateway, load: Callable[[], str | None]) -> Outcome:
    """`load` imports the try's DAG file, and returns its error if it has one."""
    state = ResumeState.of(assignment, gateway)
    assert state.deferral
    current.gateway, run = gateway, assignment.run
    gateway.hide(masking.named_secrets(run.conf))
    _supervisor.set(Supervisor(gateway, assignment))
    try:
        import_string(state.deferral.trigger)
        _decoded(state.deferral.trigger_arguments)
        _decoded(state.deferral.arguments)
    except ImportError:
        if error := load():
            print(error)
    task_runner.SUPERVISOR_COMMS = _OwnSupervisor(gateway)
    ti = task_runner.RuntimeTaskInstance.model_construct(
        id=assignment_id(assignment, gateway),
        dag_id=run.dag_id,
        run_id=run.run_id,
        task_id=assignment.task_id,
        map_index=assignment.map_index,
        try_number=assignment.try_number,
    )
    deferral = msgspec.structs.replace(state.deferral, fired=await _await(state.deferral, ti))
    return Outcome("deferred", resume=msgspec.structs.replace(state, deferral=deferral).as_json(gateway))


def assignment_id(assignment: Assignment, gateway: Gateway) -> uuid.UUID:
    """A listener knows a try by this id, so it is the same at each poke and after a deferral."""
    return uuid.uuid5(uuid.NAMESPACE_URL, f"{gateway.settings.home}/{assignment.log}")


def run_trigger(deferral: Deferral, ti: Any) -> Resumption | Ending | datetime:
    """Runs the trigger. Returns how the task resumes or ends, or the time to run the trigger again."""
    now = current.now()
    if deferral.is_overdue:
        return _failure("Trigger timeout")
    try:
        with patch.object(asyncio, "sleep", _refuse_to_sleep if deferral.only_looks else asyncio.sleep):
            return asyncio.run(_await(deferral, ti))
    except _WouldSleep as pause:
        seconds, moment = pause.args
        again = plain_utc(moment) if moment else now + timedelta(seconds=seconds)
        return min(again, deferral.deadline or again)


async def _await(deferral: Deferral, ti: Any) -> Resumption | Ending:
    try:
        trigger = import_string(deferral.trigger)(**_decoded(deferral.trigger_arguments))
        trigger.task_instance = ti
        event = await _first_event(trigger, deferral)
        if event is None:
            return _failure("Its trigger ended without an event")
        if state := getattr(event, "task_instance_state", None):
            return Ending(state.value, serde.serialize(event.xcoms or {}))
        return Resumption(
            deferral.method, serde.serialize(_decoded(deferral.arguments) | {"event": event.payload})
        )
    except Exception as error:
        if isinstance(error, TimeoutError) and deferral.is_overdue:
            return _failure("Trigger timeout")
        return _failure(f"Its trigger failed with {error!r}", traceback=traceback.format_exception(error))


def _decoded(arguments: dict[str, Any]) -> Any:
    """Those of a cell that was imported may be in the encoding of Airflow 2."""
    if arguments.keys() == {"__type", "__var"}:
        return import_string("airflow.serialization.serialized_objects.BaseSerialization").deserialize(
            arguments
        )
    return serde.deserialize(arguments)


async def _first_event(trigger: Any, deferral: Deferral) -> Any:
    deadline = deferral.deadline
    try:
        async with asyncio.timeout((deadline - current.now()).total_seconds() if deadline else None):
            return await anext(aiter(trigger.run()), None)
    except _WouldSleep as pause:
        raise _WouldSleep(*pause.args, getattr(trigger, "moment", None)) from None
    except asyncio.CancelledError:
        # Unless it has timed out, its cell was cleared or marked.
        if not deferral.is_overdue:
            await _tidy_up(trigger.on_kill)
        raise
    finally:
        await _tidy_up(trigger.cleanup)


async def _tidy_up(step: Callable[[], Awaitable[None]]) -> None:
    """An error here is only logged, since it must not take the place of the trigger's event or error."""
    try:
        await asyncio.wait_for(step(), _TIDYING_SECONDS)
    except Exception as error:
        print(f"The trigger's {step.__name__} failed:", flush=True)
        print_traceback(error)


async def _refuse_to_sleep(seconds: float) -> None:
    raise _WouldSleep(seconds)


def _failure(error: str, **more: object) -> Resumption:
    return Resumption("__fail__", {"error": error, **more})
