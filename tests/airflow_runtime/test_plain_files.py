"""Plain files under Airflow's own SDK."""

import os

import pytest

from tests.reading import read

pytestmark = pytest.mark.integration

HEAD = """\
import datetime, pendulum
from airflow.sdk import DAG, BaseHook, Variable, task
from airflow.providers.standard.operators.bash import BashOperator
with DAG("d", start_date=pendulum.datetime(2026, 1, 1)) as dag:
    """
PLAIN = {
    "provider": "from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator as Query; "
    "Query(task_id='a', conn_id=Variable.get('region'), sql='select 1').output",
    "old_variable": "from airflow.models import Variable; Variable.get('region', default_var='x')",
    "conf": "from airflow.configuration import conf; conf.get('core', 'dags_folder')",
    "notifier": "from airflow.providers.smtp.notifications.smtp import send_smtp_notification as send; "
    "BashOperator(task_id='a', bash_command='true', on_failure_callback=send(to='a@example.com'))",
    "mapped": "BashOperator.partial(task_id='a').expand(bash_command=['true'])",
    "timetable": "from airflow.timetables.interval import CronDataIntervalTimetable as T; T('@daily', 'UTC')",
    "template": "BashOperator(task_id='a', bash_command='here.sh')",
    "no_template": "BashOperator(task_id='a', bash_command='absent.sh')",
}
NOT_PLAIN = {
    "hook": "from airflow.providers.smtp.hooks.smtp import SmtpHook; SmtpHook()",
    "set": "Variable.set('a', 'b')",
    "clock": "from airflow.sdk import timezone; timezone.utcnow()",
    "render": "BashOperator(task_id='a', bash_command='true').render_template('a', {})",
    "property": "BashOperator(task_id='a', bash_command='true').subprocess_hook",
}


def test_verdicts_and_inputs(tmp_path):
    dags, cases = tmp_path / "dags", PLAIN | NOT_PLAIN
    dags.mkdir()
    (dags / "here.sh").write_text("true")
    for name, line in cases.items():
        (dags / f"{name}_dag.py").write_text(HEAD + line)
    env = dict(os.environ)
    loaded = dict(zip(cases, read(dags, [f"{name}_dag.py" for name in cases], "airflow", env), strict=True))

    assert {name: each.error for name, each in loaded.items()} == dict.fromkeys(cases)
    assert {name: loaded[name].not_plain_because for name in PLAIN} == dict.fromkeys(PLAIN)
    for name in NOT_PLAIN:
        assert loaded[name].not_plain_because.startswith(f"{name}_dag.py, line 5: it ")

    provider = loaded["provider"]
    assert "airflow.providers.common.sql.operators.sql" in provider.libraries
    assert set(provider.inputs.variables) == set(loaded["old_variable"].inputs.variables) == {"region"}
    assert not provider.inputs.environment_changed(env)
    assert provider.inputs.environment_changed(env | {"AIRFLOW_VAR_REGION": "south"})
    assert provider.inputs.environment_changed(env | {"AIRFLOW__CORE__DEFAULT_TASK_RETRIES": "2"})
    for name, template in (("template", "here.sh"), ("no_template", "absent.sh")):
        assert not loaded[name].inputs.files_changed()
        (dags / template).write_text("false")
        assert loaded[name].inputs.files_changed()
