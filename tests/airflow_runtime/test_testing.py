"""People's own tests, and `dagctl test`, with Airflow installed."""

import shutil

import pytest

from tests.testing import stories

pytestmark = pytest.mark.integration


@pytest.mark.parametrize(
    "story",
    [
        stories.the_sample_suite_passes,
        stories.a_file_runs_as_a_script,
        stories.callbacks_are_called_only_on_request,
        stories.the_debugger_works_in_a_terminal,
        stories.a_whole_run_reads_the_store_and_leaves_it_alone,
        stories.a_test_has_the_neighbouring_dates_of_a_scheduled_run,
    ],
)
def test_story(project, story):
    project.env["DAGCTL_RUNTIME"] = "airflow"
    story(project)


def test_the_sample_suite_passes_on_airflow_itself(project):
    shutil.copytree(stories.SAMPLE, project.folder, dirs_exist_ok=True)
    project.env["AIRFLOW_HOME"] = str(project.folder / "airflow_home")
    assert "18 passed, 4 skipped" in stories.run_pytest(project, "-p no:dagctl")
    assert (project.folder / "airflow_home/airflow.db").exists()
