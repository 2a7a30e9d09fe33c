"""Everyday slips that would run a DAG's history again: a new id, another folder, a restored store."""

import shutil

import pytest

from dagctl.core.lineage.lookalikes import lookalike
from dagctl.core.model.structure import DagSpec, Schedule
from tests.alerts.playing import hourly
from tests.core.scene import task
from tests.terminal import on_a_terminal

BILLING = """
    with DAG("{}", schedule="@daily", start_date=START, catchup=True):
        @task
        def charge(ds=None):
            print("charging", ds)
            note(ds)
        charge()
"""
DAYS = ["2026-01-01", "2026-01-02", "2026-01-03"]


@pytest.fixture
def billing(project):
    project.dag(BILLING.format("billing"))
    project.tick("2026-01-03")
    return project


@pytest.mark.parametrize("file", ["pipeline", "another"])
def test_a_dag_with_a_new_id_waits_for_its_rename(billing, file):
    billing.dag("with DAG('aside'): task(print)()")
    billing.dag(BILLING.format("shop"), file)
    billing.tick("2026-01-04")
    [problem] = billing.json("status")["problems"]
    assert (problem["fix"], sorted(billing.notes())) == ("dagctl rename billing --to shop", DAYS[:2])
    billing.shell(f"{problem['fix']} --tick; dagctl status --check")
    assert sorted(billing.notes()) == DAYS


@pytest.mark.parametrize(
    ("spec", "path", "expected"),
    [
        (hourly("new", task("a"), task("b")), "other.py", "old"),
        (hourly("new", task("x")), "", "old"),
        (hourly("new", task("x")), "other.py", None),
        (DagSpec("new", (task("a"), task("b")), Schedule("once")), "", "old"),
        (DagSpec("new", (task("a"), task("b"))), "", None),
        (hourly("north_2", task("a"), task("b")), "", "north"),
    ],
)
def test_which_dag_a_new_one_looks_like(world, spec, path, expected):
    for dag_id in ("old", "north") if expected == "north" else ("old",):
        world.deploy(hourly(dag_id, task("a"), task("b")))
    found = lookalike(spec, path, world.view().dags.values())
    assert (found and found.dag_id) == expected


def test_the_dag_folder_leads_to_its_own_store_and_not_into_that_of_another_project(billing, tmp_path):
    billing.run("tick", "--dags", billing.folder / "dags", "--now", "2026-01-04", cwd=tmp_path)
    assert (sorted(billing.notes()), (tmp_path / ".dagctl").exists()) == (DAYS, False)
    (other := tmp_path / "other").mkdir()
    (other / "dagctl.toml").touch()
    assert "--home" in billing.run("tick", "--dags", billing.folder / "dags", cwd=other, code=2).stderr


@pytest.mark.parametrize("is_once_only", [True, False])
def test_after_a_restore_no_log_is_lost_and_a_once_only_cell_waits(billing, is_once_only):
    billing.write("dagctl.toml", 'never_redo = ["*.charge"]' * is_once_only)
    billing.shell("dagctl db backup copy.db; dagctl tick --now 2026-01-04; rm .dagctl/dagctl.db*")
    shutil.copy(billing.folder / "copy.db", billing.home / "dagctl.db")
    billing.tick("2026-01-04")
    if is_once_only:
        [problem] = billing.json("status")["problems"]
        assert (problem["fix"], sorted(billing.notes())) == (None, DAYS)
        billing.shell(f"{problem['message'].splitlines()[-1]} --tick")
    logs = list(billing.home.glob(f"logs/billing/*{DAYS[2]}*/*"))
    assert [log.read_text().count("charging") for log in logs] == [1, 1]


def restore(project):
    project.shell("rm .dagctl/dagctl.db*; cp copy.db .dagctl/dagctl.db")


def held(project):
    return sorted(one["cell"]["dag_id"] for one in project.json("status")["problems"] if not one["fix"])


@pytest.mark.slow
def test_after_a_restore_a_once_only_cell_waits_in_a_run_that_is_made_anew(project):
    project.write("dagctl.toml", 'never_redo = ["triggered.*"]')
    project.dag("""
        from airflow.sdk import Asset, Variable
        from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator as Trigger
        with DAG("source", schedule="@daily", start_date=START, catchup=True):
            task(lambda: 0, task_id="make", outlets=[Asset("rows")])()
        with DAG("user", schedule=[Asset("rows")]):
            Trigger(task_id="go", trigger_dag_id="triggered")
            @task
            def load(): note("load"), Variable.set("at", Variable.get("at", "") + "x")
            load()
        with DAG("triggered", schedule=None):
            task(lambda x: note("pay"), task_id="pay").expand(x=[1, 2])
    """)
    project.tick("2026-01-01")
    project.shell("dagctl db backup copy.db; dagctl tick --now 2026-01-02")
    restore(project)
    project.tick("2026-01-02T01:00")
    assert (held(project), sorted(project.notes())) == (["triggered", "user"], ["load", "pay", "pay"])
    project.shell("dagctl mark success user load latest; dagctl clear triggered pay latest")
    project.tick("2026-01-03")
    assert (held(project), project.notes().count("load"), project.notes().count("pay")) == ([], 2, 6)
    warned = project.run("clear", "source", "make", "latest", "--dry-run").stderr
    assert "This repeats what is once-only: user load" in warned and "triggered pay[0]" in warned
    project.shell("rm -r .dagctl/logs/*; dagctl db prune --before 2026-01-01 --logs-only")
    assert list(project.home.glob("once_only/*/*/*")) == []


@pytest.mark.slow
def test_a_once_only_cell_that_ran_during_the_backup_is_not_retried_after_a_restore(project):
    project.write("dagctl.toml", 'never_redo = ["d.pay"]')
    project.dag("""
        import subprocess
        with DAG("d", schedule="@once", start_date=START):
            @task(retries=1, retry_delay=timedelta(0))
            def pay(): note("pay"), subprocess.run(["dagctl", "db", "backup", "copy.db"], check=True)
            pay()
    """)
    project.tick("2026-01-01")
    restore(project)
    project.tick("2026-01-02")
    assert (held(project), project.notes()) == (["d"], ["pay"])


@pytest.mark.slow
def test_an_old_fix_asks_before_it_repeats_what_has_become_once_only(billing):
    fix = ("clear", "billing", "charge", "latest")
    assert "Go ahead?" not in on_a_terminal(billing, *fix)
    billing.run("mark", "success", "billing", "charge", "latest")
    shown = on_a_terminal(billing, *fix, typed="n\n", env={"COLUMNS": "200"})
    assert "a person has marked it" in shown and "Nothing was changed" in shown
