"""Groups what is owed by its cause. A cause, its holes and all that waits on it are one problem."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime

from msgspec import Struct, field

from dagctl.core.explain.next_run import next_run
from dagctl.core.explain.why import Cause
from dagctl.core.lineage.choices import choice_for
from dagctl.core.lineage.classifier import Classifier, Standing
from dagctl.core.lineage.holes import Hole, problem_id_of
from dagctl.core.lineage.repair import plan_repair
from dagctl.core.model.records import Cell, Dag
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.model.states import FINAL, PASSED, State
from dagctl.core.problems.problem import Kind, Problem
from dagctl.core.rules.runs import dag_objection, is_held_back, window_objection
from dagctl.core.rules.watching import watch_of
from dagctl.core.text.commands import Command
from dagctl.core.text.naming import count, run_name, some, task_name, when

Holds = list[tuple[Cause, list[Cell]]]


class _Group(Struct):
    holes: list[Hole] = field(default_factory=list)
    # The causes of the waits that it is to blame for, and the cells that wait.
    causes: list[Cause] = field(default_factory=list)
    held: dict[Cell, None] = field(default_factory=dict)


def owed_problems(classifier: Classifier, holes: list[Hole], holds: Holds) -> Iterator[Problem]:
    groups: dict[str, _Group] = defaultdict(_Group)
    for hole in holes:
        groups[hole.problem_id].holes.append(hole)
    gone = {dag.dag_id: dag for dag in classifier.view.dags.values() if dag.gone and not dag.retired}
    for cause, held in holds:
        blamed = _gone_behind(cause, held, gone) if gone else []
        for cell in held:
            own = [cell.run.dag] if cell.run.dag in blamed else blamed
            for dag in own:
                groups[f"gone:{dag.dag_id}"].held[cell] = None
        if not blamed:
            group = groups[_id_of(cause, held[0].run.dag, classifier.view)]
            group.causes.append(cause)
            group.held |= dict.fromkeys(held)
    successors = {
        dag.resembles: dag for dag in classifier.view.dags.values() if dag.resembles and not dag.gone
    }
    for dag in classifier.view.dags.values():
        if dag.gone and not dag.retired:
            group = groups.pop(f"gone:{dag.dag_id}", _Group())
            if successor := successors.get(dag.dag_id):
                yield _renamed(dag, successor, group)
            elif (
                dag.next_due or dag.spec.assets or group.holes or group.held or any(classifier.view.live(dag))
            ):
                yield _gone(dag, group)
        elif dag.resembles in gone and successors.get(dag.resembles) is dag:
            continue
        elif not dag.file_problem and (problem := _schedule_stopped(dag, classifier, groups)):
            yield problem
    selections = _Selections(holes)
    for key, group in groups.items():
        yield (
            _of_holes(key, group, classifier, selections)
            if group.holes
            else _of_waits(key, group, classifier)
        )


def _gone_behind(cause: Cause, held: list[Cell], gone: dict[str, Dag]) -> list[Dag]:
    """Returns the gone DAGs that a cause is about. Those of one file are gone in the same words."""
    ids = {cell.run.dag.dag_id for cell in held}
    ids |= {watch.dag_id for cell in held if (watch := watch_of(cell)) and watch.dag_id}
    dags = (gone[dag_id] for dag_id in sorted(ids & gone.keys()))
    return [dag for dag in dags if dag.problem and cause.message.endswith(dag.problem)]


def _id_of(cause: Cause, dag: Dag, view: Snapshot) -> str:
    """`dag` is a DAG that the cause holds."""
    if cell := cause.cell:
        origin = view.source.cell(cell.stale) if cell.stale and not cell.is_broken else None
        return problem_id_of(origin or cell, stale=origin is not None)
    if cause.fix and cause.fix.arguments:
        return f"held:{cause.fix.name}:{cause.fix.arguments[0]}"
    return f"held:{dag.dag_id}"


class _Selections:
    """Finds the shortest way to choose just the holes of one problem."""

    def __init__(self, holes: list[Hole]) -> None:
        self._sizes = Counter(words for hole in holes for words in _ways_to_name(hole))

    def command(self, key: str, holes: list[Hole], option: str) -> Command:
        own = Counter(words for hole in holes for words in _ways_to_name(hole))
        for words in _ways_to_name(holes[0]):
            if own[words] == self._sizes[words] == len(holes):
                return Command("holes", words, (option,))
        return Command("holes", (), ("--problem", key, option))


def _ways_to_name(hole: Hole) -> list[tuple[str, ...]]:
    return [(hole.dag.dag_id, hole.task_id), (hole.dag.dag_id,)] if hole.task_id else [(hole.dag.dag_id,)]


def _of_holes(key: str, group: _Group, classifier: Classifier, selections: _Selections) -> Problem:
    view, holes = classifier.view, sorted(group.holes, key=lambda hole: hole.date)
    failures = [
        hole for hole in holes if hole.cell and hole.cell.is_broken and not (hole.cause or hole.is_early)
    ]
    # The oldest failure holds the others up, and its error is the one that began the trouble.
    first = next((hole for hole in failures if hole.cell and hole.cell.started_at), (failures or holes)[0])
    held = [cell for cell in group.held if cell.state not in FINAL]
    lines = _failure_lines(first, failures, classifier) if failures else _hole_lines(holes, view)
    if held:
        lines.append(_what_it_holds(held, first.dag))
    choices = [choice_for(hole, view) for hole in failures or holes]
    fix: Command | None = selections.command(key, holes, "--repair")
    do = None
    if all(choices) and (choice := choices[0]):
        lines.append(choice.message)
        fix, do = None, choice.do
    elif len(failures) == 1 and first.cell and _a_clear_mends(first, classifier):
        fix = classifier.explainer.mended_by_clear("", first.cell).fix
    return Problem(
        key,
        "failed" if failures else "hole",
        min(hole.since(view) for hole in _earliest(failures or holes)),
        "\n".join(lines),
        first.dag,
        first.cell,
        fix,
        frozenset([*(hole.dag for hole in holes), *(cell.run.dag for cell in held)]),
        do,
        # Accepting a hole does not release what waits on it.
        None if held else selections.command(key, holes, "--accept"),
        tuple(holes),
        tuple(held),
    )


def _a_clear_mends(hole: Hole, classifier: Classifier) -> bool:
    """It does not if the cell needs more than itself redone, or if other work has gone on without it."""
    cell = hole.cell
    if not (cell and hole.kind == "failed" and cell.state is State.FAILED) or cell.is_cut_short:
        return False
    plan = plan_repair([hole], [], classifier)
    # A clear takes setups and teardowns along.
    return not (plan.replaced or plan.awaited) and not any(
        one.state in PASSED and one.task and not (one.task.spec.is_setup or one.task.spec.is_teardown)
        for one in plan.cells
    )


def _earliest(holes: list[Hole]) -> list[Hole]:
    """Returns those that may have arisen first, since asking each of thousands would be slow."""

    def known_time(hole: Hole) -> datetime:
        return (hole.cell and (hole.cell.stale_since or hole.cell.ended_at)) or hole.date

    return [holes[0], min(holes, key=known_time)]


def _failure_lines(first: Hole, failures: list[Hole], classifier: Classifier) -> list[str]:
    assert first.cell is not None
    cell, runs = first.cell, list(dict.fromkeys(hole.run for hole in failures if hole.run))
    if cell.is_cut_short:
        lines = [f"{first.dag.dag_id} {run_name(cell.run)} failed: {cell.note}"]
    else:
        lines = [
            f"{first.dag.dag_id} {task_name(cell)} {run_name(cell.run)} {classifier.explainer.failure(cell)}"
        ]
    if len(runs) > 1:
        lines.append(f"It failed in {len(runs):,} runs, the latest being {run_name(runs[-1])}")
    elif len(failures) > 1 and not cell.is_cut_short:
        lines.append(f"{len(failures):,} of its cells failed in that run")
    return lines


def _hole_lines(holes: list[Hole], view: Snapshot) -> list[str]:
    first, dags = holes[0], sorted({hole.dag.dag_id for hole in holes})
    windows = len({(hole.dag, hole.date) for hole in holes})
    spread = f", in {count(windows, 'run')}" if first.run and len(holes) > 1 else ""
    where = " ".join(
        filter(None, [first.dag.dag_id if dags[1:] else None, first.task_id, when(first.date, first.dag)])
    )
    lead = "It is" if len(holes) == 1 else "The oldest is"
    subject = f"{some(dags)} {'have' if dags[1:] else 'has'} {count(len(holes), 'hole')}{spread}"
    return [f"{subject}. {lead} {where}: {first.message(view)}"]


def _of_waits(key: str, group: _Group, classifier: Classifier) -> Problem:
    first = min(group.causes, key=lambda cause: (cause.cell or next(iter(group.held))).run.date)
    held = [cell for cell in group.held if cell is not first.cell]
    cell = first.cell or held[0]
    is_failure = cell.is_broken and classifier.standing(cell) is Standing.OWED
    kind: Kind = "failed" if is_failure else "held"
    message, _, advice = first.message.rpartition("\n") if first.do else (first.message, "", "")
    lines = [message, _what_it_holds(held, cell.run.dag) if held else "", advice]
    since = classifier.view.source.last_change(cell.run, first.cell)
    dags = frozenset(one.run.dag for one in held)
    text = "\n".join(filter(None, lines))
    return Problem(
        key, kind, since, text, cell.run.dag, first.cell, first.fix, dags, first.do, held=tuple(held)
    )


def _what_it_holds(held: list[Cell], dag: Dag) -> str:
    runs = {cell.run for cell in held}
    dags = sorted({run.dag.dag_id for run in runs})
    where = "" if dags == [dag.dag_id] else f" of {some(dags)}"
    return f"It holds {count(len(held), 'cell')}, in {count(len(runs), 'run')}{where}"


def _gone(dag: Dag, group: _Group) -> Problem:
    held = list(group.held)
    lines = [f"{dag.dag_id} gets no runs: {dag.problem}"]
    lines += [f"It has {count(len(group.holes), 'hole')}"] if group.holes else []
    lines += [_what_it_holds(held, dag)] if held else []
    return Problem(
        f"gone:{dag.dag_id}",
        "gone",
        dag.absent_since or dag.first_seen,
        "\n".join([*lines, "Put it back, or retire it if it is gone on purpose"]),
        dag,
        also_stops=frozenset(cell.run.dag for cell in held),
        accept=Command("retire", (dag.dag_id,)),
        holes=tuple(group.holes),
    )


def _renamed(former: Dag, dag: Dag, group: _Group) -> Problem:
    message = (
        f"{dag.dag_id} is new, and looks like {former.dag_id}, which has left the files. It is paused, "
        f"so that it does not run those windows again\n"
        f"If it is another DAG, retire {former.dag_id} and unpause it"
    )
    return Problem(
        f"gone:{former.dag_id}",
        "gone",
        dag.first_seen,
        message,
        dag,
        fix=Command("rename", (former.dag_id,), ("--to", dag.dag_id)),
        also_stops=frozenset({former, *(cell.run.dag for cell in group.held)}),
        holes=tuple(group.holes),
    )


def _schedule_stopped(dag: Dag, classifier: Classifier, groups: dict[str, _Group]) -> Problem | None:
    """Returns the problem of a DAG that is meant to get runs and will get none, with its group's waits."""
    view, now, dag_id = classifier.view, classifier.now, dag.dag_id
    key, since, fix, accept = f"held:{dag_id}", dag.next_due or dag.first_seen, None, None
    do = None
    if dag.fault:
        message = dag.fault
    elif is_held_back(dag):
        since, message = dag.late_from or dag.first_seen, f"{dag_id} is paused, since {dag.pause_note}"
        do, accept = Command("unpause", (dag_id,)), Command("pause", (dag_id,))
    elif dag.paused_itself:
        key, since = f"held:unpause:{dag_id}", dag.late_from or dag.first_seen
        message = f"{dag_id} has paused itself, and gets no runs: {dag.pause_note}"
        fix, accept = Command("unpause", (dag_id,)), Command("pause", (dag_id,))
    elif dag_objection(dag):
        return None
    elif dag.spec.start_date_moves and (upcoming := next_run(dag, view, now, None)).needs_person:
        message, since = f"{dag_id}: {upcoming.message}", dag.first_seen
    elif (
        dag.next_due
        and dag.next_due <= now
        and (wait := window_objection(dag, view, now))
        and wait.needs_person
    ):
        message = f"{dag_id} has been due since {when(dag.next_due, dag)}, but {wait.message}"
    else:
        return None
    held = list(groups.pop(key, _Group()).held)
    message += f"\n{_what_it_holds(held, dag)}" if held else ""
    message += "\nAs it is, it may repeat or leave out work. Only if it must go on so, run" if do else ""
    others = frozenset(cell.run.dag for cell in held)
    return Problem(key, "held", since, message, dag, None, fix, others, do, None if held else accept)
