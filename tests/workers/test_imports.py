"""A try behaves as if it had imported its file itself, when it started."""

import pytest

from tests.project import eventually

THREE_TRIES = """
    with DAG("d", schedule="@once", start_date=START):
        task(look, task_id="look").expand(n=[0, 1, 2])
"""


def test_each_try_has_its_own_socket_generator_file_and_thread_pool(project):
    project.write("lines.txt", "first")
    project.dag(
        """
    import random, socket
    from concurrent.futures import ThreadPoolExecutor
    SOCKET, DICE, FILE, POOL = socket.socket(), random.Random(), open("lines.txt"), ThreadPoolExecutor(1)
    POOL.submit(int).result()
    def look(n):
        note(os.fstat(SOCKET.fileno()).st_ino, DICE.random(), FILE.read(), POOL.submit(int, "7").result(30))
    """
        + THREE_TRIES
    )
    project.tick(None, "--check")
    sockets, numbers, lines, results = (
        set(column) for column in zip(*map(str.split, project.notes()), strict=True)
    )
    assert (len(sockets), len(numbers), lines, results) == (3, 3, {"first"}, {"7"})


def test_a_plain_file_is_imported_once_for_all_its_tries_and_check_says_so(project):
    project.dag('\n    print("importing")\n    def look(n): pass' + THREE_TRIES)
    project.dag(
        'print("importing")\nNOW = time.time()\nwith DAG("e", schedule="@once"): task(print)()', "other"
    )
    project.tick(None, "--check")
    assert "importing" not in project.out("logs", "d", "look", "latest", "--map-index", 0)
    assert "importing" in project.out("logs", "e", "print", "latest")
    other, pipeline = project.json("check")["files"]
    assert (pipeline["plain"], pipeline["not_plain_because"]) == (True, None)
    assert not other["plain"]
    assert "line 12" in other["not_plain_because"]
    assert "plain" not in project.out("check")


def test_check_names_share_imports_for_a_large_file_whose_tries_then_share_one_import(project):
    project.dag("""
        print("importing", time.time())
        with DAG("d", schedule="@once"): task(print, task_id="t")()
        with DAG("large", schedule=None): [task(print, task_id=f"t{n}")() for n in range(200)]
    """)
    assert '"pipeline.py" to the setting share_imports' in project.out("check")
    project.write("dagctl.toml", 'share_imports = ["pipe*"]')
    assert "plain" not in project.out("check")
    project.tick(None, "--check")
    assert "importing" not in project.out("logs", "d", "t", "latest")


def test_each_try_imports_an_installed_package_for_itself_and_gets_one_version_of_a_library(project):
    project.env["PYTHONPATH"] = f"{project.folder}/site-packages:{project.env.get('PYTHONPATH', '')}"
    project.write("site-packages/company.py", "import os; BATCH = os.getpid()")
    project.write("site-packages/requests/__init__.py", "VERSION = 'old'")
    project.dag("""
        import company, requests
        def upgrade():
            Path("site-packages/requests/__init__.py").write_text("VERSION = 'newer'")
            Path("site-packages/requests-2.dist-info").mkdir()
        def look(): note(company.BATCH, requests.VERSION)
        with DAG("d", schedule="@once"): task(look)() >> task(upgrade)() >> task(look, task_id="again")()
    """)
    project.tick(None, "--check")
    batches, versions = zip(*map(str.split, project.notes()), strict=True)
    assert (len(set(batches)), versions) == (2, ("old", "newer"))


@pytest.mark.parametrize(
    ("read", "change"),
    [
        ('Variable.get("batch", "old")', 'Variable.set("batch", "new")'),
        ("settings.BATCH", """Path("dags/settings.py").write_text("BATCH = 'new'")"""),
        ('Path("link").resolve().name', 'os.unlink("link"); os.symlink("new", "link")'),
        ('Path("batch").read_text()', 'Path("batch").write_text("new")'),
    ],
)
def test_what_a_task_changes_reaches_the_top_level_code_of_the_next(project, read, change):
    project.write("dags/settings.py", "BATCH = 'old'")
    project.write("batch", "old")
    (project.folder / "link").symlink_to("old")
    project.dag(f"""
        import settings
        from airflow.sdk import Variable
        BATCH = {read}
        def choose(): note(BATCH); {change}
        with DAG("d", schedule="@once", start_date=START):
            task(choose)() >> task(lambda: note(BATCH), task_id="load")()
    """)
    project.tick(None, "--check")
    assert project.notes() == ["old", "new"]


