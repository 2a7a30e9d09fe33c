"""A project as people have it: many files, pandas, a provider, a shared package, and a tick each minute."""

import json
import os
import tempfile
import time
from datetime import timedelta
from functools import partial
from pathlib import Path
from statistics import mean

from msgspec.structs import replace

from dagctl.core.model.structure import DagSpec, Schedule, TaskSpec
from dagctl.protocol.messages import Outcome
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
    import yaml
    from airflow import DAG
    from airflow.decorators import task
    from airflow.operators.bash import BashOperator
    from common.defaults import DEFAULTS
    {provider}

    REGION = yaml.safe_load((Path(__file__).parent / "common/regions.yaml").read_text())["default"]
    TODAY = datetime.now()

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
GENERATED = """
    import json
    from pathlib import Path
    from airflow.sdk import DAG, task
    with DAG("d", schedule="@once"):
        for table in json.loads((Path(__file__).parent / "tables.json").read_text()):
            task(lambda: None, task_id=table)()
"""
# `true` stands in for dbt, which would take all the time.
COSMOS = """
    from pathlib import Path
    from cosmos import DbtDag, ExecutionConfig, ProfileConfig, ProjectConfig, RenderConfig
    from cosmos.constants import InvocationMode, LoadMode
    # This is a DAG of Airflow.
    SHOP = Path(__file__).parent / "shop"
    dag = DbtDag(
        dag_id="d",
        schedule="@once",
        project_config=ProjectConfig(SHOP, manifest_path=SHOP / "manifest.json"),
        profile_config=ProfileConfig("shop", "dev", profiles_yml_filepath=SHOP / "profiles.yml"),
        render_config=RenderConfig(load_method=LoadMode.DBT_MANIFEST, emit_datasets=False),
        execution_config=ExecutionConfig(
            dbt_executable_path="true", invocation_mode=InvocationMode.SUBPROCESS
        ),
    )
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
    project.write("dags/common/regions.yaml", "default: eu")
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
        minutes = [
            (
                seconds(project, ["dagctl", "tick", "--now", f"2026-01-01 06:{minute:02}"]),
                seconds(project, BARE),
            )
            for minute in range(1, 31)
        ]
        idle, bare = map(mean, zip(*minutes, strict=True))
        yield "40 files: the mean idle minute of 30", idle, "state --help", bare
        measures = {
            "bare": partial(seconds, project, BARE),
            "light": partial(time_to_start, "light"),
            "heavy": partial(time_to_start, "report_1"),
        }
        took = medians(measures, 3 * options.rounds)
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


def generated_dags(options):
    def tick(write, tasks):
        with new_project() as project:
            write(project, tasks)
            took = seconds(project, ["dagctl", "tick", "--workers", 4, "--check"])
            assert [len(states) for states in project.rows("d").values()] == [1] * (tasks + 1)
            return took

    def from_json(project, tasks):
        project.write("dags/tables.json", json.dumps([f"t{number}" for number in range(tasks)]))
        project.write("dags/d.py", GENERATED)

    def by_cosmos(project, tasks):
        project.env["PATH"] = f"{options.cosmos / 'bin'}:{os.environ['PATH']}"
        # Otherwise cosmos reports each task to its maker.
        project.env["DO_NOT_TRACK"] = "1"
        model = {
            "resource_type": "model",
            "package_name": "shop",
            "config": {},
            "tags": [],
            "depends_on": {"nodes": []},
        }
        nodes = {f"model.shop.m{n}": model | {"original_file_path": f"models/m{n}.sql"} for n in range(tasks)}
        metadata = {"dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json"}
        project.write("dags/shop/manifest.json", json.dumps({"metadata": metadata, "nodes": nodes}))
        project.write("dags/shop/dbt_project.yml", "name: shop")
        project.write("dags/shop/models/m0.sql", "select 1")
        project.write("dags/shop/profiles.yml", "shop: {outputs: {dev: {type: duckdb}}}")
        project.write("dags/d.py", COSMOS)
        project.write("dagctl.toml", 'share_imports = ["d.py"]')

    kinds = {"from a JSON file": from_json} | ({"by cosmos, shared": by_cosmos} if options.cosmos else {})
    for name, write in kinds.items():
        took = medians({tasks: partial(tick, write, tasks) for tasks in (1000, 100)}, options.rounds)
        yield f"1,000 tasks generated {name}", took[1000], "100 tasks", took[100]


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
