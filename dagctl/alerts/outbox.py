"""Compares the problems with what each destination was told, and stores an alert for the difference."""

import socket
from datetime import timedelta

import msgspec

from dagctl.alerts import last_look
from dagctl.alerts.alert import Alert
from dagctl.core.model.states import FINAL
from dagctl.project.destinations import Destination, destinations
from dagctl.project.project import Project
from dagctl.queries.results import ProblemInfo
from dagctl.queries.status import problems, unsent_id
from dagctl.store import alerts
from dagctl.store.reader import Reader

_PROBLEM = msgspec.json.Decoder(ProblemInfo)


def place_of(project: Project) -> str:
    return f"{project.folder} on {socket.gethostname()}".encode(errors="backslashreplace").decode()


def queue_alerts(project: Project) -> None:
    began = project.clock.now()
    # Most looks find no news, so the first is made without the write lock.
    with project.read() as reader:
        has_news = bool(_news(project, reader))
        look = None if has_news else last_look.describe(project, reader, began)
    if has_news:
        _store_news(project)
    elif look:
        last_look.remember(project, look)


def _store_news(project: Project) -> None:
    store = project.store
    # Looking again under the lock keeps two ticks from storing the same news, or news in the wrong order.
    with store.write():
        now = project.clock.now()
        alerts.forget_others(store, [one.key for one in destinations(project.settings)])
        for destination, alert in _news(project, Reader(store, project.settings)).items():
            key = destination.key
            alerts.add(store, key, destination.label, now, msgspec.json.encode(alert).decode())
            for problem in alert.opened + (alert.still_open if alert.is_reminder else []):
                alerts.set_told(store, key, problem.id, msgspec.json.encode(problem).decode(), now)
            for problem in alert.closed:
                alerts.drop_told(store, key, problem.id)


def _news(project: Project, reader: Reader) -> dict[Destination, Alert]:
    found = {problem.id: problem for problem in problems(project, reader)}
    every = {one: _alert_for(one, found, project, reader) for one in destinations(project.settings)}
    return {one: alert for one, alert in every.items() if alert.opened or alert.closed or alert.is_reminder}


def _alert_for(
    destination: Destination, found: dict[str, ProblemInfo], project: Project, reader: Reader
) -> Alert:
    told = {row.id: row for row in alerts.told(reader.store, destination.key)}
    # A destination that is down would hear of that only once it was no longer true.
    current = {key: problem for key, problem in found.items() if key != unsent_id(destination.key)}
    absent = [_PROBLEM.decode(row.problem) for key, row in told.items() if key not in current]
    mending = [problem for problem in absent if _is_being_redone(problem, reader)]
    repeat, now = timedelta(seconds=project.settings.notify_repeat), project.clock.now()
    is_due = any(now - row.time >= repeat for key, row in told.items() if key in current)
    return Alert(
        place_of(project),
        opened=[problem for key, problem in current.items() if key not in told],
        still_open=[problem for key, problem in current.items() if key in told] + mending,
        closed=[problem for problem in absent if problem not in mending],
        # Reminders do not pile up behind a destination that is down.
        is_reminder=bool(repeat) and is_due and not alerts.waiting(reader.store, destination.key),
        base_url=project.settings.base_url,
    )


def _is_being_redone(problem: ProblemInfo, reader: Reader) -> bool:
    """A failure is not over when its cell has been cleared, but when that cell has ended well."""
    ref = problem.cell
    dag = reader.view.dags.get(ref.dag_id) if ref else None
    if ref is None or dag is None or problem.kind not in ("failed", "held"):
        return False
    runs = reader.runs_named(dag, (ref.run_id,), ())
    return ref.state in FINAL and any(
        cell.state not in FINAL or (cell.state == ref.state and run.ended_at is None)
        for run in runs
        for cell in run.cells.of(ref.task_id)
    )
