"""What Airflow 2's recorded cases cannot show: an unset `compat`, and where dagctl goes further."""

import pytest

PULLING = """
from datetime import datetime
from {package} import DAG
from airflow.decorators import task

with DAG("d", schedule="@once", start_date=datetime(2026, 1, 1)):
    push = task(lambda ti: ti.xcom_push("table", "orders"), task_id="push")()
    push >> task(lambda ti: print(ti.xcom_pull(key="table"), file=open("notes", "a")), task_id="pull")()
"""


@pytest.mark.parametrize(("package", "pulled"), [("airflow", "orders"), ("airflow.sdk", "None")])
def test_the_imports_say_how_to_pull_when_compat_is_unset(project, package, pulled):
    project.dag("").write_text(PULLING.format(package=package))
    project.tick("2026-01-02")
    assert project.notes() == [pulled]


def test_another_interpreter_imports_from_the_dag_folder(project):
    file = project.dag("""
        with DAG("d", schedule="@once", start_date=START):
            @task.external_python
            def price():
                import rates
                return rates.RATE

            task(lambda rate: note(rate), task_id="read")(price())
    """)
    file.with_name("rates.py").write_text("RATE = 7")
    project.tick("2026-01-02")
    assert project.notes() == ["7"]


def test_a_test_passes_over_mapped_tasks_and_their_source(project):
    project.dag("""
        with DAG("d", schedule=None):
            files = task(lambda: 1 / 0, task_id="find")()
            copies = task(lambda name: 1 / 0, task_id="copy").expand(name=files)
            checks = task(lambda name: 1 / 0, task_id="check").expand(name=copies)
            checks >> task(lambda: note("reported"), task_id="report")()
    """)
    project.run("test", "d", *(f"--mark-success={name}" for name in ("find", "copy", "check")))
    assert project.notes() == ["reported"]


def test_an_async_notifier_is_awaited_and_learns_when_the_run_was_queued(project):
    project.dag("""
        from airflow.sdk import AsyncCallback, BaseNotifier, DeadlineAlert, DeadlineReference

        class Page(BaseNotifier):
            async def async_notify(self, context):
                note(context["dag_run"]["queued_at"][:13])

        late = DeadlineAlert(DeadlineReference.DAGRUN_QUEUED_AT, timedelta(minutes=30), AsyncCallback(Page))
        with DAG("d", schedule="@once", start_date=START, deadline=late):
            task(lambda: 1 / 0, task_id="t")()
    """)
    project.tick("2026-01-01 00:01")
    project.tick("2026-01-01 02:00")
    assert project.notes() == ["2026-01-01T00"]
