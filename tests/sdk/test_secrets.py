import pytest

from dagctl.core.text.masking import mask_assignments
from tests.sdk import secrets


def test_secrets_are_masked_for_people_and_whole_for_tasks(project):
    secrets.check_that_secrets_are_masked_for_people_and_whole_for_tasks(project)


@pytest.mark.slow
def test_a_secret_in_the_conf_of_another_run_is_masked(project):
    project.dag("""
        from airflow.sdk import Asset
        orders = Asset("orders")
        with DAG("d", schedule=None, start_date=START):
            @task(outlets=[orders])
            def back(dag_run=None): print(getattr(dag_run.get_previous_dagrun(), "conf", None))
            back()
        with DAG("e", schedule=[orders], start_date=START):
            @task
            def cause(triggering_asset_events=None):
                print([event.source_dag_run.conf for event in triggering_asset_events[orders]])
            @task(inlets=[orders])
            def history(inlet_events=None): print(inlet_events[orders][0].source_dag_run.conf)
            cause(), history()
    """)
    project.run("trigger", "d", "--conf", '{"password": "hush-conf"}', "--tick", "--now", "2026-01-01")
    logs = [project.out("logs", "e", "cause", "latest")]
    project.run("trigger", "d", "--tick", "--now", "2026-01-02")
    logs += [project.out("logs", "d", "back", "latest"), project.out("logs", "e", "history", "latest")]
    assert ["{'password': '***'}" in log for log in logs] == [True] * 3, logs


@pytest.mark.slow
def test_secrets_in_arguments_urls_and_lines_are_masked(project):
    secrets.check_that_secrets_in_arguments_urls_and_lines_are_masked(project)


@pytest.mark.parametrize(
    ("line", "is_code", "shown"),
    [
        ('+{"api_token": "hush", "max_tokens": 4096}', False, '+{"api_token": ***, "max_tokens": 4096}'),
        ("-db: {password: hush, user: ann}", False, "-db: {password: ***, user: ann}"),
        ("+os.environ['API_TOKEN'] = 'hush'", True, "+os.environ['API_TOKEN'] = ***"),
        ("+token = log_in(password='hush')", True, "+token = log_in(password=***)"),
        ('+token="{{ var.value.t }}", secret_name="shop"', True, None),
    ],
)
def test_a_diff_hides_what_a_secret_name_is_set_to(line, is_code, shown):
    assert mask_assignments(line, is_code=is_code) == (shown or line)
