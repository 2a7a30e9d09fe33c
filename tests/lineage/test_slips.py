"""Everyday slips that would run a DAG's history again: a new id, another folder, a restored store."""

import shutil

import pytest

from dagctl.core.lineage.lookalikes import lookalike
from dagctl.core.model.structure import DagSpec, Schedule
from tests.alerts.playing import hourly
from tests.core.scene import task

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
