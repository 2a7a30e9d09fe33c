"""Holds the Airflow runtime to the names and signatures of Airflow 2, and to the old providers' templates."""

import pytest

from tests.surface.recorded import known_gaps, shortfalls

pytestmark = pytest.mark.integration

SQL, FILES = ["sql"], [".sql"]
# These are the template_fields and template_ext of the last release that had each class.
TEMPLATES = {
    "JdbcOperator": (SQL, FILES),
    "MsSqlOperator": (SQL, FILES),
    "MySqlOperator": (["sql", "parameters"], [".sql", ".json"]),
    "OracleOperator": (["parameters", "sql"], FILES),
    "PostgresOperator": (["sql", "parameters", "conn_id", "database", "hook_params"], [".sql", ".json"]),
    "RedshiftSQLOperator": (["sql", "conn_id"], FILES),
    "SimpleHttpOperator": (["endpoint", "data", "headers"], []),
    "SnowflakeOperator": (SQL, FILES),
    "SqliteOperator": (SQL, FILES),
    "VerticaOperator": (SQL, FILES),
}


def test_every_name_imports_or_says_what_to_install():
    assert set(shortfalls("airflow")) <= known_gaps("airflow")


def test_restored_operators_render_what_they_used_to(project):
    project.dag(f"""
        from airflow.providers.http.operators.http import SimpleHttpOperator
        from dagctl.runtimes.airflow.legacy.sql_operators import *

        found = {{
            name: (list(cls.template_fields), list(cls.template_ext))
            for name, cls in list(globals().items())
            if name.endswith("Operator") and ".legacy." in cls.__module__
        }}
        assert found == {TEMPLATES!r}, found
        dag = DAG("d", schedule=None)
    """)
    assert project.json("check")["files"][0]["errors"] == []
