"""Values on their way through a real project. The tests of each runtime call these."""

import json
import shutil

from dagctl.sdk.running import xcom_json
from tests.sdk.values import samples

SEED = 13
VALUES = f"""
    import samples
    from airflow.sdk import Asset, Variable
    from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
    XCOMS, JSON, ROWS = samples.xcom_values({SEED}), samples.json_values({SEED}), Asset("rows")
    def check(name, got, sent):
        assert samples.exactly(got) == samples.exactly(sent)
        note(name)

    with DAG("source", schedule=None):
        @task(outlets=[ROWS])
        def send(dag_run, ti, outlet_events):
            check("--conf", dag_run.conf, JSON)
            ti.xcom_push("json", [JSON, "caf\\udce9"])
            Variable.set("json", [JSON, samples.NOT_JSON[:5]], serialize_json=True)
            Variable.set("number", 5)
            for number, text in enumerate(samples.TEXTS):
                Variable.set(f"text{{number}}", text)
            outlet_events[ROWS].extra = JSON
            return XCOMS
        @task
        def receive(got):
            check("xcom", got, XCOMS)
            check("variable", Variable.get("json", deserialize_json=True), [JSON, samples.NOT_JSON[:5]])
            check("texts", [Variable.get(f"text{{n}}") for n in range(len(samples.TEXTS))], samples.TEXTS)
            check("number", Variable.get("number"), "5")
        receive(send())
        names = task(lambda: ["caf\\udce9.csv"], task_id="names")()
        task(lambda name: check("mapped", name, "caf\\udce9.csv"), task_id="each").expand(name=names)
        TriggerDagRunOperator(task_id="trigger", trigger_dag_id="triggered", conf=JSON)
    with DAG("triggered", schedule=None):
        task(lambda dag_run: check("conf", dag_run.conf, JSON), task_id="conf")()
    with DAG("consumer", schedule=[ROWS], start_date=START):
        @task
        def extra(triggering_asset_events):
            check("extra", triggering_asset_events[ROWS][0].extra, JSON)
        extra()
"""
REFUSED = """
    from airflow.sdk import Asset, Variable
    from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
    ROWS = Asset("rows")
    told = {"on_failure_callback": lambda context: note(context["ti"].task_id)}
    with DAG("source", schedule="@once", start_date=START, default_args=told):
        for name, value in {"nan": float("nan"), "text": "caf\\udce9", "date": START}.items():
            @task(task_id=f"extra_{name}", outlets=[ROWS])
            def update(value, outlet_events):
                outlet_events[ROWS].extra = {"n": [value]}
            update(value)
            TriggerDagRunOperator(task_id=f"conf_{name}", trigger_dag_id="consumer", conf={"n": [value]})
        task(lambda: Variable.set("name", "caf\\udce9"), task_id="variable")()
        task(lambda: {1: "number", "1": "text"}, task_id="keys")()
        task(lambda ti: ti.xcom_pull("keys", map_indexes=2**70), task_id="index")()
        task(lambda ti: ti.xcom_pull("keys", map_indexes="0"), task_id="text_index")()
    with DAG("consumer", schedule=[ROWS], start_date=START):
        task(lambda: 0, task_id="receive")()
"""
EDGES = """
    from airflow.providers.standard.operators.python import (
        BranchPythonOperator, PythonOperator, ShortCircuitOperator,
    )
    class Inheriting(PythonOperator):
        pass
    class Extending(PythonOperator):
        def __init__(self, **kwargs):
            super().__init__(**kwargs)
    def take(x, ti):
        note(ti.task_id, x, *ti.task.upstream_task_ids)
    def give(ti):
        ti.xcom_push(key="rows", value=8)
        return 7
    def pull(ti):
        note("pull", ti.xcom_pull(key="rows"), ti.xcom_pull(), ti.xcom_pull("a", key="no", default="default"))
        note("list", ti.xcom_pull(["a", "pull"], default=0), ti.xcom_pull(key="no"))

    with DAG("d", schedule_interval="@once", start_date=START):
        a = PythonOperator(task_id="a", python_callable=give, provide_context=True)
        PythonOperator(task_id="args", python_callable=take, op_args=[a.output])
        for kind in (PythonOperator, Inheriting, Extending, BranchPythonOperator, ShortCircuitOperator):
            kind(task_id=kind.__name__, python_callable=take, op_kwargs={"x": a.output})
        PythonOperator.partial(task_id="partial", python_callable=take, op_kwargs={"x": a.output}).expand(
            op_args=[[]]
        )
        PythonOperator(task_id="later", python_callable=take).op_kwargs = {"x": a.output}
        a >> PythonOperator(task_id="pull", python_callable=pull)
        a >> PythonOperator(task_id="jinja", python_callable=take, op_args=["{{ ti.xcom_pull(key='rows') }}"])
"""


def logs(project):
    return {path.name.partition(".")[0]: path.read_text() for path in project.home.glob("logs/*/*/*.log")}


def values_arrive(project):
    shutil.copy(samples.__file__, project.folder / "dags")
    project.dag(VALUES)
    sent = samples.json_values(SEED)
    project.run("trigger", "source", "--conf", json.dumps(sent))
    project.tick()
    checked = ["--conf", "conf", "extra", "mapped", "number", "texts", "variable", "xcom"]
    assert sorted(project.notes()) == checked, logs(project)

    shown = json.loads(project.out("show", "source", "send", "latest", "--json"), parse_constant=int)["xcoms"]
    assert samples.exactly(xcom_json.loads(json.dumps(shown["json"]))) == samples.exactly([sent, "caf\udce9"])
    leaves = xcom_json.loads(json.dumps(shown["return_value"][: len(samples.LEAVES) - 3]))
    assert samples.exactly(leaves) == samples.exactly(samples.LEAVES[:-3])
    assert "caf\\udce9.csv" in project.out("show", "source", "names", "latest")
    for dag_id in ("source", "triggered"):
        assert samples.exactly(project.json("runs", dag_id)["runs"][0]["conf"]) == samples.exactly(sent)
    stored = {one["key"]: one["value"] for one in project.json("variables", "list")["variables"]}
    assert [stored[f"text{number}"] for number in range(len(samples.TEXTS))] == samples.TEXTS
    printed = json.loads(project.out("variables", "get", "json"))
    assert samples.exactly(printed) == samples.exactly([sent, samples.NOT_JSON[:5]])


def senders_fail(project):
    project.dag(REFUSED)
    project.tick()
    assert {states[0] for states in project.rows("source").values()} == {"failed"}
    assert project.json("runs", "consumer")["runs"] == []
    written = logs(project)
    for name, said in {
        "extra_nan": "rows's extra['n'][0] is nan",
        "extra_text": "rows's extra['n'][0] is not valid UTF-8",
        "extra_date": "rows's extra['n'][0] is a datetime",
        "conf_nan": "conf['n'][0] is nan",
        "conf_text": "conf['n'][0] is not valid UTF-8",
        "conf_date": "JSON",
        "variable": "its value is not valid UTF-8",
        "keys": "two would be '1'",
        "index": "the map index must be from",
        "text_index": "map_index",
    }.items():
        assert name in project.notes()
        assert said in written[name]


def outputs_draw_edges_and_keys_are_found(project):
    project.dag(EDGES)
    project.tick()
    takers = (
        "args PythonOperator Inheriting Extending BranchPythonOperator ShortCircuitOperator partial later"
    )
    expected = [
        *(f"{name} 7 a" for name in takers.split()),
        "jinja 8 a",
        "pull 8 7 default",
        "list [7] None",
    ]
    assert sorted(project.notes()) == sorted(expected), logs(project)
