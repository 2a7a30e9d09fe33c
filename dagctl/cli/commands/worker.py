import os
from typing import Annotated

from dagctl.cli import output
from dagctl.cli.options import option
from dagctl.cli.session import Session
from dagctl.core.errors import Refused
from dagctl.core.model.structure import DEFAULT_QUEUE
from dagctl.executors.choice import require_broker


def worker(
    session: Session,
    queues: Annotated[
        str | None, option("--queues", "-q", metavar="A,B", help="The queues to serve (default).")
    ] = None,
    concurrency: Annotated[
        int | None, option("--concurrency", "-c", metavar="N", min=1, help="Tries at once (one per core).")
    ] = None,
) -> None:
    """Run tries on this machine for a tick elsewhere, as a Celery worker.

    It needs the DAG files and the setting broker_url, and never opens a store.

    Example:
      dagctl worker --queues default,reports --concurrency 4
    """
    require_broker(session.project.settings)
    session.project.require_dag_files()
    if queues is None:
        # Callbacks always go to the queue that is named default.
        queues = f"{session.project.settings.airflow.get('[operators] default_queue')},{DEFAULT_QUEUE}"
    names = list(dict.fromkeys(filter(None, map(str.strip, queues.split(",")))))
    if not names:
        raise Refused("--queues names no queue. Give names with commas between, such as default,reports.")
    from dagctl.executors.celery.serving import serve

    serve(
        session.project.settings,
        str(session.project.folder),
        names,
        concurrency or os.cpu_count() or 1,
        output.note,
    )
