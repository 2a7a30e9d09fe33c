"""Lets a file that needs Airflow 3 still use Airflow 2's forms, and import from `dagctl.sdk`."""

import json
import sys
from collections.abc import Callable, Sequence
from functools import wraps
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import airflow.sdk as theirs

import dagctl.sdk as ours
from dagctl.runtimes.child.common.airflow_names import ELSEWHERE, MODULES
from dagctl.sdk import current
from dagctl.sdk.authoring.default_args import apply_defaults
from dagctl.sdk.authoring.origin import PACKAGE_FOLDER, find_origin
from dagctl.sdk.timezone import days_ago

LIBRARIES = (PACKAGE_FOLDER, *(f"{folder}/" for folder in sys.modules["airflow"].__path__))
_GONE_FROM_AIRFLOW = {"days_ago": days_ago, "apply_defaults": apply_defaults}
_MOVED = {"EmailOperator": "airflow.providers.smtp.operators.smtp"}
_AIRFLOW_3 = [name for name in MODULES if name.startswith(("airflow.sdk", "airflow.providers.standard"))]


def install() -> None:
    sys.meta_path.append(_OldPaths())
    for path, name in (("airflow.utils.dates", "days_ago"), ("airflow.utils.decorators", "apply_defaults")):
        setattr(import_module(path), name, _GONE_FROM_AIRFLOW[name])
    for name in ours.__all__:
        vars(ours).pop(name, None)
    vars(ours)["__getattr__"] = _in_airflow_3
    sys.modules["dagctl.sdk.exceptions"] = vars(ours)["exceptions"] = import_module("airflow.sdk.exceptions")
    theirs.DAG.__init__ = _taking_old_dag_arguments(theirs.DAG.__init__)
    python = import_module("airflow.providers.standard.operators.python").PythonOperator
    python.__init__ = _without_provide_context(python.__init__)
    context = import_module("airflow.sdk.execution_time.context")
    vars(context)["_set_variable"] = _storing_text(context._set_variable)
    templater = import_module("airflow.sdk.definitions._internal.templater").Templater
    templater.render_template = _keeping_plain_text(templater.render_template)


def _in_airflow_3(name: str) -> object:
    if name in _GONE_FROM_AIRFLOW:
        return _GONE_FROM_AIRFLOW[name]
    module, renamed = ELSEWHERE.get(name, ("", name))
    name = (renamed or name) if module == "dagctl.sdk" else name
    homes = [_MOVED[name]] if name in _MOVED else [path for path in _AIRFLOW_3 if name in MODULES[path]]
    if name == "DagRun":
        homes = ["airflow.sdk.api.datamodels._generated"]
    for home in sorted(homes, key=len):
        if (found := getattr(import_module(home), name, None)) is not None:
            return found
    raise AttributeError(f"Airflow 3 has no {name}")


class _OldPaths:
    """Serves the modules that Airflow 3 has dropped. It is the last finder to be asked."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        served = name.startswith("airflow.") and any(f"{known}.".startswith(f"{name}.") for known in MODULES)
        return ModuleSpec(name, self, is_package=True) if served else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        def look_up(name: str) -> object:
            if name not in MODULES.get(module.__name__, ()):
                raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
            return _in_airflow_3(name)

        vars(module)["__getattr__"] = look_up


def _taking_old_dag_arguments(make: Callable[..., None]) -> Callable[..., None]:
    @wraps(make)
    def init(dag: Any, *args: Any, **kwargs: Any) -> None:
        compat = current.require_link().settings.compat
        if "schedule_interval" in kwargs:
            compat, kwargs["schedule"] = "airflow2", kwargs.pop("schedule_interval")
        for old, new in (("timetable", "schedule"), ("concurrency", "max_active_tasks")):
            if old in kwargs:
                kwargs[new] = kwargs.pop(old)
        for web_only in ("default_view", "orientation"):
            kwargs.pop(web_only, None)
        catchup = kwargs.pop("catchup", None)
        make(dag, *args, catchup=False, **kwargs)
        origin = find_origin(LIBRARIES)
        # This bypasses attrs' checks, which require a start_date for catchup where dagctl needs none.
        vars(dag).update(
            catchup=compat == "airflow2" if catchup is None else bool(catchup), compat=compat, origin=origin
        )
        if origin.codes:
            dag.fileloc = origin.codes[-1].co_filename

    return init


def _without_provide_context(make: Callable[..., None]) -> Callable[..., None]:
    @wraps(make)
    def init(operator: Any, *args: Any, **kwargs: Any) -> None:
        kwargs.pop("provide_context", None)
        make(operator, *args, **kwargs)

    # Airflow draws the edges of a task's arguments only if this is the function that the class defined.
    init.__wrapped__ = make.__wrapped__  # type: ignore[attr-defined]
    return init


def _storing_text(store: Callable[..., None]) -> Callable[..., None]:
    """Wraps Variable.set to store any value as its text, as Airflow 2 and the builtin runtime do."""

    def set_variable(
        key: str, value: Any, description: str | None = None, serialize_json: bool = False
    ) -> None:
        store(key, json.dumps(value, indent=2) if serialize_json else str(value), description)

    return set_variable


def _keeping_plain_text(render: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps rendering to leave text with no template alone, since Jinja would change its line endings."""

    def render_template(
        owner: Any, content: Any, context: Any, jinja_env: Any = None, seen_oids: Any = None
    ) -> Any:
        if isinstance(content, str) and not content.endswith(tuple(owner.template_ext)):
            jinja_env = jinja_env or owner.get_template_env()
            dag = owner.get_dag() if hasattr(owner, "get_dag") else None
            if not owner._should_render_native(dag) and not _has_template(content, jinja_env):
                return content
        return render(owner, content, context, jinja_env, seen_oids)

    return render_template


def _has_template(text: str, environment: Any) -> bool:
    markers = (
        environment.variable_start_string,
        environment.block_start_string,
        environment.comment_start_string,
        environment.line_statement_prefix,
        environment.line_comment_prefix,
    )
    return any(marker in text for marker in markers if marker)
