"""Whether a tick would have anything to do."""

from dagctl.core.rules.due import work_is_due
from dagctl.project.project import Project
from dagctl.store import history
from dagctl.store.reader import Reader


def tick_is_due(project: Project, reader: Reader, dag_id: str | None = None) -> bool:
    """Returns False while work has been sent and not started, since a tick is then at work already."""
    view = reader.view
    if any(handoff.phase == "sent" for handoff in view.handoffs.values()):
        return False
    live, now = history.dags_with_live_runs(reader.store), project.clock.now()
    # A command may have named its DAGs by a wildcard, or have renamed the one that it named.
    dags = [view.dags[dag_id]] if dag_id in view.dags else view.dags.values()
    return any(work_is_due(dag, view, now, has_live_runs=dag.dag_id in live) for dag in dags)
