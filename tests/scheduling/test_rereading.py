"""When a tick imports a file that is not plain, and whether other files' tasks wait for that."""

NOTED = """
    note("imported")
    with DAG("d", schedule="@daily", start_date=START): task(lambda: note("ran"), task_id="t")()
"""
GATED = """
    if flag("gate"): until({opener!r})
    with DAG("slow"): task(lambda: note("slow"), task_id="t", **{options})()
"""
QUICK = """
    with DAG("quick"): task(lambda: note("quick"), task_id="t", **{options})()
"""


def test_reread_after_spares_only_a_file_that_has_nothing_to_do(project):
    def imports_at(time):
        before = project.notes().count("imported")
        project.tick(time, env={"DAGCTL_REREAD_AFTER": "7200"})
        return project.notes().count("imported") - before

    project.dag(NOTED)
    assert [imports_at(f"2026-01-01 {time}") for time in ("20:00", "21:50", "22:10", "23:50")] == [1, 0, 1, 0]
    # The tick imports it for the window that is due, and so does the try.
    assert imports_at("2026-01-02 00:01") == 2
    project.dag(NOTED + "    # Edited.")
    assert imports_at("2026-01-02 00:05") == 1


def test_a_file_that_is_still_loading_does_not_hold_up_the_task_of_another(project):
    """Under the patched limit a tick would wait for ever, since the file loads only after the task."""
    project.write(
        "site/sitecustomize.py", "import dagctl.project.ticking as t; t._WAIT_FOR_FILES_SECONDS = 600"
    )
    project.dag(GATED.format(opener="notes", options={}), "slow")
    project.dag(QUICK.format(options={}), "quick")
    for dag_id in ("slow", "quick"):
        project.run("trigger", dag_id)
    project.set("gate")
    project.tick(None, "--check", env={"PYTHONPATH": "site"})
    assert project.notes() == ["quick", "slow"]


def test_a_file_that_is_not_plain_keeps_its_priority(project):
    project.dag(GATED.format(opener="gate", options={"priority_weight": 5}), "slow")
    project.dag(QUICK.format(options={}), "quick")
    for dag_id in ("quick", "slow"):
        project.run("trigger", dag_id)
    project.tick(None, "--workers", 1)
    assert project.notes() == ["slow", "quick"]
