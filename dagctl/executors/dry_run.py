"""The executor of `tick --dry-run`, which starts and stops nothing."""

from dagctl.core.model.records import Handoff
from dagctl.core.settings import Settings
from dagctl.executors.interface import Ended, ExecutorMessage, Job
from dagctl.protocol import liveness


class DryRunExecutor:
    def __init__(self, settings: Settings) -> None:
        """The settings are the real project's, whose locks show which tries are alive."""
        self.name: str = settings.executor
        self.owner = "dry-run"
        self.outage: str | None = None
        self.jobs: list[Job] = []
        self._home = settings.home

    def submit(self, job: Job) -> None:
        self.jobs.append(job)

    def watching(self) -> bool:
        return False

    def wait(self, seconds: float) -> list[ExecutorMessage]:
        return []

    def look_at(self, handoffs: list[Handoff]) -> list[Ended]:
        return [Ended(one.token, "died") for one in handoffs if self.is_over(one)]

    def is_over(self, handoff: Handoff) -> bool:
        """No broker is asked, so a remote try counts as alive."""
        locks = (liveness.lock_path(self._home, name) for name in (handoff.owner, handoff.token))
        return handoff.executor == "local" and not any(map(liveness.is_held, locks))

    def served_queues(self) -> frozenset[str] | None:
        return None

    def _do_nothing(self, *args: object, **kwargs: object) -> None:
        pass

    withdraw_queued = stop = clean_up = release_idle = close = _do_nothing
