"""Draws the report of an import from Airflow."""

from collections.abc import Iterable, Iterator
from typing import Any

from dagctl.cli import output
from dagctl.cli.output import Line
from dagctl.cli.render import shapes
from dagctl.core.text.naming import count, when
from dagctl.takeover.report import DagReport, Report


def document(report: Report) -> dict[str, Any]:
    return {
        "dry_run": report.dry_run,
        "airflow_version": report.airflow_version,
        "compat": report.compat,
        "counts": report.counts,
        "settled_failures": report.settled_failures,
        "owed_failures": report.owed_failures,
        "left_out": _left_out(report),
        "dags": [
            {
                "dag_id": one.dag.dag_id,
                "paused": one.dag.paused,
                "next_in_airflow": one.next_in_airflow,
                "next_in_dagctl": one.next_in_dagctl,
                "agrees": not one.difference,
                "message": "; ".join(one.holds) or one.dag.pause_note,
            }
            for one in report.dags
        ],
        "load_errors": shapes.load_errors(report.load_errors),
        "first_tick": report.first_tick,
    }


def lines(report: Report) -> Iterator[Line]:
    verb = "Would import" if report.dry_run else "Imported"
    yield output.style(
        f"{verb} from Airflow {report.airflow_version}, with compat = {report.compat}:", "bold"
    )
    counts = [f"{name.replace('_', ' ')} {number:,}" for name, number in report.counts.items() if number]
    yield f"  {', '.join(counts) or 'nothing new'}"
    if report.settled_failures or report.owed_failures:
        yield (
            f"  {count(report.settled_failures, 'old failure')} settled; {report.owed_failures:,} left "
            "as owed, for being the latest or for holding something"
        )
    if report.dags:
        yield "\n", output.table(map(_row, report.dags), ["DAG", "next in Airflow", "next in dagctl", ""])
    for title, paused in (("Paused until you have looked", True), ("Not paused, but look", False)):
        dags = (one for one in report.dags if one.dag.paused == paused)
        yield from _section(title, (f"{one.dag.dag_id}: {why}." for one in dags for why in one.holds))
    yield from _section("Does not load", dict.fromkeys(report.load_errors.values()))
    yield from _section("Left out", (f"{text}." for text in _left_out(report)))
    yield from _section(
        "Airflow is still at work", (f"{text[0].upper()}{text[1:]}." for text in report.activity)
    )
    yield from _section(
        "The first tick", [f"{text}." for text in report.first_tick] or ["It has nothing to do yet."]
    )
    yield (
        "\nNothing was changed."
        if report.dry_run
        else "\nLook at `dagctl status`, and then run `dagctl tick`."
    )


def _row(one: DagReport) -> list[str]:
    dates = [when(date, one.dag) if date else "-" for date in (one.next_in_airflow, one.next_in_dagctl)]
    verdict = output.style("differs", "red") if one.difference else "paused" if one.dag.paused else ""
    return [one.dag.dag_id, *dates, verdict]


def _left_out(report: Report) -> list[str]:
    return [text if times == 1 else f"{text} ({times:,} times)" for text, times in report.left_out.items()]


def _section(title: str, texts: Iterable[str]) -> Iterator[Line]:
    if listed := list(texts):
        yield output.style(f"\n{title}:", "bold")
        yield from (f"  {text}" for text in listed)
