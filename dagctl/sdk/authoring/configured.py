"""The defaults that Airflow's configuration gives to DAGs and tasks."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any

from dagctl.sdk import current

_TASK_ARGUMENTS: dict[str, tuple[str, Callable[[str], object]]] = {
    "[core] default_task_execution_timeout": ("execution_timeout", int),
    "[core] default_task_retries": ("retries", int),
    "[core] default_task_retry_delay": ("retry_delay", int),
    "[core] default_task_weight_rule": ("weight_rule", str),
    "[email] default_email_on_failure": ("email_on_failure", "True".__eq__),
    "[email] default_email_on_retry": ("email_on_retry", "True".__eq__),
    "[operators] default_owner": ("owner", str),
    "[operators] default_queue": ("queue", str),
    "[scheduler] ignore_first_depends_on_past_by_default": ("ignore_first_depends_on_past", "True".__eq__),
}


def task_defaults() -> dict[str, Any]:
    given = current.config.options
    return {
        argument: read(given[name].value)
        for name, (argument, read) in _TASK_ARGUMENTS.items()
        if name in given
    }


def catches_up(given: bool | None, compat: str) -> bool:
    if given is None:
        return current.config.is_on("[scheduler] catchup_by_default", compat == "airflow2")
    return bool(given)


def default_schedule(compat: str) -> timedelta | None:
    return timedelta(days=1) if compat == "airflow2" else None


def has_windows(compat: str, *, is_delta: bool) -> bool:
    """Tells whether a bare schedule has windows. Airflow 3 goes by the option for cron in both cases."""
    kind = "delta" if is_delta and compat != "airflow3" else "cron"
    return current.config.is_on(f"[scheduler] create_{kind}_data_intervals", compat != "airflow3")
