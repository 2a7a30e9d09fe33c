import sys
from typing import Annotated

from dagctl.cli import output
from dagctl.cli.options import DagArgument, MapIndex, TaskArgument, argument
from dagctl.cli.render import check as render
from dagctl.cli.session import Session
from dagctl.core.model.graph import graph_of
from dagctl.core.model.records import Dag
from dagctl.core.model.states import State
from dagctl.core.text.naming import some, when
from dagctl.errors import Refused, suggestion
from dagctl.executors.interface import Job
from dagctl.project.times import parse_time
from dagctl.queries import selecting
from dagctl.scheduler.file_reports import Reading
from dagctl.scheduler.files import Refresh
from dagctl.scheduler.link_server import state_of
from dagctl.scheduler.test_run import TestRun


def check(session: Session) -> int:
    """Load every DAG file, and give each a verdict.

    It changes no store, and exits 1 if a file does not load.

    Example:
      dagctl check --dags sample_dags
    """
    reports = _read_files(session)[1].reports
    verdicts = [
        render.Verdict(
            path,
            list(report.dags),
            errors=[*report.errors, *report.further_errors],
            warnings=list(report.warnings),
            runtime=report.runtime,
            loads=not report.error,
            not_plain_because=report.not_plain_because,
            plain=report.plain,
            packages=report.packages,
        )
        for path, report in sorted(reports.items())
        if report.runtime
    ]
    helpers = sorted(path for path, report in reports.items() if not report.runtime)
    if session.flags.json:
        output.document(render.as_json(verdicts, helpers))
    else:
        output.say_lines(render.lines(verdicts, helpers))
    return int(any(file.errors for file in verdicts))


def test(
    session: Session,
    dag: DagArgument,
    task: TaskArgument,
    time: Annotated[str | None, argument("[TIME]", "The logical date (now).")] = None,
    map_index: MapIndex = None,
) -> int:
    """Run one task in the foreground, and store nothing.

    The task's own side effects are real. It exits 1 if the task fails.

    Example:
      dagctl test nightly_orders extract 2026-03-09
    """
    test_run, reading = _read_files(session)
    paths = {dag_id: path for path, report in reading.reports.items() for dag_id in report.dags}
    if dag not in paths:
        errors = "".join(
            f"\nA file does not load: {one.error}" for one in reading.reports.values() if one.error
        )
        raise Refused(f"There is no DAG {dag}.{suggestion(dag, paths)}{errors}")
    report = reading.reports[paths[dag]]
    graph, runtime = graph_of(reading.specs[report.dags[dag]]), report.runtime or "builtin"
    found = Dag(dag, paths[dag], runtime, reading.specs[report.dags[dag]], "", session.project.clock.now())
    task_ids = selecting.find_tasks(found, task)
    if len(task_ids) != 1:
        raise Refused(f"{task} matches {some(task_ids) or 'no task'}. Name one.")
    index = -1 if graph.tasks[task_ids[0]].spec.length is None else max(map_index or 0, 0)
    assignment = test_run.assignment(
        graph, task_ids[0], index, None if time is None else parse_time(time, graph.zone)
    )
    stream = sys.stderr if session.flags.json else sys.stdout
    outcome = test_run.perform(Job("test", paths[dag], runtime, "", ""), assignment, stream.fileno())
    state, date = state_of(outcome), assignment.run.logical_date
    if session.flags.json:
        shape = {"dag_id": dag, "task_id": task_ids[0], "map_index": index, "logical_date": date}
        output.document(shape | {"state": state, "error": outcome.message or None})
    else:
        returned = outcome.message or (outcome.result and f"returned {output.one_line(outcome.result)}")
        output.say(
            output.state_word(state),
            f" {dag} {task_ids[0]} {when(date, found) if date else ''}",
            f": {returned}" if returned else "",
        )
    return int(state is State.FAILED)


def _read_files(session: Session) -> tuple[TestRun, Reading]:
    """If there is a store, it supplies the DAG folder, the Variables and the Connections."""
    store = session.project.existing_store()
    session.project.require_dag_files()
    if store:
        session.project.follow_clock(store)
    test_run = TestRun(store, session.project.fork_servers, session.project.clock)
    return test_run, Refresh(None, session.project.settings, afresh=True, only=session.project.only_file).run(
        session.project.fork_servers, session.project.clock, test_run.read
    )
