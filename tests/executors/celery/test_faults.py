"""Workers, ticks and Redis are killed, frozen and cut off. No two tries of a cell may overlap."""

import signal
import time
from datetime import UTC, datetime

import psutil
import pytest

from tests.faults.soak import soak
from tests.project import eventually
from tests.servers import Cable

pytestmark = pytest.mark.integration
QUEUE = "dagctl:celery:default"


def outcomes(project):
    return [one["state"] for one in project.json("show", "d", "work", "latest")["tries"]]


def celery_processes(worker):
    main = psutil.Process(worker.process.pid)
    return [main, *main.children()]


def test_a_worker_made_to_quit_takes_its_try_with_it(exclusive, cluster):
    first = cluster.add_worker()
    tick = exclusive.start("tick")
    first.await_notes(1)
    cluster.add_worker()
    first.process.send_signal(signal.SIGQUIT)
    assert (tick.wait(), outcomes(exclusive)) == (0, ["failed", "success"])


@pytest.mark.parametrize("fault", ["machine", "celery", "frozen"])
def test_a_worker_lost_in_mid_task_costs_one_try(exclusive, cluster, fault):
    first = cluster.add_worker()
    tick = exclusive.start("tick")
    first.await_notes(1)
    second = cluster.add_worker()
    if fault == "machine":
        first.kill_everything()
    for process in celery_processes(first) if fault != "machine" else ():
        process.send_signal(signal.SIGKILL if fault == "celery" else signal.SIGSTOP)
    assert "let its lease run out" in tick.communicate()[0]
    assert (outcomes(exclusive), second.notes()) == (["failed", "success"], ["2"])


def test_a_worker_cut_off_stops_its_try_first_and_serves_again_when_back(exclusive, cluster):
    cable = Cable(cluster.redis.port)
    worker = cluster.add_worker(
        broker_url=cluster.redis.url.replace(str(cluster.redis.port), str(cable.port))
    )
    tick = exclusive.start("tick")
    worker.await_notes(1)
    cable.plugged.clear()
    eventually(lambda: outcomes(exclusive) == ["failed"])
    assert "sleep" not in [process.name() for process in worker.processes()]
    cable.plugged.set()
    tick.wait()
    eventually(lambda: exclusive.tick() and outcomes(exclusive) == ["failed", "success"])
    cable.close()


def test_a_killed_tick_leaves_its_result_for_the_next(exclusive, cluster):
    worker = cluster.add_worker()
    tick = exclusive.start("tick")
    worker.await_notes(1)
    tick.kill()
    tick.wait()
    # This one neither waits for the try nor takes it for dead.
    exclusive.tick()
    assert exclusive.rows("d")["work"] == ["running"]
    worker.set("go")
    client = cluster.redis.client()
    eventually(
        lambda: any(b"Finish" in str(client.xrange(key)).encode() for key in client.keys("dagctl:posts:*"))
    )
    worker.kill_everything()
    died = datetime.now(UTC).isoformat()
    exclusive.tick()
    assert outcomes(exclusive) == ["success"]
    assert exclusive.runs("d")[0]["cells"][0]["end_date"] < died
    assert exclusive.out("logs", "d", "work", "latest") == "done\n"


def test_a_try_that_needs_an_answer_waits_for_the_next_tick(project, cluster):
    project.dag("""
        from airflow.sdk import Variable
        with DAG("d", schedule="@once", start_date=START):
            @task
            def work():
                note("began")
                until("go")
                note(*(Variable.get("word") for _ in range(3)))
            work()
    """)
    project.run("variables", "set", "word", "hello")
    worker = cluster.add_worker()
    tick = project.start("tick")
    worker.await_notes(1)
    tick.kill()
    worker.set("go")
    time.sleep(5)  # Longer than the lease.
    assert worker.notes() == ["began"]
    project.tick()
    assert (worker.notes()[1], outcomes(project)) == ("hello hello hello", ["success"])


def test_redis_restarted_empty_costs_no_try(project, cluster):
    project.env["DAGCTL_WORKER_LEASE"] = "15"
    project.dag("""
        with DAG("d", schedule="@once", start_date=START):
            for name in "abc": task(lambda ti: note(ti.task_id) or until("go"), task_id=name)()
    """)
    worker = cluster.add_worker()
    tick = project.start("tick")
    worker.await_notes(1)
    cluster.redis.stop()
    cluster.redis.start()
    worker.set("go")
    assert tick.wait() == 0
    eventually(lambda: project.tick() and project.rows("d")["run"] == ["success"])
    assert [cell["try_number"] for cell in project.runs("d")[0]["cells"]] == [1, 1, 1]
    assert sorted(worker.notes()) == ["a", "b", "c"]


