from collections import Counter
from functools import partial
from typing import Annotated, NamedTuple

from msgspec import to_builtins

from dagctl.cli import output
from dagctl.cli.options import DryRun, From, MaybeDags, MaybeTask, Owners, Tags, To, Yes, option
from dagctl.cli.render import changes as render_changes
from dagctl.cli.render import holes as render
from dagctl.cli.session import Session
from dagctl.core.errors import Refused
from dagctl.core.text.naming import count
from dagctl.queries import holes as query
from dagctl.queries.changes import Move, left_alone, moves_of, started_by
from dagctl.scheduler.changes.batches import Batches


def holes(
    session: Session,
    dag: MaybeDags = None,
    task: MaybeTask = None,
    first: From = None,
    final: To = None,
    problem: Annotated[
        str | None, option("--problem", metavar="ID", help="Only those of one problem in `status`.")
    ] = None,
    with_settled: Annotated[bool, option("--all", help="Also list what is settled, and by whom.")] = False,
    check: Annotated[bool, option("--check", help="Exit 1 if there is any.")] = False,
    repair: Annotated[bool, option("--repair", help="Clear and fill in all that must be redone.")] = False,
    accept: Annotated[bool, option("--accept", help="Record that you will live with them.")] = False,
    note: Annotated[
        str | None, option("--note", metavar="TEXT", help="With --accept or --repair: why.")
    ] = None,
    tags: Tags = None,
    owners: Owners = None,
    yes: Yes = False,
    dry_run: DryRun = False,
) -> int:
    """Find work that failed, was left out, or was built on something that has been redone since.

    It follows sensors, triggers, assets and XComs into other DAGs, and prints the repair. Tick after that.

    Examples:
      dagctl holes --from 2026-11-01 --check
      dagctl holes --repair --tick
      dagctl holes billing send_invoice --accept --note "sent a credit note"
    """
    session.flags.check = repair and check and session.flags.tick
    if repair + accept + (check and not session.flags.check) > 1:
        raise Refused(
            "Give only one of --check, --repair and --accept. With --tick, --check judges a --repair."
        )
    if note is not None and not (accept or repair):
        raise Refused(
            "--note says why holes are accepted or repaired. Add --accept or --repair, or leave it out."
        )
    if with_settled and (repair or accept):
        raise Refused("--all only lists. Leave it out: what is settled is neither repaired nor accepted.")
    selector = query.Selector(session.choose(dag, tags, owners, strict=check), task, first, final, problem)
    if repair:
        _repair(session, selector, dry_run=dry_run, yes=yes)
        return 0
    if accept:
        _accept(session, selector, note, dry_run=dry_run, yes=yes)
        return 0
    with session.reading() as reader:
        found = query.holes(session.project, reader, selector, with_settled=with_settled)
    session.show(found, render.document, partial(render.lines, in_range=bool(first or final)))
    return int(check and bool(found.holes))


class _Repaired(NamedTuple):
    holes: list[query.HoleInfo]
    moves: list[Move]
    # These are sentences about what else it does, or leaves.
    leaves: list[str]
    choices: list[query.ChoiceInfo]
    starts: dict[str, int]


def _repair(session: Session, selector: query.Selector, *, dry_run: bool, yes: bool) -> None:
    from dagctl.scheduler.changes import repairing

    project = session.project

    def action(batches: Batches) -> _Repaired:
        with batches.batch() as ledger:
            found = query.chosen_holes(project, ledger.reader, selector)
            described = [query.describe(hole, ledger.view) for hole in found]
            # This makes a terminal ask first, as it does for several cells.
            batches.cells_changed += sum(bool(hole.update) for hole in found)
            choices = query.choices(project, found, ledger.view)
            plan = repairing.repair(
                ledger, found, query.reruns_to_follow(project, ledger.reader, selector, found)
            )
            missed = Counter(hole.dag.dag_id for hole in found if hole.update and not hole.dag.gone)
            given = [f"{dag_id} gets {count(number, 'missed update')}." for dag_id, number in missed.items()]
            leaves = [*given, *left_alone(plan)]
            return _Repaired(described, moves_of(ledger.changes), leaves, choices, started_by(plan, ledger))

    def report(done: _Repaired, made: bool) -> None:
        if session.flags.json:
            more = {
                "holes": list(map(render.shape, done.holes)),
                "leaves": done.leaves,
                "choices": to_builtins(done.choices),
            }
            output.document(
                render_changes.document(done.moves, made=made)
                | more
                | render_changes.starts_shape(done.starts)
            )
        elif done.holes:
            output.say_lines(render_changes.lines(done.moves, "clear", made=made) if done.moves else [])
            output.say_lines(
                [*render_changes.starts_lines(done.starts), *done.leaves, *render.choice_lines(done.choices)]
            )
        else:
            output.say("No holes, so there is nothing to repair.")

    session.change(action, report, dry_run=dry_run, yes=yes)


def _accept(
    session: Session, selector: query.Selector, note: str | None, *, dry_run: bool, yes: bool
) -> None:
    from dagctl.scheduler.changes import repairing

    def action(batches: Batches) -> tuple[list[query.HoleInfo], list[str]]:
        with batches.batch() as ledger:
            found = query.chosen_holes(session.project, ledger.reader, selector)
            described = [query.describe(hole, ledger.view) for hole in found]
            repairing.accept(ledger, found, note)
            leaves = query.still_held(session.project, ledger.view, found)
        batches.cells_changed += len(found)
        return described, leaves

    def report(result: tuple[list[query.HoleInfo], list[str]], made: bool) -> None:
        found, leaves = result
        if session.flags.json:
            output.document({"dry_run": not made, "holes": list(map(render.shape, found)), "leaves": leaves})
            return
        output.say_lines(render.tables(found))
        did = "Accepted" if made else "Would accept"
        output.say(
            f"{did} {count(len(found), 'hole')}." if found else "No holes, so there is nothing to accept."
        )
        output.say_lines(leaves)

    session.change(action, report, dry_run=dry_run, yes=yes)
