from collections.abc import Callable, Mapping
from itertools import islice
from typing import Annotated, Literal, NamedTuple

from dagctl.cli import output
from dagctl.cli.options import (
    DagArgument,
    DryRun,
    From,
    MapIndex,
    MaybeRun,
    MaybeTask,
    Owners,
    RunOption,
    Tags,
    TaskArgument,
    To,
    Yes,
    argument,
    option,
)
from dagctl.cli.render import changes as render
from dagctl.cli.session import Session
from dagctl.core.errors import Refused
from dagctl.core.lineage.linked_runs import is_being_replaced
from dagctl.core.lineage.staleness import built_on
from dagctl.core.model.records import Cell, Dag
from dagctl.core.model.states import PASSED, State
from dagctl.core.text.commands import Command
from dagctl.core.text.naming import cell_name, count, some
from dagctl.project.times import parse_range
from dagctl.queries import selecting
from dagctl.queries.changes import left_alone, moves_of, not_cleared, started_by
from dagctl.queries.versions import BuiltSince
from dagctl.scheduler.changes import clearing
from dagctl.scheduler.changes.batches import Batches, split
from dagctl.store.ledger import Change, Ledger

OnlyFailed = Annotated[
    bool, option("--only-failed", "-f", help="Only failed, upstream_failed and timed-out cells.")
]
AllRuns = Annotated[bool, option("--all-runs", help="In every run.")]
Downstream = Annotated[bool, option("--downstream", "-d", help="Also every task below.")]
Upstream = Annotated[bool, option("--upstream", "-u", help="Also every task above.")]
_MOST_COUNTED = 100
_MOST_FOLLOWED = 2000


class _Result(NamedTuple):
    changes: list[Change]
    # These are sentences about the holes and stale cells that the changes leave.
    leaves: list[str]
    leaves_holes: bool = True
    # These are the most runs that it may start in each DAG.
    starts: Mapping[str, int] = {}


class _Wanted(NamedTuple):
    """The cells that `clear` or `mark` is to change, in the words that a person typed."""

    task: str | None
    run: str | None
    map_index: int | None
    first: str | None
    final: str | None
    only_failed: bool
    all_runs: bool
    downstream: bool
    upstream: bool

    def select(self, ledger: Ledger, dag: Dag, built: dict[int, int] | None = None) -> clearing.Selection:
        """`built` has the cells that --built-since chooses, each with the id of its run."""
        reader, task = ledger.reader, self.task
        start, end = parse_range(self.first, self.final, dag.graph.zone, ledger.now)
        if self.run is not None:
            runs = [selecting.find_run(reader, dag, self.run)]
        elif built is not None:
            runs = [run for run in reader.runs_with_ids(list(set(built.values()))) if not run.is_replaced]
            runs.sort(key=lambda run: run.date)
        elif self.only_failed:
            runs = reader.runs_not_done(dag, with_accepted=True)
        elif start or end or self.all_runs:
            runs = reader.runs_between(dag, start, end)
        else:
            if task is not None:
                selecting.find_tasks(dag, task)
            raise Refused(
                "Say which runs: give RUN (or --run), --from and --to, --only-failed or --all-runs."
            )
        runs = [run for run in runs if (start or run.date) <= run.date <= (end or run.date)]
        task_ids = None if task is None else selecting.find_tasks(dag, task, runs)
        narrowing = self.map_index, self.downstream, self.upstream, self.only_failed
        return clearing.Selection(dag, runs, task_ids, *narrowing, [task] if task else [], built)


