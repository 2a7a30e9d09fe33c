import json
from typing import Annotated

from dagctl.cli import output
from dagctl.cli.options import DagArgument, From, Last, To, option
from dagctl.cli.render import shapes
from dagctl.cli.render.schedules import describe_schedule
from dagctl.cli.session import Session
from dagctl.cli.times import parse_range
from dagctl.core.model.records import Dag
from dagctl.core.rules.runs import dag_objection, next_window
from dagctl.core.text.naming import span, when

_LISTED_BY_DEFAULT = 50


def dags(session: Session) -> None:
    """List the DAGs, when each is next due, and files that do not load.

    Example:
      dagctl dags
    """
    with session.reading() as reader:
        now, errors = session.clock.now(), session.load_errors()
        windows = {
            dag: None if dag_objection(dag) else next_window(dag, now) for dag in session.dags(reader, None)
        }
        if session.flags.json:
            listed = [
                {
                    "dag_id": dag.dag_id,
                    "path": dag.path,
                    "runtime": dag.runtime,
                    "schedule": describe_schedule(dag.spec),
                    "timezone": dag.graph.zone_name,
                    "paused": dag.paused,
                    "error": dag.problem,
                    "next_logical_date": window and window.start,
                    "next_run_after": window and window.end,
                }
                for dag, window in windows.items()
            ]
            output.document(
                {
                    "dags": listed,
                    "load_errors": [{"path": path, "error": text} for path, text in errors.items()],
                }
            )
            return
        rows = [
            [
                dag.dag_id,
                describe_schedule(dag.spec),
                when(window.end, dag) if window else _status(dag),
                dag.runtime,
                dag.path,
            ]
            for dag, window in windows.items()
        ]
        output.say(
            output.table(rows, ["DAG", "schedule", "next run due", "runtime", "file"])
            if rows
            else "There are no DAGs."
        )
        for error in dict.fromkeys(errors.values()):
            output.say(output.style("Does not load: ", "red"), error)


def _status(dag: Dag) -> str:
    return (
        "(file gone)" if dag.gone else "(does not load)" if dag.problem else "(paused)" if dag.paused else "-"
    )


def runs(
    session: Session,
    dag: DagArgument,
    last: Last = None,
    first: From = None,
    final: To = None,
    all_runs: Annotated[bool, option("--all-runs", help="Every run, not the newest 50.")] = False,
) -> None:
    """List a DAG's runs, oldest first.

    Example:
      dagctl runs inventory_rollup --last 5
    """
    with session.reading() as reader:
        one = session.dag(reader, dag)
        newest = last or (None if all_runs or first or session.flags.json else _LISTED_BY_DEFAULT)
        found = reader.runs_between(one, *parse_range(first, final, one.graph.zone), newest)
        window = None if dag_objection(one) else next_window(one, session.clock.now())
    if session.flags.json:
        listed = [shapes.run(run) | {"conf": json.loads(run.conf)} for run in found]
        output.document({"dag_id": dag, "runs": listed, "next_run_after": window and window.end})
        return
    rows = [
        [
            run.run_id,
            output.state_word(run.state),
            when(run.logical_date, one) if run.logical_date else "-",
            span(run.ended_at - run.started_at) if run.started_at and run.ended_at else "",
        ]
        for run in found
    ]
    output.say(output.table(rows, ["run", "state", "logical date", "took"]) if rows else "No runs match.")
    if window:
        output.say(f"The next is due at {when(window.end, one)}.")
    if not last and len(found) == newest:
        output.note(f"These are the newest {newest}. --last N or --all-runs gives more.")
