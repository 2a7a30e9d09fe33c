from typing import Annotated

from dagctl.cli import output
from dagctl.cli.options import (
    DryRun,
    From,
    MaybeDags,
    MaybeTask,
    Owners,
    Tags,
    To,
    Yes,
    option,
)
from dagctl.cli.render import changes as render_changes
from dagctl.cli.render import holes as render
from dagctl.cli.session import Session
from dagctl.core.text.naming import count
from dagctl.errors import Refused
from dagctl.queries import holes as query
from dagctl.queries.changes import Move, left_alone, moves_of
from dagctl.scheduler.batches import Batches


def holes(
    session: Session,
    dag: MaybeDags = None,
    task: MaybeTask = None,
    first: From = None,
    final: To = None,
    check: Annotated[bool, option("--check", help="Exit 1 if there is any.")] = False,
    repair: Annotated[bool, option("--repair", help="Clear and fill in all that must be redone.")] = False,
    accept: Annotated[bool, option("--accept", help="Record that you will live with them.")] = False,
    note: Annotated[str | None, option("--note", metavar="TEXT", help="With --accept: why.")] = None,
    tags: Tags = None,
    owners: Owners = None,
    yes: Yes = False,
    dry_run: DryRun = False,
) -> int:
    """Find work that was left out, or built on something that has been redone since.

    It follows sensors, triggers and assets into other DAGs, and prints the repair. Tick after that.

    Examples:
      dagctl holes --from 2026-11-01 --check
      dagctl holes --repair --tick
      dagctl holes billing send_invoice --accept --note "sent a credit note"
    """
    if repair + accept + check > 1:
        raise Refused("Give only one of --check, --repair and --accept.")
    if note is not None and not accept:
        raise Refused("--note says why holes are accepted. Add --accept, or leave it out.")
    selector = query.Selector(session.choose(dag, tags, owners, strict=check), task, first, final)
    if repair:
        _repair(session, selector, dry_run=dry_run, yes=yes)
        return 0
    if accept:
        _accept(session, selector, note, dry_run=dry_run, yes=yes)
        return 0
    with session.reading() as reader:
        found = query.holes(session.project, reader, selector)
    if session.flags.json:
        output.document(render.document(found))
    else:
        accepting = session.project.shell(selector.command("--accept"))
        output.say_lines(render.lines(found, in_range=bool(first or final), accept=accepting))
    return int(check and bool(found.holes))


def _repair(session: Session, selector: query.Selector, *, dry_run: bool, yes: bool) -> None:
    from dagctl.scheduler import repairing

    def action(batches: Batches) -> tuple[list[query.HoleInfo], list[Move], list[str]]:
        with batches.batch() as ledger:
            found = query.open_holes(session.project, ledger.reader, selector)
            described = list(map(query.describe, found))
            reruns = query.reruns_to_follow(session.project, ledger.reader, selector, found)
            redo = repairing.repair(ledger, found, reruns)
            renames = dict.fromkeys(session.project.shell(hole.rename) for hole in found if hole.rename)
            gone = [
                f"No repair runs a task that has left its file. If it was renamed: {one}" for one in renames
            ]
            return described, moves_of(ledger.changes), left_alone(redo) + gone

    def report(result: tuple[list[query.HoleInfo], list[Move], list[str]], made: bool) -> None:
        found, moves, leaves = result
        if session.flags.json:
            shapes = list(map(render.shape, found))
            output.document(render_changes.document(moves, made=made) | {"holes": shapes, "leaves": leaves})
        elif found:
            output.say_lines([*render_changes.lines(moves, "clear", made=made), *leaves])
        else:
            output.say("No holes, so there is nothing to repair.")

    session.change(action, report, dry_run=dry_run, yes=yes)


def _accept(
    session: Session, selector: query.Selector, note: str | None, *, dry_run: bool, yes: bool
) -> None:
    from dagctl.scheduler import repairing

    def action(batches: Batches) -> list[query.HoleInfo]:
        with batches.batch() as ledger:
            found = query.open_holes(session.project, ledger.reader, selector)
            described = list(map(query.describe, found))
            repairing.accept(ledger, found, note)
        batches.cells_changed += len(found)
        return described

    def report(found: list[query.HoleInfo], made: bool) -> None:
        if session.flags.json:
            output.document({"dry_run": not made, "holes": list(map(render.shape, found))})
            return
        output.say_lines(render.tables(found))
        did = "Accepted" if made else "Would accept"
        output.say(
            f"{did} {count(len(found), 'hole')}." if found else "No holes, so there is nothing to accept."
        )

    session.change(action, report, dry_run=dry_run, yes=yes)
