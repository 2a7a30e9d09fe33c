"""Calls a DAG's sla_miss_callback, or the callback of one of its deadlines."""

import inspect
import uuid
from collections.abc import Awaitable
from functools import partial
from types import SimpleNamespace
from typing import Any

import msgspec

from dagctl.protocol.messages import Assignment, Miss
from dagctl.runtimes.common.notify import callback_name, guarded
from dagctl.sdk import dates
from dagctl.sdk.authoring.arguments import callback_list
from dagctl.sdk.authoring.deadlines import AsyncCallback, DeadlineAlert
from dagctl.sdk.helpers import import_string
from dagctl.sdk.running.task_instance import TaskInstance


def notify_of_lateness(assignment: Assignment, dag: Any, deadlines: list[DeadlineAlert]) -> None:
    misses = msgspec.json.decode(assignment.reason, type=list[Miss])
    if assignment.callback == "sla_miss":
        arguments = _sla_arguments(misses, assignment)
        for callback in callback_list(dag.sla_miss_callback):
            guarded(partial(callback, dag, *arguments), callback_name(callback))
    # The file may have lost the deadline since it was missed.
    elif (place := misses[0].deadline) is not None and place < len(deadlines):
        alert = deadlines[place]
        name = callback_name(alert.callback.callback_callable)
        guarded(partial(_call_deadline, alert, misses[0], dag), name)


def _sla_arguments(misses: list[Miss], assignment: Assignment) -> tuple[object, ...]:
    """Returns Airflow 2's task_list, blocking_task_list, slas and blocking_tis."""
    slas = [
        SimpleNamespace(
            dag_id=miss.run.dag_id,
            task_id=miss.task_id,
            execution_date=dates.as_pendulum(miss.run.logical_date),
            timestamp=dates.as_pendulum(assignment.started_at),
            description=None,
            email_sent=False,
            notification_sent=False,
        )
        for miss in misses
    ]
    blocking = [
        TaskInstance(cell) for cell in dict.fromkeys(cell for miss in misses for cell in miss.blocking)
    ]
    lists = (
        "\n".join(f"{one.task_id} on {one.execution_date.isoformat()}" for one in some)
        for some in (slas, blocking)
    )
    return (*lists, slas, blocking)


def _call_deadline(alert: DeadlineAlert, miss: Miss, dag: Any) -> None:
    given = alert.callback.callback_callable
    function = import_string(given) if isinstance(given, str) else given
    run = msgspec.to_builtins(miss.run) | {
        "dag_run_id": miss.run.run_id,
        "queued_at": msgspec.to_builtins(miss.queued_at),
    }
    key = uuid.uuid5(uuid.NAMESPACE_URL, f"{miss.run.dag_id}/{miss.run.run_id}/{miss.deadline}")
    context = {
        "dag_run": dict.fromkeys(miss.run.__struct_fields__) | {"conf": {}} | run,
        "deadline": {"id": str(key), "deadline_time": dates.as_pendulum(miss.time)},
    }
    arguments = dict(alert.callback.kwargs or {})
    if isinstance(function, type) and hasattr(function, "notify"):
        # A provider's own notifier does the same in both of its methods.
        waits = getattr(function, "async_notify", None)
        if (
            isinstance(alert.callback, AsyncCallback)
            and waits
            and not waits.__module__.startswith("airflow.")
        ):
            function = type(function.__name__, (function,), {"notify": _notify_and_wait})
        # A notifier renders its fields with the DAG's templates.
        function(**arguments)(context | {"dag": dag})
        return
    parameters = inspect.signature(function).parameters
    if "context" in parameters or any(one.kind is one.VAR_KEYWORD for one in parameters.values()):
        arguments["context"] = context
    if inspect.isawaitable(result := function(**arguments)):
        _run(result)


def _notify_and_wait(notifier: Any, context: object) -> None:
    _run(notifier.async_notify(context))


def _run(result: Awaitable[object]) -> None:
    import asyncio

    asyncio.run(_wait_for(result))


async def _wait_for(result: Awaitable[object]) -> None:
    await result
