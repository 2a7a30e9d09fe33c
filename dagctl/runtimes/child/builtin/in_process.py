"""What `dagctl.in_process` needs of this runtime. Airflow's runtime has a module with the same names."""

import sys
from contextlib import nullcontext
from importlib import import_module
from types import ModuleType

from dagctl.core.model.structure import DagSpec
from dagctl.link.client import Link
from dagctl.link.messages import Assignment
from dagctl.runtimes.child.builtin import import_hook
from dagctl.runtimes.child.builtin.attempt import TryRunner
from dagctl.runtimes.child.common.airflow_names import DATABASE_SETUP, PACKAGES
from dagctl.sdk.authoring.dag import DAG
from dagctl.sdk.authoring.operator import BaseOperator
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
    vars(_module("airflow.utils.db")).update(dict.fromkeys(DATABASE_SETUP, lambda *args, **kwargs: None))


def context_for(assignment: Assignment, dag: DAG, spec: DagSpec, link: Link) -> Context:
    return TryRunner(assignment, dag, spec, link).context


def leave_try(link: Link) -> None:
    pass


def _module(name: str) -> ModuleType:
    if name not in PACKAGES and name not in sys.modules:
        parent, _, child = name.rpartition(".")
        module = sys.modules[name] = ModuleType(name)
        module.__path__ = []
        setattr(_module(parent), child, module)
    return import_module(name)
