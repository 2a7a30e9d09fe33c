"""Remembers a look for problems that found no news, so that an idle tick need not repeat it."""

import hashlib
from datetime import datetime, timedelta

import msgspec

from dagctl.core.rules.lateness import dues
from dagctl.project.destinations import destinations
from dagctl.project.project import Project
from dagctl.store import alerts
from dagctl.store.reader import Reader
from dagctl.system.disk import space_if_low

# This bounds the delay of what only time changes and `describe` does not foresee, such as a failed
# callback that becomes a day old.
_HOLDS_AT_MOST = timedelta(minutes=15)


class Look(msgspec.Struct, frozen=True):
    # This is a digest of the settings, of what the store held, and of whether its disk had room.
    state: str
    time: datetime
    # Time alone could bring news from this moment on.
    until: datetime


def still_holds(project: Project) -> bool:
    with project.store.read():
        if (text := project.store.meta(alerts.LAST_LOOK)) is None:
            return False
        look = msgspec.json.decode(text, type=Look)
        return look.time <= project.clock.now() < look.until and look.state == _state(project)


def describe(project: Project, reader: Reader, began: datetime) -> Look | None:
    """Returns None while a try is out, since that can turn slow or die with no change to the store."""
    view = reader.view
    if view.handoffs:
        return None
    times = [began + _HOLDS_AT_MOST]
    # A tick for other DAGs must notice when a window has been left lying.
    waits = timedelta(), timedelta(seconds=project.settings.tick_grace)
    times += [dag.next_due + wait for dag in view.dags.values() if dag.next_due for wait in waits]
    times += [due.time for dag in view.dags.values() if not dag.fault for due in dues(dag, view, began)]
    repeat = timedelta(seconds=project.settings.notify_repeat)
    for destination in destinations(project.settings):
        times += [told.time + repeat for told in alerts.told(reader.store, destination.key)]
    return Look(_state(project), began, min(time for time in times if time > began))


def remember(project: Project, look: Look) -> None:
    with project.store.write(durable=False):
        project.store.set_meta(alerts.LAST_LOOK, msgspec.json.encode(look).decode())


def _state(project: Project) -> str:
    has_room = space_if_low(project.home) is None
    text = ascii((project.settings, has_room, alerts.signs_of_change(project.store)))
    return hashlib.sha256(text.encode()).hexdigest()
