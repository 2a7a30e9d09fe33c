"""`check` lists everything that will not work. The cases here hold with or without Airflow."""

import re
from importlib.util import find_spec

import pytest

from tests.project import Project

BUILTIN = {"DAGCTL_RUNTIME": "builtin"}
ONCE = "with DAG('d', schedule='@once', start_date=START):"
HEAD = "from airflow import DAG\nfrom airflow.decorators import task\n"
LOCAL = {
    "shared/__init__.py": "",
    "shared/top.py": "from . import deeper\n",
    "shared/deeper.py": "import os\nimport absent_deeper\n",
    "shared/late.py": "import absent_late\ndef f():\n    import absent_later\n",
    "shared/purge.py": "from airflow.models import DagRun\ndef purge(s):\n    s.query(DagRun).delete()\n",
}
# Each case has its source, and a pattern for each of its errors and warnings. HEAD takes two lines.
CASES = {
    "every_error": (
        "import absent_one\nimport absent_two\nimport shared.top\ndef f():\n    import absent_three",
        ["line 3: .*absent_one", "line 4: .*absent_two", "shared/deeper.py, line 2: .*absent_deeper"],
        ["line 7: .*absent_three"],
    ),
    "after_another_error": ("1 / 0\nimport absent", ["line 3: ZeroDivision", "line 4: .*absent"], []),
    "module_of_a_function": (
        "def f():\n    from shared.late import f",
        [],
        ["shared/late.py, line 1: .*absent_late'", "shared/late.py, line 3: .*absent_later"],
    ),
    "method": ("class A:\n    def f(self): from airflow.models import Nothing", [], ["line 4: .*Nothing"]),
    "guarded": (
        "import contextlib, typing\nif typing.TYPE_CHECKING:\n    import absent\n"
        "try:\n    from airflow.providers.absent.hooks import Hook\nexcept ImportError:\n    Hook = None\n"
        "def f():\n    try:\n        import airflow.providers.absent\n"
        "    except (OSError, ImportError): pass\n"
        "    with contextlib.suppress(ImportError):\n        import absent\n"
        "if __name__ == '__main__':\n    import absent",
        [],
        [],
    ),
    "hidden_by_a_wide_handler": (
        "try:\n    import absent\n    absent.go()\nexcept Exception: pass",
        [],
        ["line 4: .*absent"],
    ),
    "other_interpreter": (
        "from airflow.operators.python import PythonVirtualenvOperator\n"
        "@task.virtualenv(requirements=['absent'])\ndef f():\n    import absent\n"
        "def g():\n    import absent\n"
        "PythonVirtualenvOperator(task_id='g', python_callable=g)",
        [],
        [],
    ),
    "path_changed_later": ("import sys\ndef f():\n    sys.path.append('x')\n    import absent", [], []),
    "sessions": (
        "from airflow import settings\nfrom airflow.utils.db import provide_session\n"
        "from airflow.utils import session as s\nfrom airflow.models import DagModel\nimport shared.purge\n"
        "def a():\n    with s.create_session() as session: session.query(DagModel)\n"
        "def b(): settings.Session()\n@provide_session\ndef c(session=None):\n    session.execute('')\n"
        "def d(): DagModel.get_dagmodel('d')",
        [],
        [
            "line 9: .*create_session.*Use Variable",
            "line 10: .*settings.Session",
            "line 13: .*session.execute",
            "line 14: .*DagModel.get_dagmodel",
            "shared/purge.py, line 3: .*session.query",
        ],
    ),
    "harmless_sessions": (
        "from airflow.utils.session import NEW_SESSION, provide_session\n"
        "@provide_session\ndef f(run, session=NEW_SESSION): run.get_task_instances(session=session)\n"
        "def g(db):\n    session = db.Session()\n    session.query(db.Orders)",
        [],
        [],
    ),
    "xcoms": (
        "from airflow.models import XCom\ndef f(session): session.query(XCom)\ndef g(): XCom.clear()",
        [],
        ["line 4: .*session.query", "line 5: .*XCom.clear"],
    ),
    "subdags": (
        "from airflow.operators.subdag import SubDagOperator\n"
        "SubDagOperator(task_id='a', subdag=None)\nSubDagOperator(task_id='b', subdag=None)",
        ["line 4: .*task group", "line 5: .*task group"],
        [],
    ),
}


