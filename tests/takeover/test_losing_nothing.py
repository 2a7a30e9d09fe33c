"""What Airflow had either comes, or is named and holds the work that depends on it."""

import json
import ssl
from datetime import UTC, datetime, timedelta

import pytest
from cryptography.fernet import Fernet

from dagctl.takeover.database import tls_options
from dagctl.takeover.values import Unreadable, looks_like_address, with_own_classes
from tests.servers import free_port
from tests.takeover.databases import FERNET_KEY, SQLite
from tests.takeover.test_columns import LISTED

FIRST, SECOND = "2026-03-01", "2026-03-02"
MODULE = f"unusual_prefix_{'0' * 40}"


class Airflow:
    """A database that has the columns which the list says are read, and no others."""

    def __init__(self, project, folder, version):
        self.project, self.database = project, SQLite(folder)
        self.date = "logical_date" if version == 3 else "execution_date"
        other = "execution_date" if version == 3 else "logical_date"
        tables = {table: uses["read"].split() for table, uses in LISTED.items() if "read" in uses}
        for table, names in tables.items():
            self.database.execute(f"CREATE TABLE {table} ({', '.join(set(names) - {other})})")
        self._runs = 0

    def add(self, table, **row):
        marks = ", ".join("?" * len(row))
        self.database.execute(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})", *row.values())

    def dag(self, dag_id="d", following=(None, None, None), **row):
        names = ("next_dagrun", "next_dagrun_data_interval_end", "next_dagrun_create_after")
        self.add(
            "dag", dag_id=dag_id, is_paused=0, is_active=1, **dict(zip(names, following, strict=True)), **row
        )

    def run(self, start, end, state="success", run_type="scheduled", cells=None, **row):
        self._runs += 1
        key = {"dag_id": "d", "run_id": f"r{self._runs}"}
        row |= {self.date: start, "data_interval_start": start, "data_interval_end": end}
        self.add("dag_run", id=self._runs, state=state, run_type=run_type, **key, **row)
        for task_id, one in (cells or {"load": "success"}).items():
            self.add(
                "task_instance", task_id=task_id, map_index=-1, state=one, try_number=int(bool(one)), **key
            )

    def xcom(self, value):
        key = {"dag_run_id": 1, "run_id": "r1", "task_id": "extract", "map_index": -1}
        self.add("xcom", key="return_value", value=json.dumps(value), **key)

    def take_over(self, now="2026-03-02 12:00"):
        return self.project.json("import", "airflow", "--db", self.database.url, "--now", now)


@pytest.fixture
def airflow(project, tmp_path, request):
    return Airflow(project, tmp_path, getattr(request, "param", 3))


def one_task(project, arguments, before=""):
    project.dag(f"""
        {before}
        with DAG("d", {arguments}):
            @task
            def load(data_interval_start=None):
                note(str(data_interval_start)[:16])
            load()
    """)


def test_a_limit_that_all_dags_had_is_remembered_and_any_other_holds_its_dag(project, airflow):
    project.dag("""
        for dag_id in "ab":
            with DAG(dag_id, schedule=None):
                task(lambda: None, task_id="load")()
    """)
    airflow.dag("a", max_active_runs=1, max_active_tasks=16)
    airflow.dag("b", max_active_runs=1, max_active_tasks=4)
    a, b = airflow.take_over()["dags"]
    assert (a["paused"], b["paused"]) == (False, True)
    assert b["message"].startswith("its max_active_tasks was 4 in Airflow, and is 16 here")
    options = {one["option"]: one["value"] for one in project.json("check")["airflow_options"]}
    assert options["[core] max_active_runs_per_dag"] == "1"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("airflow", "paused", "limit", "runs"),
    [(2, 0, 10, False), (3, 1, 10, False), (3, 0, 1, False), (3, 0, 10, True)],
    indirect=["airflow"],
)
def test_a_backfill_goes_on_only_as_it_would_have_in_airflow(project, airflow, paused, limit, runs):
    one_task(project, 'schedule="@daily", start_date=START, catchup=False')
    airflow.dag(following=(SECOND, "2026-03-03", "2026-03-03"))
    airflow.add("backfill", id=1, is_paused=paused, max_active_runs=limit)
    for day in (27, 26):
        dates = f"2026-02-{day}", f"2026-02-{day + 1}"
        airflow.run(*dates, "queued", "backfill", {"load": None}, backfill_id=1)
    airflow.run(FIRST, SECOND)
    project.env["DAGCTL_COMPAT"] = "airflow2"
    report = airflow.take_over()
    assert not report["dags"][0]["paused"]
    assert any("backfill" in text for text in report["left_out"]) != runs
    project.run("tick")
    assert len(project.notes()) == (2 if runs else 0)
    if not runs:
        assert report["settled_failures"] == 0
        assert "2026-02-26" in project.run("holes", "d").stdout


