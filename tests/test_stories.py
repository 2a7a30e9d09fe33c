"""The main job, on the sample pipelines."""

import json
import random
from datetime import datetime
from itertools import pairwise

import pytest

OUTAGE = "sample_data/stock_is_down"
STOCK = "inventory_rollup"


def at(clock):
    return f"2026-11-10 {clock}"


def stock(project, hour):
    return json.loads((project.folder / f"sample_data/stock/20261110T{hour:02}0000.json").read_text())


def true_stock(hours):
    counts = {"lyon": 500, "porto": 300, "graz": 200}
    for hour in hours:
        scanner = random.Random(f"20261110T{hour:02}0000")
        counts = {warehouse: count + scanner.randint(-20, 30) for warehouse, count in counts.items()}
    return {"hours": len(hours), "stock": counts}


def spans(project, dag_id, task_id):
    cells = [cell for run in project.runs(dag_id) for cell in run["cells"] if cell["task_id"] == task_id]
    return [(cell["start_date"], cell["end_date"]) for cell in cells]


def outage_from_two_to_eight(project):
    project.tick(at("01:00"), "--until", at("02:10"))
    project.set(OUTAGE)
    project.tick(None, "--until", at("08:05"))
    project.unset(OUTAGE)


@pytest.fixture
def held(project):
    """The 01:00 rollup has failed, and it is 04:00."""
    project.sample(STOCK)
    project.tick(at("01:00"))
    project.set(OUTAGE)
    project.tick(at("02:00"))
    project.unset(OUTAGE)
    project.tick(at("03:00"), "--until", at("04:00"))
    return project


def test_a_nightly_run_appears_as_its_day_closes_and_its_cells_go_in_turn(project):
    project.sample("nightly_orders")
    project.tick("2026-03-10 00:00")
    [run] = project.runs("nightly_orders")
    assert (run["run_id"], run["state"]) == ("scheduled__2026-03-09T00:00:00+00:00", "success")
    events = [
        (event["task_id"], event["from"], event["to"], event["actor"])
        for event in project.json("events")["events"]
        if event["task_id"]
    ]
    tasks = ("extract", "transform", "load")
    life = [
        ("none", "scheduled", "scheduler"),
        ("scheduled", "queued", "scheduler"),
        ("queued", "running", "worker"),
        ("running", "success", "worker"),
    ]
    assert events[:3] == [(task, None, "none", "scheduler") for task in tasks]
    assert events[3:] == [(task, *move) for task in tasks for move in life]
    assert json.loads((project.folder / "sample_data/orders/2026-03-09.json").read_text())["tea"] > 0
    assert "20 orders on 2026-03-09" in project.out("logs", "nightly_orders", "extract", "latest")


def test_time_in_the_queue_is_not_time_running(project):
    project.dag("""
        with DAG("pair", schedule="@once", start_date=START):
            task(lambda: note("began") or until("go"), task_id="first", priority_weight=2)()
            task(lambda: None, task_id="second")()
    """)
    tick = project.start("tick", "--workers", 1)
    project.await_notes(1)
    assert project.rows("pair") == {"run": ["running"], "first": ["running"], "second": ["queued"]}
    assert "no worker is free" in project.out("why", "pair", "second", "latest")
    project.set("go")
    assert tick.wait() == 0
    [first], [second] = (project.json("show", "pair", one, "latest")["tries"] for one in ("first", "second"))
    assert second["queued_at"] < first["end_date"] <= second["start_date"]
    assert second["queued_seconds"] >= first["duration_seconds"]
    began, ended = (datetime.fromisoformat(second[key]) for key in ("start_date", "end_date"))
    assert second["duration_seconds"] == (ended - began).total_seconds()


def test_a_failed_rollup_holds_the_later_ones_and_why_finds_it(held):
    assert held.rows(STOCK) == {
        "extract": ["success"] * 4,
        "rollup": ["success", "failed", "none", "none"],
        "run": ["success", "failed", "running", "running"],
    }
    [cell] = held.json("why", STOCK, "rollup", at("03:00"))["cells"]
    [reason], [cause] = cell["reasons"], cell["root_causes"]
    assert (reason["rule"], reason["on"]["run_id"]) == (
        "depends_on_past",
        "scheduled__2026-11-10T02:00:00+00:00",
    )
    assert cause["cell"]["run_id"] == "scheduled__2026-11-10T01:00:00+00:00"
    assert cause["needs_person"]
    assert "ConnectionError: the stock store is down" in cause["message"]
    assert "Held: rollup, 2 cells behind rollup 2026-11-10 01:00, which failed." in held.out("grid", STOCK)
    held.shell(f"{cause['fix']} --tick")
    assert held.rows(STOCK)["run"] == ["success"] * 4


