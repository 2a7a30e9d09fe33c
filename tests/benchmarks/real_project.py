"""A project as people have it: many files, pandas, a provider, a shared package, and a tick each minute."""

import os
import tempfile
import time
from datetime import timedelta
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from dagctl.core.model.structure import DagSpec, Schedule, TaskSpec
from dagctl.link.messages import Outcome
from dagctl.store import catalog
from tests.benchmarks.timing import BARE, cpu_used, medians, new_project, seconds
from tests.simulation.world import START, World

SHARED = """
    import logging
    from datetime import timedelta

    def alert(context):
        logging.getLogger(__name__).error("%s failed", context["ti"].task_id)

    DEFAULTS = {"owner": "data", "retry_delay": timedelta(minutes=5), "on_failure_callback": alert}
"""
FILE = """
    import time
    from datetime import datetime
    from pathlib import Path

    import pandas as pd
    from airflow import DAG
    from airflow.decorators import task
    from airflow.models import Variable
    from airflow.operators.bash import BashOperator
    from common.defaults import DEFAULTS
    {provider}

    REGION = Variable.get("region", default_var="eu")

    with DAG("report_{number}", schedule="@daily", start_date=datetime(2026, 1, 1), default_args=DEFAULTS):

        @task
        def extract():
            Path("started").write_text(str(time.time()))
            return pd.DataFrame({{"region": [REGION], "orders": [3]}})

        @task
        def total(orders):
            return int(orders["orders"].sum())

        total(extract()) >> BashOperator(task_id="publish", bash_command="true")
"""
LIGHT = """
    import time
    from pathlib import Path
    from airflow.sdk import DAG, task
    with DAG("light"): task(lambda: Path("started").write_text(str(time.time())), task_id="t")()
"""
PROVIDER = "from airflow.providers.postgres.hooks.postgres import PostgresHook"
LINE = """
    from datetime import datetime
    from airflow.sdk import DAG, chain, task
    {top_level}
    for name in {names}:
        with DAG(name, schedule={schedule!r}, start_date=datetime(2026, 1, 1)) as globals()[name]:
            {join}(*[task(lambda: None, task_id=f"t{{n}}")() for n in range({tasks})])
"""


def build(project, environment):
    """Writes 40 files and a small one, and ticks once, which leaves nothing due."""
    project.env["PATH"] = f"{environment / 'bin'}:{os.environ['PATH']}"
    project.write("dags/common/defaults.py", SHARED)
    for number in range(40):
        source = FILE.format(number=number, provider="" if number % 4 else PROVIDER)
        project.write(f"dags/report_{number}.py", source)
    project.write("dags/light.py", LIGHT)
    project.run("variables", "set", "region", "us")
    assert all(file["plain"] for file in project.json("check")["files"])
    project.tick("2026-01-01 06:00", "--check")


def forty_files(options):
    if not options.airflow_runtime:
        return

    def time_to_start(dag_id):
        project.run("trigger", dag_id)
        began = time.time()
        project.tick(None, "--check")
        return float((project.folder / "started").read_text()) - began

    with new_project() as project:
        build(project, options.airflow_runtime)
        measures = {
            "bare": partial(seconds, project, BARE),
            "idle": partial(seconds, project, ["dagctl", "tick"]),
            "light": partial(time_to_start, "light"),
            "heavy": partial(time_to_start, "report_1"),
        }
        took = medians(measures, 3 * options.rounds)
    yield "40 files: an idle tick", took["idle"], "state --help", took["bare"]
    yield "40 files: until a due task starts", took["light"], "state --help", took["bare"]
    yield "the same if its file imports pandas", took["heavy"], "state --help", took["bare"]


def tries_that_import(options):
    """The difference between two sizes leaves out what the tick spends on starting."""

    def tick(tasks):
        with new_project() as project:
            top_level = "import pandas; TODAY = datetime.now()"
            source = LINE.format(
                top_level=top_level, names=["d"], schedule="@once", join="print", tasks=tasks
            )
            project.write("dags/d.py", source)
            return seconds(project, ["dagctl", "tick", "--workers", 2, "--check"])

    with new_project() as project:
        fresh = partial(seconds, project, ["python", "-c", "import pandas"])
        took = medians({"few": partial(tick, 10), "many": partial(tick, 110), "fresh": fresh}, options.rounds)
    each = (took["many"] - took["few"]) / 100
    yield "a try in a file that is not plain", each, "import pandas", took["fresh"]


def two_ticks(options):
    def cpu(script):
        for dag_id in "ab":
            project.run("trigger", dag_id)
        return cpu_used(project, ["bash", "-ec", script])

    with new_project() as project:
        line = partial(LINE.format, top_level="", join="chain")
        project.write(
            "dags/idle.py", line(names=[f"idle{n}" for n in range(300)], schedule="@yearly", tasks=5)
        )
        for dag_id in "ab":
            project.write(f"dags/{dag_id}.py", line(names=[dag_id], schedule=None, tasks=200))
        project.tick("2026-01-01 06:00", "--check")
        measures = {
            "together": partial(cpu, "dagctl tick a --check & dagctl tick b --check; wait $!"),
            "in turn": partial(cpu, "dagctl tick a --check; dagctl tick b --check"),
        }
        took = medians(measures, options.rounds)
    yield "two ticks beside 300 idle DAGs, CPU", took["together"], "one by one", took["in turn"]


def beside_a_writer(options):
    """This plays in the simulator, so a try costs only what the scheduler does for it."""
    line = tuple(TaskSpec(f"t{n}", (f"t{n - 1}",) if n else ()) for n in range(200))
    idle = DagSpec("idle", line[:5], Schedule("cron_windows", ("@yearly",)), start_date=START)

    def cost(world, *, with_writes):
        world.time += timedelta(minutes=1)
        world.command("dagctl trigger d")
        world.loop()
        spent = 0
        while world.workers.sent:
            if with_writes:
                with world.store.write():
                    catalog.set_late_from(world.store, "idle0", world.time)
            began, token = time.process_time(), world.workers.sent[0]
            world.start(token)
            world.end(token, Outcome("success"))
            spent += time.process_time() - began
        return spent / len(line) * 1000

    with tempfile.TemporaryDirectory() as home:
        world = World(Path(home), workers=4)
        for spec in (DagSpec("d", line), *(replace(idle, dag_id=f"idle{n}") for n in range(500))):
            world.deploy(spec)
        took = medians({one: partial(cost, world, with_writes=one) for one in (True, False)}, options.rounds)
        world.close()
    yield "1,000 tries beside a writer and 500 DAGs, CPU", took[True], "no writer", took[False]