def test_a_busy_tick_runs_new_work_on_a_new_import(project):
    project.write("target", "old")
    project.dag("""
        TARGET = Path("target").read_text()
        with DAG("long", schedule="@once", start_date=START): task(lambda: until("stop"), task_id="t")()
        with DAG("short", schedule="@once", start_date=START): task(lambda: note(TARGET), task_id="t")()
    """)
    tick = project.start("tick")
    project.await_notes(1)
    project.write("target", "new")
    project.run("trigger", "short")
    assert project.await_notes(2) == ["old", "new"]
    project.set("stop")
    assert tick.wait() == 0


GOES_WRONG_ONCE = """
    tables = ["load"]
    if flag("once") and not Path("once").unlink(): {}
    with DAG("d", schedule="@once", start_date=START):
        first = task(lambda: Path("once").touch(), task_id="first")()
        for table in tables:
            first >> task(print, task_id=table, on_failure_callback=lambda c: note(c["exception"]))()
"""


@pytest.mark.parametrize(
    ("top_level", "error"),
    [
        ("tables = []", "the file had no task load in the DAG d"),
        ("raise OSError('no database')", "pipeline.py, line 13: OSError"),
        pytest.param(
            "time.sleep(600)", "pipeline.py, line 13: still loading after 3 s", marks=pytest.mark.slow
        ),
    ],
)
def test_a_try_whose_own_import_goes_wrong_waits_and_the_tick_says_why(project, top_level, error):
    project.dag(GOES_WRONG_ONCE.format(top_level))
    assert error in project.tick(env={"DAGCTL_IMPORT_TIMEOUT": "3"}).stderr
    assert project.json("show", "d", "load", "latest")["tries"] == []
    project.tick()
    assert project.rows("d")["load"] == ["success"]


@pytest.mark.slow
def test_a_file_that_hangs_holds_up_no_other(project):
    project.dag('note("hanging"); until("free")\nwith DAG("slow", schedule="@once"): task(print)()', "a_slow")
    project.dag(
        'NOW = time.time()\nwith DAG("d", schedule="@once"): task(lambda: note("ran"), task_id="t")()'
    )
    tick = project.start("tick", env={"DAGCTL_IMPORT_TIMEOUT": "300"})
    eventually(lambda: "ran" in project.notes())
    project.set("free")
    assert tick.wait() == 0
    assert project.rows("slow")["run"] == ["success"]


@pytest.mark.slow
def test_no_command_waits_again_for_a_file_that_is_known_to_hang(project):
    project.dag('until("never")', "a_slow")
    project.dag('with DAG("d", schedule=None): task(lambda: note("ran"), task_id="t")()')
    project.run("trigger", "d", env={"DAGCTL_IMPORT_TIMEOUT": "2"})
    project.env["DAGCTL_IMPORT_TIMEOUT"] = "3000"
    project.run("variables", "set", "a", "b")
    assert "a_slow.py, line 10: still loading" in project.tick(None, "d").stderr
    assert project.rows("d")["run"] == ["success"]


def test_dags_in_a_slow_new_file_miss_neither_a_trigger_nor_an_asset_update(project):
    project.dag("""
        from airflow.sdk import Asset
        from airflow.operators.trigger_dagrun import TriggerDagRunOperator
        with DAG("d", schedule="@once", start_date=START):
            made = task(print, outlets=[Asset("orders")])()
            made >> task(lambda: Path("made").touch(), task_id="signal")()
            TriggerDagRunOperator(task_id="call", trigger_dag_id="called")
    """)
    project.dag(
        """
        from airflow.sdk import Asset
        until("made")
        with DAG("consumer", schedule=[Asset("orders")]): task(print)()
        with DAG("called", schedule=None): task(print)()
        """,
        "slow",
    )
    project.tick(None, "--check")
    assert project.rows("consumer")["run"] == project.rows("called")["run"] == ["success"]