def test_one_clear_and_one_tick_drain_an_outage_in_order(project):
    project.sample(STOCK)
    outage_from_two_to_eight(project)
    project.tick(at("09:00"))
    assert project.rows(STOCK)["rollup"] == ["success"] * 2 + ["failed"] + ["none"] * 6
    project.run("clear", STOCK, "rollup", at("02:00"), "--now", at("09:10"))
    project.tick()
    assert project.rows(STOCK)["rollup"] == ["success"] * 9
    assert all(ended <= began for (_, ended), (began, _) in pairwise(spans(project, STOCK, "rollup")))
    assert stock(project, 8) == true_stock(range(9))
    assert project.json("holes").items() >= {"holes": [], "repair": []}.items()


def test_without_depends_on_past_the_count_loses_six_hours(project):
    file = project.sample(STOCK)
    # The last line keeps each rerun going until all six are, which only parallel tries can pass.
    together = (
        "        if Path('together').exists():\n"
        "            Path('together', ts_nodash).touch()\n"
        "            while len(list(Path('together').iterdir())) < 6: __import__('time').sleep(0.01)\n"
    )
    text = file.read_text().replace("depends_on_past=True", "depends_on_past=False")
    file.write_text(text.replace("        print(count)\n", together))
    outage_from_two_to_eight(project)
    project.tick(at("09:00"))
    assert project.rows(STOCK)["rollup"] == ["success"] * 2 + ["failed"] * 6 + ["success"]
    assert stock(project, 8) == true_stock([0, 1, 8])
    (project.folder / "together").mkdir()
    project.run("clear", STOCK, "--only-failed", "--tick")
    assert project.rows(STOCK)["rollup"] == ["success"] * 9


def test_marking_a_waiting_cell_releases_the_next_and_holes_repairs_the_count(held):
    marked = held.out("mark", "success", STOCK, "rollup", at("02:00"), "--note", "by phone", "--tick")
    assert "leaves a hole" in marked
    assert held.rows(STOCK)["rollup"] == ["success", "failed", "success", "success"]
    assert stock(held, 3) == true_stock([0, 3])
    found = held.json("holes", "--check", code=1)
    assert [(hole["kind"], hole["logical_date"][11:16]) for hole in found["holes"]] == [
        ("overtaken", "01:00"),
        ("marked", "02:00"),
    ]
    assert "by phone" in found["holes"][1]["message"]
    [repair] = found["repair"]
    held.shell(f"{repair}; dagctl tick; dagctl holes --check")
    assert stock(held, 3) == true_stock(range(4))


def test_windows_missed_while_the_machine_was_off_are_found_and_repaired(project):
    project.sample(STOCK)
    project.tick(at("01:00"))
    warning = project.tick(at("05:00")).stderr
    assert "3 windows have no run" in warning
    assert "dagctl backfill inventory_rollup --from 2026-11-10T01:00" in warning
    assert stock(project, 4) == true_stock([0, 4])
    assert "::=missing windows" in project.out("grid", STOCK)
    found = project.json("holes")
    assert [hole["kind"] for hole in found["holes"]] == ["missing"]
    project.repair()
    assert stock(project, 4) == true_stock(range(5))


def test_rerunning_an_old_extract_makes_all_that_was_built_on_it_stale(project):
    project.sample(STOCK)
    project.tick(at("01:00"), "--until", at("04:00"))
    assert "leaves stale" in project.out("clear", STOCK, "extract", at("01:00"), "--tick")
    found = project.json("holes")
    assert [(hole["kind"], hole["task_id"], hole["logical_date"][11:16]) for hole in found["holes"]] == [
        ("stale", "rollup", clock) for clock in ("01:00", "02:00", "03:00")
    ]
    assert "~=stale" in project.out("grid", STOCK)
    [repair] = found["repair"]
    project.shell(f"{repair}; dagctl tick; dagctl holes --check")
    assert stock(project, 3) == true_stock(range(4))


def test_max_active_runs_lets_the_next_run_start_after_a_failure_and_not_before(project):
    project.dag("""
        with DAG("one", schedule="@daily", start_date=START, catchup=True, max_active_runs=1):
            @task(retries=1, retry_delay=timedelta(hours=1))
            def work(ds=None):
                assert ds != "2026-01-01"
            work()
    """)
    project.tick("2026-01-03 00:00")
    assert project.rows("one") == {"run": ["running"], "work": ["up_for_retry"]}
    assert "max_active_runs is 1" in project.out("why", "one")
    project.tick("2026-01-03 02:00")
    assert project.rows("one")["run"] == ["failed", "success"]


def test_wait_for_downstream_holds_a_rollup_behind_a_failed_publish(project):
    project.dag("""
        with DAG("feed", schedule="@daily", start_date=START, catchup=True):
            @task
            def publish():
                assert not flag("down")
            task(lambda: None, task_id="rollup", wait_for_downstream=True)() >> publish()
    """)
    project.set("down")
    project.tick("2026-01-03 00:00")
    assert project.rows("feed")["rollup"] == ["success", "none"]
    [cell] = project.json("why", "feed", "rollup", "latest")["cells"]
    assert [(one["rule"], one["on"]["task_id"]) for one in cell["reasons"]] == [
        ("wait_for_downstream", "publish")
    ]
    project.unset("down")
    project.shell(f"{cell['root_causes'][0]['fix']} --tick")
    assert project.rows("feed")["run"] == ["success", "success"]
