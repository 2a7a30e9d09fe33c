"""Chain, fanout and drain, beside Luigi and Airflow; and on the other runtime and executor."""

import json
import os
import shutil
import subprocess
import sys
from datetime import datetime
from functools import partial

from tests.benchmarks.timing import HERE, medians, new_project, peak_memory, seconds

SIZES = {
    "chain": ("BENCH_CHAIN_TASKS", 50),
    "fanout": ("BENCH_FANOUT_TASKS", 200),
    "drain": ("BENCH_DRAIN_RUNS", 48),
}
TICK = ("tick", "--workers", 4, "--check")


def sized(scale):
    return {variable: str(size * scale) for variable, size in SIZES.values()}


def working_time(project):
    """From the first run's creation to the last cell's end, as the peers' scripts count."""
    times = [datetime.fromisoformat(event["time"]) for event in project.json("events")["events"]]
    return (max(times) - min(times)).total_seconds()


def ours(workload, scale=1, *, whole=False, prepare=lambda project: None):
    with new_project() as project:
        shutil.copy(HERE / "dags" / f"{workload}.py", project.folder / "dags")
        project.env |= sized(scale)
        cluster = prepare(project)
        try:
            took = seconds(project, ["dagctl", *TICK])
            return took if whole else working_time(project)
        finally:
            if cluster:
                cluster.close()


def luigi(python, workload, scale):
    command = [python, HERE / "luigi_baseline.py", "--workloads", workload]
    printed = subprocess.run(command, env=os.environ | sized(scale), capture_output=True, check=True).stdout
    return json.loads(printed)[workload]["wall_s"]


def beside_luigi(options):
    for scale in (1, 2, 4):
        for workload in SIZES:
            measures = {"ours": partial(ours, workload, scale)}
            if options.luigi:
                measures["luigi"] = partial(luigi, options.luigi / "bin" / "python", workload, scale)
            took = medians(measures, options.rounds)
            yield f"{workload} x{scale}, start-up taken off", took["ours"], "Luigi", took.get("luigi")


def beside_airflow(options):
    theirs = {}
    if options.airflow:
        command = [sys.executable, HERE / "airflow_baseline.py", options.airflow]
        theirs = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    for workload in SIZES:
        peer = theirs.get(workload, {})
        whole = medians({"ours": partial(ours, workload, whole=True)}, options.rounds)["ours"]
        yield f"{workload}, whole process", whole, "Airflow", peer.get("wall_s")
        with new_project() as project:
            shutil.copy(HERE / "dags" / f"{workload}.py", project.folder / "dags")
            yield f"{workload}, peak MiB", peak_memory(project, *TICK), "Airflow", peer.get("peak_pss_mib")
        if options.airflow_runtime:
            forced = {
                "PATH": f"{options.airflow_runtime / 'bin'}:{os.environ['PATH']}",
                "DAGCTL_RUNTIME": "airflow",
            }
            took = ours(
                workload, whole=True, prepare=lambda project, forced=forced: project.env.update(forced)
            )
            yield f"{workload}, whole process, airflow runtime", took, "Airflow", peer.get("wall_s")


def on_celery(options):
    from tests.cluster import Cluster

    def workers(number, project):
        cluster = Cluster(project)
        for _ in range(number):
            cluster.add_worker()
        return cluster

    for workload in SIZES:
        measures = {
            "celery": partial(ours, workload, prepare=partial(workers, 4)),
            "local": partial(ours, workload),
        }
        took = medians(measures, min(options.rounds, 3))
        yield f"{workload} on 4 Celery workers", took["celery"], "local", took["local"]

    def tick_cpu(tasks):
        with new_project() as project:
            project.dag(f"""
                with DAG("d", schedule="@once", start_date=START):
                    for n in range({tasks}): task(lambda: 1, task_id=f"t{{n}}")()
            """)
            cluster = workers(4, project)
            try:
                tick = project.start(*TICK, stdout=subprocess.DEVNULL)
                _, status, used = os.wait4(tick.pid, 0)
                assert status == 0
                return used.ru_utime + used.ru_stime
            finally:
                cluster.close()

    # The difference leaves out what the tick spends on starting.
    yield "the tick's CPU for 1,000 tries on Celery", tick_cpu(1200) - tick_cpu(200), "", None

    def sleepers(number):
        with new_project() as project:
            project.dag("""
                with DAG("d", schedule="@once", start_date=START):
                    for n in range(16): task(lambda: time.sleep(1), task_id=f"t{n}")()
            """)
            cluster = workers(number, project)
            try:
                project.run(*TICK)
                return working_time(project)
            finally:
                cluster.close()

    yield "16 one-second sleeps on 4 Celery workers", sleepers(4), "1 worker", sleepers(1)
