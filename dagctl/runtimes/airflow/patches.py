"""Patches Airflow to use dagctl's clock, log and plugins, and to keep its commands in the try's session."""

import subprocess
import time
from collections.abc import Callable
from importlib import import_module
from types import ModuleType, SimpleNamespace
from typing import Any

import pendulum
import structlog
from airflow.sdk.execution_time.supervisor import block_orm_access

from dagctl.protocol.messages import RETURN_KEY
from dagctl.runtimes.airflow.context import context_variables
from dagctl.runtimes.airflow.other_interpreter import with_a_supervisor
from dagctl.runtimes.airflow.secrets import AirflowSecrets
from dagctl.runtimes.common import listeners, plugins, policies
from dagctl.runtimes.common.task_log import hide_secrets_in
from dagctl.sdk import current, removed
from dagctl.sdk.running.xcom import is_for_airflow_2

_HAVE_UTCNOW = (
    "airflow._shared.timezones.timezone",
    "airflow.sdk._shared.timezones.timezone",
    "airflow.sdk.timezone",
)
_STANDARD = "airflow.providers.standard"


def _copy_of(module: ModuleType, **replaced: object) -> SimpleNamespace:
    return SimpleNamespace(**vars(module) | replaced)


def install(sleep: Callable[[float], None]) -> None:
    import_module("airflow.settings").configure_vars()
    block_orm_access()
    _replace("airflow.settings", Session=removed.Session)
    _replace(
        "airflow.utils.session",
        create_session=removed.create_session,
        provide_session=removed.provide_session,
    )
    current.airflow_secrets = AirflowSecrets()
    for module in _HAVE_UTCNOW:
        _replace(module, utcnow=current.now)
    clock = _copy_of(time, sleep=sleep, monotonic=lambda: current.now().timestamp())
    _replace("airflow.sdk.bases.sensor", time=clock)
    _replace("airflow.sdk.execution_time.task_runner", time=clock)
    _replace(f"{_STANDARD}.sensors.time_delta", sleep=sleep)
    _replace(
        f"{_STANDARD}.operators.latest_only",
        pendulum=_copy_of(pendulum, now=lambda zone: pendulum.instance(current.now()).in_timezone(zone)),
    )
    _replace(f"{_STANDARD}.hooks.subprocess", Popen=_in_this_session)
    python = import_module(f"{_STANDARD}.operators.python")
    _replace(python.__name__, _execute_in_subprocess=with_a_supervisor(python._execute_in_subprocess))
    for module in ("airflow.sdk.bases.branch", f"{_STANDARD}.operators.branch"):
        mixin = import_module(module).BranchMixIn
        mixin.do_branch = _keeping_choice(mixin.do_branch)
    python.ShortCircuitOperator.execute_callable = lambda task: _keep(
        task, python.PythonOperator.execute_callable(task)
    )
    _replace("airflow.sdk.plugins_manager", _get_plugins=lambda: (plugins.loaded, {}))
    # The runner itself reports only that a try runs.
    manager = SimpleNamespace(hook=SimpleNamespace(on_task_instance_running=listeners.try_runs))
    _replace("airflow.sdk.execution_time.task_runner", get_listener_manager=lambda: manager)
    _replace(
        "airflow.settings",
        pod_mutation_hook=policies.mutate_pod,
        get_airflow_context_vars=context_variables,
    )
    structlog.configure(
        processors=[
            structlog.stdlib.filter_by_level,
            _hiding_secrets,
            _as_record,
        ],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.stdlib.BoundLogger,
    )


def _replace(module: str, **names: object) -> None:
    vars(import_module(module)).update(names)


def _keeping_choice(branch: Callable[..., object]) -> Callable[..., object]:
    def do_branch(task: Any, context: Any, branches_to_execute: object) -> object:
        return branch(task, context, _keep(task, branches_to_execute))

    return do_branch


def _keep(task: Any, result: object) -> object:
    """Pushes a result as Airflow 2 does. Airflow 3 loses that of a task that skips others."""
    if result is not None and task.do_xcom_push and current.context and is_for_airflow_2(task.dag):
        current.context["ti"].xcom_push(RETURN_KEY, result)
    return result


def _in_this_session(*args: Any, **kwargs: Any) -> object:
    """Starts a command in the try's session, where it can be found and killed even with its own `env`."""
    kwargs.update(start_new_session=False, process_group=0)
    return subprocess.Popen(*args, **kwargs)


def _hiding_secrets(logger: object, level: str, event: Any) -> Any:
    hide_secrets_in(event)
    return event


def _as_record(logger: object, level: str, event: Any) -> tuple[tuple[object, ...], dict[str, Any]]:
    text, error = str(event.pop("event", "")), event.pop("exc_info", None)
    if text.startswith(("::group::", "::endgroup::")):
        raise structlog.DropEvent
    values = event.pop("positional_args", ())
    details = {name: value for name, value in event.items() if name not in ("logger", "stacklevel")}
    if details and not values:
        text = text.replace("%", "%%")
    template = " ".join([text, *(f"{name}=%r" for name in details)])
    return (template, *values, *details.values()), {"exc_info": error}
