"""Draws the record of one cell."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from dagctl.cli import output
from dagctl.cli.output import Line
from dagctl.cli.render import shapes
from dagctl.core.text.naming import span, when
from dagctl.queries.show import CellRecord


def document(record: CellRecord) -> dict[str, Any]:
    return shapes.cell(record.cell) | {
        "try_number": record.try_number,
        "note": record.note,
        "tries": [
            {
                "try_number": one.number,
                "state": one.state,
                "queued_at": one.queued_at,
                "start_date": one.started_at,
                "end_date": one.ended_at,
                "queued_seconds": one.time_queued.total_seconds(),
                "duration_seconds": None if one.duration is None else one.duration.total_seconds(),
                "error": one.error,
                "host": one.host,
                "version": one.version,
                "log": str(record.home / one.log),
            }
            for one in record.tries
        ],
        "failed_callbacks": record.failed_callbacks,
        "xcoms": record.xcoms,
        "rendered": record.rendered,
    }


def lines(record: CellRecord) -> Iterator[Line]:
    run, dag = record.run, record.run.dag
    yield output.style(record.summary.partition("\n")[0], "bold")
    window = ""
    if run.interval_start and run.interval_end:
        window = f", for {when(run.interval_start, dag)} to {when(run.interval_end, dag)}"
    yield f"State {record.cell.state}, in the run {run.run_id}{window}."
    rows = [
        [
            str(one.number),
            output.state_word(one.state),
            when(one.started_at, dag),
            span(one.time_queued),
            span(one.duration) if one.duration is not None else f"{span(record.now - one.started_at)} so far",
            one.version or "not recorded",
        ]
        for one in record.tries
    ]
    yield (
        "\n",
        output.table(rows, ["try", "outcome", "started", "queued", "ran", "version"])
        if rows
        else "No try has started.",
    )
    for one in record.tries:
        if one.error:
            yield f"\nTry {one.number}: {one.error}"
    for message in record.failed_callbacks:
        yield output.style("\nwarning: ", "yellow"), message
    if record.xcoms:
        yield _section(
            "XComs", {key: json.dumps(value, ensure_ascii=False) for key, value in record.xcoms.items()}
        )
    if record.rendered:
        yield _section("Rendered", record.rendered)


def _section(title: str, values: Mapping[str, object]) -> Line:
    rows = [[name, output.one_line(str(value), 500)] for name, value in values.items()]
    return f"\n{title}:\n", output.table(rows, indent="  ")
