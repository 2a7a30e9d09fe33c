"""`@task` in all its forms, with `@setup` and `@teardown`."""

from __future__ import annotations

import functools
import typing
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any, Generic, ParamSpec, Protocol, Self, TypeVar, overload

from dagctl.sdk.authoring.callables import Parameters
from dagctl.sdk.authoring.expansion import EachCombination, EachMapping, Expansion
from dagctl.sdk.authoring.mapped import MappedOperator, PartialOperator
from dagctl.sdk.authoring.operator import BaseOperator
from dagctl.sdk.authoring.task_group import enclosing_group
from dagctl.sdk.authoring.xcom_arg import XComArg
from dagctl.sdk.exceptions import AirflowSkipException
from dagctl.sdk.missing import NotProvided
from dagctl.sdk.running.context import Context

Function = Callable[..., Any]
P = ParamSpec("P")
R = TypeVar("R")


class TaskFunction(Generic[P, R]):
    """A decorated function. Calling it declares a task, and gives that task's output."""

    def __init__(
        self,
        function: Callable[P, R],
        operator_class: type[BaseOperator],
        name: str,
        settings: dict[str, Any],
    ) -> None:
        if not callable(function):
            raise TypeError(f"{name} takes its settings by keyword, as in {name}(task_id={function!r})")
        functools.update_wrapper(self, function, updated=())
        self.function = function
        self.operator_class = operator_class
        self.operator_name = name
        self.settings = {"task_id": getattr(function, "__name__", None), **settings}
        if self.settings.get("multiple_outputs") is None:
            self.settings.pop("multiple_outputs", None)
            if _returns_mapping(function):
                self.settings["multiple_outputs"] = True
        self.fixed_arguments: dict[str, Any] = {}
        self.mark: Callable[[BaseOperator], object] | None = None

    def __repr__(self) -> str:
        return f"<{self.operator_name} {self.settings['task_id']}>"

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> XComArg:
        named = self.fixed_arguments | kwargs
        Parameters.of(self.function).check_call(args, named)
        return self._finish(self.operator_class(**self._arguments(), op_args=args, op_kwargs=named))

    def override(self, **settings: Any) -> Self:
        """Returns the same function with other settings, such as another task_id."""
        return self._but(settings=self.settings | settings)

    def partial(self, /, **kwargs: Any) -> TaskFunction[..., R]:
        """Fixes the arguments that every cell of `expand` shares."""
        return self._but(fixed_arguments=self.fixed_arguments | kwargs)

    def expand(self, /, **lists: Any) -> XComArg:
        """Maps the task, with one cell for each combination of the items of these arguments."""
        Parameters.of(self.function).check_call((), self.fixed_arguments | lists)
        return self._expand(EachCombination(lists), strict=True)

    def expand_kwargs(self, kwargs: Any, *, strict: bool = True) -> XComArg:
        """Maps the task, with one cell for each dict of arguments."""
        expansion = EachMapping(kwargs)
        known = self.fixed_arguments | dict.fromkeys(expansion.names())
        Parameters.of(self.function).check_call((), known, complete=False)
        return self._expand(expansion, strict)

    def _expand(self, expansion: Expansion, strict: bool) -> XComArg:
        partial = PartialOperator(
            self.operator_class, {**self._arguments(), "op_kwargs": self.fixed_arguments}
        )
        return self._finish(MappedOperator(partial, expansion, strict, to_callable=True))

    def _but(self, **changes: Any) -> Self:
        changed = object.__new__(type(self))
        vars(changed).update(vars(self), **changes)
        return changed

    def _arguments(self) -> dict[str, Any]:
        arguments = {**self.settings, "python_callable": self.function}
        if group := enclosing_group(arguments.get("dag"), arguments.get("task_group")):
            arguments["task_id"] = group.dag.unused_label(arguments["task_id"], group)
        return arguments

    def _finish(self, operator: BaseOperator) -> XComArg:
        operator.custom_operator_name = self.operator_name
        operator.doc_md = operator.doc_md or self.function.__doc__
        if self.mark:
            self.mark(operator)
        return XComArg(operator)


class MakesTask(Protocol):
    def __call__(self, function: Callable[P, R], /) -> TaskFunction[P, R]: ...


class ChangesTask(Protocol):
    def __call__(self, function: TaskFunction[P, R], /) -> TaskFunction[P, R]: ...


