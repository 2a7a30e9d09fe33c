"""Stories that must go alike in both runtimes."""


def misses_are_called_back_once_and_a_callback_that_raises_is_reported(project):
    project.write("dags/shared/__init__.py", "")
    project.write("dags/shared/paging.py", "def page(context): raise ConnectionError('no pager')")
    project.dag("""
        from airflow.providers.standard.operators.bash import BashOperator
        from airflow.sdk import AsyncCallback, BaseNotifier, DeadlineAlert, DeadlineReference, SyncCallback
        from shared.paging import page
        HOUR = timedelta(hours=1)
        def missed(dag, task_list, blocking_task_list, slas, blocking_tis):
            late = [f"{one.task_id}@{one.execution_date.day}" for one in slas]
            note("sla", dag.dag_id, *sorted(late), "behind", *sorted(ti.task_id for ti in blocking_tis))
        async def overdue(context, team):
            run = context["dag_run"]
            note("deadline", team, run["logical_date"][:10], context["deadline"]["deadline_time"].hour)
        class Chat(BaseNotifier):
            template_fields = ("text",)
            def __init__(self, text): super().__init__(); self.text = text
            def notify(self, context): note(self.text)
        deadlines = [
            DeadlineAlert(
                DeadlineReference.DAGRUN_QUEUED_AT, 3 * HOUR, AsyncCallback(overdue, {"team": "ops"})
            ),
            DeadlineAlert(
                DeadlineReference.DAGRUN_LOGICAL_DATE, 28 * HOUR,
                SyncCallback(Chat, {"text": "chat {{ dag_run.dag_id }}"}),
            ),
        ]
        with DAG(
            "d", schedule_interval="@daily", start_date=START, default_args={"sla": 2 * HOUR},
            sla_miss_callback=missed, deadline=deadlines,
        ):
            command = "test -e $TEST_PROJECT/mended"
            load = BashOperator(task_id="load", bash_command=command, sla=None, on_failure_callback=page)
            load >> task(lambda: 0, task_id="sum")()
            load >> BashOperator.partial(task_id="each", sla=HOUR).expand(bash_command=["true"])
            task(lambda: 0, task_id="prompt")()
    """)
    [file] = project.json("check")["files"]
    assert file["warnings"] == []
    warned = project.tick("2026-01-02", "--quiet", "--until", "2026-01-02 05:00").stderr
    assert "d load 2026-01-01 00:00: The callback page failed: ConnectionError: no pager" in warned
    project.tick()
    assert project.notes() == [
        "sla d each@1 behind each load",
        "sla d sum@1 behind load sum",
        "deadline ops 2026-01-01 3",
        "chat d",
    ]
    assert "no pager" in project.json("show", "d", "load", "latest")["failed_callbacks"][0]
    assert [one["kind"] for one in project.json("status")["problems"]] == ["failed", "late", "alert"]
    project.set("mended")
    project.run("clear", "d", "--only-failed", "--tick")
    project.run("status", "--check")
    assert len(project.notes()) == 4
