from contextlib import nullcontext

from dagctl.cli import output
from dagctl.cli.render import airflow_config
from dagctl.cli.render import check as render
from dagctl.cli.session import Session
from dagctl.protocol.messages import Answer, AnyRequest
from dagctl.queries.airflow_options import given_options
from dagctl.runtimes.files import is_vouched_for
from dagctl.scheduler.dag_files.refresh import Refresh
from dagctl.scheduler.dag_files.reports import FileReport, Reading
from dagctl.scheduler.requests.lookups import answer_while_loading

# Below these, the import that each try makes costs about as little as starting the try does.
_MANY_TASKS = 200
_SLOW_SECONDS = 0.5


def check(session: Session) -> int:
    """Load every DAG file, and give each a verdict.

    It changes no store, and exits 1 if a file does not load.

    Example:
      dagctl check --dags sample_dags
    """
    reading = read_files(session, with_cost=True)
    reports = reading.reports
    session.warn_of_idle_routes(reading.dags(session.project.clock.now()))
    verdicts = [
        render.Verdict(
            path,
            list(report.dags),
            errors=[*report.errors, *report.further_errors],
            warnings=list(report.warnings),
            runtime=report.runtime,
            loads=not report.error,
            not_plain_because=report.cost.not_plain_because if report.cost else "it does not load",
            imports_matter=_imports_matter(report)
            and not is_vouched_for(path, session.project.settings.share_imports),
            packages=report.packages,
        )
        for path, report in sorted(reports.items())
        if report.runtime
    ]
    helpers = sorted(path for path, report in reports.items() if not report.runtime)
    given = given_options(session.project.settings)
    if session.flags.json:
        output.document(render.as_json(verdicts, helpers) | airflow_config.document(given))
    else:
        output.say_lines([*airflow_config.lines(given), *render.lines(verdicts, helpers)])
    return int(any(file.errors for file in verdicts))


def _imports_matter(report: FileReport) -> bool:
    return bool(report.cost and (report.cost.tasks >= _MANY_TASKS or report.cost.seconds >= _SLOW_SECONDS))


def read_files(session: Session, *, with_cost: bool = False) -> Reading:
    """If there is a store, it supplies the DAG folder, the Variables and the Connections."""
    store = session.project.existing_store()
    session.project.require_dag_files()
    if store:
        session.project.follow_clock(store)

    def answer(request: AnyRequest) -> Answer:
        with store.read() if store else nullcontext():
            return answer_while_loading(store, request, session.project.settings, may_write=False)

    refresh = Refresh(None, session.project.settings, only=session.project.only_files, with_cost=with_cost)
    return refresh.run(session.project.fork_servers, session.project.clock, answer)
