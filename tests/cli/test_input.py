"""Files as people save them, files that misbehave, and text that must stay text."""

import resource
from textwrap import dedent

import pytest

SOURCE = dedent("""\
    from datetime import datetime
    from airflow.sdk import DAG, task
    with DAG("{}", schedule="@once", start_date=datetime(2026, 1, 1)):
        task(lambda: "café", task_id="work")()
""")
ONCE = 'with DAG("d", schedule="@once", start_date=START):'


def errors_of(project, **options):
    return {
        file["path"]: " ".join(file["errors"]) for file in project.json("check", code=1, **options)["files"]
    }


def test_files_load_the_same_however_they_were_saved(project, tmp_path):
    dags = project.folder / "dags"
    (dags / "sub folder").mkdir()
    (tmp_path / "elsewhere").mkdir()
    (dags / "bom.py").write_text(SOURCE.format("bom"), "utf-8-sig")
    (dags / "crlf.py").write_text(SOURCE.format("crlf"), "utf-8", newline="\r\n")
    (dags / "latin.py").write_text("# coding: latin-1\n" + SOURCE.format("latin"), "latin-1")
    (dags / "sub folder" / "été à Lyon.py").write_text(SOURCE.format("named"), "utf-8")
    (tmp_path / "elsewhere" / "file.py").write_text(SOURCE.format("linked"), "utf-8")
    (dags / "link").symlink_to(tmp_path / "elsewhere")
    (dags / "loop").symlink_to(dags)
    project.tick(None, "--check", env={"LC_ALL": "C"})
    for dag_id in ("bom", "crlf", "latin", "named", "linked"):
        assert project.json("show", dag_id, "work", "latest")["xcoms"] == {"return_value": "café"}


def test_a_file_that_misbehaves_harms_no_other(project):
    bad = {
        "exits": ("raise SystemExit(0)", "line 11: it called exit(0)"),
        "vanishes": ("os._exit(0)", "exited with code 0"),
        "crashes": ("import ctypes; ctypes.string_at(0)", "line 11: the process was killed by SIGSEGV"),
        "hangs": ("time.sleep(600)", "line 11: still loading after 3 s"),
        "asks": ("input()", "line 11: EOFError"),
        "cycle": (f"{ONCE} a = task(print)(); a >> task(len)() >> a", "cycle"),
        "twice": (
            f"from airflow.sdk import BaseOperator\n{ONCE} [BaseOperator(task_id='x') for _ in 'ab']",
            "'x'",
        ),
        "cron": ("with DAG('c', schedule='61 * * * *'): pass", "61 * * * *"),
        "zone": (
            "from airflow.sdk import CronTriggerTimetable as T\n"
            "with DAG('z', schedule=T('@daily', timezone='Mars')): 0",
            "Mars",
        ),
        "provider": ("from airflow.providers.nosuch.hooks import Hook", "airflow.providers.nosuch"),
    }
    for name, (text, _) in bad.items():
        project.dag(text, name)
    project.dag(f"print('noise'); os.system('echo more; echo worse >&2')\n{ONCE} task(print)()", "prints")
    report = project.json("tick", env={"DAGCTL_IMPORT_TIMEOUT": "3"})
    assert [cell["state"] for cell in report["cells"]] == ["success"]
    errors = {one["path"][:-3]: one["error"] for one in report["load_errors"]}
    assert errors.keys() == bad.keys()
    for name, (_, cause) in bad.items():
        assert errors[name].startswith(f"{name}.py")
        assert cause in errors[name]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("wrokers = 4", "there is no setting wrokers. Did you mean workers"),
        ("[dagctl]\nworkers = 4", "in no [section]"),
        ("compat = 'airflow'", "Use none, airflow2 or airflow3"),
        ("workers = 0", "workers cannot be 0"),
        ("workers = ", "cannot be read"),
    ],
)
def test_a_bad_setting_is_named(project, text, complaint):
    project.sample("nightly_orders")
    project.write("dagctl.toml", text)
    assert complaint in project.tick(code=2).stderr
    assert not project.home.exists()


def test_each_limit_refuses_and_names_its_setting(project):
    project.write("dagctl.toml", "\ufeffmax_tasks = 3\r\nmax_xcom_bytes = 100\r\nmax_map_length = 5\r\n")
    project.dag("with DAG('wide'): [task(print)() for _ in range(4)]", "wide")
    project.dag(f"""
        {ONCE}
            task(lambda: "x" * 101, task_id="big")()
            task(lambda item: None, task_id="each").expand(item=task(lambda: [0] * 6, task_id="many")())
    """)
    report = project.json("tick")
    errors = {cell["task_id"]: cell["error"] for cell in report["cells"]}
    assert "max_tasks" in report["load_errors"][0]["error"]
    assert "max_xcom_bytes" in errors["big"]
    assert "max_map_length" in errors["many"]


@pytest.mark.slow
def test_a_task_that_prints_a_lot_costs_no_memory(project):
    project.dag(f"{ONCE} task(lambda: os.system('yes | head -c 300000000'), task_id='work')()")

    def little_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (200 << 20, 200 << 20))

    project.tick(None, "--check", preexec_fn=little_memory, env={"AIRFLOW_VAR_PASSWORD": "to-be-masked"})
    printed = project.shell("dagctl logs d work latest | wc -c", preexec_fn=little_memory).stdout
    assert int(printed) >= 300_000_000
    project.shell("dagctl logs d work latest | head -1; rm -r .dagctl/logs")


@pytest.mark.slow
def test_a_line_of_ten_thousand_tasks_hits_no_recursion_limit(project):
    project.dag(f"""
        from airflow.sdk import chain
        from airflow.operators.empty import EmptyOperator
        {ONCE}
            others = (EmptyOperator(task_id=f"t{{n}}") for n in range(10_000))
            chain(task(lambda: 1 / 0, task_id="first")(), *others)
    """)
    project.tick(None, "--quiet")
    assert "ZeroDivisionError" in project.out("why", "d", "t9999", "latest")
    assert len(project.json("clear", "d", "first", "latest")["cells"]) == 10_001


def test_ids_and_errors_stay_text(project):
    run_id = "../../$(touch pwned); 'x' <b>"
    project.dag("""
        with DAG("d", schedule=None):
            @task
            def work():
                if not flag("mended"): raise ValueError("\\x1b]0;title\\x07\\x1b[2J")
            work()
    """)
    project.run("trigger", "d", "--run-id", run_id)
    for command in (["tick"], ["why", "d", "work", run_id], ["show", "d", "work", run_id], ["events"]):
        said = project.out(*command)
        assert "\x1b" not in said
        assert "\\x1b[2J" in said
    [log] = project.folder.parent.rglob("*.log")
    assert log.parent.parent == project.home / "logs" / "d"
    project.set("mended")
    project.shell(project.json("why", "d", "work", run_id)["cells"][0]["root_causes"][0]["fix"] + " --tick")
    assert project.rows("d")["run"] == ["success"]
    assert not (project.folder / "pwned").exists()
