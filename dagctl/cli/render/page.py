"""The grid as one HTML page that fetches nothing and runs no script."""

from importlib.resources import files
from typing import Any

import jinja2

from dagctl.cli import output
from dagctl.cli.render import grid
from dagctl.cli.render.held import held_chains, held_line
from dagctl.cli.render.schedules import describe_schedule
from dagctl.cli.render.tries import try_summary
from dagctl.cli.render.why import run_summary, settled
from dagctl.cli.session import Session
from dagctl.core.explain.why import Explainer
from dagctl.core.model.records import Cell, Dag
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.model.states import PASSED, State
from dagctl.core.text.masking import mask
from dagctl.core.text.naming import command_on, when
from dagctl.store import tries, variables

# A shape for each state, so that none is told by colour alone.
_SIGNS = {
    State.SUCCESS: "\N{CHECK MARK}",
    State.FAILED: "\N{BALLOT X}",
    State.UPSTREAM_FAILED: "\N{UPWARDS ARROW}",
    State.SKIPPED: "\N{RIGHT-POINTING DOUBLE ANGLE QUOTATION MARK}",
    State.RUNNING: "\N{BLACK RIGHT-POINTING POINTER}",
    State.QUEUED: "Q",
    State.SCHEDULED: "S",
    State.UP_FOR_RETRY: "\N{CLOCKWISE OPEN CIRCLE ARROW}",
    State.UP_FOR_RESCHEDULE: "?",
    State.REMOVED: "\N{EMPTY SET}",
    State.NONE: "",
}
_MOST_SHOWN = 5


def render_page(
    grids: list[tuple[Dag, list[grid.Column]]], view: Snapshot, explainer: Explainer, session: Session
) -> str:
    secrets = variables.all_secrets(session.store)

    def harmless(value: object) -> object:
        return output.clean(mask(value, secrets)) if isinstance(value, str) else value

    template = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    template.filters["harmless"] = harmless
    return template.from_string(files(__package__).joinpath("page.html").read_text("utf-8")).render(
        dags=[_dag(dag, columns, view, explainer, session) for dag, columns in grids],
        signs=_SIGNS,
        made=when(session.clock.now()),
    )


def _dag(
    dag: Dag, columns: list[grid.Column], view: Snapshot, explainer: Explainer, session: Session
) -> dict[str, Any]:
    runs = [column.run for column in columns]
    return {
        "id": dag.dag_id,
        "about": f"{describe_schedule(dag.spec)}, times in {dag.graph.zone_name}{', paused' * dag.paused}",
        "problem": dag.problem,
        "times": [column.date.astimezone(dag.graph.zone) for column in columns],
        "rows": {
            task_id: [
                _box(column.run.cells.of(task_id), explainer, session) if column.run else _gap(column)
                for column in columns
            ]
            for task_id in grid.rows_of(dag, list(filter(None, runs)))
        },
        "runs": [
            {"state": run.state, "flags": "", "lines": [run.run_id, run_summary(run, session)]}
            if run
            else _gap(column)
            for run, column in zip(runs, columns, strict=True)
        ],
        "held": [
            (
                held_line(task_id, waiting, failed),
                session.shell(command_on("clear", failed)),
            )
            for task_id, waiting, failed in held_chains(dag, view, explainer)
        ],
    }


def _gap(column: grid.Column) -> dict[str, Any]:
    return {"state": "missing", "flags": "", "lines": [column.gap.message if column.gap else ""]}


def _box(cells: list[Cell], explainer: Explainer, session: Session) -> dict[str, Any] | None:
    if not cells:
        return None
    lines = []
    for cell in sorted(cells, key=lambda cell: cell.state in PASSED)[:_MOST_SHOWN]:
        lines.append(settled(cell, explainer, session))
        lines += [
            try_summary(one, cell.run.dag) for one in tries.tries_of(session.store, cell)[-_MOST_SHOWN:]
        ]
        lines += [f"{reason.message} ({reason.rule})" for reason in explainer.reasons(cell)[:_MOST_SHOWN]]
        for cause in explainer.causes(cell)[:_MOST_SHOWN]:
            lines += [f"Root cause: {cause.message}"] * (
                cause.cell is not cell or cell.state is not State.FAILED
            )
            lines += [f"Fix: {session.shell(cause.fix)}"] if cause.fix else []
    lines += [f"And {len(cells) - _MOST_SHOWN:,} more cells."] * (len(cells) > _MOST_SHOWN)
    flags = "*" * any(cell.marked for cell in cells) + "~" * any(map(grid.is_stale, cells))
    return {
        "state": grid.folded(cells),
        "flags": flags + f"{len(cells)}" * (cells[0].map_index >= 0),
        "lines": lines,
    }
