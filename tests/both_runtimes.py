"""Stories that must go alike in both runtimes. Each takes a project whose runtime has been chosen."""

from tests.project import PATIENCE, eventually


def state_stores_and_variable_keys(project):
    project.dag("""
        from airflow.sdk import Asset, Variable
        orders = Asset(name="orders", uri="s3://shop/orders")
        with DAG("d", schedule="@daily", start_date=START, catchup=True, max_active_runs=1):
            @task(retries=1, retry_delay=timedelta(0), outlets=[orders])
            def work(ti=None, ds=None, task_state_store=None, asset_state_store=None):
                note(ds, ti.try_number, task_state_store.get("job", "none"), asset_state_store.get("mark"))
                if task_state_store.get("job") is None:
                    task_state_store.set("job", {"id": ti.try_number}, retention=timedelta(days=1))
                    raise RuntimeError("the connection was lost")
                asset_state_store[orders].set("mark", ds)
            @task(inlets=[Asset.ref(uri="s3://shop/orders")])
            def read(task_state_store=None, asset_state_store=None):
                store = task_state_store
                seen = [store.get("job"), asset_state_store.get("mark"), list(Variable.keys("a_"))]
                for key in "xyz": store.set(key, 0)
                store.delete("x")
                seen += [store.get("x"), store.get("y")]
                store.clear()
                try: store.set("nan", float("nan"))
                except ValueError: seen.append("refused")
                return [*seen, store.get("y")]
            work() >> read()
    """)
    project.write("variables.json", '{"a_2": "", "a_1": "x", "ab": "x", "A_3": "x"}')
    project.run("variables", "import", "variables.json", "--now", "2026-01-01")
    project.env["DAGCTL_COMPAT"] = "airflow2"
    project.tick("2026-01-03", "--check")
    read = project.json("show", "d", "read", "latest")["xcoms"]["return_value"]
    assert read == [None, "2026-01-02", ["a_1", "a_2"], None, 0, "refused", None]
    project.run("clear", "d", "work", "2026-01-02", "--tick", "--now", "2026-01-03 01:00")
    assert project.notes() == [
        "2026-01-01 1 none None",
        "2026-01-01 2 {'id': 1} None",
        "2026-01-02 1 none 2026-01-01",
        "2026-01-02 2 {'id': 1} 2026-01-01",
        "2026-01-02 3 none 2026-01-02",
        "2026-01-02 4 {'id': 3} 2026-01-02",
    ]


def delayed_runs_and_deferred_time_limits(project):
    project.dag("""
        from datetime import UTC
        from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator as Trigger
        from airflow.providers.standard.sensors.time_delta import TimeDeltaSensor
        def at(hour): return datetime(2026, 3, 9, hour, tzinfo=UTC)
        with DAG("child", schedule=None):
            task(lambda dag_run: note(dag_run.conf["n"], dag_run.start_date.hour), task_id="work")()
        with DAG("paused", schedule=None, is_paused_upon_creation=True):
            task(lambda: 0, task_id="work")()
        with DAG("d", schedule="@once", start_date=START):
            for name, dates in {
                "undated": {"run_after": at(12)},
                "old": {"run_after": at(11), "logical_date": at(1)},
                "prompt": {"logical_date": at(2)},
                "ahead": {"run_after": at(3), "logical_date": at(13)},
            }.items():
                Trigger(task_id=name, trigger_dag_id="child", conf={"n": name}, **dates)
            limited = {"deferrable": True, "poke_interval": 600, "execution_timeout": timedelta(minutes=15)}
            Trigger(task_id="call", trigger_dag_id="paused", wait_for_completion=True, **limited)
            TimeDeltaSensor(task_id="clock", delta=timedelta(days=900), retries=1, **limited)
            TimeDeltaSensor(task_id="soft", delta=timedelta(days=900), soft_fail=True, **limited)
    """)
    project.tick("2026-03-09 10:00", "--until", "2026-03-09 14:00")
    assert project.notes() == ["prompt 10", "old 11", "undated 12", "ahead 13"]
    events = project.json("events", "d")["events"]
    ends = {one["task_id"]: (one["to"], one["time"][11:16]) for one in events}
    assert [ends["call"], ends["clock"], ends["soft"]] == [
        ("failed", "10:15"),
        ("failed", "10:15"),
        ("skipped", "10:15"),
    ]


def waits_on_other_dags_end_with_what_they_wait_for(project):
    project.dag("""
        from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator as Trigger
        from airflow.providers.standard.sensors.external_task import ExternalTaskSensor as Sensor
        once_more = {"retries": 1, "retry_delay": timedelta(hours=1)}
        for name in ("source", "child"):
            with DAG(name, schedule="@once" if name == "source" else None, start_date=START):
                task(lambda ti: 1 / (ti.try_number - 1), task_id="x", **once_more)()
        with DAG("d", schedule="@once", start_date=START):
            slow = {"poke_interval": 5 * 3600}
            Sensor(task_id="poke", external_dag_id="source", external_task_id="x", **slow)
            Sensor(task_id="reschedule", external_dag_id="source", mode="reschedule", **slow)
            for name in ("call", "deferred"):
                run = {"trigger_dag_id": "child", "trigger_run_id": name, "logical_date": None}
                Trigger(task_id=name, wait_for_completion=True, deferrable=name == "deferred", **run, **slow)
    """)
    project.tick("2026-03-09 10:00", "--until", "2026-03-09 20:00", "--check")
    ends = {one["task_id"]: (one["to"], one["time"][11:13]) for one in project.json("events", "d")["events"]}
    assert ends == dict.fromkeys([None, "poke", "reschedule", "call", "deferred"], ("success", "11"))


def why_follows_a_waiting_trigger_which_wakes_on_a_running_clock(project):
    project.dag("""
        from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator as Trigger
        with DAG("child", schedule=None):
            task(lambda: until("go"), task_id="work")()
        with DAG("d", schedule="@once", start_date=START):
            Trigger(task_id="call", trigger_dag_id="child", wait_for_completion=True, poke_interval=3600)
    """)
    project.run("dags")
    tick = project.start("tick", "--check")

    def causes():
        cells = project.json("why", "d")["cells"]
        return [cause["cell"] or {} for cell in cells for cause in cell["root_causes"]]

    eventually(lambda: any(cell.get("task_id") == "work" for cell in causes()))
    project.set("go")
    assert tick.wait(PATIENCE) == 0
    assert project.rows("d")["call"] == ["success"]
