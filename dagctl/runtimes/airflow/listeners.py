"""Tells Airflow's listeners, such as OpenLineage's, of a try. The runner itself reports only its start."""

from typing import Any

from airflow.sdk import TaskInstanceState
from airflow.sdk.execution_time.task_runner import TaskRunnerMarker
from airflow.sdk.listener import get_listener_manager
from msgspec.structs import replace

from dagctl.core.model.structure import DagSpec
from dagctl.runtimes.common.tracebacks import print_traceback


def told_of_deaths(spec: DagSpec) -> DagSpec:
    """If there are listeners, makes a dead try of any task owe a callback, in which they hear of its end."""
    if not get_listener_manager().has_listeners:
        return spec
    return replace(spec, tasks=tuple(replace(task, notifies=True) for task in spec.tasks))


def worker_starts() -> None:
    _tell("on_starting", component=TaskRunnerMarker())


def try_ended(state: str | None, ti: Any, error: BaseException | None) -> None:
    """A try that was stopped has no state, and is reported as failed. A rescheduled one has not ended."""
    about = {"previous_state": TaskInstanceState.RUNNING, "task_instance": ti}
    if state in ("success", "skipped"):
        _tell(f"on_task_instance_{state}", **about)
    elif state != "up_for_reschedule":
        _tell("on_task_instance_failed", error=error, **about)


def worker_stops() -> None:
    _tell("before_stopping", component=TaskRunnerMarker())


def _tell(event: str, **arguments: object) -> None:
    try:
        getattr(get_listener_manager().hook, event)(**arguments)
    except Exception as error:
        print(f"A listener's {event} failed:", flush=True)
        print_traceback(error)
