"""A repair of imported history reaches the DAGs that were built on it in Airflow."""

import pytest

from tests.takeover.databases import SQLite
from tests.takeover.takeover import Takeover


@pytest.mark.slow
def test_late_data_in_an_imported_run_is_repaired_in_every_linked_dag(project, tmp_path):
    takeover = Takeover(project, "2.11-linked", SQLite(tmp_path), "linked.py")
    assert takeover.report()["left_out"] == [
        "Just what by_function wait has waited for, since only its own code can tell. "
        "It counts as built on all that it is likely to have matched"
    ]
    # Airflow goes on, so that a second import replaces some runs and leaves others.
    takeover.database.execute("UPDATE dag_run SET conf = NULL, end_date = start_date WHERE dag_id LIKE 's%'")
    takeover.run()
    assert project.json("holes")["holes"] == []

    project.env["SHOP_ROWS"] = "more"
    project.run("clear", "source", "group.load", "2024-01-01", "--across-dags", "--tick")
    project.run("tick", "--wait", "--check")
    # The function may as well have named the day before, so both of its runs are redone.
    redone = ["by_function", "by_function", "child more", "consumer", "next_day", "same_day", "whole_run"]
    assert sorted(project.notes()) == redone
    assert project.rows("child")["run"] == ["success"] * 2
    project.shell("dagctl holes --check; dagctl db check")

    project.run("clear", "child", "use", "latest", "--tick")
    assert {
        (hole["dag_id"], hole["task_id"], hole["logical_date"][:10])
        for hole in project.json("holes")["holes"]
    } == {
        ("source", "call", "2024-01-02"),
        ("whole_run", "wait", "2024-01-02"),
        ("whole_run", "use", "2024-01-02"),
    }


@pytest.mark.slow
def test_a_sensor_whose_task_is_a_template_is_linked_to_its_own_date_only(project, tmp_path):
    takeover = Takeover(project, "2.11-linked", SQLite(tmp_path), "linked.py")
    file = project.folder / "dags/linked.py"
    file.write_text(file.read_text().replace('"group.load"},', "\"{{ 'group.load' }}\"},"))
    assert any("same_day wait" in line for line in takeover.report()["left_out"])
    project.run("clear", "source", "group.load", "2024-01-01", "--tick")
    holes = project.json("holes", "same_day", "wait")["holes"]
    assert [hole["logical_date"][:10] for hole in holes] == ["2024-01-01"]
