"""The interface between the tick and an executor."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from msgspec import Struct

from dagctl.core.model.records import Handoff
from dagctl.core.settings import RuntimeName
from dagctl.protocol.messages import Answer, AnyRequest
from dagctl.workers.messages import Loaded


class Job(Struct, frozen=True):
    """What an executor needs in order to start a worker for one hand-off."""

    token: str
    # The DAG file's path, relative to the DAG folder.
    path: str
    runtime: RuntimeName
    # The version changes whenever an earlier import of the file can no longer be used.
    version: str
    queue: str = ""
    # The file and the local modules that it imports, as absolute paths.
    files: tuple[str, ...] = ()
    # For a try, the ids of the DAG and the task that the file must declare.
    task: tuple[str, str] | None = None


class Call(NamedTuple):
    """A request over the gateway. It is answered only once its effect is on disk."""

    # The token is None for a request that is made while a file loads.
    token: str | None
    request: AnyRequest
    answer: Callable[[Answer], None]


class Ended(NamedTuple):
    """The hand-off's process is gone, or will never start."""

    token: str
    # This completes the sentence "its worker ...", which is recorded if the try reported no result.
    how: str


class Unloadable(NamedTuple):
    """The file did not load when its tries were to start. They are Ended too, with no try used."""

    job: Job
    loaded: Loaded


ExecutorMessage = Call | Ended | Unloadable


class Executor(Protocol):
    name: str
    # The name of this tick in the hand-offs that it makes.
    owner: str

    @property
    def outage(self) -> str | None:
        """A message that says why the broker cannot be used, or None if there is no such problem."""

    def submit(self, job: Job) -> None:
        """Starts the job or queues it. Its hand-off must be in the store already."""

    def watching(self) -> bool:
        """Returns whether any submitted job has yet to be reported as Ended."""

    def wait(self, seconds: float) -> list[ExecutorMessage]: ...

    def look_at(self, handoffs: list[Handoff]) -> list[Ended]:
        """Checks hand-offs of other ticks, and returns those whose tick and worker are both gone."""

    def withdraw_queued(self) -> None:
        """Ends the jobs that still wait for a worker, because the tick will start nothing more."""

    def stop(self, handoff: Handoff, *, force: bool) -> None:
        """Asks a started try to end, or with `force` kills it, whichever tick started it."""

    def is_over(self, handoff: Handoff) -> bool:
        """Returns whether the process of a started hand-off is gone."""

    def clean_up(self, handoff: Handoff, *, thorough: bool) -> None:
        """Removes what an Ended hand-off left behind, before the hand-off is deleted.

        `thorough` is set if the cell may run again, so none of its processes may survive.
        """

    def served_queues(self) -> frozenset[str] | None:
        """Returns the queues that have a worker, or None if this executor has no queues."""

    def release_idle(self) -> None:
        """Frees the preloaders and caches, because nothing may run for a while."""

    def close(self) -> None: ...
