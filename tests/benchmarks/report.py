"""What `report` costs the first time, with nothing changed, and after one change."""

import shutil
import sqlite3
from contextlib import closing
from functools import partial

from tests.benchmarks import large_store
from tests.benchmarks.timing import BARE, cpu_used, medians, new_project

LOG = "00:00:00.000Z INFO task: a line of the kind that a task writes\n" * 10


def build(project):
    """Each try in the newest 25 runs gets a log of its own. By default the site shows no older run."""
    large_store.build(project, dags=200, runs=250, tasks=20)
    with closing(sqlite3.connect(project.home / "dagctl.db")) as db, db:
        db.execute("UPDATE try SET log = (SELECT 'logs/' || run || '/' || id FROM cell WHERE id = try.cell)")
        logs = db.execute(
            "SELECT log FROM cell JOIN try ON try.cell = id WHERE logical_date > ?",
            [(large_store.NOW - 26 * large_store.HOUR).isoformat()],
        )
        for (log,) in logs:
            (project.home / log).parent.mkdir(parents=True, exist_ok=True)
            (project.home / log).write_text(LOG)
    project.tick()


def of_200_dags(options):
    with new_project() as project:
        build(project)
        report = partial(cpu_used, project, ["dagctl", "report", "site"])

        def first():
            shutil.rmtree(project.folder / "site", ignore_errors=True)
            return report()

        def after_a_change():
            project.run("clear", "d0", "t19", "latest", "--tick")
            return report()

        yield "first report, 200 DAGs, CPU", medians({"first": first}, options.rounds)["first"], "", None
        bare = partial(cpu_used, project, BARE)
        for name, measure in (("nothing changed", report), ("one DAG changed", after_a_change)):
            took = medians({name: measure, "bare": bare}, 3 * options.rounds)
            yield f"report, {name}, CPU", took[name], "state --help", took["bare"]
