"""What a runtime must do. It only ever lives in a child process that has never opened the store."""

from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any, NamedTuple, Protocol

from dagctl.core.errors import Refused
from dagctl.core.model.structure import DagSpec
from dagctl.core.settings import RuntimeName, Settings
from dagctl.protocol.client import Gateway
from dagctl.protocol.messages import Assignment


class NeedsAirflow(BaseException):
    """The file uses something that only Airflow's own SDK has. The message names it.

    It is not an Exception, so that a file's `except ImportError` cannot hide it.
    """


class InvalidDag(ValueError):
    """The file ran, and a DAG of it cannot be scheduled."""


class NotInFile(Exception):
    """The import lacks the DAG or the task of an assignment. The message names it."""


class Failure(NamedTuple):
    """The error that ended an import, and the innermost line of local code that was running."""

    # The path is relative to the DAG folder.
    file: str
    line: int
    # This is the place as a message names it.
    where: str
    error: BaseException


class Problem(NamedTuple):
    """Why a line of a file will not work, and what to do about it."""

    text: str
    # The packages to install, as arguments for pip.
    packages: tuple[str, ...] = ()
    # Whether Airflow's own SDK might run the line.
    needs_airflow: bool = False


class Runtime(Protocol):
    name: RuntimeName
    # The DAGs of the file last read, as the SDK's own objects with their structures, by id.
    described: dict[str, tuple[Any, DagSpec]]

    def read(self, execute: Callable[[], ModuleType], gateway: Gateway) -> tuple[list[DagSpec], list[str]]:
        """Calls `execute`, which runs one DAG file, and returns the file's DAGs and warnings.

        Whatever it raises is the file's load error. The caller checks what every runtime's DAGs
        must meet: ids, cycles, cron strings, zones, trigger rules and sizes. One process may read
        many files, so nothing of one may leak into the next. The last one read is kept for `run`.
        """

    def dags(self) -> list[Any]:
        """Returns the SDK's own objects for the DAGs of the file last read."""
        return [dag for dag, _ in self.described.values()]

    def dag(self, dag_id: str) -> Any:
        """Returns one of them, or None. It touches no other, whose memory a fork would then have to copy."""
        return self.described[dag_id][0] if dag_id in self.described else None

    def import_problem(self, module: str, name: str | None) -> Problem | None:
        """Tells why `from module import name` would fail, for a module of `airflow`. It imports nothing."""

    def warm_up(self) -> None:
        """Imports and computes once what each try would otherwise pay for. `run` needs this first."""

    def run(self, assignment: Assignment, gateway: Gateway) -> None:
        """Does one assignment in a process of its own, whose stdout and stderr are the log.

        For a try it calls `gateway.finish` once, and then the callbacks for the state recorded. It
        raises its own timeout error in the task at `execution_timeout`, and ends the task on
        SIGTERM; a task that resists either is killed from outside. If this raises before
        `gateway.finish`, the try counts as an error.
        """


def create_runtime(name: RuntimeName, settings: Settings) -> Runtime:
    config = settings.airflow
    if config.faults:
        raise Refused(" ".join(config.faults))
    if config.xcom_backend and name == "builtin":
        raise Refused(
            f"{config.xcom_backend.source}: only Airflow's own SDK can use an XCom backend. Install dagctl "
            'with the airflow extra and set runtime = "auto", or take the backend out.'
        )
    import_module("dagctl.sdk.configuration").use(config)
    runtime: Runtime = import_module(f"dagctl.runtimes.{name}").create(settings)
    return runtime
