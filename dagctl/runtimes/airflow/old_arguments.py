"""Makes Airflow 3's classes take the arguments that the builtin runtime takes."""

import inspect
from collections.abc import Callable, Iterator
from functools import wraps
from types import ModuleType
from typing import Any

from airflow import sdk
from airflow.sdk import Asset, Connection, Variable
from airflow.sdk.bases import decorator, operator
from airflow.sdk.definitions._internal.contextmanager import DagContext, TaskGroupContext
from airflow.sdk.exceptions import AirflowRuntimeError, ErrorType

from dagctl.sdk import connections, variables
from dagctl.sdk.authoring.old_arguments import RENAMED, Rewritten, Rules, Unused, translate
from dagctl.sdk.running.context_keys import CONTEXT_KEYS

_DILL = {"use_dill": Rewritten(lambda wanted, others: {"serializer": "dill"} if wanted else {})}
# The builtin runtime takes these as they are, and Airflow 3 does not.
_DROPPED: dict[str, Rules] = {
    "DAG": dict.fromkeys(("default_view", "full_filepath", "orientation"), Unused()),
    "BaseOperator": {"provide_context": Unused()},
    "BaseHook": {"source": Unused()},
    "BaseSensorOperator": dict.fromkeys(
        ("deferrable", "end_from_trigger", "start_from_trigger", "trigger_kwargs"), Unused()
    ),
    "ExternalPythonOperator": _DILL,
    "PythonVirtualenvOperator": {**_DILL, "expect_pendulum": Unused()},
}
RULES = {name: {**RENAMED.get(name, {}), **_DROPPED.get(name, {})} for name in {*RENAMED, *_DROPPED}}
_adapted: set[type] = set()


class VariableNotFound(AirflowRuntimeError, KeyError):  # type: ignore[misc]
    """Airflow 3 raises the first of its bases and Airflow 2 the second, so files catch either."""

    __str__ = Exception.__str__


def install() -> None:
    for module in (operator, decorator):
        vars(module)["get_merged_defaults"] = _renaming_defaults(module.get_merged_defaults)
    vars(operator)["validate_mapping_kwargs"] = _translating_partial(operator.validate_mapping_kwargs)
    task = decorator._TaskDecorator
    task.__attrs_post_init__ = _translating_decorator(task.__attrs_post_init__)
    decorator.DecoratedOperator.__init__ = _taking_old_context_keys(decorator.DecoratedOperator.__init__)
    operator.BaseOperatorMeta._apply_defaults = _sparing_strict(operator.BaseOperatorMeta._apply_defaults)
    Asset.__init__ = _taking_extra_second(Asset.__init__)
    Variable.get = _taking_default_var(Variable.get)
    for name in ("setdefault", "update"):
        setattr(Variable, name, vars(variables.Variable)[name])
    for name in ("get_extra", "get_password"):
        setattr(Connection, name, vars(connections.Connection)[name])
    Connection.get_connection_from_secrets = Connection.get
    sdk.AssetOrTimeSchedule.__init__ = _translating("AssetOrTimeSchedule", sdk.AssetOrTimeSchedule.__init__)
    for timetable in (sdk.CronDataIntervalTimetable, sdk.CronTriggerTimetable):
        timetable.__init__ = _translating("CronMixin", timetable.__init__)


def adapt_classes(module: ModuleType) -> None:
    """Makes the module's classes take their old arguments."""
    if module.__name__ == "airflow.providers.standard.sensors.external_task":
        sensor, poke = module.ExternalTaskSensor, module.ExternalTaskSensor.poke
        sensor.poke = wraps(poke)(lambda self, context, session=None: poke(self, context))
    # Only the SDK's cron timetables have renamed `cron`, and `install` adapts those.
    for name in RULES.keys() - {"DAG", "CronMixin"}:
        cls = vars(module).get(name)
        if isinstance(cls, type) and cls not in _adapted:
            _adapted.add(cls)
            # Airflow gives a class with several bases a copy of the constructor that it inherits.
            original = inspect.unwrap(cls.__init__)  # type: ignore[misc]
            for each in {cls, *_subclasses(cls)}:
                own = each is cls or "__init__" in vars(each)
                if own and inspect.unwrap(each.__init__) is original:  # type: ignore[misc]
                    each.__init__ = _translating(name, each.__init__)  # type: ignore[misc]


