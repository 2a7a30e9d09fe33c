"""Late data crosses into other DAGs, and one repair follows it. Each story is played in both runtimes.

Every task notes its name, its day and what it computed, so `redone` shows what ran, and in which order.
"""

# `rows` gives a day's rows: 1, or what the file "late" says for 1 January.
HEAD = """
    from airflow.sdk import Asset
    from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
    from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
    from airflow.timetables.interval import CronDataIntervalTimetable
    DAILY = dict(schedule=CronDataIntervalTimetable("@daily", "UTC"), start_date=START, catchup=True)
    def rows(ds): return int(Path("late").read_text()) if flag("late") and ds == "2026-01-01" else 1
    def read(name, day): return int(Path(f"{name}.{day}").read_text()) if flag(f"{name}.{day}") else 0
    def write(name, day, value):
        Path(f"{name}.{day}").write_text(str(value))
        note(name, day, value)
        return value
    def day_of(ds): return int(ds[-2:])
    @task
    def extract(ds=None): return write("extract", day_of(ds), rows(ds))
"""


def first_ticks(project, text, days=2):
    project.dag(HEAD + text)
    project.tick(f"2026-01-0{days + 1}", "--until", f"2026-01-0{days + 1} 00:30", "--check")
    project.write("late", "5")
    project.write("notes", "")


def redone(project, *words):
    """Runs a command and a tick, and checks that no hole is left."""
    project.write("notes", "")
    project.run(*words)
    project.tick(None, "--until", "2026-01-03 02:00", "--check")
    assert project.json("holes")["holes"] == []
    return project.notes()


def stale(project):
    return sorted({(hole["dag_id"], hole["task_id"]) for hole in project.json("holes")["holes"]})


def a_sensor_carries_staleness_and_the_repair_redoes_each_cell_once_in_order(project):
    first_ticks(
        project,
        """
    with DAG("up", **DAILY):
        @task(depends_on_past=True)
        def total(ds=None): write("total", day := day_of(ds), read("total", day - 1) + read("extract", day))
        extract() >> total()
    with DAG("down", **DAILY):
        wait = ExternalTaskSensor(task_id="wait", external_dag_id="up", external_task_id="total")
        wait >> task(lambda ds: write("report", day_of(ds), read("total", day_of(ds))), task_id="report")()
        task(lambda: note("aside"), task_id="aside")()
    """,
    )
    cleared = project.out("clear", "up", "extract", "2026-01-01", "--tick")
    assert "This leaves stale in down" in cleared
    assert stale(project) == [("down", "report"), ("down", "wait"), ("up", "total")]
    assert project.runs("down")[1]["cells"][0]["stale"]
    project.run("clear", "down", "wait", "2026-01-02", "--tick")
    [cause] = project.json("why", "down", "wait", "2026-01-02")["cells"][0]["root_causes"]
    assert (cause["cell"]["task_id"], cause["fix"]) == ("total", "dagctl holes up total --repair")
    assert project.json("holes", "down")["repair"] == ["dagctl holes down --repair"]
    assert sorted(redone(project, "holes", "--repair")) == [
        "report 1 5",
        "report 2 6",
        "total 1 5",
        "total 2 6",
    ]


TRIGGERS = {
    "generated": "",
    "dated": 'logical_date="{{ logical_date }}"',
    "named": 'trigger_run_id="for_{{ ds }}"',
    "reset": 'logical_date="{{ logical_date }}", reset_dag_run=True',
    "waited": "wait_for_completion=True, poke_interval=60",
    "deferred": "wait_for_completion=True, poke_interval=60, deferrable=True",
}


def parent_and_children(kinds):
    return (
        """
    with DAG("parent", **DAILY):
        loaded = extract()
        conf = {"day": "{{ ds }}", "rows": "{{ ti.xcom_pull(task_ids='extract') }}"}
    """
        + "".join(
            f"""
        options = dict(conf=conf, {TRIGGERS[kind]})
        loaded >> TriggerDagRunOperator(task_id="{kind}", trigger_dag_id="{kind}", **options)
    """
            for kind in kinds
        )
        + f"""
    for kind in {list(kinds)}:
        with DAG(kind, schedule=None):
            @task
            def use(dag_run=None): note(dag_run.dag_id, dag_run.conf["day"], dag_run.conf["rows"])
            use()
    """
    )


