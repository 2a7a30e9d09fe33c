"""Stories of testing that must go alike in both installations."""

import fcntl
import os
import pty
import select
import shutil
import termios

from tests.project import PATIENCE, ROOT

SAMPLE = ROOT / "tests/fixtures/airflow_project"


def run_pytest(project, *words, code=0):
    return project.shell(" ".join(["pytest -q -W ignore::Warning", *words]), code=code).stdout


def the_sample_suite_passes(project):
    shutil.copytree(SAMPLE, project.folder, dirs_exist_ok=True)
    shutil.copy(ROOT / "tests/fixtures/in_process_cases.py", project.folder / "tests/test_more.py")
    project.env["AIRFLOW_HOME"] = str(project.folder / "airflow_home")
    report = run_pytest(project)
    assert " passed in " in report and "skipped" not in report
    assert not project.home.exists() and not (project.folder / "airflow_home").exists()


def a_file_runs_as_a_script(project):
    project.dag("""
        from airflow.sdk import Variable
        with DAG("d", schedule="@daily", start_date=START) as dag:
            task(lambda: note(1 / int(Variable.get("n"))) or Variable.set("n", 0), task_id="work")()
            if __name__ == "__main__":
                dag.test()
    """)
    project.run("variables", "set", "n", "4")
    project.shell("python -m dagctl.testing dags/pipeline.py")
    assert project.notes() == ["0.25"]
    assert project.out("variables", "get", "n").strip() == "4"
    failed = project.shell("AIRFLOW_VAR_N=0 python -m dagctl.testing dags/pipeline.py", code=1)
    assert "ZeroDivisionError" in failed.stderr


class Terminal:
    def __init__(self, project, *words):
        self.keys, end = pty.openpty()
        self.process = project.start(
            *words,
            stdin=end,
            stdout=end,
            stderr=end,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        self.end = end

    def expect(self, text):
        seen = ""
        while text not in seen:
            assert select.select([self.keys], [], [], PATIENCE)[0], seen
            seen += os.read(self.keys, 4096).decode()
        return seen

    def answer(self, line, then="(Pdb) "):
        os.write(self.keys, f"{line}\n".encode())
        return self.expect(then)

    def finish(self):
        code = self.process.wait(PATIENCE)
        echoes = bool(termios.tcgetattr(self.end)[3] & termios.ECHO)
        os.close(self.keys)
        os.close(self.end)
        return code, echoes


def the_debugger_works_in_a_terminal(project):
    project.env["DAGCTL_STOP_GRACE"] = "0.1"
    project.dag("""
        from airflow.sdk import Variable
        with DAG("d", schedule="@daily", start_date=START):
            @task(execution_timeout=timedelta(seconds=2))
            def pause():
                rows = 6 * 7
                breakpoint()
                return rows
            @task(retries=3)
            def divide(rows):
                token, empty = Variable.get("api_token"), 0
                return rows / empty
            divide(pause())
    """)
    project.env["AIRFLOW_VAR_API_TOKEN"] = "hunter22"
    terminal = Terminal(project, "test", "d", "--pdb")
    assert "pause()" in terminal.expect("(Pdb) ")
    assert "4242" in terminal.answer("time.sleep(2.3) or rows * 101")
    assert "divide()" in terminal.answer("continue")
    assert "(42, 0, '***')" in terminal.answer("p rows, empty, token")
    terminal.answer("quit", then="divide failed")
    assert terminal.finish() == (1, True)


def callbacks_are_called_only_on_request(project):
    project.dag("""
        def tell(context): note(context["ti"].state, "exception" in context, context["ds"])
        def broken(context): raise KeyError("channel")
        every = dict(on_failure_callback=tell, on_success_callback=tell)
        with DAG("d", schedule="@daily", start_date=START, **every):
            task(lambda: 1 / 0, task_id="work", retries=1, on_retry_callback=broken, **every)()
            task(lambda: os._exit(3), task_id="crash", on_failure_callback=tell)()
    """)
    cells = project.json("test", "d", code=1)["cells"]
    assert {cell["task_id"]: (cell["try_number"], cell["error"][:17]) for cell in cells} == {
        "work": (2, "ZeroDivisionError"),
        "crash": (1, "Its worker exited"),
    }
    assert project.notes() == []
    for kind in ("failure", "success"):
        project.run("test", "d", "work", "2026-01-05", "--callback", kind)
    assert project.notes() == ["failed True 2026-01-05", "success False 2026-01-05"]
    assert "KeyError: 'channel'" in project.out("test", "d", "work", "--callback", "retry", code=1)
    assert "has no on_retry_callback" in project.out("test", "d", "crash", "--callback", "retry", code=1)


def a_whole_run_reads_the_store_and_leaves_it_alone(project):
    project.dag("""
        from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator as Trigger
        from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
        from airflow.sdk import BaseHook, Variable
        daily = dict(schedule="@daily", start_date=START, catchup=True)
        with DAG("source", **daily):
            task(lambda: note("source"), task_id="load")()
        with DAG("child", schedule=None):
            task(lambda: note("child"), task_id="work")()
        with DAG("d", params={"step": 1}, **daily):
            @task(depends_on_past=True, pool="db")
            def count(ti=None, params=None):
                before = ti.xcom_pull("count", include_prior_dates=True) or 0
                note(Variable.get("region"), BaseHook.get_connection("db").host, before + params["step"])
                Variable.set("region", "north" if params["step"] == 1 else "changed")
                return before + params["step"]
            counted = count()
            ExternalTaskSensor(task_id="sense", external_dag_id="source", poke_interval=1) >> counted
            counted >> Trigger(task_id="call", trigger_dag_id="child", wait_for_completion=True)
    """)
    project.write("dagctl.toml", 'compat = "airflow2"\nnotify_command = "touch alerted"')
    project.run("variables", "set", "region", "north", "--now", "2026-01-01")
    project.run("connections", "set", "db", "postgres://warehouse")
    project.run("pools", "set", "db", "1")
    project.run("tick", "--until", "2026-01-03 00:05")
    project.run("pools", "set", "db", "0")
    project.run("pause", "d")
    before, notes = project.json("events"), project.notes()

    words = "test", "d", "--date", "2026-01-02", "--conf", '{"step": 10}'
    failed = project.run(*words, code=1)
    assert "a test runs only one DAG" in failed.stdout and "would have triggered child" in failed.stderr
    assert project.json(*words, "--mark-success", "ca*")["state"] == "success"
    assert project.notes() == [*notes, "north warehouse 11", "north warehouse 11"]
    assert project.json("events") == before
    assert project.out("variables", "get", "region").strip() == "north"
    assert not (project.folder / "alerted").exists()


def a_test_has_the_neighbouring_dates_of_a_scheduled_run(project):
    """`dag.test()` takes the window that closed at the date, and its values are those of Airflow 2.11."""
    project.dag("""
        from airflow.timetables.trigger import CronTriggerTimetable
        for name, schedule in {"d": "@daily", "e": CronTriggerTimetable("@daily", timezone="UTC")}.items():
            with DAG(name, schedule=schedule, start_date=START) as globals()[name]:
                task(lambda prev_ds, ds, next_ds: note(prev_ds[8:], ds[8:], next_ds[8:]), task_id="t")()
        if __name__ == "__main__":
            d.test(execution_date=datetime(2026, 3, 5))
    """)
    for dag_id in "de":
        project.run("test", dag_id, "--date", "2026-03-05")
        project.run("test", dag_id, "t", "2026-03-05")
    project.shell("python -m dagctl.testing dags/pipeline.py")
    assert project.notes() == ["04 05 06"] * 4 + ["04 05 05"]
