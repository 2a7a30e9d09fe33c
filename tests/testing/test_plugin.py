"""People's own tests, with no Airflow installed."""

import pytest

from tests.manual.test_manual import blocks
from tests.project import ROOT
from tests.testing import stories


@pytest.mark.parametrize("story", [stories.the_sample_suite_passes, stories.a_file_runs_as_a_script])
def test_story(project, story):
    story(project)


def test_the_manuals_tests_pass(project):
    project.sample("inventory_rollup")
    for number, text in enumerate(blocks(ROOT / "docs/testing.md", "python")):
        project.write(f"tests/test_{number}.py", text)
    assert "3 passed" in stories.run_pytest(project)


def test_another_project_is_left_alone(project):
    (project.folder / "dags").rmdir()
    project.write(
        "test_other.py",
        """
        import importlib.util, sys
        def test_nothing_is_loaded():
            assert importlib.util.find_spec("airflow") is None
            assert {name for name in sys.modules if name.startswith("dagctl")} == {
                "dagctl", "dagctl.project", "dagctl.project.locating",
                "dagctl.testing", "dagctl.testing.plugin"
            }
        """,
    )
    assert "1 passed" in stories.run_pytest(project)


@pytest.mark.slow
def test_the_projects_settings_apply_from_another_folder_and_under_unittest(project):
    project.write("dagctl.toml", 'compat = "airflow2"\ndags = "pipelines"')
    project.write("pipelines/etl.py", "from dagctl.sdk import DAG\ndag = DAG('d', start_date='2026-01-01')")
    project.write(
        "test_etl.py",
        """
        import unittest
        from dagctl.sdk import DAG
        from etl import dag
        class Etl(unittest.TestCase):
            def test_catchup(self): assert dag.catchup and isinstance(dag, DAG)
        """,
    )
    assert "1 passed" in project.shell(f"cd .. && pytest -q {project.folder.name}/test_etl.py").stdout
    assert "Ran 1 test" in project.shell("python -m dagctl.testing -m unittest").stderr


def test_plain_python_is_told_how_to_run_the_file(project):
    project.write("dags/etl.py", "from dagctl.sdk import DAG\nDAG('d').test()")
    assert "python -m dagctl.testing FILE" in project.shell("python dags/etl.py", code=1).stderr
