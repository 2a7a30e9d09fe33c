"""What tests in their own process need of this runtime. The other runtime has the same names."""

import sys
from contextlib import nullcontext, suppress
from importlib import import_module
from types import ModuleType

from jinja2 import TemplateNotFound

from dagctl.core.model.structure import DagSpec
from dagctl.protocol.client import Gateway
from dagctl.protocol.messages import Assignment
from dagctl.runtimes.builtin import import_hook
from dagctl.runtimes.builtin.attempt import TryRunner
from dagctl.runtimes.compat import table
from dagctl.sdk.authoring.dag import DAG
from dagctl.sdk.authoring.operator import BaseOperator
from dagctl.sdk.authoring.placeholders import nested_fields
from dagctl.sdk.configuration import conf
from dagctl.sdk.running.context import Context

__all__ = ["DAG", "BaseOperator", "context_for", "install", "leave_try", "no_open_dags"]

# The blocks that are open are in `current.file`, which the caller sets aside itself.
no_open_dags = nullcontext


def install(dag_bag: type) -> None:
    import_hook.keeps_modules = True
    for module in ("airflow.models", "airflow.models.dagbag", "airflow.dag_processing.dagbag"):
        vars(_module(module)).update(DagBag=dag_bag)
    vars(_module("airflow.dag_processing.dagbag")).update(BundleDagBag=dag_bag)
    vars(_module("airflow.utils.dag_cycle_tester")).update(check_cycle=DAG.check_cycle)
    vars(_module("airflow.utils.db")).update(
        dict.fromkeys(table.DATABASE_SETUP, lambda *args, **kwargs: None)
    )
    vars(conf).update(load_test_config=lambda: None)
    for name, method in {"validate": DAG.check_cycle, "resolve_template_files": _read_template_files}.items():
        setattr(DAG, name, method)


def context_for(assignment: Assignment, dag: DAG, spec: DagSpec, gateway: Gateway) -> Context:
    runner = TryRunner(assignment, dag, spec, gateway)
    runner.begin()
    return runner.context


def leave_try(gateway: Gateway) -> None:
    pass


def _read_template_files(dag: DAG) -> None:
    """Puts each template file's text in the place of its name, as Airflow does when it loads a DAG."""

    def read(value: object, endings: tuple[str, ...]) -> object:
        if isinstance(value, list):
            return [read(item, endings) for item in value]
        if isinstance(value, str) and value.endswith(endings):
            environment = dag.get_template_env()
            # A missing file is left for the try to report.
            with suppress(TemplateNotFound):
                return environment.loader.get_source(environment, value)[0] if environment.loader else value
        return value

    for task in dag.tasks:
        endings = (task.template_ext,) if isinstance(task.template_ext, str) else tuple(task.template_ext)
        for name in nested_fields(task) if endings else ():
            if (
                isinstance(value := getattr(task, name, None), str | list)
                and (text := read(value, endings)) != value
            ):
                setattr(task, name, text)


def _module(name: str) -> ModuleType:
    if name not in table.packages("builtin") and name not in sys.modules:
        parent, _, child = name.rpartition(".")
        module = sys.modules[name] = ModuleType(name)
        module.__path__ = []
        setattr(_module(parent), child, module)
    return import_module(name)
