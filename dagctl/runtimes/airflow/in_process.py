"""What tests in their own process need of this runtime. The other runtime has the same names."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any

from airflow.sdk import DAG, BaseOperator
from airflow.sdk.definitions._internal.contextmanager import DagContext, TaskGroupContext
from airflow.sdk.execution_time import task_runner

from dagctl.core.model.structure import DagSpec
from dagctl.protocol.client import Gateway
from dagctl.protocol.messages import Assignment
from dagctl.runtimes.airflow import old_names
from dagctl.runtimes.airflow.attempt import TryRunner
from dagctl.runtimes.airflow.supervisor import Supervisor
from dagctl.runtimes.compat import table

__all__ = ["DAG", "BaseOperator", "context_for", "install", "leave_try", "no_open_dags"]


def install(dag_bag: type) -> None:
    # Airflow's other names for DagBag are taken from this module.
    module = sys.modules["airflow.dag_processing.dagbag"] = ModuleType("airflow.dag_processing.dagbag")
    vars(module).update(DagBag=dag_bag, BundleDagBag=dag_bag)
    vars(import_module("airflow.dag_processing"))["dagbag"] = module
    old_names.listen(_spare_database)


def context_for(assignment: Assignment, dag: Any, spec: DagSpec, gateway: Gateway) -> Any:
    runner = TryRunner(assignment, dag, spec, gateway)
    runner.begin()
    if runner.context_error:
        raise runner.context_error
    return runner.context


def leave_try(gateway: Gateway) -> None:
    task_runner.SUPERVISOR_COMMS = Supervisor(gateway)


@contextmanager
def no_open_dags() -> Iterator[None]:
    stacks = [(owner._context, list(owner._context)) for owner in (DagContext, TaskGroupContext)]
    for stack, _ in stacks:
        stack.clear()
    try:
        yield
    finally:
        for stack, before in stacks:
            stack.clear()
            stack.extend(before)


def _spare_database(module: ModuleType) -> None:
    if module.__name__ == "airflow.utils.db":
        vars(module).update(dict.fromkeys(table.DATABASE_SETUP, lambda *args, **kwargs: None))
