"""The outcomes that a test reports in place of running a task's code."""

from dagctl.core.model.structure import TaskSpec
from dagctl.protocol.messages import AssetUpdate, Outcome


def stub_success(task: TaskSpec, result: str | None = None, length: int | None = None) -> Outcome:
    """The task's assets are updated, as they would be by its code."""
    assets = tuple(AssetUpdate(name, uri) for name, uri in task.outlets)
    return Outcome("success", "Its code was not run.", result=result, length=length, assets=assets)