class TaskDecorator:
    """One form of `@task`, used bare or with the settings of its operator."""

    def __init__(self, name: str, operator_path: str) -> None:
        self._name = name
        self._operator_path = operator_path

    @functools.cached_property
    def _operator_class(self) -> Any:
        module, _, name = self._operator_path.rpartition(".")
        return getattr(import_module(f"dagctl.sdk.{module}"), name)

    @overload
    def __call__(self, python_callable: Callable[P, R], **settings: Any) -> TaskFunction[P, R]: ...
    @overload
    def __call__(self, **settings: Any) -> MakesTask: ...
    def __call__(self, python_callable: Function | None = None, **settings: Any) -> Any:
        if python_callable is None:
            return functools.partial(self, **settings)
        if isinstance(python_callable, TaskFunction):
            raise TypeError(f"{python_callable!r} is a task already. Put {self._name} nearest the function.")
        return TaskFunction(python_callable, self._operator_class, self._name, settings)


class TaskDecorators(TaskDecorator):
    python = TaskDecorator("@task", "operators.python.PythonOperator")
    bash = TaskDecorator("@task.bash", "operators.bash.BashFunctionOperator")
    branch = TaskDecorator("@task.branch", "operators.branch.BranchPythonOperator")
    short_circuit = TaskDecorator("@task.short_circuit", "operators.branch.ShortCircuitOperator")
    sensor = TaskDecorator("@task.sensor", "sensors.python.PythonSensor")
    virtualenv = TaskDecorator("@task.virtualenv", "operators.virtualenv.PythonVirtualenvOperator")
    external_python = TaskDecorator("@task.external_python", "operators.external.ExternalPythonOperator")
    branch_virtualenv = TaskDecorator(
        "@task.branch_virtualenv", "operators.virtualenv.BranchPythonVirtualenvOperator"
    )
    branch_external_python = TaskDecorator(
        "@task.branch_external_python", "operators.external.BranchExternalPythonOperator"
    )

    def __getattr__(self, name: str) -> Any:
        raise NotProvided(f"@task.{name}")

    def skip_if(self, condition: Callable[[Context], object], skip_message: str | None = None) -> ChangesTask:
        """Returns a decorator for above `@task`, which skips the task when the condition holds."""

        def decorate(function: TaskFunction[P, R]) -> TaskFunction[P, R]:
            if not isinstance(function, TaskFunction):
                raise TypeError("@task.run_if and @task.skip_if go above @task, not in its place")
            inner = function.settings.get("pre_execute")

            def check(context: Context) -> None:
                if condition(context):
                    raise AirflowSkipException(skip_message or "its condition ruled it out")
                if inner:
                    inner(context)

            return function.override(pre_execute=check)

        return decorate

    def run_if(self, condition: Callable[[Context], object], skip_message: str | None = None) -> ChangesTask:
        return self.skip_if(lambda context: not condition(context), skip_message)


task = TaskDecorators("@task", "operators.python.PythonOperator")


def setup(function: Callable[P, R]) -> TaskFunction[P, R]:
    """Marks a task that prepares something for the tasks between it and its teardown."""
    return _as_task(function)._but(mark=BaseOperator.as_setup)


@overload
def teardown(function: Callable[P, R], /) -> TaskFunction[P, R]: ...
@overload
def teardown(*, on_failure_fail_dagrun: bool = False) -> MakesTask: ...
def teardown(function: Function | None = None, /, *, on_failure_fail_dagrun: bool = False) -> Any:
    """Marks a task that cleans up once its setup has succeeded, however the work between them ended."""
    mark = functools.partial(BaseOperator.as_teardown, on_failure_fail_dagrun=on_failure_fail_dagrun)

    def decorate(function: Callable[P, R]) -> TaskFunction[P, R]:
        return _as_task(function)._but(mark=mark)

    return decorate if function is None else decorate(function)


def _as_task(function: Callable[P, R]) -> TaskFunction[P, R]:
    if isinstance(function, TaskFunction):
        return function
    if hasattr(function, "expand_kwargs"):
        raise TypeError("A task group cannot be a setup or a teardown. Mark the tasks in it.")
    return task(function)


def _returns_mapping(function: Function) -> bool:
    annotation = getattr(function, "__annotations__", {}).get("return")
    if isinstance(annotation, str):
        # Only the outer name matters, and those inside it may exist for type checkers alone.
        try:
            annotation = eval(annotation.strip("'\"").partition("[")[0], function.__globals__)
        except Exception:
            return False
    annotation = typing.get_origin(annotation) or annotation
    return isinstance(annotation, type) and issubclass(annotation, Mapping)
