"""Reads a DAG file with dagctl's own SDK, and keeps its DAGs for the tries that follow."""

from collections.abc import Callable
from importlib import import_module
from types import ModuleType

from dagctl.core.model.structure import DagSpec
from dagctl.core.settings import RuntimeName, Settings
from dagctl.protocol.client import Gateway
from dagctl.protocol.messages import Assignment
from dagctl.runtimes.archives import is_declared_in
from dagctl.runtimes.builtin import import_hook, review
from dagctl.runtimes.common import policies
from dagctl.runtimes.common.describe import DagFields, TaskFields, describe_all
from dagctl.runtimes.common.task_log import log_to_stderr
from dagctl.runtimes.compat import table
from dagctl.runtimes.compat.locating import airflow_file
from dagctl.runtimes.compat.problems import removal, without_airflow
from dagctl.runtimes.interface import Problem, Runtime
from dagctl.sdk import current
from dagctl.sdk.authoring.assets import Asset
from dagctl.sdk.authoring.dag import DAG
from dagctl.sdk.authoring.mapped import MappedOperator
from dagctl.sdk.authoring.operator import BaseOperator
from dagctl.sdk.missing import NotProvided

_WARM = (
    "pendulum",
    "croniter",
    "dagctl.core.schedules.timetables",
    "dagctl.runtimes.builtin.attempt",
    "dagctl.sdk.authoring.decorators",
    "dagctl.sdk.authoring.templating",
    "dagctl.sdk.operators.bash",
    "dagctl.sdk.operators.process",
    "dagctl.sdk.variables",
)


class BuiltinRuntime(Runtime):
    name: RuntimeName = "builtin"

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        import_hook.airflow_may_be_used = settings.runtime == "auto" and bool(airflow_file())
        self.described = {}

    def read(self, execute: Callable[[], ModuleType], gateway: Gateway) -> tuple[list[DagSpec], list[str]]:
        self.described = {}
        current.gateway = gateway
        current.file = file = current.DagFile()
        file.loading = True
        try:
            module = execute()
            dags = policies.apply(_dags_of(module), module)
            review.refuse_deferring(dags)
        except (NotProvided, import_hook.NoProvider) as error:
            raise import_hook.needs_airflow(error.what).with_traceback(error.__traceback__) from None
        finally:
            file.loading = False
            written_for_airflow = import_hook.forget_modules()
        for dag in dags:
            review.complete_edges(dag)
            review.warn_of_unused_defaults(dag)
        self.described = describe_all(dags, _dag_fields, _task_fields, written_for_airflow)
        return [spec for _, spec in self.described.values()], list(file.warnings)

    def import_problem(self, module: str, name: str | None) -> Problem | None:
        if table.is_builtin(module, name):
            return removal(module, name)
        should_install = self._settings.runtime == "auto" and not import_hook.airflow_may_be_used
        if problem := removal(module, name):
            # Airflow's runtime at least imports the name, which is enough for a file that does not use it.
            return problem._replace(needs_airflow=True)
        return without_airflow(module, name, should_install=should_install)

    def warm_up(self) -> None:
        log_to_stderr()
        for module in _WARM:
            import_module(module)
        # Compiling anything builds Jinja's lexer.
        DAG("warm_up").get_template_env().from_string("{{ ds }}")

    def run(self, assignment: Assignment, gateway: Gateway) -> None:
        from dagctl.runtimes.builtin.attempt import TryRunner
        from dagctl.runtimes.common.attempt import assigned

        current.gateway = gateway
        TryRunner(*assigned(self.described, assignment, gateway), gateway).run()


def _dags_of(module: ModuleType) -> list[DAG]:
    """Returns the DAGs that the file entered with `with` or `@dag`, or holds in a global name.

    Importing another DAG file, say for a constant, does not make that file's DAGs this one's.
    """
    entered = [
        dag for dag in current.file.entered_dags if dag.auto_register and is_declared_in(dag.fileloc, module)
    ]
    named = [value for value in vars(module).values() if issubclass(type(value), DAG)]
    return list(dict.fromkeys(entered + named))


def _dag_fields(dag: DAG) -> DagFields:
    return DagFields(dag.compat, dag.schedule, dag.timezone_name, dag.params.declared, dag.deadline or [])


def _task_fields(task: BaseOperator) -> TaskFields:
    group = task.mapped_group
    expansion = task.expansion if isinstance(task, MappedOperator) else group.expansion if group else None
    return TaskFields(
        expansion.length if expansion else None,
        group.group_id if group else None,
        tuple(str(each.group_id) for each in task.task_group.lineage) if task.task_group else (),
        tuple((outlet.name, outlet.uri) for outlet in task.outlets if isinstance(outlet, Asset)),
        task.sla,
    )
