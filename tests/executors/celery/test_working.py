"""Tries on Celery workers behave as they do on the tick's own machine."""

import json
import os
import signal
import sqlite3
from contextlib import closing

import pytest

from tests.project import eventually
from tests.sdk import secrets
from tests.test_conformance import KIT, SAMPLE
from tests.test_stories import true_stock

pytestmark = pytest.mark.integration
ONCE = 'with DAG("d", schedule="@once", start_date=START):'


def test_an_outage_drains_in_order_across_two_workers(project, cluster, tmp_path):
    file = project.sample("inventory_rollup")
    # The workers share the warehouse's database, here a folder, and nothing of dagctl's.
    data = tmp_path / "warehouse"
    data.mkdir()
    text = file.read_text().replace('Path("sample_data")', f"Path({str(data)!r})")
    file.write_text(text.replace("print(count)", "open('notes', 'a').write(ts_nodash + '\\n')"))
    workers = [cluster.add_worker(), cluster.add_worker()]
    project.tick("2026-11-10 01:00", "--until", "2026-11-10 02:10")
    (data / "stock_is_down").touch()
    project.tick(None, "--until", "2026-11-10 09:00")
    assert project.rows("inventory_rollup")["rollup"] == ["success"] * 2 + ["failed"] + ["none"] * 6
    (data / "stock_is_down").unlink()
    [fix] = {cause["fix"] for cell in project.json("why")["cells"] for cause in cell["root_causes"]}
    project.shell(f"{fix} --tick")
    assert json.loads((data / "stock/20261110T080000.json").read_text()) == true_stock(range(9))
    assert sum(len(worker.notes()) for worker in workers) == 9
    assert all(worker.notes() and not worker.home.exists() for worker in workers)


@pytest.mark.parametrize("case", SAMPLE)
def test_conformance(project, cluster, case):
    assert project.shell(f"python '{KIT}/run' -v --with-worker {case}").stdout.endswith(
        "1 passed, 0 failed\n"
    )


def test_the_link_and_the_log_go_through_the_broker_and_no_secret_stays_there(project, cluster):
    project.dag(f"""
        import multiprocessing
        from airflow.sdk import BaseHook, Variable
        REGION = Variable.get("region")
        {ONCE}
            @task
            def first(ti=None):
                print("the password is", BaseHook.get_connection("db").password, flush=True)
                child = multiprocessing.Process(target=Variable.set, args=("seen", REGION))
                child.start()
                child.join()
                until("go")
                print("x" * 9_000_000)
                return 41
            task(lambda number: number + 1, task_id="second")(first())
    """)
    project.run("variables", "set", "region", "north")
    project.run("connections", "set", "db", "postgres://app:hunter2hunter2@db/sales")
    worker = cluster.add_worker()
    tick = project.start("tick")
    eventually(lambda: project.runs("d"))
    follower = project.start("logs", "d", "first", "latest", "--follow")
    assert follower.stdout.readline() == "the password is ***\n"
    worker.set("go")
    assert follower.stdout.read().count("x") == 9_000_000
    assert tick.wait() == 0
    assert "42" in project.out("logs", "d", "second", "latest")
    assert project.out("variables", "get", "seen") == "north\n"
    client = cluster.redis.client()
    assert not [
        key
        for key in client.keys("*")
        if key.split(b":")[1] not in (b"since", b"queues", b"stores", b"celery")
    ]
    assert not any(b"hunter2" in client.dump(key) for key in client.keys("*"))


def test_a_try_that_ends_cannot_remove_the_log_folder_of_one_that_begins(project, cluster):
    project.dag(f"""
        {ONCE}
            for name in ("left", "right"):
                task(lambda ti: (note(os.path.dirname(ti.log_filepath)), until("go")), task_id=name)()
    """)
    worker = cluster.add_worker("--concurrency", 2)
    tick = project.start("tick")
    eventually(lambda: len(worker.notes()) == 2)
    worker.set("go")
    assert tick.wait() == 0
    assert len(set(worker.notes())) == 2


def test_a_queue_routes_and_why_names_one_with_no_worker(project, cluster):
    project.dag(f"""
        {ONCE}
            for queue in ("default", "gpu"): task(lambda ti: note(ti.task_id), task_id=queue, queue=queue)()
    """)
    plain = cluster.add_worker()
    assert "no worker on the queue gpu" in project.tick().stdout
    [cell] = project.json("why", "--check", code=1)["cells"]
    assert cell["root_causes"][0]["fix"] == "dagctl worker --queues gpu"
    special = cluster.add_worker("--queues", "gpu")
    project.tick()
    assert (plain.notes(), special.notes()) == (["default"], ["gpu"])


