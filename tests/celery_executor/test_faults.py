"""Workers, ticks and Redis are killed, frozen and cut off. No two tries of a cell may overlap."""

import signal
import time

import psutil
import pytest

from tests.project import eventually
from tests.servers import Cable

pytestmark = pytest.mark.integration


@pytest.fixture
def exclusive(project, tmp_path):
    """One task, whose tries and their child processes hold a lock that fails if two overlap."""
    project.dag(f"""
        import fcntl, subprocess
        with DAG("d", schedule="@once", start_date=START):
            @task(retries=1, retry_delay=0)
            def work(ti=None):
                lock = open({str(tmp_path / "lock")!r}, "w")
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                subprocess.Popen(["sleep", "600"], pass_fds=[lock.fileno()])
                note(ti.try_number)
                if ti.try_number == 1: until("go")
                print("done")
            work()
    """)
    return project


def outcomes(project):
    return [one["state"] for one in project.json("show", "d", "work", "latest")["tries"]]


def celery_processes(worker):
    main = psutil.Process(worker.process.pid)
    return [main, *main.children()]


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
    exclusive.tick()
    assert outcomes(exclusive) == ["success"]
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
        sent = next(seen for seen in monitor.listen() if seen["command"].startswith("LPUSH default "))
    eventually(lambda: first.notes() or second.notes())
    client.lpush("default", sent["command"].removeprefix("LPUSH default ").replace("\\\\", "\\"))
    eventually(lambda: not client.llen("default"))
    time.sleep(9)  # The visibility timeout is one lease.
    for worker in (first, second):
        worker.set("go")
    assert tick.wait() == 0
    assert (first.notes() + second.notes(), outcomes(exclusive)) == (["1"], ["success"])