def test_state_stores_and_a_files_own_class_reach_the_next_task(project, airflow):
    project.write(
        "dags/my-shop.py",
        """
        from dataclasses import dataclass
        from airflow.sdk import DAG, Asset, task

        @dataclass
        class Batch:
            rows: int

        with DAG("d", schedule=None):
            @task
            def extract():
                return Batch(0)

            @task(outlets=[Asset("s3://lake/orders/")])
            def load(batch, task_state_store=None, asset_state_store=None):
                assert batch == Batch(3)
                assert (task_state_store.get("job"), asset_state_store.get("mark")) == ("j1", 41)

            load(extract())
        """,
    )
    airflow.dag()
    airflow.run(FIRST, FIRST, "running", "manual", {"extract": "success", "load": None})
    airflow.xcom({"__classname__": f"{MODULE}_my-shop.Batch", "__version__": 0, "__data__": {"rows": 3}})
    airflow.add(
        "task_state_store", dag_run_id=1, run_id="r1", task_id="load", map_index=-1, key="job", value='"j1"'
    )
    airflow.add("asset", id=1, name="s3://lake/orders/", uri="s3://lake/orders")
    airflow.add("asset_state_store", asset_id=1, key="mark", value="41")
    assert airflow.take_over()["left_out"] == []
    project.run("tick")
    assert project.state("d", "load", "r1") == "success"


def test_a_class_of_another_file_is_left_out():
    with pytest.raises(Unreadable, match="Batch of another DAG file"):
        with_own_classes(json.dumps([{"__classname__": f"{MODULE}_other.Batch"}]), "shop.py")


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("s3://conn@bucket/d/one/extract/0b1e7a52-9c1d-4f6e-8a3b-2d5c7e9f1a40.gz", True),
        ("xcom_s3://bucket/data.csv", True),
        ("gs://team-xcoms/data.json", True),
        ("s3://lake/orders/2026/03/01/part.csv", False),
        ("pushed an xcom", False),
    ],
)
def test_an_address_of_a_backend_is_known_by_its_form(value, expected):
    assert looks_like_address(json.dumps(value)) == expected


@pytest.mark.slow
def test_an_address_with_no_backend_holds_its_dag(project, airflow):
    one_task(project, "schedule=None")
    airflow.dag()
    airflow.run(FIRST, FIRST, "running", "manual", {"extract": "success", "load": None})
    airflow.xcom("xcom_s3://bucket/data.csv")
    report = airflow.take_over()
    assert report["dags"][0]["paused"]
    assert "The XCom return_value of d extract" in report["left_out"][0]


@pytest.mark.slow
def test_one_value_under_a_lost_key_is_named_and_a_wrong_key_is_refused(project, airflow):
    one_task(project, "schedule=None")
    project.env["AIRFLOW__CORE__FERNET_KEY"] = FERNET_KEY
    airflow.add(
        "variable", key="old", val=Fernet(Fernet.generate_key()).encrypt(b"1").decode(), is_encrypted=1
    )
    assert "nor was any other" in " ".join(
        project.run("import", "airflow", "--db", airflow.database.url, code=2).stderr.split()
    )
    airflow.add("variable", key="new", val=Fernet(FERNET_KEY).encrypt(b"2").decode(), is_encrypted=1)
    assert airflow.take_over()["left_out"] == [
        "The Variable old, since it was encrypted with another Fernet key"
    ]
    assert [one["key"] for one in project.json("variables", "list")["variables"]] == ["new"]


@pytest.mark.parametrize(
    ("mode", "checks"),
    [
        ("REQUIRED", (ssl.CERT_NONE, False)),
        ("verify_ca", (ssl.CERT_REQUIRED, False)),
        ("VERIFY_IDENTITY", (ssl.CERT_REQUIRED, True)),
    ],
)
def test_mysqls_ssl_mode_keeps_its_checks(mode, checks):
    context = tls_options({"ssl_mode": mode})["ssl"]
    assert (context.verify_mode, context.check_hostname) == checks


