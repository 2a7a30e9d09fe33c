import pytest

from tests.runtimes.installations import STORIES

pytestmark = pytest.mark.integration


@pytest.mark.parametrize("story", STORIES)
def test_on_the_airflow_runtime(project, story):
    project.env["DAGCTL_RUNTIME"] = "airflow"
    story(project)
