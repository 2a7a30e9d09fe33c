"""`airflow dags` and `airflow backfill`."""

import json
import sys
from argparse import Namespace
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, Literal

from dagctl.cli import output
from dagctl.cli.commands import backfill, pause, trigger
from dagctl.cli.commands.airflow.table import (
    Unsupported,
    command,
    confirm,
    iso,
    matching,
    moment,
    number,
    print_rows,
)
from dagctl.cli.session import Session
from dagctl.core.errors import Refused
from dagctl.core.model.records import Dag, Run
from dagctl.core.rules.runs import next_window
from dagctl.core.text.commands import Command
from dagctl.project.times import looks_like_time, parse_time
from dagctl.queries.lists import run_list
from dagctl.store.reader import Reader
from dagctl.system.ownership import user_name

_BACKFILL = "--conf/-c/--dag-run-conf= --run-backwards/-B --dry-run/-n"


def all_dags(session: Session) -> list[Dag]:
    with session.reading(mention_due_work=False) as reader:
        return sorted(
            (dag for dag in session.project.dags(reader) if not dag.gone), key=lambda one: one.dag_id
        )


def one_dag(session: Session, dag_id: str) -> Dag:
    """Unlike dagctl's own commands, it takes no wildcard."""
    session.project.refresh(dag_id)
    with session.project.read() as reader:
        return session.project.dag(reader, dag_id)


def run_named(session: Session, reader: Reader, given: Namespace) -> Run | None:
    dag = session.project.dag(reader, given.dag_id)
    found = reader.runs_named(dag, (given.run,), ())
    if not found and looks_like_time(given.run):
        found = reader.runs_named(dag, (), (parse_time(str(moment(session, given.run))),))
    return found[0] if found else None


@command("dags list", "--columns= --local/-l -o")
def list_dags(session: Session, given: Namespace) -> None:
    columns = (given.columns or "dag_id,fileloc,owners,is_paused,bundle_name,bundle_version").split(",")
    rows = [
        {
            "dag_id": dag.dag_id,
            "fileloc": Path(session.project.settings.dags, dag.path),
            "owners": dag.spec.owners,
            "is_paused": dag.paused,
            "bundle_name": "dags-folder",
            "bundle_version": None,
        }
        for dag in all_dags(session)
    ]
    if rows and (unknown := set(columns) - rows[0].keys()):
        raise Unsupported(f"The column {min(unknown)} is not supported. Use `dagctl dags --json`.")
    print_rows(given, ({key: row[key] for key in columns} for row in rows))


@command("dags list-import-errors", "--local/-l -o")
def list_import_errors(session: Session, given: Namespace) -> int:
    session.project.refresh()
    folder, errors = session.project.settings.dags, session.project.load_errors()
    print_rows(given, ({"filepath": Path(folder, path), "error": text} for path, text in errors.items()))
    return int(bool(errors))


@command("dags list-runs", "dag? --dag-id/-d= --no-backfill --state= --start-date/-s= --end-date/-e= -o")
def list_runs(session: Session, given: Namespace) -> None:
    if not (given.dag or given.dag_id):
        raise Unsupported("Say which DAG, as in `airflow dags list-runs DAG`.")
    dag = one_dag(session, given.dag or given.dag_id)
    dates = moment(session, given.start_date), moment(session, given.end_date)
    with session.project.read() as reader:
        runs = run_list(session.project, reader, dag.dag_id, *dates).runs
    rows = (
        {"dag_id": dag.dag_id, "run_id": run.run_id, "state": run.state}
        | dict.fromkeys(("execution_date", "logical_date"), iso(run.logical_date))
        | {"start_date": iso(run.started_at), "end_date": iso(run.ended_at), "run_after": iso(run.run_after)}
        for run in reversed(runs)
        if (given.state or run.state).lower() == run.state
        and not (given.no_backfill and run.run_type == "backfill")
    )
    print_rows(given, rows)


@command("dags state", "dag_id run")
def state(session: Session, given: Namespace) -> None:
    with session.reading(mention_due_work=False) as reader:
        run = run_named(session, reader, given)
    conf = run and json.loads(run.conf)
    output.raw(f"{run and run.state}{f', {json.dumps(conf)}' if conf else ''}\n")


@command("dags next-execution", "dag_id --num-executions/-n=")
def next_execution(session: Session, given: Namespace) -> None:
    dag = one_dag(session, given.dag_id)
    window = next_window(dag, session.project.clock.now())
    for _ in range(number(given.num_executions) or 1):
        output.say(iso(window.start) if window else "None")
        if window is None:
            break
        window = dag.graph.timetable.next(window, dag.first_seen, session.project.clock.now())


