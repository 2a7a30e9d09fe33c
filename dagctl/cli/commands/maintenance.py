import time
from typing import Annotated, Literal

from dagctl.cli import output
from dagctl.cli.options import DryRun, argument, option
from dagctl.cli.session import Session
from dagctl.core.errors import Refused
from dagctl.core.text.naming import some
from dagctl.project.project import Project
from dagctl.scheduler.creation import resume_schedule
from dagctl.store import history, revisions
from dagctl.store.ledger import Ledger

_GLANCE_SECONDS = 0.2


def maintenance(
    session: Session,
    switch: Annotated[Literal["on", "off"], argument("on|off", "Whether ticks hold back.")],
    wait: Annotated[bool, option("--wait", help="With on: return once no try is running.")] = False,
    dry_run: DryRun = False,
) -> None:
    """Have ticks start nothing, as during a deploy or an upgrade.

    No DAG is paused or unpaused. If it stays on for an hour, that is a problem.

    Examples:
      dagctl maintenance on --wait
      dagctl maintenance off --tick
    """
    project, is_on = session.project, switch == "on"
    if wait and not is_on:
        raise Refused("--wait waits for running tries, so it goes with `maintenance on`.")
    with session.writing(dry_run=dry_run) as store:
        ledger = Ledger(store, project.settings, now := project.clock.now())
        began = ledger.view.maintenance_since
        if changed := is_on != bool(began):
            for dag in ledger.view.dags.values() if began else ():
                resume_schedule(ledger, dag, began, "maintenance")
            store.set_meta("maintenance", now.isoformat() if is_on else None)
            history.record_change(store, now, f"maintenance {switch}")
            revisions.revise_all(store)
    if wait and not dry_run and (busy := _busy_dags(project)):
        output.note(f"Waiting for the tries of {some(busy)}.")
        while _busy_dags(project):
            time.sleep(_GLANCE_SECONDS)
    if session.flags.json:
        output.document({"dry_run": dry_run, "maintenance": is_on, "changed": changed})
    else:
        output.say(
            f"Maintenance {'was already' if not changed else 'would be' if dry_run else 'is now'} {switch}."
        )
    if not dry_run:
        session.tick_if_asked()


def _busy_dags(project: Project) -> list[str]:
    """A try that has not begun will be refused its start."""
    with project.read() as reader:
        begun = (one for one in reader.view.handoffs.values() if one.phase != "sent")
        return sorted({one.dag_id for one in begun if not project.has_died(one)})
