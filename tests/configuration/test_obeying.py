import os
from importlib.util import find_spec
from pathlib import Path

import pytest

from dagctl.system.airflow_options import rows
from tests.configuration.airflow_options import STOCK, options_in

RUNTIMES = ["builtin", pytest.param("airflow", marks=pytest.mark.airflow)]
CHANGES = {
    "default_timezone = utc": "default_timezone = Asia/Tokyo",
    "catchup_by_default = True": "catchup_by_default = False",
    "create_cron_data_intervals = True": "create_cron_data_intervals = False",
    "paused_at_creation = True": "paused_at_creation = False",
    "default_task_retries = 0": "default_task_retries = 2",
    "default_task_execution_timeout =": "default_task_execution_timeout = 70",
    "max_active_runs_per_dag = 16": "max_active_runs_per_dag = 3",
    "default_owner = airflow": "default_owner = data",
    "[sensors]": "[mine]\nshare = 5%%\n[sensors]",
}
BACKEND = """
    import json
    from pathlib import Path
    from airflow.models.xcom import BaseXCom

    class Files(BaseXCom):
        @staticmethod
        def serialize_value(value, task_id=None):
            Path(f"{task_id}.json").write_text(json.dumps(value))
            return BaseXCom.serialize_value(f"{task_id}.json")

        @staticmethod
        def deserialize_value(result):
            return json.loads(Path(BaseXCom.deserialize_value(result)).read_text())
"""


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_an_edited_stock_file_holds(project, runtime):
    text = (STOCK / "airflow2.cfg").read_text()
    for old, new in CHANGES.items():
        text = text.replace(old, new)
    project.write("airflow.cfg", text)
    project.dag("""
        from airflow.configuration import conf
        with DAG("d", schedule_interval="0 6 * * *", start_date=datetime(2026, 3, 1)):
            @task
            def work(task=None, dag=None, ts=None):
                note(ts, task.retries, task.execution_timeout, task.owner, dag.max_active_runs)
                note(conf.get("mine", "share"), [name for name in os.environ if "ALCHEMY" in name])
            work()
    """)
    project.tick("2026-03-05 00:01", env={"DAGCTL_RUNTIME": runtime})
    assert project.notes() == ["2026-03-04T21:00:00+00:00 2 0:01:10 data 3", "5% []"]


def test_a_tick_follows_a_change_and_a_refused_option_stops_the_dags(project):
    project.dag("""
        with DAG("d", schedule="@daily", start_date=START):
            task(lambda: 0, task_id="work")()
    """)
    project.tick("2026-03-05 00:01")
    project.write("airflow.cfg", "[scheduler]\nuse_job_schedule = False\n")
    project.tick("2026-03-06 00:01")
    assert len(project.runs("d")) == 1
    [file] = project.json("check", code=1)["files"]
    assert "airflow.cfg, line 2: [scheduler] use_job_schedule" in file["errors"][0]


def test_an_xcom_backend_is_an_error_on_the_builtin_runtime(project):
    project.dag('DAG("d", schedule=None)')
    environment = {"AIRFLOW__CORE__XCOM_BACKEND": "backend.Files", "DAGCTL_RUNTIME": "builtin"}
    [file] = project.json("check", code=1, env=environment)["files"]
    assert "only Airflow's own SDK can use an XCom backend" in file["errors"][0]


@pytest.mark.airflow
def test_an_xcom_backend_carries_the_values(project):
    project.write("extras/backend.py", BACKEND)
    project.write(
        "airflow.cfg", f"[core]\nplugins_folder = {project.folder}/extras\nxcom_backend = backend.Files\n"
    )
    project.dag("""
        with DAG("d", schedule_interval="@once", start_date=START):
            task(lambda item: note(item), task_id="use").expand(item=task(lambda: [1, 2], task_id="make")())
            choose = task.branch(lambda: "taken", task_id="choose")()
            choose >> [task(lambda name=name: note(name), task_id=name)() for name in ("taken", "left")]
            pull = task(lambda ti=None: note(ti.xcom_pull("three")), task_id="pull")()
            task(lambda: 3, task_id="three")() >> pull
    """)
    project.tick(None, "--check")
    assert sorted(project.notes()) == ["1", "2", "3", "taken"]
    assert (project.folder / "make.json").read_text() == "[1, 2]"


@pytest.mark.airflow
def test_the_table_has_every_option_of_the_installed_airflow():
    template = Path(find_spec("airflow").origin).parent / "config_templates/config.yml"
    assert {f"[{section}] {key}" for section, key, _ in options_in(template)} <= rows().keys()


@pytest.mark.airflow
def test_a_command_and_a_secrets_backend_give_options(project):
    project.write(
        "plugins/vault.py",
        """
        from airflow.secrets import BaseSecretsBackend

        class Vault(BaseSecretsBackend):
            def __init__(self, prefix): self.prefix = prefix
            def get_config(self, key): return self.prefix + key
        """,
    )
    project.write(
        "airflow.cfg",
        """
        [secrets]
        backend = vault.Vault
        backend_kwargs_cmd = echo '{"prefix": "kept-"}'
        [smtp]
        smtp_password_secret = mail
        """,
    )
    project.dag("""
        from airflow.configuration import conf
        with DAG("d", schedule="@once", start_date=START):
            task(lambda: note(conf.get("smtp", "smtp_password")), task_id="work")()
    """)
    project.tick(
        None, "--check", env={"PYTHONPATH": f"{project.folder}/plugins:{os.environ.get('PYTHONPATH', '')}"}
    )
    assert project.notes() == ["kept-mail"]
