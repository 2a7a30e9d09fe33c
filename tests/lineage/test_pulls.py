"""Pulls of an XCom from a DAG that has no run with the puller's id."""

PIPELINES = """
    from airflow import DAG
    with DAG("rates", schedule="{}", start_date=START, catchup=True, is_paused_upon_creation={}):
        task(lambda ds=None: ds, task_id="t")()
    with DAG("bill", schedule="0 6 * * *", start_date=START):
        task(lambda ti=None: note(ti.xcom_pull("t", "rates", include_prior_dates={})), task_id="t")()
"""


def test_a_pull_goes_stale_when_its_run_appears(project):
    project.dag(PIPELINES.format("0 6 * * *", True, False))
    project.tick("2026-01-02 07:00")
    project.run("unpause", "rates", "--tick")
    assert [(hole["kind"], hole["dag_id"]) for hole in project.json("holes")["holes"]] == [("stale", "bill")]
    project.run("holes", "--repair", "--tick")
    assert (project.notes(), project.json("holes")["holes"]) == (["None", "2026-01-01"], [])


def test_airflow_2s_pull_of_prior_dates_finds_a_dag_with_another_schedule(project):
    project.write("dagctl.toml", 'compat = "airflow2"')
    project.dag(PIPELINES.format("@daily", False, True))
    project.tick("2026-01-02 01:00")
    project.tick("2026-01-02 07:00")
    assert project.notes() == ["2026-01-01"]
    project.run("clear", "rates", "t", "latest", "--tick")
    assert [hole["dag_id"] for hole in project.json("holes")["holes"]] == ["bill"]
