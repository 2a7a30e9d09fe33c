"""What the everyday commands cost, and how that grows."""

import shutil
import sqlite3
import sys
import time
from contextlib import closing
from datetime import datetime, timedelta
from functools import partial

from tests.alerts.webhook import Webhook
from tests.benchmarks import large_store
from tests.benchmarks.timing import (
    BARE,
    HERE,
    cpu_seconds,
    cpu_used,
    medians,
    new_project,
    peak_memory,
    seconds,
)

TYPER_ALONE = """
    import sqlite_utils, tabulate, typer
    def main(name: str = "x"): print(name)
    typer.run(main)
"""
HOURLY = """
    with DAG("d", schedule="@hourly", start_date=datetime(1990, 1, 1)):
        for n in range(%d): task(lambda: 1 / (not flag("down")), task_id=f"t{n}", depends_on_past=not n)()
"""
NOW = datetime(2026, 1, 1, 0, 10)
EVERYDAY = {
    "grid": ("grid", "d"),
    "why": ("why", "d"),
    "state": ("state", "d", "t0", "latest"),
    "clear": ("clear", "d", "t1", "latest"),
    "tick with nothing due": ("tick",),
}


def with_history(project, runs, tasks):
    """Runs that are recorded as done have cells and events, and are given a try each as well."""
    project.dag(HOURLY % tasks)
    first, final = (NOW - timedelta(hours=hours, minutes=10) for hours in (runs + 1, 2))
    seconds(project, ["dagctl", "backfill", "d", "-s", first, "-e", final, "--mark-success", "--now", NOW])
    with closing(sqlite3.connect(project.home / "dagctl.db")) as db, db:
        db.execute("UPDATE cell SET try_number = 1, note = NULL")
        db.execute(
            """INSERT INTO try (cell, number, started_at, ended_at, outcome, host, log)
            SELECT id, 1, logical_date, logical_date, 'success', 'here', 'logs/none' FROM cell"""
        )
    project.tick()


def everyday(project):
    def cost(words):
        took = seconds(project, ["dagctl", *words])
        if words[0] == "clear":
            project.tick()
        return took

    return {name: partial(cost, words) for name, words in EVERYDAY.items()}


def beside_a_bare_command(options):
    with new_project() as project:
        with_history(project, runs=20, tasks=20)
        bare = partial(seconds, project, [sys.executable, project.write("bare.py", TYPER_ALONE)])
        took = medians(everyday(project) | {"bare": bare}, 3 * options.rounds)
    for name in EVERYDAY:
        yield name, took[name], "bare Typer", took["bare"]


def on_a_million_cells(options):
    with new_project() as small, new_project() as large:
        with_history(small, runs=20, tasks=20)
        with_history(large, runs=50_000, tasks=20)
        for name in EVERYDAY:
            took = medians({one: everyday(one)[name] for one in (small, large)}, 3 * options.rounds)
            yield f"{name}, 1,000,000 cells", took[large], "420 cells", took[small]


def holes_over_many_dags(options):
    def row(project, name):
        commands = {"holes": ["dagctl", "holes"], "bare": ["dagctl", "state", "--help"]}
        took = medians(
            {key: partial(cpu_used, project, words) for key, words in commands.items()}, options.rounds
        )
        return f"holes, 100 DAGs, 1,000,000 cells, {name}", took["holes"], "state --help", took["bare"]

    with new_project() as project:
        large_store.build(project, dags=100, runs=500, tasks=20)
        project.run("holes", "--check")
        yield row(project, "none, CPU")
        project.run("clear", "d0", "t1", large_store.NOW.replace(minute=0) - timedelta(days=2), "--tick")
        found = project.json("holes")["holes"]
        assert {hole["dag_id"] for hole in found} == {"d0", "d1"}
        yield row(project, f"{len(found)}, CPU")


def status_and_alerts(options):
    def status_row(project, name):
        commands = {"status": ["dagctl", "status"], "bare": BARE}
        measures = {key: partial(cpu_used, project, words) for key, words in commands.items()}
        took = medians(measures, 3 * options.rounds)
        return f"status, {name}, CPU", took["status"], "state --help", took["bare"]

    def tick_rows(project, name):
        def tick(**settings):
            variables = [f"DAGCTL_{key.upper()}={value}" for key, value in settings.items()]
            return partial(cpu_used, project, ["env", *variables, "dagctl", "tick"])

        measures = {
            "no alerts": tick(),
            "notify": tick(notify=webhook.url),
            "notify and ping_url": tick(notify=webhook.url, ping_url=ping_url),
        }
        # Each setting takes turns only with its peer, since a change of settings is a reason to look.
        for setting in ("notify", "notify and ping_url"):
            for _ in range(2):
                measures[setting]()
            took = medians({key: measures[key] for key in (setting, "no alerts")}, 3 * options.rounds)
            yield f"idle tick with {setting}, {name}, CPU", took[setting], "no alerts", took["no alerts"]

    with new_project() as project, Webhook() as webhook:
        ping_url = f"http://127.0.0.1:{webhook.server_port}/ping"
        large_store.build(project, dags=200, runs=250, tasks=20)
        project.tick()
        project.run("status", "--check")
        yield status_row(project, "200 DAGs, 1,000,000 cells")
        yield from tick_rows(project, "all well")
        for number in range(0, 200, 10):
            project.run("mark", "failed", f"d{number}", "t19", "latest")
        # A mark is settled, so these are made to look like the failures of tries.
        with closing(sqlite3.connect(project.home / "dagctl.db")) as db, db:
            db.execute("UPDATE cell SET ending = NULL WHERE state = 'failed'")
        project.tick()
        name = f"{len(project.json('status')['problems'])} problems"
        yield status_row(project, name)
        yield from tick_rows(project, name)
        assert webhook.titles() == [f"dagctl: {name.replace(' ', ' new ')}"]
        webhook.shutdown()


