"""Why a cell, a run or a DAG is where it is."""

from collections import Counter, defaultdict
from datetime import datetime

from msgspec import Struct

from dagctl.core.explain.next_run import NextRun, next_run
from dagctl.core.explain.why import Cause, Explainer, rank_causes, waiting_in
from dagctl.core.lineage.classifier import Standing
from dagctl.core.model.dag_filter import DagChoice
from dagctl.core.model.records import Cell, Dag, Run
from dagctl.core.model.states import BROKEN, FINAL, State
from dagctl.core.problems.problem import OWED_KINDS, Problem
from dagctl.core.text.commands import Command
from dagctl.core.text.naming import cell_name, count
from dagctl.project.project import Project
from dagctl.queries import selecting
from dagctl.queries.explaining import Explanations
from dagctl.queries.results import CauseInfo, CellExplanation
from dagctl.queries.status import Findings
from dagctl.store.database import moment
from dagctl.store.reader import Reader

_MOST_SELF_ENDING = 5
_MOST_NEEDING_A_PERSON = 50
_LONGEST_WHOLE_CHAIN = 4


class DagStatus(Struct, frozen=True):
    dag: Dag
    waiting_cells: int
    waiting_runs: int
    # This says when the next run appears, or why none will.
    message: str
    next_run_after: datetime | None
    fix: str | None
    # This says which problems it has, if any.
    owed: str | None
    needs_person: bool

    @property
    def is_quiet(self) -> bool:
        return not (self.waiting_cells or self.owed or self.needs_person)


class RankedCause(Struct, frozen=True):
    cause: CauseInfo
    # This counts the cells that wait on the cause, apart from the cause's own cell.
    cells_held: int
    # These name the cells from the newest held one to the cause. The middle of a long chain is a count.
    chain: list[str]


class Ranking(Struct, frozen=True):
    causes: list[RankedCause]
    # These count the causes that were left out.
    more_needing_person: int = 0
    more_self_ending: int = 0


class Why(Struct, frozen=True, kw_only=True):
    dags: list[DagStatus]
    # This is true if neither a task nor a run was named.
    about_whole_dags: bool
    task_pattern: str | None
    # This is set if a run was named and no task was.
    run_summary: str | None
    state_counts: dict[State, int]
    # This is empty unless `each_cell` was asked for, or a task was named that has just one cell.
    cells: list[CellExplanation]
    # This is empty if `each_cell` was asked for.
    ranking: Ranking
    load_errors: dict[str, str]
    needs_person: bool


def why(
    project: Project,
    reader: Reader,
    chosen: DagChoice = None,
    task: str | None = None,
    run_text: str | None = None,
    map_index: int | None = None,
    *,
    each_cell: bool = False,
) -> Why:
    """Ranks the root causes of the chosen cells. With `each_cell`, it explains every cell instead."""
    now, dags = project.clock.now(), project.dags(reader, chosen)
    explanations = Explanations(project, reader.view, check_workers=True)
    classifier = explanations.classifier
    run = None if run_text is None else selecting.find_run(reader, dags[0], run_text)
    cells = _chosen_cells(reader, dags, task, run, map_index)
    last_tick = moment(reader.store.meta("last_tick"))
    next_runs = {dag: next_run(dag, reader.view, now, last_tick) for dag in dags}
    errors = {} if isinstance(chosen, str) else project.load_errors(dags if chosen else None)
    whole_dags = task is None and run is None
    owed: list[Problem] = []
    if whole_dags:
        owed = [
            one for one in Findings(project, reader, classifier).concerning(dags) if one.kind in OWED_KINDS
        ]
        holes = (hole for one in owed for hole in one.holes if hole.dag in next_runs)
        failed = (hole.cell for hole in holes if hole.cell and hole.cell.is_broken and not hole.dag.gone)
        producers = (cell for one in next_runs.values() for cell in one.producers)
        unsettled = (
            cell for cell in (*cells, *producers) if classifier.standing(cell) is not Standing.SETTLED
        )
        cells = list(dict.fromkeys([*unsettled, *failed]))
    asked = run.cells if run and task is None else cells
    one_cell = task is not None and len(cells) == 1
    return Why(
        dags=_statuses(project, next_runs, cells, owed),
        about_whole_dags=whole_dags,
        task_pattern=task,
        run_summary=explanations.run_summary(run) if run and task is None else None,
        state_counts=dict(Counter(cell.state for cell in cells)),
        cells=[explanations.cell(cell, with_chain=one_cell) for cell in cells]
        if each_cell or one_cell
        else [],
        ranking=Ranking([]) if each_cell else _ranking(explanations, cells, one_cell=one_cell),
        load_errors=errors,
        needs_person=bool(errors or owed)
        or any(classifier.standing(cell) is Standing.OWED for cell in asked),
    )


