"""`dagctl.testing.Project`. The manual's example has the README's outage."""

from datetime import UTC, datetime
from textwrap import dedent

import pytest

from dagctl.testing import DagctlError, Project
from tests.project import PRELUDE, ROOT

SAMPLES = ROOT / "sample_dags"


@pytest.fixture
def write(tmp_path):
    def write(text):
        (tmp_path / "pipeline.py").write_text(PRELUDE + dedent(text))
        return tmp_path / "pipeline.py"

    return write


def test_a_machine_that_was_down_and_a_mark_leave_holes_that_a_repair_fills():
    dag = "inventory_rollup"
    with Project(SAMPLES / f"{dag}.py", now="2026-11-10 01:00") as project:
        with project.failing(dag, "rollup"):
            project.tick()
        project.mark("success", dag, "rollup", "latest")
        project.jump(datetime(2026, 11, 10, 4, tzinfo=UTC))
        project.tick()
        assert sorted(hole.kind for hole in project.holes()) == ["marked", "missing"]
        assert {problem.kind for problem in project.problems()} == {"hole"}
        project.repair()
        project.tick()
        assert project.grid(dag)["(run)"] == ["success"] * 4
        assert project.xcom(dag, "rollup", "latest")["hours"] == 4
        assert project.holes() == []
        assert (project.folder / "sample_data").is_dir()
    assert not project.folder.exists()


def test_a_stub_feeds_a_mapping_and_an_asset_and_a_failure_is_retried_and_called_back(write):
    file = write("""
        from airflow.sdk import Asset, Variable
        def tell(context): note("told")
        with DAG("d", schedule="@daily", start_date=START):
            @task(outlets=[Asset("rows")])
            def query(): raise ConnectionError
            @task(pool="db", retries=1, retry_delay=timedelta(hours=1), on_retry_callback=tell)
            def load(n, params=None): return f"{Variable.get('region')} {n} {params.get('x')}"
            load.expand(n=query())
        with DAG("reader", schedule=[Asset("rows")]):
            task(lambda: 0, task_id="read")()
    """)
    given = {"variables": {"region": "north"}, "pools": {"db": 1}, "settings": {"compat": "airflow2"}}
    with Project(file, now="2026-01-02", **given) as project:
        project.stub("d", "query", returns=[5, 6])
        with project.failing("d", "load", "2026-01-01"):
            project.tick(until="2026-01-02 00:30")
        assert project.grid("d")["load[1]"] == ["up_for_retry"]
        assert [cause.needs_person for cause in project.why("d")] == [False, False]
        assert (project.folder / "notes").read_text() == "told\ntold\n"
        project.stub("d", "query", returns=[7])
        run_id = project.trigger("d", conf={"x": 1})
        project.tick(until="2026-01-02 02:00")
        assert project.grid("d") == {
            "query": ["success", "success"],
            "load[0]": ["success", "success"],
            "load[1]": ["success", None],
            "(run)": ["success", "success"],
        }
        assert project.xcom("d", "load", run_id) == "north 7 1"
        assert project.grid("reader")["read"] == ["success", "success"]


def test_a_mistake_in_a_test_is_an_error(write):
    with Project(SAMPLES / "inventory_rollup.py", now="2026-11-10 00:30") as project:
        with pytest.raises(DagctlError, match="Did you mean rollup"):
            project.stub("inventory_rollup", "rolup")
        with pytest.raises(DagctlError, match="cannot go back"):
            project.tick(until="2026-11-09")
        with (
            pytest.raises(DagctlError, match="nothing was made to fail"),
            project.failing("inventory_rollup", "rollup", "2026-11-10 00:20"),
        ):
            project.tick(until="2026-11-10 01:00")
    with pytest.raises(DagctlError, match=r"does not load: pipeline\.py"):
        Project(write("oops("), now="2026-01-01")
    with pytest.raises(DagctlError, match="no setting wokers"):
        Project(SAMPLES, now="2026-01-01", settings={"wokers": 1})
