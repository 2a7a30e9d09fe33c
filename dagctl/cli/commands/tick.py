from datetime import UTC, datetime
from typing import Annotated

import msgspec

from dagctl.cli import completion
from dagctl.cli.options import argument, option
from dagctl.cli.session import Session
from dagctl.cli.ticking import tick_and_report
from dagctl.core.text.naming import when
from dagctl.errors import Refused
from dagctl.project.project import Project
from dagctl.project.times import parse_time
from dagctl.scheduler.tick import Options


def tick(
    session: Session,
    dag_ids: Annotated[
        list[str] | None, argument("[DAG...]", "Only these DAGs.", autocompletion=completion.dag_ids)
    ] = None,
    loops: Annotated[
        int | None, option("--loops", metavar="N", min=1, help="Start nothing after N loops.")
    ] = None,
    wait: Annotated[
        bool, option("--wait", help="Also stay for retries, sensors and other ticks' tries.")
    ] = False,
    until: Annotated[
        str | None, option("--until", metavar="TIME", help="Jump the --now clock up to here.")
    ] = None,
    forever: Annotated[bool, option("--forever", help="Stay up until a signal comes.")] = False,
    workers: Annotated[
        int | None, option("--workers", metavar="N", min=1, help="At most N tries at once.")
    ] = None,
    quiet: Annotated[bool, option("--quiet", "-q", help="Print only trouble.")] = False,
    check: Annotated[
        bool, option("--check", help="Exit 1 if a cell or a run failed, or a file did not load.")
    ] = False,
) -> int:
    """Create the runs that are due, and run what can run.

    It ends when nothing more can start and the tries that it started have ended. Ticks may overlap.

    Examples:
      dagctl tick --quiet
      dagctl tick --now "2026-11-10 01:00" --until "2026-11-10 04:00"
    """
    project = session.project
    if workers:
        project.settings = msgspec.structs.replace(project.settings, workers=workers)
    end = None if until is None else parse_time(until)
    if end and forever:
        raise Refused("--until and --forever cannot be combined. Give one.")
    if end:
        _require_reachable(project, end)
    options = Options(dag_ids or (), loops, wait, end, forever)
    return tick_and_report(project, options, as_json=session.flags.json, quiet=quiet, check=check)


def _require_reachable(project: Project, end: datetime) -> None:
    if project.existing_store():
        project.writable_store()
    now = project.clock.now()
    if not project.simulated and end > datetime.now(UTC):
        raise Refused(
            "--until jumps the clock, which the real one cannot do. Give --now and a new --home to simulate."
        )
    if (now - end).total_seconds() > 60:
        raise Refused(f"--until {when(end)} is earlier than the clock, which shows {when(now)} UTC.")
