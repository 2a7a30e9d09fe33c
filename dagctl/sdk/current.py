"""Holds the current file, gateway and task context of this process.

The runtime sets these. Outside it, as when plain Python imports a DAG file, there is no gateway.
"""

from __future__ import annotations

from collections.abc import Callable
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Protocol

from dagctl.core.settings import AirflowConfig
from dagctl.sdk.exceptions import AirflowException

if TYPE_CHECKING:
    from dagctl.core.model.connections import ConnectionInfo
    from dagctl.protocol.client import Gateway
    from dagctl.sdk.authoring.callables import Parameters
    from dagctl.sdk.authoring.dag import DAG
    from dagctl.sdk.authoring.operator import BaseOperator
    from dagctl.sdk.authoring.task_group import TaskGroup
    from dagctl.sdk.running.context import Context


class Secrets(Protocol):
    def variable(self, key: str) -> str | None: ...

    def connection(self, conn_id: str) -> ConnectionInfo | None: ...


class Backend(Secrets, Protocol):
    def option(self, path: str) -> str | None: ...


class DagFile:
    """The state that reading one file builds up. Each file gets a new one."""

    def __init__(self) -> None:
        self.loading = False
        self.entered_dags: dict[DAG, None] = {}
        self.warnings: dict[str, None] = {}
        # What `conf.set` was given, by the option's name.
        self.options: dict[str, str] = {}
        # The times that `days_ago` returned, by which a start_date that moves is recognised.
        self.clock_readings: set[datetime] = set()
        # Whether a task's output was turned into text, as in an f-string, which implies an edge.
        self.quotes_outputs = False
        # The parameters of each task function, by the function's id.
        self.parameters: dict[int, Parameters] = {}
        # The `with` blocks that are open, innermost last. A DAG's block opens its root group.
        self.open_groups: list[TaskGroup] = []
        self.open_scopes: list[list[BaseOperator]] = []


file = DagFile()
gateway: Gateway | None = None
config = AirflowConfig()
context: Context | None = None
# In Airflow's runtime, this looks in the secrets backend before it asks the gateway.
airflow_secrets: Backend | None = None
# With an XCom backend, this returns the value that a stored XCom stands for.
read_backend_xcom: Callable[[str], Any] | None = None
# In a test's own process, these are the DAGs that it has run, by id.
tested_dags: dict[str, DAG] = {}


def require_gateway() -> Gateway:
    if gateway is None:
        raise AirflowException("This works only under dagctl. To run one task, use `dagctl test DAG TASK`.")
    return gateway


def secrets_source(wanted: str) -> Secrets | None:
    """Returns what to ask for a Variable or a Connection. Raises if a secrets backend is out of reach."""
    setting = config.secrets_backend and config.secrets_backend.source
    if setting and airflow_secrets is None:
        raise AirflowException(
            f"{wanted} may be in the secrets backend that {setting} names, and only Airflow's own SDK can "
            f'read from that. Install dagctl with the airflow extra and set runtime = "auto", '
            "or take the backend out."
        )
    return airflow_secrets if setting else gateway


def loaded_dag(dag_id: str) -> DAG | None:
    if context is not None and context["dag"].dag_id == dag_id:
        running: DAG = context["dag"]
        return running
    return tested_dags.get(dag_id)


def now() -> datetime:
    return gateway.now() if gateway else datetime.now(UTC)


def warn(message: str) -> None:
    if context is None:
        file.warnings[message] = None
    elif message not in file.warnings:
        print(f"Warning: {message}")


def warn_unsupported(owner: str, argument: str, consequence: str) -> None:
    warn(f"{owner}: {argument} is not supported, so {consequence}.")


def get_current_context() -> Context:
    """Returns the context of the running task, for code that was not handed it."""
    if context is None:
        raise AirflowException("There is no context, since no task is running. Call this inside a task.")
    return context