@pytest.mark.integration
@pytest.mark.parametrize(
    ("query", "cause"), [("ssl_mode=REQUIRED&compress=1", "connect"), ("colour=red", "colour")]
)
def test_a_mysql_option_is_used_or_named(project, query, cause):
    one_task(project, "schedule=None")
    url = f"mysql+mysqldb://me:hunter2@127.0.0.1:{free_port()}/airflow?{query}"
    assert cause in project.run("import", "airflow", "--db", url, code=2).stderr


WORKDAYS = """
from datetime import timedelta
import pendulum
from airflow import DAG
from airflow.decorators import task
from airflow.timetables.base import DagRunInfo, DataInterval, Timetable

class Workdays(Timetable):
    def next_dagrun_info(self, *, last_automated_data_interval, restriction):
        last = last_automated_data_interval
        start = last.end if last else restriction.earliest
        if not restriction.catchup:
            start = max(start, pendulum.now("UTC").start_of("day") - timedelta(1))
        while start.weekday() > 4:
            start += timedelta(1)
        end = start + timedelta(1)
        return DagRunInfo(run_after=end + timedelta(hours=8), data_interval=DataInterval(start, end))

with DAG("d", schedule=Workdays(), start_date=pendulum.datetime(2026, 2, 26), catchup=CATCHUP):
    task(lambda: None, task_id="load")()
"""


@pytest.mark.slow
@pytest.mark.parametrize(("airflow", "catchup"), [(2, True), (3, False)], indirect=["airflow"])
def test_a_timetable_with_code_of_its_own_goes_on_from_airflows_next_run(project, airflow, catchup):
    project.write("dags/d.py", WORKDAYS.replace("CATCHUP", str(catchup)))
    airflow.dag(
        following=("2026-03-03", "2026-03-04", "2026-03-04 08:00"), last_parsed_time="2026-03-03 09:00"
    )
    for start, end in (("2026-02-26", "2026-02-27"), ("2026-02-27", "2026-02-28"), (SECOND, "2026-03-03")):
        airflow.run(start, end)
    [dag] = airflow.take_over("2026-03-03 10:00")["dags"]
    assert (dag["agrees"], dag["paused"], dag["next_in_dagctl"][:10]) == (True, False, "2026-03-03")
    project.run("holes", "--check")
    assert project.json("tick", "--now", "2026-03-04 07:00")["runs"] == []
    project.run("tick", "--now", "2026-03-04 08:01")
    assert [run["logical_date"][5:10] for run in project.runs("d")] == ["02-26", "02-27", "03-02", "03-03"]
    project.run("holes", "--check")


@pytest.mark.slow
def test_a_continuous_dag_goes_on_from_the_end_of_its_last_run(project, airflow):
    one_task(project, 'schedule="@continuous", start_date=START, max_active_runs=1')
    times = [str(datetime(2026, 3, 2, 11, tzinfo=UTC) + timedelta(seconds=step * 100.5)) for step in range(4)]
    airflow.dag(following=(times[2], times[3], times[3]), max_active_runs=1)
    airflow.run(times[0], times[1])
    airflow.run(times[1], times[2])
    [dag] = airflow.take_over()["dags"]
    assert (dag["agrees"], dag["paused"]) == (True, False)
    project.run("tick")
    assert project.notes()[0] == "2026-03-02 11:03"
    project.run("holes", "--check")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("option", "check"), [("fail_fast=True", "failed"), ("dagrun_timeout=timedelta(hours=1)", "success")]
)
def test_what_airflow_skipped_as_it_stopped_a_run_is_owed_and_the_fix_runs_it(
    project, airflow, option, check
):
    project.dag(f"""
        with DAG("d", schedule="@once", start_date=START, {option}):
            for name in ("check", "ship", "unwanted"):
                task(lambda ti: note(ti.task_id), task_id=name)()
    """)
    airflow.dag()
    cells = {"check": check, "ship": "skipped", "unwanted": "skipped"}
    airflow.run(FIRST, FIRST, "failed", cells=cells, start_date=FIRST, end_date=SECOND)
    for name, time in {"unwanted": "00:10", "check": "00:20", "ship": "02:00"}.items():
        airflow.database.execute(
            "UPDATE task_instance SET end_date = ? WHERE task_id = ?", f"{FIRST} {time}", name
        )
    airflow.take_over()
    [problem] = project.json("status")["problems"]
    project.shell(f"{problem['fix']}; dagctl tick; dagctl status --check")
    assert sorted(project.notes()) == (["check", "ship"] if check == "failed" else ["ship"])