def _subclasses(cls: type) -> Iterator[type]:
    subclass: type
    for subclass in cls.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)


def _translating(owner: str, make: Callable[..., None]) -> Callable[..., None]:
    @wraps(make)
    def init(self: Any, *args: Any, **kwargs: Any) -> None:
        make(self, *args, **translate(owner, RULES[owner], kwargs))

    # Airflow draws the edges of a task's arguments only if this is the function that the class defined.
    init.__wrapped__ = getattr(make, "__wrapped__", make)
    return init


def _sparing_strict(apply_defaults: Callable[[Any], object]) -> object:
    """Airflow 3 hands every constructor the open DAG and group, even one that cannot take them."""

    def apply(make: Callable[..., None]) -> object:
        parameters = inspect.signature(make).parameters
        if any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
            return apply_defaults(make)

        @wraps(make)
        def init(self: Any, **kwargs: Any) -> None:
            dag = DagContext.get_current()
            for name, value in (("dag", dag), ("task_group", dag and TaskGroupContext.get_current(dag))):
                if name not in parameters and kwargs.get(name) is value:
                    kwargs.pop(name, None)
            make(self, **kwargs)

        return apply_defaults(init)

    return staticmethod(apply)


def _translate_early(cls: type, arguments: dict[str, Any]) -> None:
    """Translates for a mapped task, whose constructor is called only when it runs."""
    declared = {
        name
        for base in cls.__mro__
        for name in getattr(base.__init__, "_BaseOperatorMeta__param_names", ())  # type: ignore[misc]
    }
    old = {name: arguments.pop(name) for name in arguments.keys() - declared}
    for base in cls.__mro__:
        old = translate(base.__name__, RULES.get(base.__name__, {}), old)
    arguments.update(old)


def _translating_partial(validate: Callable[..., None]) -> Callable[..., None]:
    def validate_mapping_kwargs(cls: type, source: str, arguments: dict[str, Any]) -> None:
        _translate_early(cls, arguments)
        validate(cls, source, arguments)

    return validate_mapping_kwargs


def _translating_decorator(finish: Callable[[Any], None]) -> Callable[[Any], None]:
    def post_init(task: Any) -> None:
        _translate_early(task.operator_class, task.kwargs)
        finish(task)

    return post_init


def _renaming_defaults(merge: Callable[..., tuple[dict[str, Any], Any]]) -> Callable[..., object]:
    def get_merged_defaults(*args: Any, **kwargs: Any) -> object:
        defaults, params = merge(*args, **kwargs)
        return translate("default_args", RENAMED["BaseOperator"], defaults), params

    return get_merged_defaults


def _taking_old_context_keys(make: Callable[..., None]) -> Callable[..., None]:
    """Lets a @task function leave a parameter such as `execution_date` for the context to fill."""

    @wraps(make)
    def init(task: Any, **kwargs: Any) -> None:
        parameters = list(inspect.signature(kwargs["python_callable"]).parameters.values())
        unfilled = {
            each.name for each in parameters[len(kwargs.get("op_args") or ()) :] if each.default is each.empty
        }
        old = (unfilled & CONTEXT_KEYS) - set(kwargs.get("op_kwargs") or ()) - decorator.KNOWN_CONTEXT_KEYS
        decorator.KNOWN_CONTEXT_KEYS.update(old)
        try:
            make(task, **kwargs)
        finally:
            decorator.KNOWN_CONTEXT_KEYS.difference_update(old)

    init.__wrapped__ = inspect.unwrap(make)
    return init


def _taking_extra_second(make: Callable[..., None]) -> Callable[..., None]:
    """A Dataset is an Asset here, and Airflow 2 let its `extra` follow its URI."""

    @wraps(make)
    def init(asset: Any, *args: Any, **kwargs: Any) -> None:
        if len(args) == 2 and isinstance(args[1], dict):
            kwargs["extra"] = args[1]
            args = args[:1]
        make(asset, *args, **kwargs)

    return init


def _taking_default_var(read: Callable[..., object]) -> object:
    @wraps(read)
    def get(*args: Any, **kwargs: Any) -> object:
        if "default_var" in kwargs:
            kwargs["default"] = kwargs.pop("default_var")
        try:
            return read(*args, **kwargs)
        except AirflowRuntimeError as error:
            if error.error.error is ErrorType.VARIABLE_NOT_FOUND:
                raise VariableNotFound(error.error) from None
            raise

    return staticmethod(get)