def clear(
    session: Session,
    dag: DagArgument,
    task: MaybeTask = None,
    run: MaybeRun = None,
    run_option: RunOption = None,
    map_index: MapIndex = None,
    first: From = None,
    final: To = None,
    only_failed: OnlyFailed = False,
    all_runs: AllRuns = False,
    downstream: Downstream = False,
    upstream: Upstream = False,
    across_dags: Annotated[
        bool, option("--across-dags", help="Also all that was built on these cells, in any DAG.")
    ] = False,
    built_since: Annotated[
        str | None,
        option(
            "--built-since",
            metavar="VERSION",
            help="Successes since this id or commit, on code that has changed.",
        ),
    ] = None,
    using: Annotated[
        list[str] | None,
        option("--using", metavar="FILE", help="With --built-since: only those that loaded this."),
    ] = None,
    tags: Tags = None,
    owners: Owners = None,
    yes: Yes = False,
    dry_run: DryRun = False,
) -> None:
    """Make cells new again, so that they run again.

    Choose runs by RUN, --from and --to, --only-failed, --built-since or --all-runs. A running try is stopped.
    With --only-failed or --built-since, DAG may be a wildcard, which --tag and --owner narrow.
    A once-only cell is cleared only by its task's exact id, or by --downstream or --upstream
    without --across-dags.

    Examples:
      dagctl clear inventory_rollup rollup "2026-11-10 01:00"
      dagctl clear inventory_rollup --only-failed --tick
      dagctl clear "*" --built-since 3f2a1c9 --using lib/tax.py --across-dags
    """
    run = selecting.either_run(run, run_option)
    wanted = _Wanted(task, run, map_index, first, final, only_failed, all_runs, downstream, upstream)

    chosen = session.choose(dag, tags, owners)
    if using and not built_since:
        raise Refused("--using narrows --built-since. Add that, with a version from `dagctl versions`.")
    if built_since and (only_failed or downstream or upstream):
        raise Refused(
            "--built-since chooses successes by their code. For what was built on them, use --across-dags."
        )
    if not (isinstance(chosen, str) or only_failed or built_since):
        what = "--tag and --owner need" if tags or owners else "A wildcard for the DAG needs"
        raise Refused(f"{what} --only-failed or --built-since. Add one, or name one DAG alone.")

    def select(ledger: Ledger) -> list[clearing.Selection]:
        faulty = BuiltSince(session.project, ledger.store, built_since, using or []) if built_since else None

        def in_dag(one: Dag) -> clearing.Selection:
            return wanted.select(ledger, one, faulty.cells(one) if faulty else None)

        dags = session.project.dags(ledger.reader, chosen)
        return [in_dag(dags[0])] if isinstance(chosen, str) else _select_in_each(dags, in_dag)

    def action(batches: Batches) -> _Result:
        if not across_dags:
            return _apply(batches, select, clearing.clear, _describe_stale)
        from dagctl.scheduler.changes.repairing import clear_across_dags

        with batches.batch() as ledger:
            plan = clear_across_dags(ledger, select(ledger))
            return _Result(ledger.changes, left_alone(plan), bool(plan.kept), started_by(plan, ledger))

    def report(result: _Result, made: bool) -> None:
        _report(session, "clear", result, made)
        if built_since and not result.changes:
            output.note("Only code that has changed since counts, so deploy the fix first.")

    session.change(action, report, dry_run=dry_run, yes=yes)


def clear_selected(
    session: Session, select: Callable[[Ledger], list[clearing.Selection]], *, dry_run: bool
) -> None:
    session.change(
        lambda batches: _apply(batches, select, clearing.clear, _describe_stale),
        lambda *done: _report(session, "clear", *done),
        dry_run=dry_run,
    )


def mark(
    session: Session,
    state: Annotated[
        Literal["success", "failed", "skipped"], argument("success|failed|skipped", "The state to set.")
    ],
    dag: DagArgument,
    task: TaskArgument,
    run: MaybeRun = None,
    run_option: RunOption = None,
    map_index: MapIndex = None,
    first: From = None,
    final: To = None,
    only_failed: OnlyFailed = False,
    all_runs: AllRuns = False,
    downstream: Annotated[
        bool, option("--downstream", "-d", help="Also every task below, but no teardown.")
    ] = False,
    upstream: Upstream = False,
    note: Annotated[str | None, option("--note", metavar="TEXT", help="Why; `holes --all` shows it.")] = None,
    yes: Yes = False,
    dry_run: DryRun = False,
) -> None:
    """Set the final state of cells by hand.

    It selects as `clear` does. A running try is stopped.

    Example:
      dagctl mark success inventory_rollup rollup latest --note "loaded by hand"
    """
    run = selecting.either_run(run, run_option)
    wanted = _Wanted(task, run, map_index, first, final, only_failed, all_runs, downstream, upstream)

    def select(ledger: Ledger) -> list[clearing.Selection]:
        return [wanted.select(ledger, session.project.dag(ledger.reader, dag))]

    def action(batches: Batches) -> _Result:
        return _apply(
            batches,
            select,
            lambda ledger, part: clearing.mark(ledger, part, State(state), note),
            _describe_holes,
        )

    session.change(action, lambda *done: _report(session, "mark", *done), dry_run=dry_run, yes=yes)


