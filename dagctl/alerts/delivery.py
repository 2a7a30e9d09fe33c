"""Sends one alert to one destination. Only a process that sends imports Apprise."""

import os
import signal
import subprocess
from contextlib import suppress

from dagctl.alerts.alert import Alert, as_code_block
from dagctl.project.destinations import Destination, mask_url

_LONGEST_TEXT = 20_000
# Escaping makes a text longer, and some services count the title too.
_SHARE_OF_LIMIT = 0.8
# Apprise gives these plain text as it is, and they draw it as Markdown. That would take the `__` out of
# the run ids in a fix, and let an error hide a link behind other words.
_DRAW_TEXT_AS_MARKDOWN = ("Discord", "Guilded", "Mattermost")


def deliver(alert: Alert, destination: Destination, folder: str, seconds: float) -> str | None:
    """Returns why it failed, or None if it was sent."""
    if destination.is_command:
        return _run_command(alert, destination.target, folder, seconds)
    error = _notify(alert, destination.target, seconds)
    return error and mask_url(error, destination.target)


def _notify(alert: Alert, url: str, seconds: float) -> str | None:
    import apprise

    services = apprise.Apprise()
    if not services.add(url):
        return "Apprise does not accept this URL. Check it against Apprise's list of services"
    most = min(_LONGEST_TEXT, *(service.body_maxlen for service in services))
    body = alert.body(int(most * _SHARE_OF_LIMIT))
    if any(
        service.service_name in _DRAW_TEXT_AS_MARKDOWN
        and service.resolve_format(apprise.NotifyFormat.TEXT) == apprise.NotifyFormat.TEXT
        for service in services
    ):
        body = as_code_block(body)
    only_good_news = not alert.opened and not alert.is_reminder
    result = services.notify(
        title=alert.title,
        body=body,
        body_format=apprise.NotifyFormat.TEXT,
        notify_type=apprise.NotifyType.SUCCESS if only_good_news else apprise.NotifyType.FAILURE,
        timeout=seconds,
    )
    if result:
        return None
    reasons = [entry.message for entry in result.logs() if entry.level in ("WARNING", "ERROR")]
    return reasons[0].rstrip(".") if reasons else "it was refused, or there was no answer"


def _run_command(alert: Alert, command: str, folder: str, seconds: float) -> str | None:
    with subprocess.Popen(
        command,
        shell=True,
        cwd=folder,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
        start_new_session=True,
    ) as process:
        try:
            _, errors = process.communicate(alert.document(_LONGEST_TEXT) + "\n", seconds)
        except subprocess.TimeoutExpired:
            # It may have ended well, and left a child that holds its stderr.
            if process.poll() == 0:
                return None
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            return f"it did not end within callback_timeout, {seconds:g} s"
    if process.returncode == 0:
        return None
    last_line = errors.strip().rpartition("\n")[2]
    for word in command.split():
        last_line = mask_url(last_line, word.strip("'\""))
    return f"it exited with {process.returncode}" + (f": {last_line[:200]}" if last_line else "")
