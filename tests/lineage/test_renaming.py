"""What refers to a task or a DAG by its id still works after `rename`."""

FILE = """
from airflow.sdk import Asset
with DAG("{dag}", schedule="@once", start_date=START):
    @task(task_id="{load}", outlets=[Asset("rows")])
    def load(): print("loading")
    @task.sensor(task_id="{wait}", mode="reschedule", poke_interval=60)
    def wait():
        print("poke", flag("ready"))
        return flag("ready")
    load() >> wait()
with DAG("reader", schedule=[Asset("rows")], start_date=START):
    @task
    def read(triggering_asset_events=None):
        [event] = triggering_asset_events[Asset("rows")]
        note(event.source_dag_id, event.source_task_id)
    read()
"""


def test_logs_assets_and_links_follow_a_rename(project):
    project.dag(FILE.format(dag="old", load="load", wait="wait"))
    project.tick("2026-01-02")
    project.dag(FILE.format(dag="shop", load="fill", wait="look"))
    project.shell("dagctl rename old --to shop; dagctl rename shop load fill; dagctl rename shop wait look")
    project.set("ready")
    project.run("clear", "reader", "--all-runs")
    project.tick("2026-01-02 01:00")
    assert project.notes() == ["old load", "shop fill"]
    log = project.out("logs", "shop", "look", "latest")
    assert "poke False" in log and "poke True" in log
    assert "loading" in project.out("logs", "shop", "fill", "latest")
    assert project.json("clear", "shop", "fill", "latest", "--across-dags")["leaves"] == [
        "New asset events will replace 1 run of reader."
    ]
