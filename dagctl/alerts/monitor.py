"""What a tick does for alerts: it looks for news, starts the senders, and fetches `ping_url`."""

import os
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from dagctl.alerts import last_look
from dagctl.core.errors import Refused
from dagctl.core.text.commands import Command
from dagctl.project.config import read_settings
from dagctl.project.destinations import Destination, destinations, mask_url
from dagctl.project.project import Project
from dagctl.store import alerts

# A long tick looks for news this often. Problems that arise in between go out in one message.
_LOOK_SECONDS = 30
# A tick that has done its work waits this long for its sends, which then go on without it.
_WAIT_SECONDS = 10
_SETTINGS = ("notify", "notify_command", "routes")


def look_for_news(project: Project) -> None:
    """An idle tick is spared both the search and its imports."""
    if not last_look.still_holds(project):
        from dagctl.alerts.outbox import queue_alerts

        queue_alerts(project)


class AlertMonitor:
    def __init__(self, project: Project, warn: Callable[[str, Command | None], None]) -> None:
        self._project, self._warn = project, warn
        self._senders: dict[Destination, subprocess.Popen[bytes]] = {}
        self._ping: threading.Thread | None = None
        self._ping_error: str | None = None
        self._next_look = time.monotonic() + _LOOK_SECONDS

    def after_loop(self, *, is_working: bool) -> None:
        if time.monotonic() >= self._next_look:
            self._look(is_working)
            self._next_look = time.monotonic() + _LOOK_SECONDS

    def finish(self, *, is_working: bool) -> None:
        deadline = time.monotonic() + _WAIT_SECONDS
        self._look(is_working)
        for process in self._senders.values():
            with suppress(subprocess.TimeoutExpired):
                process.wait(max(deadline - time.monotonic(), 0))
        if self._ping:
            self._ping.join(max(deadline - time.monotonic(), 0))
        self._report_ping()
        for destination in self._senders:
            if (waiting := self._waiting(destination)) and (error := waiting[0].error):
                message = f"An alert could not be sent to {destination.label}: {error}. Ticks try again."
                self._warn(message, Command("alerts test"))

    def _look(self, is_working: bool) -> None:
        project = self._project
        self._report_ping()
        # A long tick must not go on telling a destination that has since been taken out.
        with suppress(Refused):
            present = read_settings(project.folder, {})
            project.change_settings(**{name: getattr(present, name) for name in _SETTINGS})
        # A store that someone has left on a simulated clock runs nothing, however many ticks come.
        is_working = is_working and not project.follows_clock_unasked
        if is_working and project.settings.ping_url and not (self._ping and self._ping.is_alive()):
            self._ping = threading.Thread(target=self._fetch, args=[project.settings.ping_url], daemon=True)
            self._ping.start()
        if targets := destinations(project.settings):
            look_for_news(project)
        for destination in targets:
            last = self._senders.get(destination)
            is_due = any(one.retry_at <= project.clock.now() for one in self._waiting(destination))
            if is_due and (last is None or last.poll() is not None):
                from dagctl.alerts import sender

                order = sender.Order(
                    destination,
                    os.fsencode(project.home),
                    os.fsencode(project.folder),
                    project.settings.callback_timeout,
                    project.clock.offset.total_seconds(),
                )
                self._senders[destination] = sender.start(order)

    def _waiting(self, destination: Destination) -> list[alerts.StoredAlert]:
        with self._project.store.read():
            return alerts.waiting(self._project.store, destination.key)

    def _fetch(self, url: str) -> None:
        import requests

        try:
            requests.get(url, timeout=_WAIT_SECONDS / 2).raise_for_status()
        except (OSError, ValueError) as error:
            self._ping_error = mask_url(str(error), url)

    def _report_ping(self) -> None:
        if error := self._ping_error:
            self._ping_error = None
            self._warn(f"ping_url could not be fetched: {error}.", None)
