"""A DAG with extreme dates, durations or counts is refused when it loads, or else it works."""

import random
import sys
from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from dagctl.core.model.structure import DagSpec, Schedule, Span, TaskSpec
from dagctl.core.model.validation import validate
from dagctl.protocol.messages import Outcome
from tests.simulation.world import START, World

DATES = [
    moment.replace(tzinfo=UTC)
    for moment in (
        datetime.min,
        datetime(999, 12, 31),
        datetime(1000, 1, 1),
        datetime(1900, 1, 1),
        datetime(1970, 1, 1),
        datetime(2025, 12, 30),
        datetime(2025, 12, 31, 23, 59, 59, 999999),
        datetime(8999, 12, 31),
        datetime(9999, 12, 31),
        datetime.max,
    )
]
SECONDS = [0, 1e-6, 1, 1.5, 3600, 86400, 3e9, 4e9, 8e13, 1e300, -1, float("nan"), float("inf")]
COUNTS = [0, 1, 2, -1, 2**31, sys.maxsize, 2**64, -(2**70)]
CALENDARS = [
    {"months": 1},
    {"years": 100},
    {"years": 9000},
    {"months": -1},
    {"months": 1, "days": -30},
    {"months": 1, "day": 31},
    {"days": 1, "hour": 5},
    {"days": 10**10},
    {"seconds": 1, "microsecond": 0},
    {"years": 1, "year": 9999},
    {"weeks": 1, "weekday": 0, "weekday_n": 10**9},
    {"months": 1, "hour": 99},
]
CRONS = ["* * * * *", "@daily", "0 0 29 2 *", "0 0 31 2 *", "* * * * * *", "0 0 1 1 * 0 2099"]
ZONES = ["UTC", "Pacific/Kiritimati", "Pacific/Apia", "America/New_York", "+23:59", "-23:59", "+99:00"]
KINDS = ["none", "once", "events", "cron_windows", "cron_trigger", "delta_windows", "delta_trigger"]


def random_dag(chance):
    def some(odds, **choices):
        return {name: chance.choice(values) for name, values in choices.items() if chance.random() < odds}

    spans = [*map(Span, SECONDS), *(Span(calendar=fields) for fields in CALENDARS)]
    kind = chance.choice(KINDS)
    schedule = Schedule(
        kind,
        crons=(chance.choice(CRONS),) if kind.startswith("cron") else (),
        delta=chance.choice(spans) if kind.startswith("delta") else Span(),
        events=tuple(chance.sample(DATES, 2)) if kind == "events" else (),
        **some(0.3 * kind.endswith("trigger"), interval=spans, run_immediately=SECONDS),
    )
    tasks = [
        TaskSpec(
            name,
            upstream,
            **some(0.25, start_date=DATES, end_date=DATES, depends_on_past=[True], retries=COUNTS),
            **some(0.08, retry_delay=SECONDS, retry_backoff=SECONDS, max_retry_delay=SECONDS),
            **some(0.08, execution_timeout=SECONDS, priority_weight=COUNTS, pool_slots=COUNTS),
            **some(0.08, max_active_tis_per_dag=COUNTS),
        )
        for name, upstream in (("a", ()), ("b", ("a",)))
    ]
    return DagSpec(
        "odd",
        tuple(tasks),
        schedule,
        **some(0.7, start_date=DATES, catchup=[True, False], timezone=ZONES),
        **some(0.3, end_date=DATES),
        **some(0.1, dagrun_timeout=SECONDS, max_active_runs=COUNTS, max_active_tasks=COUNTS),
        **some(0.1, max_consecutive_failed_dag_runs=COUNTS),
    )


def loads(spec):
    try:
        validate(msgspec.json.decode(msgspec.json.encode(spec), type=DagSpec), 100, 100)
    except (ValueError, msgspec.ValidationError):
        return False
    return True


def exercise(world, spec):
    world.deploy(spec)
    world.loop()
    world.command("dagctl trigger odd")
    for kind in ("error", "success", "error"):
        world.loop()
        for token in world.workers.sent[:2]:
            if world.start(token):
                world.end(token, Outcome(kind))
        world.time += timedelta(seconds=20)
    world.command("dagctl backfill odd --from 2025-12-01 --to 2025-12-01T00:00:05")
    for line in ("dags", "grid odd", "why odd", "holes odd", "events odd"):
        world.command(f"dagctl {line}")
    assert world.view().dags["odd"].problem is None


def try_seeds(folder, seeds):
    """Returns how many of the DAGs loaded."""
    specs = {seed: spec for seed in seeds if loads(spec := random_dag(random.Random(seed)))}
    for seed, spec in specs.items():
        world = World(folder / str(seed), workers=2)
        try:
            exercise(world, spec)
        except Exception as error:
            error.add_note(f"Seed {seed}: {spec}")
            raise
        finally:
            world.close()
    return len(specs)


@pytest.mark.slow
def test_a_dag_that_loads_can_be_scheduled_and_looked_at(tmp_path):
    assert try_seeds(tmp_path, range(80)) > 15


@pytest.fixture
def world(tmp_path):
    world = World(tmp_path, workers=2)
    yield world
    world.close()


def catching_up(task, **fields):
    every_minute = Schedule("cron_windows", ("* * * * *",))
    return DagSpec("odd", (task,), every_minute, **{"start_date": DATES[3], "catchup": True} | fields)


def run_dates(world):
    return [
        datetime.fromisoformat(text)
        for text in world.store.column("SELECT logical_date FROM run ORDER BY id")
    ]


def test_catchup_jumps_over_a_century_in_which_no_task_has_a_cell(world):
    first = START - timedelta(minutes=3)
    world.deploy(catching_up(TaskSpec("a", start_date=first)))
    world.loop()
    assert run_dates(world) == [first + timedelta(minutes=number) for number in range(3)]


def test_catchup_jumps_over_backfilled_windows_and_stops_at_a_gap(world):
    world.deploy(catching_up(TaskSpec("a"), start_date=START - timedelta(hours=5)))
    world.command("dagctl backfill odd --from 2025-12-31T19:00 --to 2025-12-31T20:59 --mark-success")
    world.command("dagctl backfill odd --from 2025-12-31T21:01 --to 2025-12-31T23:58 --mark-success")
    world.loop()
    assert run_dates(world)[298:] == [START - timedelta(hours=3), START - timedelta(minutes=1)]


@pytest.mark.slow
def test_catchup_without_a_limit_still_creates_its_runs_in_portions(world):
    world.deploy(catching_up(TaskSpec("a"), max_active_runs=sys.maxsize))
    world.loop()
    assert len(run_dates(world)) == 1000
