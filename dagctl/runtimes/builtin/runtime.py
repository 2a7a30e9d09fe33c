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
from dagctl.runtimes.common import listeners, policies
from dagctl.runtimes.common.describe import DagFields, TaskFields, assigned, describe_all
from dagctl.runtimes.common.task_log import log_to_stderr
from dagctl.runtimes.compat import table
from dagctl.runtimes.compat.locating import airflow_file
from dagctl.runtimes.compat.problems import removal, without_airflow
from dagctl.runtimes.interface import Problem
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
    "dagctl.sdk.authoring.decorators",
    "dagctl.sdk.operators.bash",
    "dagctl.sdk.operators.process",
    "dagctl.sdk.variables",
)


class BuiltinRuntime:
    name: RuntimeName = "builtin"

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        import_hook.airflow_may_be_used = settings.runtime == "auto" and bool(airflow_file())
        self._dags: dict[str, tuple[DAG, DagSpec]] = {}
        self._do: Callable[[Assignment, DAG, DagSpec, Gateway], None] | None = None

    def read(self, execute: Callable[[], ModuleType], gateway: Gateway) -> tuple[list[DagSpec], list[str]]:
        self._dags = {}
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
        self._dags = describe_all(dags, _dag_fields, _task_fields, written_for_airflow)
        return [listeners.with_listeners(spec) for _, spec in self._dags.values()], list(file.warnings)

    def dags(self) -> list[DAG]:
        return [dag for dag, _ in self._dags.values()]

    def dag(self, dag_id: str) -> DAG | None:
        return self._dags[dag_id][0] if dag_id in self._dags else None

    def import_problem(self, module: str, name: str | None) -> Problem | None:
        if table.is_builtin(module, name):
            return removal(module, name)
        should_install = self._settings.runtime == "auto" and not import_hook.airflow_may_be_used
        if problem := removal(module, name):
            # Airflow's runtime at least imports the name, which is enough for a file that does not use it.
            return problem._replace(needs_airflow=True)
        return without_airflow(module, name, should_install=should_install)

    def warm_up(self) -> None:
        from dagctl.runtimes.builtin.attempt import do_assignment

        log_to_stderr()
        for module in _WARM:
            import_module(module)
        # Compiling anything builds Jinja's lexer.
        DAG("warm_up").get_template_env().from_string("{{ ds }}")
        self._do = do_assignment

    def run(self, assignment: Assignment, gateway: Gateway) -> None:
        if self._do is None:
            self.warm_up()
        assert self._do is not None
        current.gateway = gateway
        self._do(*assigned(self._dags, assignment, gateway), gateway)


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
