import os

import pytest

from dagctl.core.model.asset_uris import tidy_uri
from dagctl.store import format_3_history
from dagctl.store.library import Database
from tests.project import eventually
from tests.runtimes.installations import PLUGIN, STORIES


@pytest.mark.parametrize("story", STORIES)
def test_on_the_builtin_runtime(project, story):
    story(project)


@pytest.mark.parametrize(
    ("given", "tidy"),
    [
        ("S3://lake/Orders//", "s3://lake/Orders"),
        ("s3://lake", "s3://lake/"),
        ("https://me:secret@host/a?z=1&a=2#part", "https://host/a?a=2&z=1"),
        ("postgresql://host/db/public/t", "postgres://host:5432/db/public/t"),
        ("file:///data/", "file:///data"),
        *((same, same) for same in ("orders/", "/data/", "Team:Orders", "x-own://a/", "s3://[bad/")),
    ],
)
def test_a_uri_is_tidied_once_and_for_all(given, tidy):
    assert tidy_uri(given) == tidy_uri(tidy) == tidy


def test_stored_uris_are_tidied():
    db = Database(memory=True)
    db["asset_event"].insert({"uri": "s3://lake/a/", "event": {"asset": {"uri": "s3://lake/a/"}}})
    db["cross_link"].insert({"asset": "s3://lake/a/"})
    format_3_history._tidy_asset_uris(db)
    query = "SELECT uri, json_extract(event, '$.asset.uri'), asset FROM asset_event, cross_link"
    assert db.execute(query).fetchall() == [("s3://lake/a",) * 3]
    db.close()


def test_a_new_or_changed_policy_is_seen_without_an_edit_of_the_dag(project):
    project.dag("with DAG('d', schedule=None): task(print)()")
    project.tick()
    for name in ("first", "second"):
        project.write("config/airflow_local_settings.py", f"def dag_policy(dag): dag.tags.add({name!r})")
        assert [dag["dag_id"] for dag in project.json("dags", "--tag", name)["dags"]] == ["d"]


def test_airflow_cfg_names_the_plugins_the_user_and_the_executor(project):
    folder = project.write("elsewhere/acme.py", PLUGIN).parent
    options = (
        f"plugins_folder = {folder}",
        "default_impersonation = no-such-user",
        "executor = KubernetesExecutor",
    )
    project.write("airflow.cfg", "\n".join(["[core]", *options]))
    project.dag("with DAG('d', schedule='@once', start_date=START): task(note)('ran')")
    project.tick()
    assert sorted(project.notes()) == ["failed AirflowException", "run d failed"]
    project.dag("with DAG('d', schedule=None): task(print, executor_config={'image': 'x'})()")
    assert "KubernetesExecutor" in project.run("check", code=1).stdout


def test_an_operator_that_defers_needs_airflow(project):
    project.dag("""
        from airflow.sdk import BaseOperator
        class Job(BaseOperator):
            def execute(self, context): self.defer(trigger=None, method_name="execute")
        with DAG("d", schedule=None): Job(task_id="job")
    """)
    assert "self.defer, which Job.execute calls" in project.run("check", code=1).stdout


def test_what_would_change_a_result_and_cannot_be_obeyed_is_a_load_error(project):
    pod = "executor='KubernetesExecutor', executor_config={'image': 'x'}"
    project.dag(f"with DAG('pod', schedule=None): task(print, {pod})()", "pod")
    project.dag("from airflow.sdk import Asset\nAsset('queue', watchers=[object()])", "watched")
    printed = " ".join(project.run("check", code=1).stdout.split())
    assert "its executor_config is for the KubernetesExecutor" in printed
    assert "The asset 'queue' has watchers" in printed


@pytest.mark.slow
def test_policies_hold_in_dagctl_test_and_in_a_dag_bag(project):
    project.write("dagctl.toml", "")
    project.write("config/airflow_local_settings.py", "def task_policy(task): task.retries += 3")
    project.dag("with DAG('d', schedule=None): task(lambda task: note(task.retries), task_id='t')()")
    project.write(
        "test_bag.py",
        """
        from airflow.models import DagBag
        def test_bag(): DagBag().get_dag("d").test()
        """,
    )
    project.run("test", "d", "t")
    project.shell("python -m pytest -q test_bag.py")
    assert project.notes() == ["3", "3"]


@pytest.mark.slow
@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can switch users")
def test_another_users_task_reports_after_its_tick_has_died(project):
    project.dag("""
        import time
        notes, go = open("notes", "a"), open("go")
        def wait():
            print("waiting", file=notes, flush=True)
            while not go.read(): time.sleep(0.05)
        with DAG("d", schedule="@once", start_date=START): task(wait, run_as_user="nobody")()
    """)
    project.write("go", "")
    tick = project.start("tick")
    project.await_notes(1)
    tick.kill()
    tick.wait()
    project.write("go", "now")
    eventually(lambda: project.state("d", "wait", "latest") == "success")