def a_triggered_run_is_redone_with_its_new_conf_and_not_doubled(project):
    first_ticks(project, parent_and_children(TRIGGERS))
    before = {kind: [run["run_id"] for run in project.runs(kind)] for kind in TRIGGERS}
    project.run("clear", "parent", "extract", "2026-01-01", "--tick")
    assert {dag_id for dag_id, _ in stale(project)} == {"parent", *TRIGGERS}
    assert sorted(redone(project, "holes", "--repair")) == sorted(f"{kind} 2026-01-01 5" for kind in TRIGGERS)
    assert {kind: [run["run_id"] for run in project.runs(kind)] for kind in TRIGGERS} == before
    pushed = project.json("show", "parent", "generated", "2026-01-01")["xcoms"]["trigger_run_id"]
    assert pushed in before["generated"]


def a_trigger_that_waited_is_stale_with_its_run_and_does_not_redo_it(project):
    first_ticks(project, parent_and_children(["waited"]))
    project.run("clear", "waited", "use", project.runs("waited")[0]["run_id"], "--tick")
    assert stale(project) == [("parent", "waited")]
    assert redone(project, "holes", "--repair") == []
    assert len(project.runs("waited")) == 2


def a_new_asset_run_replaces_the_stale_one_and_one_that_cannot_come_is_redone(project):
    first_ticks(
        project,
        """
    ROWS, SUMS, RATES = Asset("rows"), Asset("sums"), Asset("rates")
    with DAG("source", **DAILY):
        @task(outlets=[ROWS])
        def publish(value, outlet_events=None): outlet_events[ROWS].extra = {"rows": value}
        publish(extract())
    with DAG("rates", schedule="@once", start_date=START):
        task(lambda: 1, task_id="publish", outlets=[RATES])()
    def newest(events, asset): return events[asset][-1].extra["rows"]
    with DAG("first", schedule=[ROWS]):
        @task(outlets=[SUMS])
        def add(triggering_asset_events=None, outlet_events=None):
            note("first", value := newest(triggering_asset_events, ROWS))
            outlet_events[SUMS].extra = {"rows": value}
        add()
    with DAG("second", schedule=[SUMS]):
        @task
        def t(triggering_asset_events=None): note("second", newest(triggering_asset_events, SUMS))
        t()
    with DAG("both", schedule=[ROWS, RATES]):
        @task
        def t(triggering_asset_events=None): note("both", newest(triggering_asset_events, ROWS))
        t()
    """,
        days=1,
    )
    project.run("clear", "source", "extract", "2026-01-01", "--tick")
    assert {dag_id for dag_id, _ in stale(project)} == {"source", "first", "second", "both"}
    project.run("holes", "--repair")
    assert project.json("holes")["holes"] == []
    project.write("notes", "")
    project.tick(None, "--check")
    assert sorted(project.notes()) == ["both 5", "first 5", "second 5"]
    assert [len(project.runs(dag_id)) for dag_id in ("first", "second", "both")] == [2, 2, 1]
    assert project.json("holes")["holes"] == []


def a_deferred_sensor_that_gave_up_is_stale_once_its_source_comes(project):
    project.dag("""
        from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
        with DAG("source", schedule=None): task(lambda: 0, task_id="load")()
        with DAG("d", schedule="@once", start_date=START):
            soft = dict(soft_fail=True, deferrable=True, timeout=600, poke_interval=900)
            ExternalTaskSensor(task_id="wait", external_dag_id="source", external_task_id="load", **soft)
    """)
    project.tick("2026-01-02", "--until", "2026-01-02 01:00")
    project.run("trigger", "source", "--logical-date", "2026-01-01", "--tick")
    assert stale(project) == [("d", "wait")]


STORIES = [
    a_deferred_sensor_that_gave_up_is_stale_once_its_source_comes,
    a_sensor_carries_staleness_and_the_repair_redoes_each_cell_once_in_order,
    a_triggered_run_is_redone_with_its_new_conf_and_not_doubled,
    a_trigger_that_waited_is_stale_with_its_run_and_does_not_redo_it,
    a_new_asset_run_replaces_the_stale_one_and_one_that_cannot_come_is_redone,
]
