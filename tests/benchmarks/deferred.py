"""What it costs to have many tasks deferred. It needs --airflow-runtime."""

import os
import subprocess
import time

from tests.benchmarks.timing import cpu_seconds, new_project
from tests.project import eventually

IDLE_SECONDS = 30
DAGS = """
import asyncio, time
from airflow.sdk import BaseOperator
from airflow.triggers.base import BaseTrigger
class Hours(BaseTrigger):
    def serialize(self): return __name__ + ".Hours", {}
    async def run(self):
        note("waits")
        yield await asyncio.sleep(7200)
class Waits(BaseOperator):
    def execute(self, context): self.defer(trigger=Hours(), method_name="execute")
with DAG("waits", schedule="@once", start_date=START):
    [Waits(task_id=f"t{number}") for number in range(COUNT)]
with DAG("other", schedule=None):
    task(lambda: note(time.time()), task_id="work")()
"""


def while_waiting(options):
    for count in options.waits if options.airflow_runtime else ():
        yield from _with_deferred(count, options.airflow_runtime)


def _with_deferred(count, environment):
    with new_project() as project:
        path = f"{environment / 'bin'}{os.pathsep}{project.env['PATH']}"
        project.env |= {"PATH": path, "DAGCTL_RUNTIME": "airflow"}
        project.dag(DAGS.replace("COUNT", str(count)))
        project.start("tick", stdout=subprocess.DEVNULL)
        eventually(lambda: len(project.notes()) >= count, patience=60 + count)
        time.sleep(5)
        before = cpu_seconds(project)
        time.sleep(IDLE_SECONDS)
        share = (cpu_seconds(project) - before) / IDLE_SECONDS
        memory = sum(process.memory_full_info().pss for process in project.processes())
        yield f"{count:,} deferred tasks, MiB in all", memory / 2**20, None, None
        yield "their CPU, % of a core", 100 * share, None, None
        project.run("trigger", "other")
        triggered = time.time()
        yield (
            "another DAG's task starts after",
            float(project.await_notes(count + 1)[-1]) - triggered,
            None,
            None,
        )
