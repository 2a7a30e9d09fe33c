import json

from dagctl.cli import output, selecting
from dagctl.cli.options import DagArgument, MapIndex, MaybeRun, RunOption, TaskArgument
from dagctl.cli.render import shapes
from dagctl.cli.render.tries import duration, outcome_of, time_queued, try_shape
from dagctl.cli.render.why import settled
from dagctl.cli.session import Session
from dagctl.core.explain.why import Explainer
from dagctl.core.model.records import Cell
from dagctl.core.text.masking import MASK, looks_secret, mask
from dagctl.core.text.naming import span, when
from dagctl.store import tries, variables


def show(
    session: Session,
    dag: DagArgument,
    task: TaskArgument,
    run: MaybeRun = None,
    run_option: RunOption = None,
    map_index: MapIndex = None,
) -> None:
    """Show a cell's tries, times, errors, XComs and rendered fields.

    Example:
      dagctl show inventory_rollup rollup latest
    """
    with session.reading() as reader:
        found = selecting.required_run(reader, session.dag(reader, dag), run, run_option)
        cell = selecting.find_cell(found, task, map_index)
        secrets, history = variables.all_secrets(reader.store), tries.tries_of(reader.store, cell)
        xcoms = {
            key: _hidden(key, json.loads(text), secrets)
            for key, text in tries.xcoms_of(reader.store, cell).items()
        }
        fields = json.loads(history[-1].rendered or "{}") if history else {}
        rendered = {name: _hidden(name, text, secrets) for name, text in fields.items()}
        if session.flags.json:
            shown = [try_shape(one) | {"log": str(session.home / one.log)} for one in history]
            details = {
                "try_number": cell.try_number,
                "note": cell.note,
                "tries": shown,
                "xcoms": xcoms,
                "rendered": rendered,
            }
            output.document(shapes.cell_name(cell) | details)
            return
        output.say(
            output.style(
                settled(cell, Explainer(reader.view, session.clock.now()), session).partition("\n")[0], "bold"
            )
        )
        _tell(cell, history, {"XComs": xcoms, "Rendered": rendered})


def _hidden(key: str, value: object, secrets: set[str]) -> object:
    if isinstance(value, dict):
        # The data in a wrapped value, such as a tuple, is as secret as the name that it stands under.
        return {
            name: _hidden(key if name == "__data__" else name, inner, secrets)
            for name, inner in value.items()
        }
    if isinstance(value, list):
        return [_hidden(key, inner, secrets) for inner in value]
    if isinstance(value, str):
        return MASK if looks_secret(key) else mask(value, secrets)
    return value


def _tell(cell: Cell, history: list[tries.Try], sections: dict[str, dict[str, object]]) -> None:
    run, dag = cell.run, cell.run.dag
    window = (
        f", for {when(run.interval_start, dag)} to {when(run.interval_end, dag)}"
        if run.interval_start and run.interval_end
        else ""
    )
    output.say(f"State {cell.state}, in the run {run.run_id}{window}.")
    rows = [
        [
            str(one.number),
            output.state_word(outcome_of(one)),
            when(one.started_at, dag),
            span(time_queued(one)),
            span(took) if (took := duration(one)) else "",
        ]
        for one in history
    ]
    output.say(
        "\n",
        output.table(rows, ["try", "outcome", "started", "queued", "ran"]) if rows else "No try has started.",
    )
    for one in history:
        if one.error:
            output.say(f"\nTry {one.number}: {one.error}")
    for title, values in sections.items():
        if values:
            texts = {
                name: value if title == "Rendered" else json.dumps(value, ensure_ascii=False)
                for name, value in values.items()
            }
            output.say(
                f"\n{title}:\n",
                output.table(
                    [[name, output.one_line(str(text), 500)] for name, text in texts.items()], indent="  "
                ),
            )
