"""Every try ends, with its children and its callbacks, before the next one starts."""

import pytest

# `alive` tells whether the process whose id was written to the file "child" still runs.
CHILDREN = """
    import multiprocessing, psutil
    def linger():
        Path("child.new").write_text(str(os.getpid())); os.rename("child.new", "child"); note("child")
        time.sleep(600)
    def with_multiprocessing():
        multiprocessing.Process(target=linger).start()
    def as_a_daemon():
        if not os.fork():
            os.setsid()
            if not os.fork(): os.closerange(0, 256); linger()
            os._exit(0)
    def alive():
        pid = int(Path("child").read_text())
        return psutil.pid_exists(pid) and psutil.Process(pid).status() != "zombie"
"""


@pytest.mark.parametrize("start", ["with_multiprocessing", "as_a_daemon"])
@pytest.mark.parametrize("ending", ["timeout", "clear"])
@pytest.mark.slow
def test_the_children_of_a_try_are_gone_before_the_next(project, start, ending):
    project.dag(
        CHILDREN
        + f"""
    with DAG("d", schedule="@once", start_date=START):
        limit = timedelta(seconds={2 if ending == "timeout" else 600})
        @task(retries=1, retry_delay=timedelta(0), execution_timeout=limit)
        def t(ti=None):
            if ti.try_number == 1: {start}(); time.sleep(600)
            note("alive" if alive() else "gone")
        t()
    """
    )
    tick = project.start("tick", "--wait", env={"DAGCTL_CALLBACK_TIMEOUT": "600"})
    project.await_notes(1)
    if ending == "clear":
        project.run("clear", "d", "t", "latest")
    assert tick.wait(100) == 0
    assert project.notes() == ["child", "gone"]


def test_callbacks_and_exit_handlers_are_stopped_after_callback_timeout(project):
    project.dag("""
        import atexit
        hang = lambda *context: until("never")
        with DAG("d", schedule="@once", start_date=START, on_success_callback=hang):
            task(print, task_id="callback", on_success_callback=hang)()
            task(lambda: atexit.register(hang) and None, task_id="handler")()
    """)
    project.tick(None, "--check", env={"DAGCTL_CALLBACK_TIMEOUT": "1"})
    assert project.rows("d") == {"run": ["success"], "callback": ["success"], "handler": ["success"]}
    logs = [log.read_text() for log in project.home.glob("logs/d/*/*.log")]
    assert ["after 1 s (the setting callback_timeout)" in log for log in logs] == [True] * 3


@pytest.mark.parametrize("failure", ["raise OSError", "os.kill(os.getpid(), 9)"])
def test_clear_stops_a_callback_that_hangs(project, failure):
    project.env |= {"DAGCTL_STOP_GRACE": "0.5", "DAGCTL_CALLBACK_TIMEOUT": "600"}
    project.dag(f"""
        with DAG("d", schedule="@once", start_date=START):
            @task(on_failure_callback=lambda context: [note("calling"), until("never")])
            def t(ti=None):
                if ti.try_number == 1: {failure}
            t()
    """)
    tick = project.start("tick")
    project.await_notes(1)
    project.run("clear", "d", "t", "latest", "--tick")
    assert tick.wait(100) == 0
    assert (project.state("d", "t", "latest"), project.notes()) == ("success", ["calling"])


def test_a_retry_waits_for_the_callback_of_a_try_that_was_killed(project):
    project.dag("""
        with DAG("d", schedule="@once", start_date=START):
            def tidy(context): note("called"); until("go"); note("done")
            @task(retries=1, retry_delay=timedelta(0), on_retry_callback=tidy)
            def t(ti=None):
                note("try", ti.try_number)
                if ti.try_number == 1: os.kill(os.getpid(), 9)
            t()
    """)
    tick = project.start("tick", "--wait")
    project.await_notes(2)
    assert "the callback for its last try has not ended" in project.out("why", "d", "t", "latest")
    project.set("go")
    assert tick.wait() == 0
    assert project.notes() == ["try 1", "called", "done", "try 2"]
