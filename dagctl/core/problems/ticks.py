"""Work that is due, and that no tick comes for."""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta

from dagctl.core.explain.next_run import since_last_tick
from dagctl.core.lineage.classifier import Classifier
from dagctl.core.model.records import Dag
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.problems.problem import Problem
from dagctl.core.text.commands import Command
from dagctl.core.text.naming import some, span

_LONGEST_MAINTENANCE = timedelta(hours=1)


def missing_tick(classifier: Classifier, last_tick: datetime | None, held: set[Dag]) -> Iterator[Problem]:
    """`held` are the DAGs with cells that wait on such work."""
    now = classifier.now
    overdue = {
        dag: since for dag in classifier.view.dags.values() if (since := classifier.overdue_since(dag))
    }
    if not overdue:
        return
    since, names = min(overdue.values()), some([dag.dag_id for dag in overdue])
    message = f"Work has been due for {span(now - since)} in {names}, and {since_last_tick(last_tick, now)}"
    advice = "Check the cron job or the timer that should run `dagctl tick`"
    if last_tick and last_tick > since:
        advice = "The ticks that came have left it out. Check the DAGs, --tag and --owner that they are given"
    stopped = frozenset({*overdue, *held})
    yield Problem(
        "no_tick", "no_tick", since, f"{message}\n{advice}", fix=Command("tick"), also_stops=stopped
    )


def suspended_ticks(view: Snapshot, now: datetime, pids: Mapping[str, int]) -> Iterator[Problem]:
    """`pids` has the ticks that are suspended. Their tries cannot record how they end."""
    for owner, pid in pids.items():
        started = [one for one in view.handoffs.values() if one.owner == owner and one.phase == "started"]
        since = min((one.sent_at or now for one in started), default=now)
        if started and now - since >= timedelta(seconds=view.settings.tick_grace):
            dags = frozenset(view.dags[one.dag_id] for one in started)
            names = some(sorted(dag.dag_id for dag in dags))
            message = f"A tick is suspended, so its tries in {names} cannot end\nResume it: kill -CONT {pid}"
            yield Problem(f"no_tick:{owner}", "no_tick", since, message, also_stops=dags)


def forgotten_maintenance(view: Snapshot, now: datetime) -> Iterator[Problem]:
    if (since := view.maintenance_since) and now - since >= _LONGEST_MAINTENANCE:
        message = f"Maintenance has been on for {span(now - since)}, so nothing starts"
        stopped = frozenset(view.dags.values())
        yield Problem(
            "maintenance", "held", since, message, fix=Command("maintenance off"), also_stops=stopped
        )
