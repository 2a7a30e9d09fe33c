"""Work that is due, and that no tick has come for."""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta

from dagctl.core.explain.next_run import since_last_tick
from dagctl.core.model.records import Dag, Handoff
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.problems.problem import Problem
from dagctl.core.rules.due import work_is_due
from dagctl.core.text.commands import Command
from dagctl.core.text.naming import some, span


def missing_tick(
    view: Snapshot,
    now: datetime,
    last_tick: datetime | None,
    grace: timedelta,
    has_died: Callable[[Handoff], bool],
) -> Iterator[Problem]:
    if last_tick and now - last_tick < grace:
        return
    lost = {handoff.dag_id for handoff in view.handoffs.values() if has_died(handoff)}
    overdue: dict[Dag, datetime] = {}
    for dag in view.dags.values():
        live = list(view.live(dag))
        # What was due one grace ago, and has not changed since, has been due ever since.
        if dag.dag_id in lost or work_is_due(dag, view, now - grace, has_live_runs=bool(live)):
            since = max(_due_since(dag, view, now), last_tick or dag.first_seen, dag.first_seen)
            if now - since >= grace:
                overdue[dag] = since
    if overdue:
        since, names = min(overdue.values()), some([dag.dag_id for dag in overdue])
        message = (
            f"Work has been due for {span(now - since)} in {names}, and {since_last_tick(last_tick, now)}"
        )
        advice = "Check the cron job or the timer that should run `dagctl tick`"
        yield Problem(
            "no_tick",
            "no_tick",
            since,
            f"{message}\n{advice}",
            fix=Command("tick"),
            also_stops=frozenset(overdue),
        )


def _due_since(dag: Dag, view: Snapshot, now: datetime) -> datetime:
    """Returns the first of the times at which a window closed, a retry fell due, or a live run changed."""
    times = [dag.next_due] if dag.next_due and dag.next_due <= now else []
    changes = []
    for run in view.live(dag):
        times += [cell.due_at for cell in run.cells if cell.due_at and cell.due_at <= now]
        changes.append(min(max(view.source.last_change(run), run.run_after), now))
    return min(times) if times else max(changes, default=dag.first_seen)
