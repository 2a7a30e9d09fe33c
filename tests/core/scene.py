"""A store that holds exactly the grid written in a test, for asking the rules directly.

A grid has a row for each task and a column for each hourly run, the first at 00:00:

    run    failed   running
    a      failed   none
    m[0]   success* -

`*` is marked by hand, `~` is stale, and `-` is no cell. The row `run` gives the runs' states, which are
otherwise `running`, and the row `type` their types, which are otherwise `scheduled`.
"""

import re
from datetime import UTC, datetime, timedelta

import msgspec

from dagctl.core.model.records import Handoff
from dagctl.core.model.structure import DagSpec, Length, Schedule, TaskSpec
from dagctl.core.settings import Settings
from dagctl.store.reader import Reader

START = datetime(2026, 1, 1, tzinfo=UTC)
HOUR = timedelta(hours=1)
NOW = START + 10 * HOUR
RULED_OUT = ("skipped", "removed", "upstream_failed")


def task(task_id, after="", **fields):
    return TaskSpec(task_id, tuple(after.split()), **fields)


def chain(task_id, after="", **fields):
    return task(task_id, after, depends_on_past=True, **fields)


def over(task_id):
    return Length("task", task=task_id)


class Scene:
    def __init__(self, store):
        self.store = store

    def add(self, tasks, grid="", dag_id="d", **fields):
        fields = {"schedule": Schedule("cron_windows", ("@hourly",)), "start_date": START} | fields
        spec = msgspec.json.encode(DagSpec(dag_id, tuple(tasks), **fields)).decode()
        self.store.insert(
            "dag", {"dag_id": dag_id, "path": "d.py", "runtime": "", "digest": "", "first_seen": START}
        )
        self.store.insert("dag_structure", {"dag_id": dag_id, "spec": spec})
        rows = {name: words for name, *words in map(str.split, filter(str.strip, re.split("[\n|]", grid)))}
        for hour, column in enumerate(zip(*rows.values(), strict=True)):
            self._add_run(dag_id, START + hour * HOUR, dict(zip(rows, column, strict=True)))
        return self.read()

    def read(self):
        self.view = Reader(self.store, Settings(workers=2, max_map_length=5)).view
        self.dag = self.view.dags.get("d")
        return self

    def change(self, table, where="1", **fields):
        assert self.store.update_where(table, fields, where)
        return self.read()

    def change_cell(self, name, hour=-1, **fields):
        return self.change("cell", f"id = {self.cell(name, hour).id}", **fields)

    def change_run(self, hour, **fields):
        return self.change("run", f"id = {self.run(hour).id}", **fields)

    def add_backfill(self, hours, max_active_runs=10, backwards=False):
        fields = {"max_active_runs": max_active_runs, "backwards": backwards, "size": len(hours)}
        key = self.store.insert("backfill", fields)
        for hour in hours:
            self.change_run(hour, backfill=key, run_type="backfill")
        return self

    def add_handoff(self, phase, cell=None, dag_id="d"):
        token = f"token{len(self.view.handoffs)}"
        self.view.handoffs[token] = Handoff(token, dag_id, 1, cell and cell.id, None, "local", "tick", phase)

    def run(self, hour=-1, dag_id="d"):
        return self.view.source.runs_between(self.view.dags[dag_id])[hour]

    def cell(self, name, hour=-1, dag_id="d"):
        return self.run(hour, dag_id).cells.get(*_task_and_index(name))

    def _add_run(self, dag_id, date, words):
        kind = words.pop("type", "scheduled")
        times = dict.fromkeys(("run_after", "interval_end", "covers_until"), date + HOUR)
        common = {"dag_id": dag_id, "logical_date": date}
        fields = {
            "run_id": f"run{(date - START) // HOUR}",
            "run_type": kind,
            "state": words.pop("run", "running"),
        }
        run = self.store.insert(
            "run", common | times | fields | {"interval_start": date, "conf": "{}", "digest": ""}
        )
        for name, word in words.items():
            state, (task_id, index) = word.rstrip("*~"), _task_and_index(name)
            if state != "-":
                tried = state in ("running", "success", "failed", "up_for_retry", "up_for_reschedule")
                ending = "marked" if "*" in word else "rule" if state in RULED_OUT else None
                cell = {"run": run, "task_id": task_id, "map_index": index, "state": state}
                flags = {
                    "ending": ending,
                    "stale": 1 if "~" in word else None,
                    "try_number": int(tried),
                }
                self.store.insert(
                    "cell", common | cell | flags | {"token": "t" if state == "running" else None}
                )


def _task_and_index(name):
    task_id, _, index = name.rstrip("]").partition("[")
    return task_id, int(index or -1)


def names(cells):
    """Each cell as `task[index]@hour`."""
    return [
        f"{one.task_id}{f'[{one.map_index}]' if one.map_index >= 0 else ''}@{one.run.date.hour}"
        for one in cells
    ]
