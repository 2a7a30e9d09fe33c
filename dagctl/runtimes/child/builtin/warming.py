"""Does once, before any fork, what each try of a file would otherwise do for itself."""

import sys
from importlib import import_module

from dagctl.runtimes.child.builtin import user_code
from dagctl.runtimes.child.common.task_log import log_to_stderr
from dagctl.sdk.authoring.callables import Parameters
from dagctl.sdk.authoring.dag import DAG
from dagctl.sdk.authoring.operator import BaseOperator
from dagctl.sdk.authoring.placeholders import atoms
from dagctl.sdk.running.context_keys import CONTEXT_KEYS
from dagctl.sdk.running.templating import has_markers

# The context values that are pendulum's, or that hold some.
_TIMES = {key for key in CONTEXT_KEYS if "date" in key or "interval" in key} | {"dag_run"}
_STARTS_PROCESSES = tuple(
    f"dagctl.sdk.{module}" for module in ("operators.bash", "operators.external", "sensors.bash")
)


def preload() -> None:
    """Imports what most files and their tries need, without reading the file."""
    sdk = import_module("dagctl.sdk")
    for name in ("DAG", "task", "BashOperator", "PythonOperator", "TaskGroup", "Variable"):
        getattr(sdk, name)
    for module in (
        "pendulum",
        "croniter",
        "dagctl.core.schedules.timetables",
        "dagctl.sdk.operators.process",
    ):
        import_module(module)
    sdk.DAG("warm_up").get_template_env().from_string("{{ ds }}")


def warm_up(dags: list[DAG]) -> None:
    log_to_stderr()
    modules = {module for dag in dags for task in dag.tasks for module in _likely_imports(task)}
    if any("get_current_context" in code.co_names for code in user_code.functions_of(dags)):
        modules.add("pendulum")
    if any(module in sys.modules for module in _STARTS_PROCESSES):
        modules.add("dagctl.sdk.operators.process")
    for dag in dags:
        if any(_has_templates(task) for task in dag.tasks):
            modules.add("pendulum")
            # Compiling anything builds Jinja's lexer. Bad options are left for the try to report.
            if not dag.jinja_environment_kwargs:
                dag.get_template_env().from_string("{{ ds }}")
    for module in modules:
        import_module(module)


def _likely_imports(task: BaseOperator) -> list[str]:
    modules = []
    if not user_code.operator_class(task).__module__.startswith("dagctl.sdk.operators."):
        modules.append("pendulum")
    if callable(function := user_code.python_callable(task)):
        parameters = Parameters.of(function)
        if parameters.takes_any_name:
            modules += ["pendulum", "dagctl.core.schedules.timetables", "croniter"]
        elif not _TIMES.isdisjoint(parameters.names):
            modules.append("pendulum")
        if parameters.is_async:
            modules.append("asyncio")
    return modules


def _has_templates(task: BaseOperator) -> bool:
    endings = tuple(user_code.operator_class(task).template_ext)
    return any(
        isinstance(atom, str)
        and (has_markers(atom) or atom.endswith(endings) or task.dag.render_template_as_native_obj)
        for atom in atoms(task.templated_values())
    )