def at_ten_times_the_size(options):
    mapped = """
        with DAG("d", schedule="@once", start_date=START):
            items = task(lambda: list(range(int(os.environ["SIZE"]))), task_id="items")()
            task(lambda values: sum(values), task_id="add")(task(lambda n: n, task_id="each").expand(n=items))
    """

    def cost(workload, size, measure):
        with new_project() as project:
            if workload == "mapped":
                project.dag(mapped)
            else:
                shutil.copy(HERE / "dags" / f"{workload}.py", project.folder / "dags")
            names = ("SIZE", "BENCH_CHAIN_TASKS", "BENCH_FANOUT_TASKS", "BENCH_DRAIN_RUNS")
            project.env |= dict.fromkeys(names, str(size))
            return measure(project)

    def time_of(project):
        return seconds(project, ["dagctl", "tick", "--workers", 4, "--check"])

    def memory_of(project):
        return peak_memory(project, "tick", "--workers", 4)

    for workload in ("chain", "fanout", "mapped", "drain"):
        yield f"{workload} of 10,000", cost(workload, 10_000, time_of), "1,000", cost(workload, 1000, time_of)
    for workload in ("fanout", "mapped"):
        large, small = (cost(workload, size, memory_of) for size in (10_000, 1000))
        yield f"{workload} of 10,000, peak MiB", large, "1,000", small


def over_many_files(options):
    importer = """
        import glob, runpy
        for path in glob.glob("dags/*.py"): runpy.run_path(path)
    """
    with new_project() as project:
        source = (HERE.parent.parent / "sample_dags" / "nightly_orders.py").read_text()
        for number in range(1000):
            project.write(f"dags/f{number}.py", source.replace("nightly_orders", f"orders_{number}"))
        project.tick("2026-03-01 01:00")
        measures = {
            "tick": partial(seconds, project, ["dagctl", "tick"]),
            "import": partial(seconds, project, [sys.executable, project.write("all.py", importer)]),
        }
        took = medians(measures, options.rounds)
    yield "tick with nothing due, 1,000 files", took["tick"], "importing them", took["import"]


def on_a_long_chain(options):
    def held(project, runs):
        project.dag(HOURLY % 1)
        project.set("down")
        first, final = (NOW - timedelta(hours=hours, minutes=10) for hours in (runs, 1))
        project.run("backfill", "d", "-s", first, "-e", final, "--now", NOW, "--tick")
        project.run("mark", "success", "d", "t0", final - timedelta(hours=1))

    with new_project() as short, new_project() as long:
        held(short, 10)
        held(long, 10_000)
        for name in ("why", "holes"):
            took = medians(
                {one: partial(seconds, one, ["dagctl", name]) for one in (short, long)}, options.rounds
            )
            yield f"{name}, 10,000 runs held", took[long], "10 runs", took[short]


def over_many_dags(options):
    def costs(size):
        with new_project() as project:
            project.dag(f"""
                from airflow.providers.standard.operators.empty import EmptyOperator
                for n in range({size}):
                    with DAG(f"d{{n}}", schedule="@daily", start_date=START):
                        EmptyOperator(task_id="a")
            """)

            def cost(*words):
                return cpu_used(project, ["dagctl", *words, "--now", "2026-01-02 00:01"])

            found = {"first tick": cost("tick"), "idle tick": cost("tick"), "status": cost("status")}
            with closing(sqlite3.connect(project.home / "dagctl.db")) as db, db:
                db.execute("UPDATE cell SET state = 'failed'")
                db.execute("UPDATE run SET state = 'failed'")
            return found | {"clear '*'": cost("clear", "*", "--only-failed")}

    few = costs(1000)
    for size in (3000, 10_000):
        for name, took in costs(size).items():
            yield f"{name}, {size:,} DAGs, CPU", took, "1,000", few[name]


def pruning_asset_events(options):
    def cost(size):
        with new_project() as project:
            project.dag(f"""
                from airflow.sdk import Asset, AssetAlias
                files, arrivals = Asset("files"), AssetAlias("arrivals")
                with DAG("producer", schedule=None):
                    @task(outlets=[arrivals])
                    def announce(outlet_events=None):
                        for number in range({size}):
                            outlet_events[arrivals].add(files, extra=dict(number=number))
                    announce()
                with DAG("consumer", schedule=[files]):
                    task(print)()
            """)
            for now in ("2026-01-01", "2026-03-01"):
                project.run("trigger", "producer", "--now", now, "--tick")
            return cpu_used(project, ["dagctl", "db", "prune", "--before", "2026-04-01"])

    yield "prune of 8,000 asset events, CPU", cost(8000), "1,000", cost(1000)


def while_idle(options):
    with new_project() as project:
        with_history(project, runs=20, tasks=20)
        project.start("tick", "--forever")
        time.sleep(3)
        before = cpu_seconds(project)
        time.sleep(65)
        yield "tick --forever, % of a core", (cpu_seconds(project) - before) / 65 * 100, "", None