def check_cases(project, cases, env):
    for name, text in LOCAL.items():
        project.write(f"dags/{name}", text)
    project.write("dags/.airflowignore", "shared/")
    for name, (text, *_) in cases.items():
        project.write(f"dags/{name}.py", HEAD + text)
    return {file["path"][:-3]: file for file in project.json("check", code=1, env=env)["files"]}


def assert_verdict(file, errors, warnings):
    for texts, patterns in ((file["errors"], errors), (file["warnings"], warnings)):
        assert len(texts) == len(patterns), file
        assert all(map(re.search, patterns, texts)), file
    assert file["ok"] == (not errors)


def assert_sessions_fail_only_when_used(project):
    project.dag(f"""
        from airflow import settings
        from airflow.utils.session import create_session, provide_session
        @provide_session
        def unused(session=None): note("ran")
        @provide_session
        def used(session=None): session.query(1)
        def opened():
            with create_session() as session: session.execute("")
        def made(): settings.Session().add(1)
        {ONCE} [task(f)() for f in (unused, used, opened, made)]
    """)
    project.tick()
    assert project.notes() == ["ran"]
    for name in ("used", "opened", "made"):
        assert "does not have. Use Variable" in project.json("show", "d", name, "latest")["tries"][0]["error"]


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory):
    return check_cases(Project(tmp_path_factory.mktemp("check")), CASES, BUILTIN)


@pytest.mark.parametrize("name", CASES)
def test_each_fault_is_listed_with_its_line(verdicts, name):
    assert_verdict(verdicts[name], *CASES[name][1:])


def test_a_session_fails_only_when_it_is_used(project):
    assert_sessions_fail_only_when_used(project)


@pytest.mark.skipif(find_spec("airflow") is not None, reason="Airflow is installed")
def test_one_command_installs_airflow_and_every_provider(project):
    project.write(
        "dags/a.py",
        """\
        from airflow import DAG
        from airflow.providers.cncf.kubernetes.operators.pod import KubernetesPodOperator
        from airflow.providers.common.sql.hooks.sql import DbApiHook
        def f():
            from airflow.providers.slack.hooks.slack import SlackHook
        """,
    )
    project.write("dags/b.py", f"{HEAD}from airflow.operators.postgres_operator import PostgresOperator")
    command = "pip install '.[airflow]' apache-airflow-providers-cncf-kubernetes"
    first, second = project.json("check", code=1)["files"][0]["errors"]
    assert first.startswith("a.py, line 2: ")
    assert first.endswith(f"{command} apache-airflow-providers-slack")
    assert second.startswith("a.py, line 3: ")
    commands = [line.strip() for line in project.out("check", code=1).splitlines() if "pip install" in line]
    assert commands == [f"{command} apache-airflow-providers-postgres apache-airflow-providers-slack"]


def test_a_warning_that_files_share_is_printed_once_with_a_count(project):
    for n in range(5):
        project.dag(f"with DAG('d{n}', schedule='{n} 0 * * *'): task(print)()", f"f{n}")
    project.dag("with DAG('own', default_args={'retrys': 1}): task(print)()", "own")
    assert all(len(file["warnings"]) == 1 for file in project.json("check")["files"])
    for printed in (project.out("check"), project.tick().stderr):
        (line,) = [line for line in printed.splitlines() if "Set compat" in line]
        assert "5 files" in line
        assert printed.count("retrys") == 1
    assert "Set compat" not in project.tick().stderr
