from typing import Annotated, Literal, NamedTuple

from dagctl.cli import output
from dagctl.cli.options import Conf, DagArgument, DryRun, From, To, Yes, option
from dagctl.cli.render import shapes
from dagctl.cli.render.changes import starts_lines, starts_shape
from dagctl.cli.session import Session
from dagctl.core.errors import Refused
from dagctl.core.lineage.onward import started_by_runs
from dagctl.core.model.records import Run
from dagctl.core.text.commands import Command, date_range
from dagctl.core.text.naming import count, run_name, when
from dagctl.project.times import parse_range
from dagctl.queries import selecting
from dagctl.queries.changes import not_cleared
from dagctl.queries.results import RunInfo
from dagctl.scheduler.changes import backfill as backfilling
from dagctl.scheduler.changes.batches import Batches

_MOST_LISTED = 12


class _Done(NamedTuple):
    # The runs by what was done to them, and the numbers of windows that were left alone by the reason.
    changed: dict[str, list[Run]]
    left: dict[str, int]
    leaves: list[str]
    starts: dict[str, int]


def backfill(
    session: Session,
    dag: DagArgument,
    first: From = None,
    final: To = None,
    reprocess: Annotated[
        Literal["none", "failed", "completed"],
        option(
            "--reprocess", "--reprocess-behavior", help="Which windows that have a run are run again (none)."
        ),
    ] = "none",
    max_active_runs: Annotated[
        int,
        option(
            "--max-active-runs", metavar="N", min=1, max=10**9, help="At most N of its runs at once (10)."
        ),
    ] = 10,
    backwards: Annotated[bool, option("--backwards", "--run-backwards", help="Newest first.")] = False,
    conf: Conf = None,
    ignore_past: Annotated[
        bool, option("--ignore-past", help="Its first run does not wait on the past.")
    ] = False,
    mark_success: Annotated[
        bool, option("--mark-success", help="Record the range as done elsewhere.")
    ] = False,
    gaps: Annotated[bool, option("--gaps", help="Fill exactly what `holes` finds missing.")] = False,
    cancel: Annotated[bool, option("--cancel", help="Cancel the unfinished backfill runs.")] = False,
    yes: Yes = False,
    dry_run: DryRun = False,
) -> None:
    """Create the runs of a range of logical dates.

    Examples:
      dagctl backfill nightly_orders --from 2026-03-01 --to 2026-03-08 --tick
      dagctl backfill nightly_orders --cancel
    """
    values = selecting.parse_conf(conf)

    def create(batches: Batches) -> _Done:
        with batches.planning() as ledger:
            target = session.project.dag(ledger.reader, dag)
        start, end = parse_range(first, final, target.graph.zone, session.project.clock.now())
        if cancel:
            deleted, failed = backfilling.cancel(batches, target, start, end)
            return _Done({"deleted": deleted, "failed": failed}, {}, [], {})
        if start is None or end is None:
            raise Refused("A backfill needs both --from and --to.")
        request = backfilling.Request(
            target, start, end, reprocess, max_active_runs, backwards, values, ignore_past, mark_success, gaps
        )
        result = backfilling.backfill(batches, request)
        with batches.planning() as ledger:
            runs = 0 if mark_success else len(result.created) + len(result.repeated)
            starts = started_by_runs(ledger.view.dags[dag], runs, ledger.view) if runs else {}
        changed = {"created": result.created, "repeated": result.repeated}
        return _Done(changed, result.left, not_cleared(result.spared), starts)

    def report(result: _Done, made: bool) -> None:
        changed, left, leaves, starts = result
        if session.flags.json:
            runs = [
                shapes.run(RunInfo.of(run)) | {"action": action}
                for action, group in changed.items()
                for run in group
            ]
            output.document(
                {"dry_run": not made, "dag_id": dag, "runs": runs, "left_alone": left, "leaves": leaves}
                | starts_shape(starts)
            )
            return
        for action, group in changed.items():
            if group:
                _list(action, group, made, " as done elsewhere" if mark_success and not cancel else "")
        for reason, number in left.items():
            output.say(f"Left alone: {count(number, 'window')} ({reason}).")
        output.say_lines([*starts_lines(starts), *leaves])
        if not any(changed.values()):
            output.say(f"Nothing to do: {_why_nothing(cancel=cancel, left_alone=bool(left))}.")
        elif made and not cancel and any(runs[0].dag.paused for runs in changed.values() if runs):
            output.warn(f"{dag} is paused, so these runs wait until it is unpaused.")
        if cancel and (failed := changed["failed"]):
            dates = date_range(failed[0].date, failed[-1].date)
            output.warn(
                "A run that has begun, or whose window the schedule has passed, is failed, not deleted. "
                "To run them after all:",
                session.project.shell(Command("clear", (dag,), (*dates, "--only-failed"))),
            )
        elif mark_success and not cancel and (marked := [*changed["created"], *changed["repeated"]]):
            _warn_of_catchup(session, min(marked, key=lambda run: run.date))

    session.change(create, report, dry_run=dry_run, yes=yes)


def _why_nothing(*, cancel: bool, left_alone: bool) -> str:
    if cancel:
        return "no backfill run is unfinished"
    return "no window needs a run" if left_alone else "no window that has closed begins in that range"


def _warn_of_catchup(session: Session, first: Run) -> None:
    with session.project.read() as reader:
        window = backfilling.first_owed_before(reader, first, session.project.clock.now())
    if window:
        dates = date_range(window.start, first.date)
        output.warn(
            f"{first.dag.dag_id} has catchup on, so the next tick runs the windows before these, "
            f"from {when(window.start, first.dag)}. If they are done too:",
            session.project.shell(Command("backfill", (first.dag.dag_id,), (*dates, "--mark-success"))),
        )


def _list(action: str, runs: list[Run], made: bool, how: str) -> None:
    names = [run_name(run) for run in runs]
    if made and len(names) > _MOST_LISTED:
        names = [*names[:2], "...", names[-1]]
    output.say(
        f"{count(len(runs), 'run')} {action if made else f'would be {action}'}{how}:",
        *(f"\n  {name}" for name in names),
    )
