"""Reads a DAG file with Airflow's own SDK, and keeps its DAGs for the tries that follow."""

from collections.abc import Callable
from importlib import import_module
from types import ModuleType

from airflow.sdk import DAG
from airflow.sdk.definitions._internal.contextmanager import DagContext
from airflow.sdk.execution_time import task_runner

from dagctl.core.model.structure import DagSpec
from dagctl.core.settings import RuntimeName, Settings
from dagctl.protocol.client import Gateway
from dagctl.protocol.messages import Assignment
from dagctl.runtimes.airflow import attempt, dialects, import_check, mapping, messaging, patches, xcom
from dagctl.runtimes.airflow.describe import dag_fields, task_fields
from dagctl.runtimes.airflow.legacy import options, postgres_driver
from dagctl.runtimes.airflow.supervisor import Supervisor
from dagctl.runtimes.archives import is_declared_in
from dagctl.runtimes.common import policies, tracebacks
from dagctl.runtimes.common.attempt import assigned
from dagctl.runtimes.common.describe import describe_all
from dagctl.runtimes.common.task_log import log_to_stderr
from dagctl.runtimes.interface import Problem, Runtime
from dagctl.sdk import current

# What the runner would otherwise import, or look up, in every try.
_WARM = (
    "airflow.sdk.execution_time.timeout",
    "dagctl.core.schedules.timetables",
    "jsonschema",
)


class AirflowRuntime(Runtime):
    name: RuntimeName = "airflow"

    def __init__(self, settings: Settings) -> None:
        self.described = {}
        patches.install(attempt.sleep)
        mapping.install()
        messaging.install()
        dialects.install()
        options.install()
        xcom.install()
        # Only the SDK's frames are hidden, since a provider's frames show its user what failed.
        tracebacks.hidden_folders += (f"{import_module('airflow.sdk').__path__[0]}/",)

    def read(self, execute: Callable[[], ModuleType], gateway: Gateway) -> tuple[list[DagSpec], list[str]]:
        self.described = {}
        current.gateway, current.file = gateway, current.DagFile()
        task_runner.SUPERVISOR_COMMS = Supervisor(gateway)
        # The name only has to be a loaded module's: it turns on the listing of DAGs that are entered.
        DagContext.current_autoregister_module_name = __name__
        DagContext.autoregistered_dags.clear()
        DagContext._context.clear()
        xcom.load_backend()
        module = execute()
        entered = [dag for dag, _ in DagContext.autoregistered_dags if is_declared_in(dag.fileloc, module)]
        named = [value for value in vars(module).values() if issubclass(type(value), DAG)]
        dags = sorted({id(dag): dag for dag in entered + named}.values(), key=lambda dag: dag.origin.line)
        for dag in dags:
            dag.validate()
            dag.resolve_template_files()
        dags = policies.apply(dags, module)
        postgres_driver.choose_for(dags)
        for_airflow = not any("dagctl.sdk" in code.co_names for dag in dags for code in dag.origin.codes)
        self.described = describe_all(dags, dag_fields, task_fields, for_airflow)
        return [spec for _, spec in self.described.values()], list(current.file.warnings)

    def import_problem(self, module: str, name: str | None) -> Problem | None:
        return import_check.import_problem(module, name)

    def warm_up(self) -> None:
        log_to_stderr()
        for module in _WARM:
            import_module(module)
        import_module("airflow.sdk.execution_time.supervisor").ensure_secrets_backend_loaded()
        # Compiling anything builds Jinja's lexer.
        import_module("jinja2").Environment().from_string("{{ ds }}")

    def run(self, assignment: Assignment, gateway: Gateway) -> None:
        attempt.TryRunner(*assigned(self.described, assignment, gateway), gateway).run()
