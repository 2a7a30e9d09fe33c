from concurrent.futures import ThreadPoolExecutor

import msgspec

from dagctl.alerts.alert import Alert
from dagctl.alerts.delivery import deliver, recipients
from dagctl.alerts.outbox import place_of
from dagctl.cli import output
from dagctl.cli.app import add_command, new_app
from dagctl.cli.options import DryRun, Last
from dagctl.cli.render import alerts as render
from dagctl.cli.session import Session
from dagctl.core.errors import Refused
from dagctl.core.text.naming import count
from dagctl.project.destinations import Destination, describe_route, destinations
from dagctl.queries.results import ProblemInfo
from dagctl.store import alerts as stored

_LISTED_BY_DEFAULT = 20


def _describe() -> None:
    """List the alerts, send a sample, or drop those that wait.

    Example:
      dagctl alerts test
    """


def list_alerts(session: Session, last: Last = None) -> None:
    """List the alerts that were sent, are waiting, have failed so far, or were dropped.

    Example:
      dagctl alerts list --last 5
    """
    with session.reading() as reader:
        rows = stored.newest(reader.store, last or (None if session.flags.json else _LISTED_BY_DEFAULT))
    listed = [
        render.Listed(
            row.time,
            row.label,
            "sent" if row.sent_at else "dropped" if row.dropped_by else "failed" if row.error else "waiting",
            row.attempts,
            row.error,
            row.sent_at,
            msgspec.json.decode(row.alert, type=Alert),
        )
        for row in rows
    ]
    session.show(listed, render.list_document, render.list_lines)


def send_sample(session: Session) -> int:
    """Send a sample alert to every destination. It exits 1 if one fails.

    Example:
      dagctl alerts test
    """
    project = session.project
    if not (targets := destinations(project.settings)):
        raise Refused(
            "Alerts have no destination. Set notify or notify_command in dagctl.toml, such as: "
            'notify = ["json://localhost:8000/hook"]'
        )
    message = "This is a sample from `dagctl alerts test`. Nothing is wrong"
    sample = ProblemInfo("sample", "alert", None, project.clock.now(), message, None, None, None)
    alert = Alert(place_of(project), opened=[sample], is_sample=True, base_url=project.settings.base_url)

    def send(destination: Destination) -> str | None:
        seconds = project.settings.callback_timeout
        errors = [deliver(alert, one, str(project.folder), seconds) for one in recipients(destination)]
        return next(filter(None, errors), None)

    if project.settings.routes:
        with session.reading(mention_due_work=False) as reader:
            session.warn_of_idle_routes(reader.view.dags.values())
    with ThreadPoolExecutor() as pool:
        results = [
            render.Tested(
                one.label, {number: describe_route(project.settings, number) for number in one.routes}, error
            )
            for one, error in zip(targets, pool.map(send, targets), strict=True)
        ]
    session.show(results, render.test_document, render.test_lines)
    return int(any(one.error for one in results))


def drop(session: Session, dry_run: DryRun = False) -> None:
    """Give up the alerts that are waiting.

    Example:
      dagctl alerts drop
    """
    with session.writing(dry_run=dry_run) as store:
        number = stored.drop_unsent(store)
    if session.flags.json:
        output.document({"dry_run": dry_run, "dropped": number})
    else:
        output.say(f"{'Would drop' if dry_run else 'Dropped'} {count(number, 'alert')}.")


alerts = new_app(_describe)
add_command(alerts, "list", list_alerts)
add_command(alerts, "test", send_sample)
add_command(alerts, "drop", drop)
