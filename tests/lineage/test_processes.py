"""What is owed, where real files, ticks and workers are the point."""

import signal

import pytest

from tests.alerts.webhook import Webhook
from tests.lineage.stories import STORIES
from tests.project import PATIENCE, eventually

pytestmark = pytest.mark.slow


def problems(project, *words):
    return project.json("status", *words)["problems"]


@pytest.mark.parametrize("story", STORIES)
def test_story(project, story):
    story(project)


def test_a_dag_that_a_generator_left_out_is_owed_until_it_is_retired_and_may_come_back(project):
    text = """
        for name in {}:
            with DAG(name, schedule="@daily", start_date=START, catchup=True):
                task(lambda: 0, task_id="t")()
    """
    project.dag(text.format(["a", "b"]))
    project.tick("2026-01-01 01:00")
    assert "still declares it" in project.run("retire", "b", code=2).stderr
    project.dag(text.format(["a"]))
    project.tick("2026-01-02 01:00")
    [problem] = problems(project)
    assert (problem["id"], problem["accept"]) == ("gone:b", "dagctl retire b")
    project.shell(problem["accept"])
    assert problems(project) == []
    project.dag(text.format(["a", "b"]))
    project.tick("2026-01-03 01:00")
    assert project.rows("b")["t"] == ["success"] * 2
    project.dag(text.format(["a"]))
    project.tick("2026-01-04 01:00")
    assert [one["id"] for one in problems(project)] == ["gone:b"]


def test_a_dag_that_every_tick_leaves_out_is_owed(project):
    project.dag("""
        for name in "ab":
            with DAG(name, schedule="@daily", start_date=START, catchup=True, tags=[name]):
                task(lambda: 0, task_id="t")()
    """)
    project.tick("2026-01-01 01:00")
    project.tick("2026-01-02 05:00", "--tag", "a")
    [problem] = problems(project)
    assert "in b," in problem["message"] and "--tag" in problem["message"]
    assert problems(project, "a") == []
    project.shell(f"{problem['fix']}; dagctl status --check")


def test_a_suspended_tick_is_a_problem_until_it_is_resumed(project):
    project.dag("""
        with DAG("d", schedule="@once", start_date=START):
            task(lambda: note("began") or until("go"), task_id="t")()
    """)
    tick = project.start("tick", "--now", "2026-01-02")
    project.await_notes(1)
    tick.send_signal(signal.SIGSTOP)
    found = eventually(lambda: problems(project, "--now", "2026-01-02 05:00"))
    assert [f"kill -CONT {tick.pid}" in one["message"] for one in found] == [True]
    tick.send_signal(signal.SIGCONT)
    project.set("go")
    assert tick.wait(PATIENCE) == 0
    assert problems(project) == []


@pytest.mark.parametrize("limit", ["workers", "pool"])
def test_sensors_that_hold_every_slot_that_their_target_needs_are_a_problem(project, limit):
    project.dag(f"""
        from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
        pool = {"narrow" if limit == "pool" else "default_pool"!r}
        with DAG("up", schedule="@once", start_date=START):
            task(lambda: 0, task_id="make", pool=pool)()
        with DAG("down", schedule="@once", start_date=START):
            options = dict(pool=pool, priority_weight=9, poke_interval=1)
            ExternalTaskSensor(task_id="wait", external_dag_id="up", external_task_id="make", **options)
    """)
    project.env["DAGCTL_WORKERS"] = "1" if limit == "workers" else "4"
    project.run("pools", "set", "narrow", "1")
    project.run("dags")
    tick = project.start("tick")
    [problem] = eventually(lambda: problems(project))
    assert "circle" in problem["message"]
    project.shell(problem["fix"])
    assert tick.wait(PATIENCE) == 0
    assert (project.rows("down")["wait"], problems(project)) == (["success"], [])


def test_a_tick_on_a_simulated_clock_that_it_was_not_given_fetches_no_ping_url(project):
    project.dag('DAG("d", schedule=None)')
    with Webhook() as server:
        project.env["DAGCTL_PING_URL"] = f"http://127.0.0.1:{server.server_port}/"
        project.tick("2026-01-02")
        eventually(lambda: server.pings == 1)
        project.tick()
        assert server.pings == 1
        server.shutdown()


def test_a_sensor_on_a_dag_that_is_gone_is_part_of_that_problem_and_outlasts_its_retirement(project):
    project.dag("""
        from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
        with DAG("down", schedule="@daily", start_date=START, catchup=True):
            ExternalTaskSensor(task_id="wait", external_dag_id="up", mode="reschedule", poke_interval=3600)
    """)
    text = 'with DAG("up", schedule="@daily", start_date=START): task(lambda: 0, task_id="t")()'
    up = project.dag(text, "up")
    project.tick("2026-01-01 01:00")
    up.unlink()
    project.tick("2026-01-02 01:00")
    assert [one["id"] for one in problems(project)] == ["gone:up"]
    project.run("retire", "up")
    assert [one["dag_id"] for one in problems(project)] == ["down"]