def test_with_redis_down_windows_still_get_their_runs(project, cluster):
    project.dag(
        'with DAG("d", schedule="@daily", start_date=START): task(lambda ds: note(ds), task_id="work")()'
    )
    cluster.redis.stop()
    for day in ("2026-01-02", "2026-01-03"):
        message = project.tick(day, code=3).stderr
        assert f"The broker redis://127.0.0.1:{cluster.redis.port}/0 cannot be used" in message
        assert "open-sesame" not in message
    assert "cannot be used" in project.run("worker", code=3).stderr
    cluster.redis.start()
    worker = cluster.add_worker()
    project.tick()
    assert worker.notes() == ["2026-01-01", "2026-01-02"]


def test_a_tick_gives_up_on_a_broker_that_stays_down(exclusive, cluster):
    worker = cluster.add_worker()
    tick = exclusive.start("tick")
    worker.await_notes(1)
    cluster.redis.stop()
    assert (tick.wait(), "cannot be used" in tick.stderr.read()) == (3, True)
    cluster.redis.start()
    eventually(lambda: exclusive.tick() and outcomes(exclusive) == ["failed", "success"])


def test_a_task_outlives_the_visibility_timeout_and_a_second_delivery_starts_nothing(exclusive, cluster):
    first, second = cluster.add_worker(), cluster.add_worker()
    client = cluster.redis.client()
    with client.monitor() as monitor:
        tick = exclusive.start("tick")
        sent = next(seen for seen in monitor.listen() if seen["command"].startswith(f"LPUSH {QUEUE} "))
    eventually(lambda: first.notes() or second.notes())
    client.lpush(QUEUE, sent["command"].removeprefix(f"LPUSH {QUEUE} ").replace("\\\\", "\\"))
    eventually(lambda: not client.llen(QUEUE))
    time.sleep(9)  # The visibility timeout is one lease.
    for worker in (first, second):
        worker.set("go")
    assert tick.wait() == 0
    assert (first.notes() + second.notes(), outcomes(exclusive)) == (["1"], ["success"])


def test_a_result_is_held_through_an_outage_longer_than_the_lease(exclusive, cluster):
    worker = cluster.add_worker()
    tick = exclusive.start("tick")
    worker.await_notes(1)
    cluster.redis.stop()
    worker.set("go")
    assert tick.wait() == 3
    cluster.redis.start()
    eventually(lambda: exclusive.tick() and outcomes(exclusive) != ["running"])
    assert outcomes(exclusive) == ["success"]


def test_a_start_that_no_tick_granted_costs_no_try(project, cluster):
    project.dag('with DAG("d", schedule="@once", start_date=START): task(print, task_id="work")()')
    first, client = cluster.add_worker(), cluster.redis.client()
    first.process.send_signal(signal.SIGSTOP)
    tick = project.start("tick")
    eventually(lambda: client.info("commandstats").get("cmdstat_lpush"))
    tick.kill()
    first.process.send_signal(signal.SIGCONT)
    eventually(lambda: client.keys("dagctl:posts:*"))
    first.kill_everything()
    eventually(lambda: not client.keys("dagctl:lease:*"))
    cluster.add_worker()
    project.tick()
    assert outcomes(project) == ["success"]


def test_a_signal_recalls_a_job_that_waits_behind_a_busy_worker(exclusive, cluster):
    exclusive.dag("with DAG('e', schedule='@once', start_date=START): task(print)()", "other")
    worker = cluster.add_worker()
    exclusive.start("tick", "d")
    worker.await_notes(1)
    waiting = exclusive.start("tick", "e")
    eventually(lambda: cluster.redis.client().keys("dagctl:sent:*"))
    waiting.terminate()
    assert (waiting.wait(), exclusive.rows("e")["print"]) == (0, ["queued"])


def test_a_short_soak(project, cluster):
    windows, _ = soak(project, kills=10, seed=1, cluster=cluster)
    assert windows >= 60
