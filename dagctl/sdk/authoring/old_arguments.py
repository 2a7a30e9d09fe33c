"""Airflow 2's names for arguments. Both runtimes translate them by this table."""

from typing import Any

# For each class and its subclasses: an old argument, and today's name for it.
RENAMED = {
    "DAG": {
        "concurrency": "max_active_tasks",
        "fail_stop": "fail_fast",
        "schedule_interval": "schedule",
        "timetable": "schedule",
    },
    "BaseOperator": {"task_concurrency": "max_active_tis_per_dag"},
    "AssetOrTimeSchedule": {"datasets": "assets"},
    "BashOperator": {"skip_exit_code": "skip_on_exit_code"},
    "BranchDateTimeOperator": {"use_task_execution_date": "use_task_logical_date"},
    "BranchDayOfWeekOperator": {"use_task_execution_day": "use_task_logical_date"},
    "CronMixin": {"cron": "expression"},
    "DayOfWeekSensor": {"use_task_execution_day": "use_task_logical_date"},
    "ExternalTaskMarker": {"execution_date": "logical_date"},
    "TriggerDagRunOperator": {"execution_date": "logical_date"},
}
# The builtin runtime takes these and Airflow 3 does not. None of them changes what a task does.
WITHOUT_EFFECT = {
    "DAG": ("default_view", "full_filepath", "orientation"),
    "BaseOperator": ("provide_context",),
    "BaseHook": ("source",),
    "BaseSensorOperator": ("deferrable", "end_from_trigger", "start_from_trigger", "trigger_kwargs"),
    "PythonVirtualenvOperator": ("expect_pendulum",),
}


def rename(owner: str, arguments: dict[str, Any]) -> None:
    """Gives the old arguments of the class named `owner` their new names, in place."""
    for old, new in RENAMED.get(owner, {}).items():
        if (value := arguments.pop(old, None)) is not None:
            arguments[new] = value
