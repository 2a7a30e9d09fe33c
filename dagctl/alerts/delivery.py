"""Sends one alert to one recipient. Only a process that sends imports Apprise."""

import copy
import os
import signal
import subprocess
import zlib
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import quote

from dagctl.alerts.alert import Alert, as_code_block, headline
from dagctl.project.destinations import Destination, mask_url

_LONGEST_TEXT = 20_000
# Escaping makes a text longer, and some services count the title too.
_SHARE_OF_LIMIT = 0.8
# Apprise gives these plain text as it is, and they draw it as Markdown. That would take the `__` out of
# the run ids in a fix, and let an error hide a link behind other words.
_DRAW_TEXT_AS_MARKDOWN = ("Discord", "Guilded", "Mattermost")
_HAVE_INCIDENTS = ("Pager Duty", "Opsgenie")
# PagerDuty takes 255 characters as a key, and 1,024 as a summary.
_LONGEST_KEY, _LONGEST_SUMMARY = 240, 1000


class Recipient(NamedTuple):
    """One of those whom a destination stands for. Each takes or refuses an alert by itself."""

    destination: Destination
    # This is Apprise's object for a URL, narrowed to the one recipient.
    service: Any = None


def recipients(destination: Destination) -> list[Recipient]:
    if destination.is_command:
        return [Recipient(destination)]
    import apprise

    services = apprise.Apprise(destination.target)
    return [Recipient(destination, one) for service in services for one in _narrowed(service)] or [
        Recipient(destination)
    ]


def _narrowed(service: Any) -> list[Any]:
    """Apprise calls a send failed if one target refuses it, though the others have it."""
    name = "channels" if hasattr(service, "channels") else "targets"
    targets = getattr(service, name, None)
    if not isinstance(targets, list) or len(targets) < 2 or service.service_name in _HAVE_INCIDENTS:
        return [service]
    copies = [copy.copy(service) for _ in targets]
    for one, target in zip(copies, targets, strict=True):
        setattr(one, name, [target])
    for one in copies[1:] if hasattr(service, "bcc") else ():
        one.cc, one.bcc = set(), set()
    return copies


def deliver(alert: Alert, recipient: Recipient, folder: str, seconds: float) -> str | None:
    """Returns why it failed, or None if it was sent."""
    target, service = recipient.destination.target, recipient.service
    if recipient.destination.is_command:
        return _run_command(alert, target, folder, seconds)
    if service is None:
        return "Apprise does not accept this URL. Check it against Apprise's list of services"
    try:
        if service.service_name in _HAVE_INCIDENTS:
            error = _send_incidents(alert, service, folder, seconds)
        else:
            error = _send_text(alert, service, seconds)
    except Exception as unexpected:
        # Its message could hold the URL.
        error = f"sending raised {type(unexpected).__name__}"
    return error and mask_url(error, target)


def _send_text(alert: Alert, service: Any, seconds: float) -> str | None:
    import apprise

    body = alert.body(int(min(_LONGEST_TEXT, service.body_maxlen) * _SHARE_OF_LIMIT))
    is_text = service.resolve_format(apprise.NotifyFormat.TEXT) == apprise.NotifyFormat.TEXT
    if is_text and service.service_name in _DRAW_TEXT_AS_MARKDOWN:
        body = as_code_block(body)
    is_bad = alert.is_reminder or len(alert.opened) > len(alert.came_and_went)
    return _notify(service, alert.title, body, seconds, is_bad=is_bad)


def _send_incidents(alert: Alert, service: Any, folder: str, seconds: float) -> str | None:
    """Each problem is one incident. The service knows it by its key, so sending it again does no harm."""
    # Two projects may have problems with the same id.
    project = f"{zlib.crc32(os.fsencode(folder)):08x}"
    opened = [*alert.opened, *(alert.still_open if alert.is_reminder else ())]
    closed = alert.opened if alert.is_sample else alert.closed
    for problem, is_open in [*((one, True) for one in opened), *((one, False) for one in closed)]:
        key = f"{problem.id[:_LONGEST_KEY]}@{project}"
        if service.service_name == "Opsgenie":
            service.alias, service.action, service.batch_size = key, "new", service.default_batch_size
        else:
            service.dedup, service.action = key, "trigger" if is_open else "resolve"
        if service.service_name == "Opsgenie" and not is_open:
            error = _close_in_opsgenie(service, key, seconds)
        else:
            body = Alert(alert.place, [problem], base_url=alert.base_url).body(_LONGEST_SUMMARY)
            title = headline(problem) if service.service_name == "Opsgenie" else ""
            error = _notify(service, title, body, seconds, is_bad=is_open)
        if error:
            return error
    return None


def _close_in_opsgenie(service: Any, alias: str, seconds: float) -> str | None:
    """Apprise closes only what it remembers having opened, and it remembers nothing here."""
    import requests
    from apprise.plugins.opsgenie import OPSGENIE_API_LOOKUP

    answer = requests.post(
        f"{OPSGENIE_API_LOOKUP[service.region_name]}/{quote(alias, safe='')}/close?identifierType=alias",
        json={"source": "dagctl"},
        headers={"Authorization": f"GenieKey {service.apikey}"},
        timeout=seconds,
    )
    return None if answer.ok else f"Opsgenie answered {answer.status_code}"


def _notify(service: Any, title: str, body: str, seconds: float, *, is_bad: bool) -> str | None:
    import apprise

    result = apprise.Apprise([service]).notify(
        title=title,
        body=body,
        body_format=apprise.NotifyFormat.TEXT,
        notify_type=apprise.NotifyType.FAILURE if is_bad else apprise.NotifyType.SUCCESS,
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
