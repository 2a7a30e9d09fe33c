import pytest

from tests.lineage.across_dags import STORIES

pytestmark = pytest.mark.integration


@pytest.mark.parametrize("story", STORIES)
def test_story(project, story):
    project.env["DAGCTL_RUNTIME"] = "airflow"
    story(project)
