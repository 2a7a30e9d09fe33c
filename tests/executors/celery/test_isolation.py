import pytest

from tests.workers.libraries import check_that_tries_share_no_connection

pytestmark = pytest.mark.integration


def test_an_engine_and_a_polars_frame_made_at_the_top_serve_every_try(cluster):
    check_that_tries_share_no_connection(cluster.project, cluster.add_worker)


def test_a_worker_shares_only_the_import_of_a_plain_file(cluster):
    cluster.project.dag("""
        from airflow.sdk import Variable
        print("importing")
        BATCH = Variable.get("batch", "old")
        def choose(): note(BATCH); Variable.set("batch", "new")
        with DAG("d", schedule="@once", start_date=START):
            task(choose)() >> task(lambda: note(BATCH), task_id="load")()
    """)
    plain = 'print("importing")\nwith DAG("plain", schedule="@once", start_date=START): task(print)()'
    cluster.project.dag(plain, "plain")
    worker = cluster.add_worker()
    cluster.project.tick(None, "--check")
    assert worker.notes() == ["old", "new"]
    assert "importing" in cluster.project.out("logs", "d", "choose", "latest")
    assert "importing" not in cluster.project.out("logs", "plain", "print", "latest")