@pytest.mark.parametrize(
    ("file", "text", "complaint"),
    [
        (
            "pipeline.py",
            "import airflow  # a DAG file without the task",
            "pipeline.py differs from the scheduler's",
        ),
        ("helper.py", "SIZE = 2", "helper.py differs from the scheduler's"),
        ("helper.py", None, "helper.py is missing"),
        ("../broken", "", "line 13: ZeroDivisionError"),
    ],
)
def test_a_worker_with_other_files_says_so_and_runs_nothing(project, cluster, file, text, complaint):
    project.write("dags/helper.py", "SIZE = 1")
    project.dag(f"""
        import helper
        1 / (not flag("broken"))
        {ONCE} task(lambda: note("ran"), task_id="work")()
    """)
    worker = cluster.add_worker()
    worker.unset(f"dags/{file}") if text is None else worker.write(f"dags/{file}", text)
    assert complaint in project.tick().stderr
    assert complaint in project.json("status")["problems"][0]["message"]
    assert (project.json("show", "d", "work", "latest")["tries"], worker.notes()) == ([], [])
    worker.unset("broken") if "broken" in file else worker.write(
        f"dags/{file}", (project.folder / "dags" / file).read_text()
    )
    project.tick()
    assert worker.notes() == ["ran"]


@pytest.mark.parametrize("with_tick", [True, False])
def test_a_mark_stops_a_remote_try_even_if_it_is_deaf(project, cluster, with_tick):
    project.env["DAGCTL_STOP_GRACE"] = "0.5"
    project.dag(f"""
        import signal
        {ONCE}
            @task(on_failure_callback=lambda context: note("callback"))
            def work():
                signal.signal(signal.SIGTERM, signal.SIG_IGN)
                note(os.getpid())
                until("never")
            work()
    """)
    worker = cluster.add_worker()
    tick = project.start("tick")
    [pid] = worker.await_notes(1)
    if not with_tick:
        tick.kill()
    assert "not gone yet" not in project.run("mark", "skipped", "d", "work", "latest").stderr
    assert int(pid) not in [process.pid for process in worker.processes()]
    tick.wait()
    project.tick()
    assert (project.rows("d")["work"], worker.notes()) == (["skipped"], [pid])


def test_a_worker_told_to_stop_finishes_its_try_and_leaves_nothing(project, cluster):
    project.dag(f'{ONCE} task(lambda: note("began") or until("go"), task_id="work")()')
    worker = cluster.add_worker()
    tick = project.start("tick")
    worker.await_notes(1)
    os.killpg(worker.process.pid, signal.SIGTERM)
    worker.set("go")
    assert (worker.process.wait(), tick.wait()) == (0, 0)
    assert project.rows("d")["work"] == ["success"]
    eventually(lambda: not worker.processes())
    assert not list(worker.folder.glob("dagctl-worker-*"))


def test_a_retry_keeps_its_item_and_a_cursor_is_seen(project, cluster):
    project.dag(f"""
        from airflow.sdk import Variable
        {ONCE}
            @task(retries=1)
            def load(item, ti):
                assert item == "a" or ti.try_number == 2
                note(item)
            load.expand(item=list(Variable.get("order", "ab")))
        with DAG("cursor", schedule="@once", start_date=START):
            task(lambda: Variable.set("at", Variable.get("at", "") + "x"), task_id="move")()
    """)
    worker = cluster.add_worker()
    project.tick("2026-01-01 00:00")
    project.run("variables", "set", "order", "ba")
    project.tick("2026-01-01 01:00", "--check")
    assert worker.notes() == ["a", "b"]
    with closing(sqlite3.connect(project.home / "dagctl.db")) as db:
        assert db.execute("SELECT once_only FROM cell WHERE task_id = 'move'").fetchone() == ("cursor",)


def test_a_worker_gets_airflows_options_from_the_tick_but_for_secrets(project, cluster):
    project.dag(f"""
        from airflow.configuration import conf
        {ONCE}
            @task
            def work(): note(conf.get("mine", "size"), conf.get("mine", "token", fallback=None))
            work()
    """)
    worker = cluster.add_worker()
    project.tick(None, "--check", env={"AIRFLOW__MINE__SIZE": "3", "AIRFLOW__MINE__TOKEN": "hunter2"})
    assert worker.notes() == ["3 None"]


def test_the_site_has_what_tasks_printed_and_no_value_logged_for_them(project, cluster):
    secrets.check_that_the_site_has_what_tasks_printed_and_no_value_logged_for_them(project, cluster)
