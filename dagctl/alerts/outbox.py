"""Compares the problems with what each destination was told, and stores an alert for the difference."""

import socket
from datetime import datetime, timedelta
from typing import NamedTuple

import msgspec

from dagctl.alerts import last_look
from dagctl.alerts.alert import Alert
from dagctl.alerts.work import Work
from dagctl.core.model.states import State
from dagctl.core.problems.problem import Problem
from dagctl.core.settings import Settings
from dagctl.project.destinations import Destination, destinations, routes_of
from dagctl.project.project import Project
from dagctl.queries.results import ProblemInfo
from dagctl.queries.status import Findings, unsent_id
from dagctl.store import alerts, history
from dagctl.store.database import Store
from dagctl.store.reader import Reader

_PROBLEM = msgspec.json.Decoder(ProblemInfo)
_WORK = msgspec.json.Decoder(Work)


class _News(NamedTuple):
    alert: Alert
    # What is to be remembered of the open problems. One may have grown with no alert.
    told: list[alerts.Told]

    @property
    def is_to_send(self) -> bool:
        return bool(self.alert.opened or self.alert.closed or self.alert.is_reminder)

    @property
    def is_any(self) -> bool:
        return self.is_to_send or bool(self.told)


def place_of(project: Project) -> str:
    return f"{project.folder} on {socket.gethostname()}".encode(errors="backslashreplace").decode()


def queue_alerts(project: Project) -> None:
    began = project.clock.now()
    # Most looks find no news, so the first is made without the write lock.
    with project.read() as reader:
        has_news = any(one.is_any for one in _news(project, reader).values())
        look = None if has_news else last_look.describe(project, reader, began)
    if has_news:
        _store_news(project)
    elif look:
        last_look.remember(project, look)


def _store_news(project: Project) -> None:
    store = project.store
    # Looking again under the lock keeps two ticks from storing the same news, or news in the wrong order.
    with store.write():
        for destination, news in _news(project, Reader(store, project.settings)).items():
            key = destination.key
            if news.is_to_send:
                alerts.add(store, key, destination.label, project.clock.now(), _json(news.alert))
            for told in news.told:
                alerts.set_told(store, key, told)
            for problem in news.alert.closed:
                alerts.drop_told(store, key, problem.id)


def _news(project: Project, reader: Reader) -> dict[Destination, _News]:
    findings = Findings(project, reader)
    found = {problem.id: problem for problem in findings.to_send()}
    everyone = destinations(project.settings)
    hearers = {key: _hearers(problem, everyone, project.settings) for key, problem in found.items()}
    return {one: _news_for(one, found, hearers, findings, project, reader) for one in everyone}


def _hearers(problem: Problem, everyone: list[Destination], settings: Settings) -> list[Destination]:
    # A destination that is down would hear of that only once it was no longer true.
    reachable = [one for one in everyone if problem.id != unsent_id(one.key)]
    routes = routes_of(settings, problem.kind, problem.dag, problem.concerned)
    falls_between = 0 in routes and not any(0 in one.routes for one in reachable)
    return [one for one in reachable if not falls_between and routes.intersection(one.routes)] or reachable


def _news_for(
    destination: Destination,
    found: dict[str, Problem],
    hearers: dict[str, list[Destination]],
    findings: Findings,
    project: Project,
    reader: Reader,
) -> _News:
    store, now = project.store, project.clock.now()
    told = {row.id: row for row in alerts.told(store, destination.key)}
    # Whoever has heard of a problem hears of its end, even if it no longer holds their work.
    current = {key: problem for key, problem in found.items() if key in told or destination in hearers[key]}
    repeat = timedelta(seconds=project.settings.notify_repeat)
    is_due = any(now - row.time >= repeat for key, row in told.items() if key in current)
    # Reminders do not pile up behind a destination that is down.
    is_reminder = (
        bool(repeat) and is_due and all(one.reached for one in alerts.waiting(store, destination.key))
    )
    news = _News(Alert(place_of(project), is_reminder=is_reminder, base_url=project.settings.base_url), [])
    listed: set[int] = set()
    for key, problem in current.items():
        row, info = told.get(key), findings.describe(problem)
        known = _WORK.decode(row.work) if row else Work()
        work = known.with_that_of(problem)
        listed |= work.cells | work.blocked
        is_new = row is None or _has_relapsed(problem, row.time, store)
        (news.alert.opened if is_new else news.alert.still_open).append(info)
        if row is None or is_new or is_reminder:
            news.told.append(alerts.Told(key, _json(info), now, _json(work)))
        elif work != known:
            news.told.append(msgspec.structs.replace(row, work=_json(work)))
    for key, row in told.items():
        if key not in current:
            work, info = _WORK.decode(row.work), _PROBLEM.decode(row.problem)
            if work.is_over(findings.classifier, reader):
                news.alert.closed.append(info)
            # After a rename, or once a DAG is back, another problem stands for the same cells.
            elif not (work.cells and work.cells <= listed):
                news.alert.still_open.append(_without_advice(info))
    return news


def _without_advice(problem: ProblemInfo) -> ProblemInfo:
    """The commands of a problem that is being mended would stop that work, or repeat it."""
    message = f"{problem.message.splitlines()[0]}\nThat has changed since, and its work is not yet done"
    return msgspec.structs.replace(problem, message=message, fix=None, accept=None)


def _has_relapsed(problem: Problem, told_at: datetime, store: Store) -> bool:
    """A failure that follows a success is news, even while the task's earlier failures are owed."""
    failed = [hole.cell for hole in problem.holes if hole.cell and hole.cell.state is State.FAILED]
    if problem.kind != "failed" or not any(cell.ended_at and cell.ended_at > told_at for cell in failed):
        return False
    began = history.relapse(store, failed)
    return began is not None and began > told_at


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
