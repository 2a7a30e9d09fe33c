"""`check` lists everything that will not work on Airflow's own SDK."""

import pytest

from tests.cli.test_check import CASES, assert_sessions_fail_only_when_used, assert_verdict, check_cases

pytestmark = pytest.mark.integration
PROVIDERS = {
    "providers": (
        "from airflow.providers.postgres.hooks.postgres import PostgresHok\n"
        "from airflow.providers.apache.pig.hooks.pig import PigCliHook\n"
        "from airflow.providers.http.operators.http import SimpleHttpOperator\n"
        "from airflow.providers.http.nowhere import Hook\n"
        "def f():\n    import airflow.providers.zendesk.hooks.zendesk",
        [
            "line 3: .*mean PostgresHook.*pip install apache-airflow-providers-apache-pig [a-z-]+-zendesk$",
            "line 4: .*apache-airflow-providers-apache-pig",
            "line 6: .*no module airflow.providers.http.nowhere",
        ],
        ["line 8: .*apache-airflow-providers-zendesk"],
    ),
    "healthy": (
        "def f():\n    from airflow.providers.postgres.hooks.postgres import PostgresHook\n"
        "    from airflow.providers.postgres.operators.postgres import PostgresOperator",
        [],
        [],
    ),
}


def test_each_fault_is_listed_with_its_line(project):
    cases = CASES | PROVIDERS
    verdicts = check_cases(project, cases, {"DAGCTL_RUNTIME": "airflow"})
    for name, (_, errors, warnings) in cases.items():
        assert_verdict(verdicts[name], errors, warnings)


def test_a_session_fails_only_when_it_is_used(project):
    project.env["DAGCTL_RUNTIME"] = "airflow"
    assert_sessions_fail_only_when_used(project)


def test_a_provider_in_a_shared_function_moves_only_the_files_that_reach_it(project):
    project.write(
        "dags/tools.py",
        """
        def connect(): from airflow.providers.postgres.hooks.postgres import PostgresHook
        def load(): connect()
        def greet(): pass
        """,
    )
    for name in ("load", "greet"):
        project.dag(f"import tools\nwith DAG('{name}'): task(lambda: tools.{name}(), task_id='t')()", name)
    project.dag("from airflow.models import XCom\ndef f(): XCom.get_one()", "xcom")
    files = project.json("check")["files"]
    assert [file["runtime"] for file in files] == ["builtin", "airflow", "airflow"]
    assert not any(file["warnings"] for file in files)


def test_a_later_import_moves_a_file_even_if_it_is_guarded_or_in_a_library(project):
    provider = "from airflow.providers.postgres.hooks.postgres import PostgresHook"
    project.write(
        "site-packages/company.py",
        f"""
        from airflow.models import BaseOperator
        class Load(BaseOperator):
            def execute(self, context): {provider}
        def greet(): pass
        """,
    )
    project.write("dags/tools.py", f"def load(): {provider}")
    library = f"import sys; sys.path.append({str(project.folder / 'site-packages')!r}); import company\n"
    project.dag(f"{library}with DAG('a'): company.Load(task_id='t')", "a_operator")
    project.dag(f"{library}with DAG('b'): task(company.greet)()", "b_unrelated")
    project.dag(
        f"def f():\n try: {provider}\n except ImportError: pass\nwith DAG('c'): task(f)()", "c_guarded"
    )
    project.dag("import tools\nwith DAG('d'): task(getattr(tools, 'load'))()", "d_by_name")
    files = project.json("check")["files"]
    assert [file["runtime"] for file in files] == ["airflow", "builtin", "airflow", "airflow"]