def _apply(
    batches: Batches,
    select: Callable[[Ledger], list[clearing.Selection]],
    change: Callable[[Ledger, clearing.Selection], list[Cell] | None],
    describe_leaves: Callable[[Ledger], list[str]],
) -> _Result:
    # The holes and stale cells depend on the whole change, so they are found before it is split.
    with batches.planning() as ledger:
        selections = select(ledger)
        spared = [cell_name(cell) for selection in selections for cell in change(ledger, selection) or ()]
        leaves = describe_leaves(ledger)
        splits = [clearing.split_runs(ledger, selection) for selection in selections]
        # Each batch reads every DAG, so the DAGs that need only one share it.
        small = [parts[0] for parts in splits if len(parts) == 1 and parts[0].runs]
        shared = split(small, lambda selection: sum(map(ledger.reader.cell_count, selection.runs)))
    changes = []
    for together in filter(None, shared):
        changes += clearing.in_one_batch(batches, together, change)
    for parts in (parts for parts in splits if len(parts) > 1):
        with batches.holding(parts[0].dag, len(parts)):
            for part in parts:
                changes += clearing.in_one_batch(batches, [part], change)
    return _Result(changes, [*not_cleared(spared), *leaves], bool(leaves))


def _select_in_each(dags: list[Dag], in_dag: Callable[[Dag], clearing.Selection]) -> list[clearing.Selection]:
    """A DAG that lacks the task or the run is passed over, unless all of them do."""
    selections, refusals = [], []
    for dag in dags:
        if not dag.gone:
            try:
                selections.append(in_dag(dag))
            except Refused as refusal:
                refusals.append(refusal)
    if refusals and not selections:
        raise refusals[0]
    return selections


def _moved(ledger: Ledger, states: set[State] | frozenset[State]) -> list[Cell]:
    return [change.cell for change in ledger.changes if change.cell and change.new in states]


def _names(cells: list[Cell], seen_from: Dag) -> str:
    names = [cell_name(cell, seen_from) for cell in cells]
    return some(names, 2) if len(names) < _MOST_COUNTED else f"{', '.join(names[:2])} and many more"


def _describe_stale(ledger: Ledger) -> list[str]:
    cleared = _moved(ledger, {State.NONE})
    built = islice(built_on(cleared, ledger.view), _MOST_FOLLOWED)
    stale: dict[Dag, list[Cell]] = {}
    for cell in built:
        if isinstance(cell, Cell) and not is_being_replaced(cell.run, ledger.view):
            stale.setdefault(cell.run.dag, []).append(cell)
    sentences = []
    for dag, cells in sorted(stale.items(), key=lambda item: item[0] is not cleared[0].run.dag):
        where = "" if dag is cleared[0].run.dag else f" in {dag.dag_id}"
        sentences.append(f"This leaves stale{where}, once it has run again: {_names(cells, dag)}.")
    return sentences


def _describe_holes(ledger: Ledger) -> list[str]:
    from dagctl.core.lineage.holes import overtaken_by

    marked = [cell for cell in _moved(ledger, PASSED) if cell.is_in_chain]
    passed = list(
        islice(
            dict.fromkeys(cell for one in marked for cell in overtaken_by(one, ledger.view)), _MOST_COUNTED
        )
    )
    sentences = []
    if marked:
        sentences.append(f"This leaves a hole: {count(len(marked), 'cell')} of a chain marked, not run.")
    if passed:
        sentences.append(f"It overtakes, in its chain: {_names(passed, passed[0].run.dag)}.")
    return sentences


def _report(session: Session, verb: str, result: _Result, made: bool) -> None:
    moves = moves_of(result.changes)
    if session.flags.json:
        output.document(
            render.document(moves, made=made) | {"leaves": result.leaves} | render.starts_shape(result.starts)
        )
        return
    output.say_lines(render.lines(moves, verb, made=made))
    output.say_lines([*render.starts_lines(result.starts), *result.leaves])
    if result.leaves and result.leaves_holes:
        output.say(f"`{session.project.shell(Command('holes'))}` lists it, with the repair.")
