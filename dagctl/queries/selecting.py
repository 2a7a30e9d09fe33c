"""Turns DAG TASK RUN, as typed, into runs and cells."""

import json
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Any

from dagctl.core.errors import Refused, suggestion
from dagctl.core.model.dag_filter import DagFilter as DagFilter
from dagctl.core.model.dag_filter import is_wildcard
from dagctl.core.model.json_values import json_object
from dagctl.core.model.records import Cell, Dag, Run
from dagctl.core.text.naming import count, some
from dagctl.project.choosing import check_choice
from dagctl.project.project import Project
from dagctl.project.times import is_bare_date, looks_like_time, parse_time
from dagctl.store import history
from dagctl.store.reader import Reader


def either_run(positional: str | None, option: str | None) -> str | None:
    if positional is not None and option is not None and positional != option:
        raise Refused(f"The run is given twice, as {positional} and as {option}. Give it once.")
    return option if positional is None else positional


def find_run(reader: Reader, dag: Dag, text: str) -> Run:
    if named := reader.run_with_id(dag.dag_id, text):
        return named
    if text == "latest":
        for run in reader.runs_between(dag, newest=1):
            return run
        raise Refused(f"{dag.dag_id} has no runs yet. `dagctl why {dag.dag_id}` says when the first appears.")
    if not looks_like_time(text):
        hint = (
            suggestion(text, history.run_ids(reader.store, dag, 200))
            or " Give a run id, a logical date or latest."
        )
        raise Refused(f"{dag.dag_id} has no run {text}.{hint}")
    date = parse_time(text, dag.graph.zone)
    found = reader.runs_named(dag, (), (date,))
    if not found and is_bare_date(text):
        found = reader.runs_between(dag, date, parse_time(text, dag.graph.zone, end_of_day=True))
    if len(found) == 1:
        return found[0]
    if found:
        raise Refused(f"{dag.dag_id} has {len(found)} runs on {text}. Name one, such as {found[0].run_id}.")
    near = [run.run_id for run in (reader.run_before(dag, date), history.run_after(reader, dag, date)) if run]
    hint = f" The nearest: {' and '.join(near)}." if near else ""
    raise Refused(f"{dag.dag_id} has no run for {text} ({dag.graph.zone_name}).{hint}")


def required_run(reader: Reader, dag: Dag, positional: str | None, option: str | None) -> Run:
    text = either_run(positional, option)
    if text is None:
        raise Refused("Say which run: give RUN or --run, as a run id, a logical date or latest.")
    return find_run(reader, dag, text)


def find_tasks(dag: Dag, pattern: str, runs: Iterable[Run] = ()) -> list[str]:
    """A task that has left its file is still known in the runs that have its cells."""
    if pattern in dag.graph.tasks:
        return [pattern]
    known = dict.fromkeys([*dag.graph.tasks, *(task_id for run in runs for task_id in run.cells.by_task)])
    found = [task_id for task_id in known if fnmatchcase(task_id, pattern)]
    if not found and not is_wildcard(pattern):
        as_run = looks_like_time(pattern) or pattern == "latest" or "__" in pattern
        hint = suggestion(pattern, known) or (" To name a run alone, use --run." if as_run else "")
        raise Refused(f"{dag.dag_id} has no task {pattern}.{hint or f' Its tasks: {some(list(known), 8)}.'}")
    return found


def find_cells(run: Run, pattern: str, map_index: int | None) -> list[Cell]:
    task_ids = find_tasks(run.dag, pattern, [run])
    cells = [
        cell
        for task_id in task_ids
        for cell in sorted(run.cells.of(task_id), key=lambda cell: cell.map_index)
    ]
    if task_ids == [pattern] and not cells:
        raise Refused(
            f"{pattern} has no cell in {run.run_id}: it was added later, or its dates leave that run out."
        )
    chosen = [cell for cell in cells if map_index in (None, cell.map_index)]
    if task_ids == [pattern] and not chosen:
        has = f"has the indexes 0 to {cells[-1].map_index}" if cells[-1].map_index >= 0 else "is not expanded"
        raise Refused(f"There is no {pattern}[{map_index}] in {run.run_id}: it {has}.")
    return chosen


def find_cell(run: Run, pattern: str, map_index: int | None) -> Cell:
    cells = find_cells(run, pattern, map_index)
    if len(cells) == 1:
        return cells[0]
    task_ids = list(dict.fromkeys(cell.task_id for cell in cells))
    if len(task_ids) == 1:
        raise Refused(
            f"{task_ids[0]} is mapped, and has {count(len(cells), 'cell')}. Choose one with --map-index."
        )
    raise Refused(f"{pattern} matches {some(task_ids) or 'no cell'}. Name one task.")


def parse_conf(text: str | None) -> dict[str, Any] | None:
    if text is None:
        return None
    import msgspec

    try:
        return json_object(msgspec.json.decode(text.removeprefix("\ufeff"), type=dict[str, Any]), "conf")
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        example = json.dumps({"region": "north"})
        raise Refused(f"--conf must be a JSON object, such as '{example}': {error}.") from None


def choose_dags(project: Project, reader: Reader, wanted: DagFilter) -> list[Dag]:
    """A name that matches nothing is refused, since a monitor with a typing error would stay green."""
    check_choice(project, reader, wanted, strict=True)
    return project.dags(reader, wanted)
