"""Translates old arguments, for both runtimes and for the providers."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

Arguments = dict[str, Any]


class Renamed(NamedTuple):
    """An argument that has a new name, new values or both."""

    new: str
    convert: Callable[[Any], Any] = lambda value: value


class Rewritten(NamedTuple):
    """An argument that becomes others. `rewrite` takes its value and the rest, and returns those to set."""

    rewrite: Callable[[Any, Arguments], Arguments]


class Kept:
    """An argument that is stored as an attribute, for a patched method to read."""


class Unused:
    """An argument that the old provider accepted and did nothing with."""


class Refused(NamedTuple):
    """An argument with no translation. It is accepted only with a value that asked for nothing."""

    advice: str
    harmless: tuple[object, ...] = (None,)


class WasOptional(NamedTuple):
    """An argument that has lost its default."""

    default: object


Rule = Renamed | Rewritten | Kept | Unused | Refused | WasOptional
Rules = Mapping[str, Rule]


def _now(new: str) -> Rewritten:
    """Unlike Renamed, this lets the old name win over the new one, as Airflow 2's own classes did."""
    return Rewritten(lambda value, others: {new: value})


# For each of Airflow's own classes and its subclasses: an old argument, and today's name for it.
RENAMED: dict[str, Rules] = {
    "DAG": {
        "concurrency": _now("max_active_tasks"),
        "fail_stop": _now("fail_fast"),
        "schedule_interval": _now("schedule"),
        "timetable": _now("schedule"),
    },
    "BaseOperator": {"task_concurrency": _now("max_active_tis_per_dag")},
    "AssetOrTimeSchedule": {"datasets": _now("assets")},
    "BashOperator": {"skip_exit_code": _now("skip_on_exit_code")},
    "BranchDateTimeOperator": {"use_task_execution_date": _now("use_task_logical_date")},
    "BranchDayOfWeekOperator": {"use_task_execution_day": _now("use_task_logical_date")},
    "CronMixin": {"cron": _now("expression")},
    "DayOfWeekSensor": {"use_task_execution_day": _now("use_task_logical_date")},
    "ExternalTaskMarker": {"execution_date": _now("logical_date")},
    "TriggerDagRunOperator": {"execution_date": _now("logical_date")},
}


def translate(owner: str, rules: Rules, given: Arguments) -> Arguments:
    result = {
        name: value for name, value in given.items() if isinstance(rules.get(name), Kept | WasOptional | None)
    }
    for old, rule in rules.items():
        if old not in given:
            continue
        value = given[old]
        if isinstance(rule, Refused) and value not in rule.harmless:
            raise TypeError(f"{owner} no longer takes {old}. {rule.advice}")
        if isinstance(rule, Rewritten) and value is not None:
            result.update(rule.rewrite(value, result))
        if isinstance(rule, Renamed) and (value is not None or rule.new == old):
            value = rule.convert(value)
            if result.get(rule.new) is not None and result[rule.new] != value:
                raise TypeError(f"{owner} got both {old} and {rule.new}, which replaces it. Remove {old}.")
            result[rule.new] = value
    return result
