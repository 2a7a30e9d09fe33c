"""Stories that must go alike in both runtimes. Each takes a project whose runtime has been chosen."""

import json
import sqlite3
from contextlib import closing

from aiosmtpd.controller import Controller
from aiosmtpd.handlers import Sink

from tests.project import PATIENCE, eventually
from tests.servers import free_port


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


def _edit_lists(project, lists):
    project.write("lists.json", json.dumps(lists))


def mapped_cells_keep_their_items(project):
    project.dag("""
        import json
        from airflow.sdk import task_group
        def given(name): return json.loads(Path("lists.json").read_text())[name]
        class Table:
            def __init__(self, name): self.name, self.seen = name, datetime.now()
            def __str__(self): return self.name
        def work(ti, x, y=""):
            assert flag("up") or (x[0] if isinstance(x, tuple | list) else str(x)) != "b"
            note(ti.task_id, "".join(x) if isinstance(x, tuple | list) else x, y)
        def load(name): return task(lambda ti, x, y="": work(ti, x, y), task_id=name)
        with DAG("d", schedule="@once", start_date=START, default_args={"retries": 2}):
            load("product").expand(x=given("moved"), y=[1])
            load("kwargs").expand_kwargs([{"x": one} for one in given("moved")])
            load("dict").expand(x=dict.fromkeys(given("moved"), ""))
            load("objects").expand(x=[Table(one) for one in given("moved")])
            load("returned").expand(x=task(lambda: given("moved"), task_id="list")().map(str))
            load("grown").expand(x=given("grown"))
            load("shrunk").expand(x=given("shrunk"))
            load("edited").expand(x=given("edited"))
            @task_group
            def group(x): load("first")(x=x) >> load("second")(x=x)
            group.expand(x=given("moved"))
    """)
    _edit_lists(
        project, {"moved": ["a", "b"], "grown": ["a", "b"], "shrunk": ["a", "b"], "edited": ["a", "b"]}
    )
    project.tick("2026-01-01 00:00")
    _edit_lists(
        project, {"moved": ["b", "a"], "grown": ["c", "a", "b"], "shrunk": ["b"], "edited": ["a", "c"]}
    )
    project.set("up")
    project.run("clear", "d", "list", "latest", "--now", "2026-01-01 00:01")
    project.tick("2026-01-01 01:00")
    loaded = {}
    for task_id, item, *_ in sorted(map(str.split, project.notes())):
        loaded[task_id] = loaded.get(task_id, "") + item
    alike = ["product", "kwargs", "dict", "objects", "returned", "shrunk", "group.first", "group.second"]
    assert loaded == dict.fromkeys(alike, "ab") | {"grown": "abc", "edited": "a"}
    cell = project.json("show", "d", "edited", "latest", "--map-index", "1")
    message = cell["tries"][-1]["error"]
    assert (cell["state"], cell["try_number"]) == ("failed", 2) and "has no item for index 1" in message
    whole = message.partition("with: ")[2]
    (choice,) = project.json("holes", "d", "edited")["choices"]
    (cause,) = project.json("why", "d", "edited", "latest", "--map-index", "1")["cells"][0]["root_causes"]
    assert choice["do"].startswith(whole) and "--map-index" not in choice["do"] and cause["fix"] is None
    project.shell(f"{whole} --tick --now '2026-01-01 02:00'")
    assert sorted(note.strip() for note in project.notes()[-2:]) == ["edited a", "edited c"]


