import pytest

from tests.workers.libraries import check_that_tries_share_no_connection

pytestmark = pytest.mark.integration


def test_an_engine_and_a_polars_frame_made_at_the_top_serve_every_try(project):
    check_that_tries_share_no_connection(project)