@command("dags pause, dags unpause", "dag_id --treat-dag-id-as-regex --yes/-y -o", changes=True)
def pause_dags(session: Session, given: Namespace) -> None:
    paused = given.verb == "pause"
    dags = {dag.dag_id: dag for dag in all_dags(session)}
    named = matching(given.dag_id, dags) if given.treat_dag_id_as_regex else dags.keys() & {given.dag_id}
    changing = [dag_id for dag_id in named if dags[dag_id].paused != paused]
    if not named:
        output.warn(f"There is no DAG {given.dag_id}.")
    else:
        if given.treat_dag_id_as_regex and changing:
            confirm(given)
        with redirect_stdout(sys.stderr):
            (pause.pause if paused else pause.unpause)(session, list(named), yes=True)
    print_rows(given, ({"dag_id": dag_id, "is_paused": paused} for dag_id in changing))


@command(
    "dags trigger",
    "dag_id --run-id/-r= --conf/-c= --logical-date/-l/--exec-date/-e= --no-replace-microseconds -o",
    changes=True,
)
def trigger_run(session: Session, given: Namespace) -> None:
    dag, date = one_dag(session, given.dag_id), moment(session, given.logical_date)
    if date and not given.no_replace_microseconds:
        date = parse_time(date).replace(microsecond=0).isoformat()

    def show(run: Run) -> None:
        row = {"conf": json.loads(run.conf), "dag_id": dag.dag_id, "dag_run_id": run.run_id}
        row |= {"data_interval_start": run.interval_start, "data_interval_end": run.interval_end}
        row |= {"end_date": None, "external_trigger": True, "last_scheduling_decision": None}
        row |= {"logical_date": run.logical_date, "run_type": run.run_type, "start_date": None}
        print_rows(given, [row | {"state": run.state, "triggering_user_name": user_name()}])

    trigger.create_run(session, dag.dag_id, date, given.run_id, given.conf, show)


@command(
    "backfill create",
    f"--dag-id= --from-date= --to-date= --max-active-runs= --reprocess-behavior= {_BACKFILL}",
    changes=True,
)
def create_backfill(session: Session, given: Namespace) -> None:
    reprocess: Any = given.reprocess_behavior or "none"
    has_range = given.dag_id and given.from_date and given.to_date
    if not has_range or reprocess not in ("none", "failed", "completed"):
        raise Unsupported(
            "Give --dag-id, --from-date and --to-date. --reprocess-behavior is none, failed or completed."
        )
    dag, most = one_dag(session, given.dag_id), number(given.max_active_runs) or 10
    dates = moment(session, given.from_date), moment(session, given.to_date)
    backfill.backfill(
        session,
        dag.dag_id,
        *dates,
        reprocess,
        most,
        given.run_backwards,
        given.conf,
        yes=True,
        dry_run=given.dry_run,
    )


@command(
    "dags backfill",
    f"dag_id --start-date/-s= --end-date/-e= --mark-success/-m --reset-dagruns {_BACKFILL} "
    "--rerun-failed-tasks --ignore-first-depends-on-past/-I --continue-on-failures "
    "--local/-l --donot-pickle/-x --yes/-y",
    changes=True,
)
def run_backfill(session: Session, given: Namespace) -> None:
    """Airflow 2's backfill does the work itself, and its first run never waits on the past."""
    dag = one_dag(session, given.dag_id)
    first = moment(session, given.start_date or given.end_date)
    final = moment(session, given.end_date) or first
    if first is None or final is None:
        raise Refused("Give --start-date, --end-date or both.")
    start, end, now = parse_time(first), parse_time(final), session.project.clock.now()
    anchor = dag.last_window or next_window(dag, now)
    if any(window.due > now for window in dag.graph.timetable.between(start, end, anchor and anchor.end)):
        raise Unsupported("The range has a window that has not closed, which cannot run yet. End it earlier.")
    if dag.paused and not (given.dry_run or given.mark_success):
        raise Unsupported(
            f"{dag.dag_id} is paused, and then not even a backfill runs. First:",
            Command("unpause", (dag.dag_id,)),
        )
    if given.reset_dagruns and not given.dry_run:
        confirm(given)
    failed: Literal["failed", "none"] = "failed" if given.rerun_failed_tasks else "none"
    backfill.backfill(
        session,
        dag.dag_id,
        first,
        final,
        "completed" if given.reset_dagruns else failed,
        dag.spec.max_active_runs,
        given.run_backwards,
        given.conf,
        ignore_past=True,
        mark_success=given.mark_success,
        yes=True,
        dry_run=given.dry_run,
    )
    if not (given.dry_run or given.mark_success):
        # The runs that were there already are judged too.
        work = session.project.batches(preview=True)
        with session.project.read() as reader:
            for run in reader.runs_between(session.project.dag(reader, dag.dag_id), start, end):
                if run.on_schedule:
                    work.tasks_asked_for[run.id] = set(dag.graph.tasks)
        session.tick_and_check(work, [dag.dag_id])
