import pytest

from tests.alerts.stories import misses_are_called_back_once_and_a_callback_that_raises_is_reported as story

pytestmark = pytest.mark.integration


def test_misses_and_failed_callbacks(project):
    project.env["DAGCTL_RUNTIME"] = "airflow"
    story(project)
