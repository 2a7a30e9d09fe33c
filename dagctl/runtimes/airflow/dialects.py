"""Lets a file that needs Airflow 3 still use Airflow 2's forms, and import from `dagctl.sdk`."""

import json
import sys
import warnings
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import Any

import airflow.sdk as theirs

from dagctl.runtimes.airflow import context, old_arguments, old_names
from dagctl.runtimes.files import is_installed
from dagctl.sdk import current
from dagctl.sdk.authoring.configured import catches_up, default_schedule
from dagctl.sdk.authoring.dag_attributes import relative_fileloc
from dagctl.sdk.authoring.old_arguments import translate
from dagctl.sdk.authoring.origin import PACKAGE_FOLDER, find_origin

# Airflow adds to its package every folder named airflow on the path, which may be the one with the DAGs.
_OWN_FOLDER, *_ADDED_FOLDERS = sys.modules["airflow"].__path__
LIBRARIES = (
    PACKAGE_FOLDER,
    *(f"{folder}/" for folder in (_OWN_FOLDER, *filter(is_installed, _ADDED_FOLDERS))),
)


def install() -> None:
    # dagctl honours slas.
    warnings.filterwarnings("ignore", "The SLA feature is removed")
    context.install()
    old_names.install(old_arguments.adapt_classes, context.adapt_models)
    old_arguments.install()
    # In Airflow 2 and the builtin runtime, a state in a message reads "failed", with no class name.
    for states in (theirs.TaskInstanceState, theirs.DagRunState):
        states.__str__ = str.__str__
    theirs.DAG.__init__ = _taking_old_dag_arguments(theirs.DAG.__init__)
    variables = import_module("airflow.sdk.execution_time.context")
    vars(variables)["_set_variable"] = _storing_text(variables._set_variable)
    templater = import_module("airflow.sdk.definitions._internal.templater").Templater
    templater.render_template = _keeping_plain_text(templater.render_template)


def _taking_old_dag_arguments(make: Callable[..., None]) -> Callable[..., None]:
    @wraps(make)
    def init(dag: Any, *args: Any, **kwargs: Any) -> None:
        compat = current.require_gateway().settings.compat
        schedules = kwargs.keys() & {"schedule", "schedule_interval", "timetable"}
        if len(schedules) > 1:
            raise ValueError("A DAG may have only one of schedule, schedule_interval and timetable")
        if "schedule_interval" in kwargs:
            compat = "airflow2"
        kwargs = translate("DAG", old_arguments.RULES["DAG"], kwargs)
        if not schedules:
            kwargs["schedule"] = default_schedule(compat)
        if len(args) == 2:
            kwargs["description"] = args[1]
            args = args[:1]
        catchup = kwargs.pop("catchup", None)
        make(dag, *args, catchup=False, **kwargs)
        origin = find_origin(LIBRARIES)
        # This bypasses attrs' checks, which require a start_date for catchup where dagctl needs none.
        vars(dag).update(catchup=catches_up(catchup, compat), compat=compat, origin=origin)
        vars(dag).update(schedule_given=bool(schedules))
        if origin.codes:
            dag.fileloc = origin.codes[-1].co_filename
        vars(dag).update(timetable=context.DagTimetable(dag), relative_fileloc=relative_fileloc(dag))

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
