"""DAG files that are edited, broken, mended, deleted and doubled while they have runs."""

import pytest

HELD = """
    with DAG("d", schedule="{}", start_date=START, catchup=True):
        task(lambda ds: note(ds) if not flag("down") else 1 / 0, task_id="total", depends_on_past=True)()
"""


@pytest.fixture
def held(project):
    project.dag(HELD.format("@daily"))
    project.set("down")
    project.tick("2026-01-03")
    project.unset("down")
    return project


def test_a_broken_file_keeps_its_runs_for_when_it_is_mended(held):
    held.dag("oops(")
    held.dag("with DAG('other', schedule='@once', start_date=START): task(print)()", "other")
    assert "pipeline.py, line 11: SyntaxError" in held.tick("2026-01-04", "--check", code=1).stderr
    assert held.rows("other")["run"] == ["success"]
    cell, failed = held.json("why", "d", "--check", code=1)["cells"]
    assert failed["state"] == "failed"
    assert any("does not load" in cause["message"] for cause in cell["root_causes"])
    held.dag(HELD.format("@daily"))
    held.run("clear", "d", "--only-failed", "--tick")
    assert held.notes() == ["2026-01-01", "2026-01-02", "2026-01-03"]


def test_a_deleted_file_keeps_its_history_and_frees_its_slots(project):
    source = """
        with DAG("{}", schedule="@daily", start_date=START, catchup=True): task(print, pool="one")()
    """
    file = project.dag(source.format("old"), "old")
    project.run("pools", "set", "one", 1, "--now", "2026-01-04")
    project.tick(None, "--loops", 1)
    file.unlink()
    project.dag(source.format("new").replace("print", "print, task_id='other'"), "new")
    project.tick()
    assert project.rows("new")["other"] == ["success"] * 3
    assert project.rows("old")["print"] == ["success", "none", "none"]


def test_two_files_with_one_id_are_both_named_and_neither_runs(held):
    copy = held.dag(HELD.format("@daily"), "copy")
    assert "d is in copy.py and in pipeline.py" in held.run("clear", "d", "--only-failed", "--tick").stderr
    assert held.notes() == []
    copy.unlink()
    held.tick()
    assert held.notes() == ["2026-01-01", "2026-01-02"]


def test_a_new_schedule_goes_on_where_the_old_one_ended(held):
    held.run("clear", "d", "--only-failed", "--tick")
    held.dag(HELD.format("0 */12 * * *"))
    held.tick("2026-01-04")
    runs = held.runs("d")
    assert [run["data_interval_end"] for run in runs[:-1]] == [run["data_interval_start"] for run in runs[1:]]
    assert [run["state"] for run in runs] == ["success"] * 4


def test_a_stretch_left_by_a_new_schedule_is_a_hole_that_can_be_filled(held):
    held.run("clear", "d", "--only-failed", "--tick")
    held.dag(HELD.format("@weekly"))
    held.tick("2026-01-11 07:00")
    found = held.json("holes")
    assert [hole["kind"] for hole in found["holes"]] == ["missing"]
    held.repair()
    runs = held.runs("d")
    assert [run["data_interval_end"] for run in runs[:-1]] == [run["data_interval_start"] for run in runs[1:]]


def test_unfinished_runs_gain_and_lose_cells_with_their_file(held):
    held.dag("with DAG('d', schedule='@daily', start_date=START): task(print, task_id='other')()")
    held.tick()
    assert held.rows("d") == {
        "run": ["failed", "success"],
        "total": ["failed", "removed"],
        "other": ["success"],
    }