def _chosen_cells(
    reader: Reader, dags: list[Dag], task: str | None, run: Run | None, map_index: int | None
) -> list[Cell]:
    if run and task is not None:
        return selecting.find_cells(run, task, map_index)
    if run:
        unfinished = [cell for cell in run.cells if cell.state not in FINAL]
        return unfinished or [cell for cell in run.cells if cell.state in BROKEN]
    waiting = [cell for dag in dags for cell in waiting_in(dag, reader.view)]
    if task is None:
        return waiting
    task_ids = set(selecting.find_tasks(dags[0], task))
    latest = [cell for run in reader.runs_between(dags[0], newest=1) for cell in run.cells]
    for cells in (waiting, latest):
        if chosen := [
            cell for cell in cells if cell.task_id in task_ids and map_index in (None, cell.map_index)
        ]:
            return chosen
    return []


def _statuses(
    project: Project, next_runs: dict[Dag, NextRun], cells: list[Cell], owed: list[Problem]
) -> list[DagStatus]:
    waiting: dict[Dag, Counter[Run]] = {dag: Counter() for dag in next_runs}
    problems: dict[Dag, list[Problem]] = defaultdict(list)
    for problem in owed:
        for dag in problem.concerned:
            problems[dag].append(problem)
    for cell in cells:
        if cell.state not in FINAL and cell.run.dag in waiting:
            waiting[cell.run.dag][cell.run] += 1
    return [
        DagStatus(
            dag,
            waiting[dag].total(),
            len(waiting[dag]),
            upcoming.message,
            upcoming.next_run_after,
            project.shell_if_any(upcoming.fix),
            _what_is_owed(project, dag, problems[dag]),
            upcoming.needs_person,
        )
        for dag, upcoming in next_runs.items()
    ]


def _what_is_owed(project: Project, dag: Dag, problems: list[Problem]) -> str | None:
    if not problems:
        return None
    kinds, look = ", ".join(dict.fromkeys(one.kind for one in problems)), Command("status", (dag.dag_id,))
    return f"It has {count(len(problems), 'problem')} ({kinds}): see `{project.shell(look)}`"


def _ranking(explanations: Explanations, cells: list[Cell], *, one_cell: bool) -> Ranking:
    explainer = explanations.explainer
    if one_cell:
        causes = sorted(explainer.causes_with_chain(cells[0]), key=lambda cause: not cause.needs_person)
        ranked = [(cause, cells) for cause in causes]
    else:
        ranked = rank_causes(explainer, cells)
    room = {True: _MOST_NEEDING_A_PERSON, False: _MOST_SELF_ENDING}
    listed = []
    for cause, held in ranked:
        room[cause.needs_person] -= 1
        if room[cause.needs_person] >= 0:
            behind = sum(cell is not cause.cell for cell in held)
            listed.append(RankedCause(explanations.cause(cause), behind, _chain(explainer, held[-1], cause)))
    return Ranking(listed, max(-room[True], 0), max(-room[False], 0))


def _chain(explainer: Explainer, cell: Cell, cause: Cause) -> list[str]:
    path = explainer.path(cell, cause)
    if len(path) <= 1 and cause.cell:
        return []
    dag = path[0].run.dag
    if len(path) <= _LONGEST_WHOLE_CHAIN:
        return [cell_name(one, dag) for one in path]
    first, second, *middle, last = path
    return [cell_name(first, dag), cell_name(second, dag), f"{len(middle):,} more", cell_name(last, dag)]
