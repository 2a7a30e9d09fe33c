"""Ticks and workers are killed, and run beside each other."""

import os
import signal

import psutil
import pytest

from tests.project import eventually

ONCE = 'with DAG("d", schedule="@once", start_date=START):'


def tries(project, task_id="work"):
    return project.json("show", "d", task_id, "latest")["tries"]


def is_gone(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def blocked(project):
    """Its first try notes its pid, and waits for the flag `go`."""
    project.dag(f"""
        {ONCE}
            @task(retries=1, retry_delay=0, on_failure_callback=lambda context: note("failure callback"))
            def work(ti=None):
                note(os.getpid())
                if ti.try_number == 1: until("go")
                ti.xcom_push("seen", ti.xcom_pull(key="nothing"))
                return "result"
            task(lambda value: note(value), task_id="after")(work())
    """)
    return project


def test_a_try_outlives_its_killed_tick_and_is_recorded(blocked):
    tick = blocked.start("tick")
    blocked.await_notes(1)
    tick.kill()
    # The pipes close with the tick: no worker holds them.
    tick.communicate()
    blocked.tick("2100-01-01", code=2)
    blocked.tick()
    assert blocked.rows("d")["work"] == ["running"]
    blocked.set("go")
    eventually(lambda: not blocked.processes())
    assert blocked.rows("d")["work"] == ["success"]
    blocked.tick()
    assert (blocked.notes()[1:], len(tries(blocked))) == (["result"], 1)


def test_a_cell_handed_off_and_never_started_costs_no_try(project):
    project.dag(f"""
        def freeze_the_host():
            import psutil
            host = psutil.Process().parent()
            host.suspend()
            for spare in host.children():
                if spare.pid != os.getpid(): spare.suspend()
            note("frozen")
        {ONCE} task(freeze_the_host)() >> task(print, task_id="work")()
    """)
    project.start("tick")
    project.await_notes(1)
    eventually(lambda: project.rows("d")["work"] == ["queued"])
    project.kill_everything()
    assert project.rows("d")["work"] == ["queued"]
    project.tick()
    assert [one["state"] for one in tries(project)] == ["success"]


def test_after_a_reboot_the_next_tick_counts_one_failed_try_at_once(blocked):
    blocked.start("tick")
    blocked.await_notes(1)
    blocked.kill_everything()
    assert "has lost its worker" in blocked.out("why", "d", "work", "latest")
    blocked.tick()
    first, second = tries(blocked)
    assert (first["state"], second["state"]) == ("failed", "success")
    assert "Its worker died" in first["error"]
    blocked.run("db", "check")


@pytest.mark.parametrize(
    ("death", "cause"),
    [
        ("os._exit(0)", "exited with code 0"),
        ("__import__('ctypes').string_at(0)", "SIGSEGV"),
        ("os.kill(os.getpid(), 9)", "SIGKILL"),
        ("__import__('sys').exit(0)", "SystemExit"),
    ],
)
def test_a_task_that_dies_has_failed_and_its_children_are_gone_before_the_retry(project, death, cause):
    project.dag(f"""
        import fcntl, subprocess
        {ONCE}
            @task(retries=1, retry_delay=0, on_retry_callback=lambda context: note("told"))
            def work(ti=None):
                lock = open("lock", "w")
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if ti.try_number == 1:
                    for apart in (False, True):
                        subprocess.Popen(["sleep", "600"], pass_fds=[lock.fileno()], start_new_session=apart)
                    if not os.fork(): time.sleep(600)
                    {death}
            work()
    """)
    project.tick()
    first, second = tries(project)
    assert (cause in first["error"], second["state"], project.notes()) == (True, "success", ["told"])
    assert project.processes() == []


def test_a_living_try_is_not_taken_for_dead_however_the_clock_jumps(blocked):
    tick = blocked.start("tick", "--now", "2026-01-02")
    blocked.await_notes(1)
    for now in ("2099-01-01", "2020-01-01"):
        blocked.tick(now)
    blocked.set("go")
    assert tick.wait() == 0
    assert [one["state"] for one in tries(blocked)] == ["success"]


@pytest.mark.slow
def test_eight_ticks_started_together_make_one_store_and_run_each_cell_once(project):
    project.dag("""
        with DAG("d", schedule="@daily", start_date=START, end_date=datetime(2026, 1, 12), catchup=True):
            total = task(lambda ds: note("total", ds), task_id="total", depends_on_past=True)()
            task(lambda ds: note("other", ds), task_id="other")() >> total
    """)
    ticks = [project.start("tick", "--now", "2026-02-01", "--workers", 3) for _ in range(8)]
    assert [(tick.wait(), "locked" in tick.stderr.read()) for tick in ticks] == [(0, False)] * 8
    days = [f"2026-01-{day:02}" for day in range(1, 13)]
    assert [line[6:] for line in project.notes() if line.startswith("total")] == days
    assert sorted(line[6:] for line in project.notes() if line.startswith("other")) == days
    project.run("db", "check")


def test_a_tick_beside_a_long_task_starts_other_work_and_exits(blocked):
    blocked.start("tick", "d")
    blocked.await_notes(1)
    blocked.dag("with DAG('e', schedule='@once', start_date=START): task(print)()", "other")
    blocked.tick()
    assert (blocked.rows("e")["run"], blocked.rows("d")["work"]) == (["success"], ["running"])
    assert "is working, not waiting" in blocked.out("why", "d", "--run", "latest")


@pytest.mark.parametrize("command", [("clear",), ("mark", "failed"), ("mark", "success")])
def test_a_running_cell_is_stopped_and_its_late_report_is_ignored(project, command):
    project.dag(f"""
        {ONCE}
            @task(on_failure_callback=lambda context: note("callback"))
            def work():
                note(os.getpid())
                try: until("never")
                except BaseException: return "late"
            work()
    """)
    tick = project.start("tick", "--loops", 1)
    [pid] = project.await_notes(1)
    project.run(*command, "d", "work", "latest")
    assert is_gone(pid)
    assert tick.wait() == 0
    shown = project.json("show", "d", "work", "latest")
    assert (shown["state"], shown["xcoms"]) == ("none" if command == ("clear",) else command[1], {})
    assert ([one["state"] for one in shown["tries"]], project.notes()) == (["stopped"], [pid])


@pytest.mark.parametrize(
    "stuck",
    [
        "__import__('re').match('(a|aa)*b', 'a' * 99) or sum(range(10**15))",
        "sum(range(10**15))",
        "signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals()); time.sleep(600)",
    ],
)
def test_execution_timeout_ends_a_task_that_does_not_listen(project, stuck):
    project.dag(f"""
        import signal
        {ONCE}
            @task(execution_timeout=timedelta(seconds=0.3))
            def work():
                {stuck}
            work()
    """)
    project.tick(None, "--check", code=1, env={"DAGCTL_STOP_GRACE": "0.3"})
    assert "execution_timeout" in tries(project)[0]["error"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_the_first_signal_starts_nothing_new_and_waits(blocked, number):
    tick = blocked.start("tick", start_new_session=True)
    blocked.await_notes(1)
    os.killpg(tick.pid, number)
    assert "Starting nothing new" in tick.stderr.readline()
    blocked.set("go")
    assert tick.wait() == 0
    assert blocked.rows("d") == {"run": ["running"], "work": ["success"], "after": ["none"]}
    assert blocked.processes() == []


@pytest.mark.parametrize("command", ["tick", "grid --tick"])
@pytest.mark.slow
def test_the_second_signal_stops_the_tries_and_records_that(blocked, command):
    tick = blocked.start(*command.split())
    blocked.await_notes(1)
    tick.terminate()
    tick.stderr.readline()
    tick.terminate()
    assert tick.wait() == 128 + signal.SIGTERM
    assert "sent SIGTERM twice" in tries(blocked)[0]["error"]
    assert blocked.processes() == []
