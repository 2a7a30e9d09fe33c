"""A project that takes over a recorded history."""

import json
import lzma
import re
import shutil
import sqlite3
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path

from tests.takeover.databases import FERNET_KEY, HISTORIES, saved


class Takeover:
    """A project with Airflow's DAG file, beside Airflow's database and logs."""

    def __init__(self, project, name, database, file="shop.py"):
        self.project, self.database = project, database
        self.version = name.split("-")[0]
        database.load(saved(name))
        shutil.copy(Path(__file__).parent / "dags" / file, project.folder / "dags")
        logs = json.loads(lzma.decompress((HISTORIES / f"{name}.logs.json.xz").read_bytes()))
        for path, text in logs.items():
            project.write(f"airflow-logs/{path}", text)
        last_logged = max(re.findall(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?=\.\d)", "".join(logs.values())))
        self.now = datetime.fromisoformat(last_logged) + timedelta(minutes=10)
        project.env |= {
            "AIRFLOW__CORE__FERNET_KEY": FERNET_KEY,
            "DAGCTL_NOTIFY_COMMAND": "cat >> alerts",
            "DAGCTL_RUNTIME": "builtin",
            "SHOP_PAGER": str(project.folder / "notes"),
        }

    def run(self, *words, **options):
        source = ["--db", self.database.url, "--logs", "airflow-logs"]
        return self.project.run("import", "airflow", *source, "--now", self.now, "--json", *words, **options)

    def report(self, *words):
        return json.loads(self.run(*words).stdout)

    def tick(self, later=timedelta()):
        """Returns the DAGs of the runs that were created, and the cells that ended."""
        self.now += later
        done = self.project.json("tick", "--now", self.now)
        cells = [(cell["dag_id"], cell["state"], cell["try_number"]) for cell in done["cells"]]
        return sorted(run["dag_id"] for run in done["runs"]), sorted(cells)

    def history(self):
        return [self.project.json(*words) for words in (["grid", "--all-runs"], ["events"])]

    def stored(self):
        """Counts what the store has taken over, without a command that would create it."""
        path = self.project.home / "dagctl.db"
        if not path.exists():
            return 0
        with closing(sqlite3.connect(path)) as db:
            tables = ("run", "variable", "connection")
            return sum(db.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in tables)