def messages_and_cursors_make_cells_once_only(project):
    project.dag("""
        from airflow.operators.email import EmailOperator
        from airflow.sdk import Asset, BaseHook, Variable
        from airflow.utils.email import send_email
        Variable.get("top", None)
        def run(name, code, **more): return task(code, task_id=name, **more)()
        def slack(context=None): BaseHook.get_connection("chat")
        def mail(): send_email("a@example.org", "Invoice", "Pay")
        def moves(asset_state_store): asset_state_store.set("at", asset_state_store.get("at", 0) + 1)
        class Invoice(EmailOperator): pass
        with DAG("d", schedule="@once", start_date=START):
            run("hook", lambda: slack())
            run("mail", mail)
            run("dry", lambda: send_email("a@example.org", "Invoice", "Pay", dryrun=True))
            run("callbacks", lambda: 0, on_execute_callback=slack, on_success_callback=slack)
            run("own", lambda: Variable.set("own", Variable.get("own", "") + "x"))
            run("top", lambda: Variable.delete("top"))
            run("asset", moves, outlets=[Asset("orders")])
            read = task(lambda at: 0, task_id="read")("{{ var.value.get('at', 0) }}")
            read >> run("load", lambda: 0) >> run("save", lambda: Variable.set("at", "1"))
            run("sets", lambda: Variable.set("x", "1")) >> run("gets", lambda: Variable.get("x"))
        with DAG("operators", schedule=None):
            Invoice(task_id="one", to="a@example.org", subject="", html_content="")
            Invoice.partial(task_id="many", subject="", html_content="").expand(to=["a@example.org"])
    """)
    port = free_port()
    project.env |= {
        "AIRFLOW_CONN_CHAT": "slackwebhook://",
        "AIRFLOW_CONN_SMTP_DEFAULT": f"smtp://127.0.0.1:{port}?retry_limit=0&disable_ssl=true",
        "AIRFLOW__SMTP__SMTP_HOST": "127.0.0.1",
        "AIRFLOW__SMTP__SMTP_PORT": str(port),
    }
    project.tick("2026-01-01")
    with closing(sqlite3.connect(project.home / "dagctl.db")) as db:
        found = dict(db.execute("SELECT task_id, once_only FROM cell WHERE once_only IS NOT NULL"))
        [spec] = db.execute("SELECT spec FROM dag_structure WHERE dag_id = 'operators'").fetchone()
    cursors = dict.fromkeys(["own", "top", "asset", "read", "save"], "cursor")
    assert found == cursors | {"hook": "message", "mail": "message"}
    assert [task["sends_message"] for task in json.loads(spec)["tasks"]] == [True, True]
    assert [name for name, row in project.rows("d").items() if row != ["success"]] == ["run", "mail"]


def plain_mail_webhooks_and_scripts_make_cells_once_only(project):
    project.dag("""
        import os, smtplib, sys
        from airflow.providers.standard.operators.bash import BashOperator
        def run(name, code, **more): return task(code, task_id=name, **more)()
        def server(): return smtplib.SMTP("127.0.0.1", int(os.environ["MAIL_PORT"]))
        def mail(context=None): server().sendmail("a@example.org", "b@example.org", "Pay")
        with DAG("d", schedule="@once", start_date=START):
            run("mail", mail)
            run("greets", lambda: server().ehlo()[0])
            run("callbacks", lambda: 0, on_execute_callback=mail, on_success_callback=mail)
            # This is the event that a request to that host begins with.
            run("chat", lambda: sys.audit("socket.getaddrinfo", "hooks.slack.com", 443, 0, 0, 0))
            move = "airflow variables set at $(airflow variables get at -d 0)1"
            BashOperator(task_id="script", bash_command=move)
            BashOperator(task_id="sets", bash_command="airflow variables set other 1")
    """)
    server = Controller(Sink(), hostname="127.0.0.1", port=free_port())
    project.env["MAIL_PORT"] = str(server.port)
    server.start()
    try:
        project.tick("2026-01-01", "--check")
    finally:
        server.stop()
    with closing(sqlite3.connect(project.home / "dagctl.db")) as db:
        found = dict(db.execute("SELECT task_id, once_only FROM cell WHERE once_only IS NOT NULL"))
    assert found == {"mail": "message", "chat": "message", "script": "cursor"}


def a_dag_with_no_schedule_is_daily_only_as_in_airflow_2(project):
    project.dag("""
        def work(ds=None, next_ds=None, dag=None): note(dag.dag_id, ds, next_ds)
        with DAG("own", start_date=START, max_active_runs=1): task(work)()
        with DAG("of_a_task", max_active_runs=1): task(work, start_date=START)()
        with DAG("no_start"): task(work)()
        with DAG("manual", schedule=None, start_date=START): task(work)()
    """)
    project.tick("2026-01-03", "--check")
    assert project.notes() == []
    project.env["DAGCTL_COMPAT"] = "airflow2"
    project.tick("2026-01-03", "--check")
    assert sorted(project.notes()) == [
        f"{dag} 2026-01-0{day} 2026-01-0{day + 1}" for dag in ("of_a_task", "own") for day in (1, 2)
    ]
