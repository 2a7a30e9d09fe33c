"""What `db prune` leaves, and ages in place of times."""

from datetime import UTC, timedelta

import pytest

from dagctl.core.errors import Refused
from dagctl.core.model.structure import DagSpec, Schedule, TaskSpec
from dagctl.project.times import parse_time_or_age
from dagctl.protocol.messages import Outcome, Watch
from tests.simulation.world import START, World

DAY = timedelta(days=1)


@pytest.fixture
def world(tmp_path):
    made = World(tmp_path, workers=8)
    yield made
    made.close()


def daily(world, dag_id, first_day=1):
    start = START + (first_day - 1) * DAY
    schedule = Schedule("cron_windows", ("@daily",))
    world.deploy(DagSpec(dag_id, (TaskSpec("t"),), schedule, start_date=start, catchup=True))


def work(world, day, outcome=lambda run: Outcome("success")):
    world.time = START + (day - 1) * DAY
    world.loop()
    while world.workers.sent:
        token = world.workers.sent[0]
        if assignment := world.start(token):
            log = world.store.home / assignment.log
            log.parent.mkdir(parents=True, exist_ok=True)
            log.touch()
            world.end(token, outcome(assignment.run))


def days(world, dag_id):
    view = world.view()
    return [run.date.day for run in view.source.runs_between(view.dags[dag_id])]


def sensing(source, days_back):
    def outcome(run):
        return Outcome("success", watch=Watch("it", source, ("t",), (run.logical_date - days_back * DAY,)))

    return outcome


def test_the_last_successful_run_stays_and_no_gap_appears(world):
    daily(world, "d")
    work(world, 7, lambda run: Outcome("success" if run.logical_date.day < 4 else "failed"))
    world.command("dagctl holes --accept")
    world.command("dagctl db prune --before 1d")
    assert days(world, "d") == [3, 4, 5, 6]
    assert world.command("dagctl holes")["holes"] == []


def test_a_recent_sensor_keeps_its_source(world):
    daily(world, "source")
    work(world, 11)
    daily(world, "reader", first_day=6)
    work(world, 11, sensing("source", 5))
    world.command("dagctl db prune --before 2026-01-09")
    assert (days(world, "reader"), days(world, "source")) == ([8, 9, 10], list(range(4, 11)))


def test_a_dag_that_senses_its_own_past_is_still_pruned(world):
    daily(world, "d")
    for day in range(2, 8):
        work(world, day, sensing("d", 1))
    world.command("dagctl db prune --before 2026-01-05")
    assert days(world, "d") == [4, 5, 6]


def test_the_source_of_a_hole_stays_until_the_hole_is_repaired(world):
    daily(world, "source")
    work(world, 11)
    daily(world, "reader", first_day=10)
    work(world, 11, sensing("source", 8))
    world.command("dagctl clear source t 2026-01-02")
    work(world, 11)
    holes = world.command("dagctl holes")["holes"]
    assert [hole["dag_id"] for hole in holes] == ["reader"]
    world.command("dagctl db prune --before 0h")
    assert 2 in days(world, "source")
    assert world.command("dagctl holes")["holes"] == holes
    world.command("dagctl holes --repair")
    work(world, 11, sensing("source", 8))
    assert world.command("dagctl holes")["holes"] == []
    world.command("dagctl db prune --before 0h")
    assert days(world, "source") == [10]


def test_logs_only_deletes_old_logs_and_no_history(world):
    daily(world, "d")
    for day in (2, 3, 4):
        work(world, day)
    prune = "dagctl db prune --before 12h --logs-only"
    assert world.command(f"{prune} --dry-run")["logs"] == 2
    assert world.command(prune) == {"dry_run": False, "runs": 0, "tries": 0, "logs": 2}
    assert world.command(prune)["logs"] == 0
    assert [log.parent.name[:21] for log in world.store.home.rglob("*.log")] == ["scheduled__2026-01-03"]
    assert world.store.value("SELECT count(*) FROM try") == 3


def test_from_and_to_take_ages(world):
    daily(world, "d")
    work(world, 11)
    runs = world.command("dagctl runs d --from 1w --to 120h")["runs"]
    assert [run["logical_date"][:10] for run in runs] == ["2026-01-04", "2026-01-05", "2026-01-06"]


@pytest.mark.parametrize("text", ["6m", "1y", "-3d", "d", "9" * 400 + "d"])
def test_an_unclear_or_impossible_age_is_refused(text):
    with pytest.raises(Refused):
        parse_time_or_age(text, UTC, START)
