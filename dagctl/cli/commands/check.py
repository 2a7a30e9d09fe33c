from dagctl.cli import output
from dagctl.cli.render import check as render
from dagctl.cli.session import Session
from dagctl.scheduler.file_reports import Reading
from dagctl.scheduler.files import Refresh
from dagctl.scheduler.test_runs.one_task import TaskTest


def check(session: Session) -> int:
    """Load every DAG file, and give each a verdict.

    It changes no store, and exits 1 if a file does not load.

    Example:
      dagctl check --dags sample_dags
    """
    reports = read_files(session)[1].reports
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


def read_files(session: Session) -> tuple[TaskTest, Reading]:
    """If there is a store, it supplies the DAG folder, the Variables and the Connections."""
    store = session.project.existing_store()
    session.project.require_dag_files()
    if store:
        session.project.follow_clock(store)
    task_test = TaskTest(store, session.project.settings, session.project.clock)
    return task_test, Refresh(
        None, session.project.settings, afresh=True, only=session.project.only_file
    ).run(session.project.fork_servers, session.project.clock, task_test.read)
