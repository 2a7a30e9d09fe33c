from dagctl.system.ownership import user_name


def test_events_shows_who_paused_a_dag_and_keeps_that_out_of_the_events_of_runs(project):
    project.dag("""
        with DAG("d", schedule="@daily", start_date=START, max_consecutive_failed_dag_runs=1):
            task(lambda: 1 / 0, task_id="work")()
    """)
    project.tick("2026-01-02")
    project.run("unpause", "d", "--dry-run")
    project.run("unpause", "d")
    listed = project.json("events")
    assert [(one["dag_id"], one["paused"], one["actor"]) for one in listed["pauses"]] == [
        ("d", True, "scheduler"),
        ("d", False, "person"),
    ]
    assert all(event["run_id"] for event in listed["events"])
    assert project.json("events", "d", "work")["pauses"] == []
    _, *rows = project.out("events", "d", "--last", "3").splitlines()
    assert len(rows) == 3 and "(run)" in rows[0] and "max_consecutive_failed_dag_runs" in rows[1]
    assert rows[2].split()[2:] == ["(DAG)", "paused", "unpaused", user_name()]
