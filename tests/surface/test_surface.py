"""Holds the builtin runtime to the names and signatures of Airflow 2."""

from typing import Optional

import pytest

from dagctl.runtimes.compat import stand_ins
from dagctl.sdk.configuration import conf
from dagctl.sdk.exceptions import AirflowConfigException
from tests.surface.recorded import known_gaps, shortfalls


@pytest.mark.slow
def test_every_name_imports_or_says_what_to_install():
    assert set(shortfalls("builtin")) <= known_gaps("builtin")


@pytest.mark.parametrize(
    "use",
    ["x()", "x.query", "bool(x)", "f'{x}'", "x == 'a'", "1 in x", "x['a']", "isinstance(1, x)", "Child()"],
)
def test_a_removed_name_serves_in_a_declaration_and_raises_on_use(use):
    x = stand_ins.removed("airflow.old", "Use the new one.")

    class Child(x):
        field: Optional[x] | x[int] | None  # noqa: UP045

    with pytest.raises(stand_ins.WasRemoved, match=r"airflow\.old was removed\. Use the new one\."):
        eval(use, {"x": x, "Child": Child})


def test_a_file_cannot_set_an_option_that_dagctl_acts_on():
    with pytest.raises(AirflowConfigException, match="Set AIRFLOW__CORE__DEFAULT_TASK_RETRIES instead"):
        conf.set("core", "default_task_retries", "3")


def test_a_file_may_import_what_airflow_2_had(project):
    project.dag("""
        from airflow import configuration
        from airflow.exceptions import TaskConcurrencyLimitReached
        from airflow.models.dag import provide_session, timedelta
        from airflow.utils.dates import infer_time_unit, timezone
        from airflow.www.utils import get_attr_renderer

        try:
            from airflow.models import DagPickle
        except ImportError:
            DagPickle = None

        assert DagPickle is None and "mysql" in get_attr_renderer()
        assert issubclass(TaskConcurrencyLimitReached, Exception)
        assert configuration.getint("webserver", "web_server_port") == 8080
        configuration.set("core", "enable_xcom_pickling", "True")
        assert configuration.getboolean("core", "enable_xcom_pickling")
        dag = DAG("d", schedule=timedelta(1), start_date=timezone.datetime(2026, 1, 1))
    """)
    [file] = project.json("check")["files"]
    assert file["errors"] == []
    [warning] = [text for text in file["warnings"] if "was removed" in text]
    assert "airflow.utils.dates.infer_time_unit" in warning
