"""Tells the plugins' listeners, such as OpenLineage's, of tries and runs. An error in one is only logged."""

from typing import Any

from msgspec.structs import replace

from dagctl.core.model.structure import DagSpec
from dagctl.runtimes.common import plugins
from dagctl.runtimes.common.tracebacks import print_traceback
from dagctl.sdk import current
from dagctl.sdk.enums import TaskInstanceState

_UNTOLD = (
    *("on_dag_run_running", "on_new_dag_import_error", "on_existing_dag_import_error"),
    *("on_asset_created", "on_asset_alias_created", "on_asset_changed", "on_asset_event_emitted"),
    *("on_dataset_created", "on_dataset_changed"),
)


class TaskRunnerMarker:
    """Listeners tell a worker from Airflow's other components by the name of this class."""


def with_listeners(spec: DagSpec) -> DagSpec:
    """Makes a dead try and an ended run owe a callback, if there is a listener to hear of it there."""
    if not any(plugin.listeners for plugin in plugins.loaded):
        return spec
    for event in filter(plugins.listeners, _UNTOLD):
        current.warn(f"A listener has {event}, which is never called.")
    return replace(
        spec,
        tasks=tuple(replace(task, notifies=True) for task in spec.tasks),
        has_success_callback=spec.has_success_callback or bool(plugins.listeners("on_dag_run_success")),
        has_failure_callback=spec.has_failure_callback or bool(plugins.listeners("on_dag_run_failed")),
    )


def worker_starts() -> None:
    _tell("on_starting", component=TaskRunnerMarker())


def try_runs(task_instance: Any, previous_state: str = TaskInstanceState.QUEUED) -> None:
    _tell("on_task_instance_running", previous_state=previous_state, task_instance=task_instance)


def try_ended(state: str | None, ti: Any, error: BaseException | None) -> None:
    """A try that was stopped has no state, and is reported as failed. A rescheduled one has not ended."""
    about = {"previous_state": TaskInstanceState.RUNNING, "task_instance": ti}
    if state in ("success", "skipped"):
        _tell(f"on_task_instance_{state}", **about)
    elif state not in ("up_for_reschedule", "deferred"):
        _tell("on_task_instance_failed", error=error, **about)
    _tell("before_stopping", component=TaskRunnerMarker())


def run_ended(succeeded: bool, dag_run: Any, reason: str | None) -> None:
    _tell("on_dag_run_success" if succeeded else "on_dag_run_failed", dag_run=dag_run, msg=reason)


def _tell(event: str, **arguments: object) -> None:
    for hook in plugins.listeners(event):
        from inspect import signature

        # Airflow 2 also passed a session.
        known, wanted = arguments | {"session": None}, signature(hook).parameters
        try:
            hook(**{name: value for name, value in known.items() if name in wanted})
        except (Exception, SystemExit) as error:
            print(f"A listener's {event} failed:", flush=True)
            print_traceback(error)
