"""Runs the project on the scheduler of a real Airflow 2, and writes recorded.json.

    python -m venv /tmp/airflow2
    /tmp/airflow2/bin/pip install apache-airflow==2.11.2 'cryptography<46' 'pandas<2.2' 'numpy<2' \\
        'apache-airflow-providers-http<5' 'apache-airflow-providers-postgres<6' \\
        'apache-airflow-providers-slack<9' 'apache-airflow-providers-common-sql<1.22'
    python -m tests.airflow_runtime.airflow2_project.record /tmp/airflow2/bin/airflow
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from tests.airflow_runtime.airflow2_project.surroundings import BAD_DAY, Surroundings
from tests.project import eventually

HERE = Path(__file__).parent
QUIET_SECONDS = 8
AT_REST = {"none", "success", "failed", "upstream_failed"}


def states(postgres):
    """Returns each task's states, oldest run first, and under "run" the runs' own."""
    rows = {"run": postgres.query("SELECT state FROM dag_run ORDER BY run_id")}
    for row in postgres.query("SELECT task_id, coalesce(state, 'none') FROM task_instance ORDER BY run_id"):
        task, state = row.split("|")
        rows.setdefault(task, []).append(state)
    return rows


def at_rest(postgres):
    """Returns the states if tasks have run, none is under way, and nothing changes for a while."""
    before = states(postgres)
    cells = {state for task, row in before.items() if task != "run" for state in row}
    resting = "success" in cells and cells <= AT_REST
    time.sleep(QUIET_SECONDS if resting else 1)
    return resting and states(postgres) == before and before


def record(airflow, world, home):
    env = os.environ | world.env
    env |= {
        "PATH": f"{Path(airflow).parent}{os.pathsep}{env['PATH']}",
        "PYTHONDONTWRITEBYTECODE": "1",
        "AIRFLOW_HOME": home,
        "AIRFLOW__CORE__DAGS_FOLDER": str(HERE / "dags"),
        "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "False",
        "AIRFLOW__CORE__EXECUTOR": "LocalExecutor",
        "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
        "AIRFLOW__CORE__PARALLELISM": "2",
        "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": world.postgres.uri.replace("postgres:", "postgresql:", 1),
    }

    def call(*words):
        return subprocess.check_output([airflow, *words], env=env, text=True)

    def outcome():
        return {"states": eventually(lambda: at_rest(world.postgres), patience=900), **world.seen()}

    call("db", "migrate")
    with subprocess.Popen([airflow, "scheduler", "--skip-serve-logs"], env=env) as scheduler:
        try:
            broken = outcome()
            world.mend()
            window = f"{BAD_DAY}T03:00:00"
            call(
                "tasks", "clear", "shop_orders", "-t", "fetch_orders", "-d", "-s", window, "-e", window, "-y"
            )
            mended = outcome()
        finally:
            scheduler.terminate()
    return {"airflow": call("version").split()[-1], "broken": broken, "mended": mended}


if __name__ == "__main__":
    with closing(Surroundings()) as world, tempfile.TemporaryDirectory() as home:
        recorded = record(sys.argv[1], world, home)
    (HERE / "recorded.json").write_text(json.dumps(recorded, indent=2, sort_keys=True) + "\n")
