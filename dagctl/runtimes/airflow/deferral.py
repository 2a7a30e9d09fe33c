"""Runs the trigger of an operator that has deferred. There is no triggerer: the try does it itself.

The standard provider's triggers only look at the clock, a file or another DAG, so where one would
sleep, the try is rescheduled and frees its worker. Any other is run to its end, since many cancel
their remote job if they are interrupted.
"""

import asyncio
import traceback
from collections.abc import Awaitable, Callable
from datetime import datetime, timedelta
from importlib import import_module
from typing import Any
from unittest.mock import patch

import msgspec
from airflow.sdk import serde

from dagctl.runtimes.common.tracebacks import print_traceback
from dagctl.sdk import current
from dagctl.sdk.dates import plain_utc

_ONLY_LOOK = "airflow.providers.standard.triggers."


class Deferral(msgspec.Struct, frozen=True):
    """What a deferred operator waits for. It is kept as JSON while the try is rescheduled."""

    trigger: str
    trigger_arguments: dict[str, Any]
    method: str
    arguments: dict[str, Any]
    deadline: datetime | None


class Resumption(msgspec.Struct, frozen=True):
    method: str
    arguments: dict[str, Any]


class Ending(msgspec.Struct, frozen=True):
    """The trigger has ended the task by itself."""

    state: str
    xcoms: dict[str, Any]


class _WouldSleep(BaseException):
    pass


def run_trigger(deferral: Deferral, ti: Any) -> Resumption | Ending | datetime:
    """Runs the trigger. Returns how the task resumes or ends, or the time to run the trigger again."""
    now, deadline = current.now(), deferral.deadline
    if deadline and now >= deadline:
        return _failure("Trigger timeout")
    try:
        module, _, name = deferral.trigger.rpartition(".")
        trigger = getattr(import_module(module), name)(**serde.deserialize(deferral.trigger_arguments))
        trigger.task_instance = ti
        patience = (deadline - now).total_seconds() if deadline else None
        if deferral.trigger.startswith(_ONLY_LOOK):
            with patch.object(asyncio, "sleep", _refuse_to_sleep):
                event = asyncio.run(_first_event(trigger, patience))
        else:
            event = asyncio.run(_first_event(trigger, patience))
    except _WouldSleep as pause:
        moment = getattr(trigger, "moment", None)
        again = plain_utc(moment) if moment else now + timedelta(seconds=pause.args[0])
        return min(again, deadline or again)
    except Exception as error:
        if deadline and isinstance(error, TimeoutError) and current.now() >= deadline:
            return _failure("Trigger timeout")
        return _failure(f"Its trigger failed with {error!r}", traceback=traceback.format_exception(error))
    if event is None:
        return _failure("Its trigger ended without an event")
    if state := getattr(event, "task_instance_state", None):
        return Ending(state.value, event.xcoms or {})
    return Resumption(deferral.method, deferral.arguments | {"event": serde.serialize(event.payload)})


async def _first_event(trigger: Any, patience: float | None) -> Any:
    try:
        async with asyncio.timeout(patience):
            return await anext(aiter(trigger.run()), None)
    except asyncio.CancelledError:
        # The try was told to stop.
        await _tidy_up(trigger.on_kill)
        raise
    finally:
        await _tidy_up(trigger.cleanup)


async def _tidy_up(step: Callable[[], Awaitable[None]]) -> None:
    """An error here is only logged, since it must not take the place of the trigger's event or error."""
    try:
        await step()
    except Exception as error:
        print(f"The trigger's {step.__name__} failed:", flush=True)
        print_traceback(error)


async def _refuse_to_sleep(seconds: float) -> None:
    raise _WouldSleep(seconds)


def _failure(error: str, **more: object) -> Resumption:
    return Resumption("__fail__", {"error": error, **more})
