"""Runs dags/shop.py on a real Airflow's scheduler, and saves its database in tests/fixtures/airflow.

Run it with the Python that has Airflow, and name the database: sqlite, postgresql or mariadb.

    python -m venv /tmp/airflow2
    /tmp/airflow2/bin/pip install apache-airflow==2.11.2 'cryptography<46' psycopg2-binary pymysql
    /tmp/airflow2/bin/python -m tests.takeover.record postgresql

With `linked` after the database's name, it runs dags/linked.py instead.
"""

import json
import lzma
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from importlib.metadata import version
from pathlib import Path

from tests.servers import free_port
from tests.takeover.databases import DATABASES, FERNET_KEY, HISTORIES

# The log server would listen on every interface.
SCHEDULER = ["scheduler", "--skip-serve-logs"]
API_SERVER = ["api-server", "--apps", "execution"]
# The states of each file's cells and runs, once nothing more happens.
AT_REST = {
    "shop": (
        {"success": 8, "failed": 1, "up_for_retry": 1, None: 2},
        {"success": 4, "failed": 1, "running": 3},
    ),
    "linked": ({"success": 22}, {"success": 13}),
}


def environment(home, url):
    port = free_port()
    settings = {
        "API__HOST": "127.0.0.1",
        "API__PORT": port,
        "API__WORKERS": 1,
        "API_AUTH__JWT_SECRET": secrets.token_hex(64),
        "CORE__DAGBAG_IMPORT_TIMEOUT": 300,
        "CORE__DAGS_ARE_PAUSED_AT_CREATION": False,
        "CORE__EXECUTION_API_SERVER_URL": f"http://127.0.0.1:{port}/execution/",
        "CORE__EXECUTOR": "LocalExecutor",
        "CORE__FERNET_KEY": FERNET_KEY,
        "CORE__HOSTNAME_CALLABLE": "socket.gethostname",
        "CORE__LOAD_EXAMPLES": False,
        "CORE__PARALLELISM": 4,
        "DATABASE__LOAD_DEFAULT_CONNECTIONS": False,
        "DATABASE__SQL_ALCHEMY_CONN": url.replace("mysql:", "mysql+pymysql:"),
        "SCHEDULER__SCHEDULE_AFTER_TASK_EXECUTION": False,
        "WORKERS__EXECUTION_API_RETRIES": 200,
        "WORKERS__EXECUTION_API_RETRY_WAIT_MAX": 1,
        "WORKERS__EXECUTION_API_TIMEOUT": 60,
    }
    return {f"AIRFLOW__{key}": str(value) for key, value in settings.items()} | {
        "AIRFLOW_HOME": str(home),
        "DO_NOT_TRACK": "1",
        "no_proxy": "127.0.0.1",
        # Airflow 2's other executor for SQLite starts a new Python for each task.
        "_AIRFLOW__SKIP_DATABASE_EXECUTOR_COMPATIBILITY_CHECK": "1",
    }


def configure(home, url, file):
    os.environ.update(environment(home, url), SHOP_IS_BROKEN="1")
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    (home / "dags").mkdir()
    shutil.copy(Path(__file__).parent / "dags" / f"{file}.py", home / "dags")


def airflow(*words):
    """Runs one of Airflow's commands in this process, which saves loading Airflow for each."""
    from airflow.cli.cli_parser import get_parser

    arguments = get_parser().parse_args(words)
    arguments.func(arguments)


def query(sql):
    from airflow.utils.session import create_session
    from sqlalchemy import text

    with create_session() as session:
        return [tuple(row) for row in session.execute(text(sql))]


def is_at_rest(file):
    cells, runs = (
        dict(query(f"SELECT state, count(*) FROM {table} GROUP BY state"))
        for table in ("task_instance", "dag_run")
    )
    print(cells, runs, file=sys.stderr)
    return (cells, runs) == AT_REST[file]


def schedule(file):
    with ExitStack() as stack:
        for words in [SCHEDULER] if version("apache-airflow").startswith("2.") else [API_SERVER, SCHEDULER]:
            stack.callback(stack.enter_context(subprocess.Popen(["airflow", *words])).terminate)
        deadline = time.monotonic() + 600
        while not is_at_rest(file):
            if time.monotonic() > deadline:
                sys.exit("Airflow did not come to rest.")
            time.sleep(2)


def write_notes():
    from airflow.models.dagrun import DagRun
    from airflow.models.taskinstance import TaskInstance
    from airflow.utils.session import create_session

    with create_session() as session:
        session.query(DagRun).filter_by(run_id="by_hand").one().note = "Asked for by finance."
        session.query(TaskInstance).filter_by(state="failed").one().note = "The warehouse team knows."


def make_history(file):
    airflow("db", "migrate")
    if file == "linked":
        airflow("dags", "reserialize")
        schedule(file)
        return
    airflow("pools", "set", "warehouse", "3", "Connections to the warehouse")
    airflow("variables", "set", "api_token", "1.10")
    airflow(
        "connections",
        "add",
        "shop_db",
        "--conn-uri",
        "postgres://shop:s3cr%40t@db.invalid:5433/shop?sslmode=require",
    )
    airflow("dags", "reserialize")
    airflow(
        "dags", "trigger", "regions", "-r", "by_hand", "-c", json.dumps({"regions": ["north", "east", "süd"]})
    )
    schedule(file)
    airflow("dags", "pause", "retired")
    write_notes()


def anonymous(content, home):
    places = {home: "/opt/airflow", sys.prefix: "/opt/venv", sys.base_prefix: "/usr", Path.cwd(): "/opt"}
    for ours, neutral in places.items():
        content = content.replace(str(ours).encode(), neutral.encode())
    return content


def save_logs(home, target):
    # One file holds them all, since the names of the folders have colons in them.
    logs = {
        str(path.relative_to(home / "logs")): anonymous(path.read_bytes(), home).decode()
        for path in sorted(home.glob("logs/dag_id=*/**/*.log"))
    }
    target.write_bytes(lzma.compress(json.dumps(logs).encode()))


def record(home, kind, file="shop"):
    name = f"{'.'.join(version('apache-airflow').split('.')[:2])}-{kind if file == 'shop' else file}"
    with closing(DATABASES[kind](home)) as database:
        configure(home, database.url, file)
        make_history(file)
        (HISTORIES / f"{name}.sql.xz").write_bytes(lzma.compress(anonymous(database.dump(), home)))
        save_logs(home, HISTORIES / f"{name}.logs.json.xz")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        record(Path(scratch), *sys.argv[1:])
