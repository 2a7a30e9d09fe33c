from datetime import UTC, datetime
from typing import Annotated

from dagctl.cli import output
from dagctl.cli.options import DagPatterns, Owners, Tags, option
from dagctl.cli.session import Session
from dagctl.cli.ticking import tick_and_report
from dagctl.core.errors import Refused
from dagctl.core.text.naming import when
from dagctl.project.project import Project
from dagctl.project.times import parse_time
from dagctl.scheduler.tick import Options


def tick(
    session: Session,
    dag_ids: DagPatterns = None,
    tags: Tags = None,
    owners: Owners = None,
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
    dry_run: Annotated[
        bool, option("--dry-run", help="List the runs that it would create, and the first cells.")
    ] = False,
) -> int:
    """Create the runs that are due, and run what can run.

    It ends when nothing more can start and the tries that it started have ended. Ticks may overlap.

    Examples:
      dagctl tick --quiet
      dagctl tick --dry-run
      dagctl tick --now "2026-11-10 01:00" --until "2026-11-10 04:00"
    """
    project = session.project
    if workers:
        # The flag also beats what the store remembers.
        project.existing_store()
        project.change_settings(workers=workers)
    end = None if until is None else parse_time(until)
    if end and forever:
        raise Refused("--until and --forever cannot be combined. Give one.")
    options = Options(dag_ids or (), loops, wait, end, forever, tags=tags or (), owners=owners or ())
    if dry_run:
        if end or forever or wait or session.flags.tick:
            raise Refused(
                "--dry-run shows how one tick would begin. Leave out --until, --forever, --wait and --tick."
            )
        return _preview(session, options, check=check)
    if end:
        _require_reachable(project, end)
    return tick_and_report(project, options, as_json=session.flags.json, quiet=quiet, check=check)


def _preview(session: Session, options: Options, *, check: bool) -> int:
    from dagctl.cli.render import tick_preview as render
    from dagctl.queries.tick_preview import preview_tick

    preview = preview_tick(session.project, options.chosen)
    for error in dict.fromkeys(preview.load_errors.values()):
        output.error(error)
    for warning in preview.warnings:
        output.warn(warning.message, warning.fix)
    session.show(preview, render.document, render.lines)
    return int(check and bool(preview.load_errors or preview.had_faults))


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
