"""What the tick needs of the place where tries run."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from dagctl.core.model.records import Handoff
from dagctl.link.messages import Answer, AnyRequest
from dagctl.runtimes.messages import ImportPlan, Loaded
from dagctl.settings import RuntimeName


class Job(NamedTuple):
    token: str
    # The DAG file, relative to the DAG folder.
    path: str
    runtime: RuntimeName
    # Changes whenever a warm import of the file is no longer good.
    version: str
    queue: str
    # The file and the local modules that it imports, as absolute paths.
    files: tuple[str, ...] = ()
    plan: ImportPlan = ImportPlan()


class Call(NamedTuple):
    """A request over the link. It is answered only once its effect is on disk."""

    # None while a file loads.
    token: str | None
    request: AnyRequest
    answer: Callable[[Answer], None]


class Ended(NamedTuple):
    """The hand-off's process is gone, or will never start."""

    token: str
    # Completes "its worker ...", in case the try was not reported.
    how: str


class Unloadable(NamedTuple):
    """The file did not load when its tries were to start. They are Ended too, with no try used."""

    job: Job
    loaded: Loaded


ExecutorMessage = Call | Ended | Unloadable


class Executor(Protocol):
    name: str
    # Names this tick in the hand-offs that it makes.
    owner: str
    # Why tries cannot be handed out or heard from just now.
    outage: str | None

    def submit(self, job: Job) -> None:
        """Called once the hand-off is in the store."""

    def watching(self) -> bool:
        """Whether any submitted job has yet to be reported as Ended."""

    def wait(self, seconds: float) -> list[ExecutorMessage]: ...

    def look_at(self, handoffs: list[Handoff]) -> list[Ended]:
        """Of these hand-offs of other ticks, those that are over and that no living tick will see to."""

    def withdraw_queued(self) -> None:
        """The tick will start nothing more, so jobs that still wait for a worker should end."""

    def stop(self, handoff: Handoff, *, force: bool) -> None:
        """Asks a started try to end, or with `force` kills it, whichever tick started it."""

    def is_over(self, handoff: Handoff) -> bool:
        """Whether the process of a started hand-off is gone."""

    def clean_up(self, handoff: Handoff, *, thorough: bool) -> None:
        """Called before an Ended hand-off is forgotten. If `thorough`, the cell may run again."""

    def served_queues(self) -> frozenset[str] | None:
        """The queues that have a worker, or None if there is no such thing."""

    def release_idle(self) -> None:
        """Nothing is running, and may not be for a while: let go of warm processes."""

    def close(self) -> None: ...
