"""The DAG: a set of tasks, and the schedule that they run on."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import datetime, timedelta, tzinfo
from typing import TYPE_CHECKING, Any, NoReturn, ParamSpec, Self, cast, overload

from dagctl.core.errors import suggestion
from dagctl.sdk import current, dates
from dagctl.sdk.authoring.arguments import (
    WEB_ONLY_FOR_DAGS,
    Callbacks,
    callback_list,
    settle_other_arguments,
    whole_number,
)
from dagctl.sdk.authoring.configured import catches_up, default_schedule
from dagctl.sdk.authoring.dag_attributes import DagAttributes
from dagctl.sdk.authoring.dag_queries import DagQueries
from dagctl.sdk.authoring.origin import find_origin
from dagctl.sdk.authoring.params import DagParam, ParamsDict
from dagctl.sdk.authoring.task_group import TaskGroup
from dagctl.sdk.authoring.timetables import Timetable, has_own_code, time_schedule
from dagctl.sdk.exceptions import (
    AirflowDagCycleException,
    AirflowException,
    DuplicateTaskIdFound,
    TaskNotFound,
)
from dagctl.sdk.running.attributes import missing_attribute
from dagctl.sdk.running.dag_run import DagRun
from dagctl.sdk.unset import UNSET

if TYPE_CHECKING:
    import jinja2

    from dagctl.core.settings import Compat
    from dagctl.sdk.authoring.deadlines import DeadlineAlert
    from dagctl.sdk.authoring.operator import BaseOperator

P = ParamSpec("P")


def _deadlines(given: DeadlineAlert | list[DeadlineAlert]) -> list[DeadlineAlert]:
    from dagctl.sdk.authoring.deadlines import DeadlineAlert

    alerts = list(given) if isinstance(given, list | tuple) else [given]
    if not all(isinstance(alert, DeadlineAlert) for alert in alerts):
        raise TypeError(f"deadline must be a DeadlineAlert or a list of them, not {given!r}")
    return alerts


def _limit(given: int | None, argument: str, default: int) -> int:
    if given is None:
        return int(current.config.get(f"[core] {argument}_per_dag", str(default)))
    return whole_number(given, argument)


class DAG(DagAttributes, DagQueries):
    def __init__(
        self,
        dag_id: str,
        description: str | None = None,
        *,
        schedule: Any = UNSET,
        start_date: datetime | str | None = None,
        end_date: datetime | str | None = None,
        catchup: bool | None = None,
        default_args: Mapping[str, Any] | None = None,
        params: Mapping[str, Any] | None = None,
        max_active_runs: int | None = None,
        max_active_tasks: int | None = None,
        max_consecutive_failed_dag_runs: int | None = None,
        dagrun_timeout: timedelta | None = None,
        is_paused_upon_creation: bool | None = None,
        on_success_callback: Callbacks = None,
        on_failure_callback: Callbacks = None,
        sla_miss_callback: Callbacks = None,
        deadline: DeadlineAlert | list[DeadlineAlert] | None = None,
        template_searchpath: str | Iterable[str] | None = None,
        template_undefined: type[jinja2.Undefined] | None = None,
        user_defined_macros: Mapping[str, Any] | None = None,
        user_defined_filters: Mapping[str, Any] | None = None,
        jinja_environment_kwargs: Mapping[str, Any] | None = None,
        render_template_as_native_obj: bool = False,
        tags: Collection[str] | None = None,
        doc_md: str | None = None,
        dag_display_name: str | None = None,
        auto_register: bool = True,
        fail_fast: bool = False,
        allowed_run_types: str | Collection[str] | None = None,
        schedule_interval: Any = UNSET,
        timetable: Any = UNSET,
        concurrency: int | None = None,
        fail_stop: bool = False,
        **other: Any,
    ) -> None:
        if not isinstance(dag_id, str):
            raise TypeError(f"dag_id must be text, not {dag_id!r}")
        if other:
            settle_other_arguments(f"DAG {dag_id!r}", other, DAG, WEB_ONLY_FOR_DAGS, {})
        schedules = [given for given in (schedule, schedule_interval, timetable) if given is not UNSET]
        if len(schedules) > 1:
            raise ValueError(f"DAG {dag_id!r} may have only one of schedule, schedule_interval and timetable")
        if not isinstance(default_args or {}, Mapping):
            raise TypeError(f"default_args must be a dict, not {default_args!r}")

        self.dag_id = dag_id
        self.description = description
        self.origin = find_origin()
        self.compat: Compat = current.gateway.settings.compat if current.gateway else "none"
        if schedule_interval is not UNSET:
            self.compat = "airflow2"
        self.schedule = schedules[0] if schedules else default_schedule(self.compat)
        self.schedule_given = bool(schedules)
        self.catchup = catches_up(catchup, self.compat)
        self.default_args = dict(default_args or {})
        start_date = start_date or self.default_args.get("start_date")
        end_date = end_date or self.default_args.get("end_date")
        self.start_date = dates.aware(start_date, "start_date") if start_date else None
        self.end_date = dates.aware(end_date, "end_date") if end_date else None
        self.params = ParamsDict(params)
        self.params.add(self.default_args.pop("params", None) or {})
        self.max_active_runs = _limit(max_active_runs, "max_active_runs", 16)
        self.max_active_tasks = _limit(concurrency or max_active_tasks, "max_active_tasks", 16)
        self.max_consecutive_failed_dag_runs = _limit(
            max_consecutive_failed_dag_runs, "max_consecutive_failed_dag_runs", 0
        )
        self.dagrun_timeout = dates.duration(dagrun_timeout, "dagrun_timeout") if dagrun_timeout else None
        self.is_paused_upon_creation = is_paused_upon_creation
        self.on_success_callback: Callbacks = callback_list(on_success_callback, "on_success_callback")
        self.on_failure_callback: Callbacks = callback_list(on_failure_callback, "on_failure_callback")
        self.sla_miss_callback = callback_list(sla_miss_callback, "sla_miss_callback") or None
        self.deadline = _deadlines(deadline) if deadline else None
        if isinstance(template_searchpath, str | os.PathLike):
            template_searchpath = [template_searchpath]
        self.template_searchpath = [os.fspath(folder) for folder in template_searchpath or ()]
        if template_undefined:
            self.template_undefined = template_undefined
        self.user_defined_macros = user_defined_macros
        self.user_defined_filters = user_defined_filters
        self.jinja_environment_kwargs = jinja_environment_kwargs
        self.render_template_as_native_obj = render_template_as_native_obj
        self.tags = {tags} if isinstance(tags, str) else set(tags or ())
        self.doc_md = doc_md
        self.dag_display_name = dag_display_name or dag_id
        self.auto_register = auto_register
        self.fail_fast = bool(fail_fast or fail_stop)
        self.allowed_run_types = (
            [allowed_run_types] if isinstance(allowed_run_types, str) else allowed_run_types
        )
        self.owner_links = other.get("owner_links") or {}

        self.task_dict: dict[str, BaseOperator] = {}
        self.task_group_dict: dict[str, TaskGroup] = {}
        self.task_group = TaskGroup(None, dag=self)
        self._highest_suffix: dict[str, int] = {}

    def __repr__(self) -> str:
        return f"<DAG: {self.dag_id}>"

    def __enter__(self) -> Self:
        current.file.entered_dags[self] = None
        current.file.open_groups.append(self.task_group)
        return self

    def __exit__(self, *exception: object) -> None:
        current.file.open_groups.pop()

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> NoReturn:
            raise missing_attribute("dag", name)

    @functools.cached_property
    def timetable(self) -> Timetable:  # type: ignore[override]
        if has_own_code(self.schedule):
            return cast(Timetable, self.schedule)
        timetable = Timetable()
        timetable.schedule = time_schedule(self.compat, self.schedule, self.timezone_name)
        return timetable

    @functools.cached_property
    def template_undefined(self) -> type[jinja2.Undefined]:
        import jinja2

        return jinja2.StrictUndefined

    @property
    def fileloc(self) -> str:
        return self.origin.codes[-1].co_filename

    @property
    def folder(self) -> str:
        return os.path.dirname(self.fileloc)

    @property
    def timezone_name(self) -> str:
        return dates.zone_name(
            self.start_date.tzinfo if self.start_date else dates.default_zone(), self.start_date
        )

    @property
    def timezone(self) -> tzinfo:
        return dates.pendulum_zone(self.timezone_name)

    @property
    def owner(self) -> str:
        return ", ".join(sorted({task.owner for task in self.tasks}))

    @property
    def tasks(self) -> list[BaseOperator]:
        return list(self.task_dict.values())

    @property
    def task_ids(self) -> list[str]:
        return list(self.task_dict)

    @property
    def roots(self) -> list[BaseOperator]:
        return [task for task in self.tasks if not task.upstream_task_ids]

    @property
    def leaves(self) -> list[BaseOperator]:
        return [task for task in self.tasks if not task.downstream_task_ids]

    @property
    def task(self) -> Any:
        from dagctl.sdk.authoring.decorators import task

        return functools.partial(task, dag=self)

    def topological_sort(self) -> tuple[BaseOperator, ...]:
        from graphlib import TopologicalSorter

        sorter = TopologicalSorter({task.task_id: sorted(task.upstream_task_ids) for task in self.tasks})
        return tuple(self.task_dict[task_id] for task_id in sorter.static_order())

    def check_cycle(self) -> None:
        from graphlib import CycleError

        try:
            self.topological_sort()
        except CycleError as error:
            cycle = " >> ".join(error.args[1])
            raise AirflowDagCycleException(
                f"The tasks of DAG {self.dag_id!r} form a cycle: {cycle}"
            ) from None

    def has_task(self, task_id: str) -> bool:
        return task_id in self.task_dict

    def get_task(self, task_id: str) -> BaseOperator:
        if task_id not in self.task_dict:
            raise TaskNotFound(
                f"DAG {self.dag_id!r} has no task {task_id!r}.{suggestion(task_id, self.task_dict)}"
            )
        return self.task_dict[task_id]

    def add_task(self, task: BaseOperator) -> None:
        task.dag = self

    def add_tasks(self, tasks: Iterable[BaseOperator]) -> None:
        for task in tasks:
            self.add_task(task)

    def set_dependency(self, upstream_task_id: str, downstream_task_id: str) -> None:
        self.get_task(upstream_task_id).set_downstream(self.get_task(downstream_task_id))

    def param(self, name: str, default: Any = UNSET) -> DagParam:
        if default is not UNSET:
            self.params[name] = default
        return DagParam(name)

    def get_template_env(self) -> jinja2.Environment:
        from dagctl.sdk.authoring.jinja import environment

        return environment(self, self.render_template_as_native_obj)

    def test(self, *args: Any, **kwargs: Any) -> DagRun:
        """Runs the whole DAG in this process, under pytest or `python -m dagctl.testing FILE`."""
        raise AirflowException(
            'dag.test() belongs in a test, or under `if __name__ == "__main__":` in a file that is run with '
            f"`python -m dagctl.testing FILE`. `dagctl test {self.dag_id}` runs the DAG without it."
        )

    def cli(self, *args: object, **kwargs: object) -> NoReturn:
        raise AirflowException(f"A DAG file has no command line. Use `dagctl test {self.dag_id}`.")

    def claim_id(self, node_id: str) -> None:
        """Reserves the id. Tasks and groups share one set of ids, since a branch may name either."""
        if node_id in self.task_dict or node_id in self.task_group_dict:
            raise DuplicateTaskIdFound(
                f"DAG {self.dag_id!r} already has a task or group named {node_id!r}. Give each its own id."
            )
        stem, suffix = _split_suffix(node_id)
        if suffix > self._highest_suffix.get(stem, 0):
            self._highest_suffix[stem] = suffix

    def unused_label(self, label: str, group: TaskGroup) -> str:
        """Returns the label if it is free in the group, or else adds the next of __1, __2 and so on."""
        node_id = group.child_id(label)
        if node_id not in self.task_dict and node_id not in self.task_group_dict:
            return label
        stem = _split_suffix(label)[0]
        return f"{stem}__{self._highest_suffix.get(group.child_id(stem), 0) + 1}"


def _split_suffix(node_id: str) -> tuple[str, int]:
    stem, separator, digits = node_id.rpartition("__")
    return (stem, int(digits)) if separator and digits.isdecimal() else (node_id, 0)


@overload
def dag(dag_id: Callable[P, object], /) -> Callable[P, DAG]: ...
@overload
def dag(
    dag_id: str = "", description: str | None = None, **settings: Any
) -> Callable[[Callable[P, object]], Callable[P, DAG]]: ...
def dag(dag_id: Any = "", description: str | None = None, **settings: Any) -> Any:
    """Makes a function that declares tasks into one that returns a DAG. Its arguments become params."""
    if callable(dag_id):
        return dag()(dag_id)
    decorated_at = find_origin()

    def decorate(function: Callable[..., object]) -> Callable[..., DAG]:
        @functools.wraps(function)
        def build(*args: Any, **kwargs: Any) -> DAG:
            with DAG(dag_id or function.__name__, description, **settings) as built:
                built.origin = decorated_at._replace(codes=decorated_at.codes + built.origin.codes)
                built.doc_md = built.doc_md or function.__doc__
                args, kwargs = _arguments_as_params(built, function, args, kwargs)
                function(*args, **kwargs)
            return built

        return build

    return decorate


def _arguments_as_params(
    built: DAG, function: Callable[..., object], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    if not args and not kwargs and not function.__code__.co_varnames:
        return args, kwargs
    import inspect

    bound = inspect.signature(function).bind(*args, **kwargs)
    bound.apply_defaults()
    for name, parameter in bound.signature.parameters.items():
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            bound.arguments[name] = built.param(name, bound.arguments[name])
    return bound.args, bound.kwargs
