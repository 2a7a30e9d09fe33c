"""Schedules, against what Airflow did and against the calendar."""

import random
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from croniter import croniter

from dagctl.core.model.structure import DagSpec, Schedule, Span, TaskSpec
from dagctl.core.schedules.fire_times import Cron
from dagctl.core.schedules.timetables import timetable_for

ZONES = [
    *("UTC", "America/New_York", "Europe/London", "Australia/Lord_Howe", "America/Santiago"),
    *("Asia/Kolkata", "Africa/Casablanca", "America/Havana", "Pacific/Chatham", "Antarctica/Troll"),
]
CRONS = [
    *("@hourly", "@daily", "@weekly", "30 2 * * *", "30 1 * * *", "0 */2 * * *", "0,30 1-3 * * *"),
    *("0 * * * 1", "0 * * * 1-5", "*/20 * * * *", "15 0,23 * * *", "45 2 * * 0", "0 0 L * *"),
]


def changes_of_offset(zone):
    days = [datetime(2025, 1, 1, tzinfo=UTC) + timedelta(days=day) for day in range(365)]
    found = [b for a, b in pairwise(days) if a.astimezone(zone).utcoffset() != b.astimezone(zone).utcoffset()]
    return found or days[::90]


def random_timetable(dice, catchup=True):
    zone = dice.choice(ZONES)
    start = dice.choice(changes_of_offset(ZoneInfo(zone))) - timedelta(minutes=dice.randrange(0, 4000, 15))
    kind = dice.choice(["cron_windows", "cron_windows", "cron_trigger", "delta_windows", "delta_trigger"])
    crons = dice.sample(CRONS, 2 if kind == "cron_trigger" else 1)
    delta = dice.choice([Span(seconds=5400), Span(seconds=86400), Span(calendar={"months": 1})])
    schedule = Schedule(kind, tuple(crons), delta=delta)
    spec = DagSpec("d", (TaskSpec("t"),), schedule, timezone=zone, start_date=start, catchup=catchup)
    return timetable_for(spec), start


def windows_after_ticks(timetable, ticks):
    windows = []
    for now in ticks:
        while (window := timetable.next(windows[-1] if windows else None, ticks[0], now)).end <= now:
            windows.append(window)
    return windows


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 8))]
)
def test_with_catchup_the_runs_do_not_depend_on_the_ticks(seed):
    dice = random.Random(seed)
    for _ in range(25):
        timetable, start = random_timetable(dice)
        end = start + timedelta(days=4)
        ticks = sorted(start + (end - start) * dice.random() for _ in range(dice.randrange(1, 30)))
        windows = windows_after_ticks(timetable, [end])
        assert windows_after_ticks(timetable, [*ticks, end]) == windows
        for earlier, later in pairwise(windows):
            assert earlier.start < later.start
            assert earlier.end == later.start or not timetable.has_windows
        if windows:
            assert list(timetable.between(windows[0].start, windows[-1].start, windows[0].end)) == windows


@pytest.mark.parametrize("seed", range(4))
def test_without_catchup_windows_never_repeat_or_overlap(seed):
    dice = random.Random(seed)
    for _ in range(25):
        timetable, start = random_timetable(dice, catchup=False)
        ticks = sorted(start + timedelta(days=4) * dice.random() for _ in range(20))
        for earlier, later in pairwise(windows_after_ticks(timetable, ticks)):
            assert earlier.start < later.start
            assert earlier.end <= later.start


@pytest.mark.parametrize("zone", ZONES)
def test_every_matching_time_comes_and_stepping_back_agrees(zone):
    zone = ZoneInfo(zone)
    for change in changes_of_offset(zone)[:2]:
        first, final = change - timedelta(days=2), change + timedelta(days=1)
        quarters = [first + timedelta(minutes=15 * step) for step in range(1, 288)]
        for expression in CRONS:
            cron, fire_times = Cron(expression, zone), [first]
            while fire_times[-1] < final:
                fire_times.append(cron.after(fire_times[-1]))
            assert all(cron.before(later) == earlier for earlier, later in pairwise(fire_times[1:]))
            walls = croniter(expression, first.astimezone(zone).replace(tzinfo=None))
            wanted = {walls.get_next(datetime) for _ in range(len(fire_times) + 4)}
            shown = {moment.astimezone(zone).replace(tzinfo=None) for moment in quarters}
            fired = {time.astimezone(zone).replace(tzinfo=None) for time in fire_times[1:]}
            assert wanted & shown <= fired, expression


def test_a_start_decades_back_is_not_walked_from(monkeypatch):
    steps = []
    real = Cron._nearest
    monkeypatch.setattr(Cron, "_nearest", lambda *given: steps.append(1) or real(*given))
    schedule = Schedule("cron_windows", ("* * * * *",))
    timetable = timetable_for(
        DagSpec("d", (TaskSpec("t"),), schedule, start_date=datetime(1980, 1, 1, tzinfo=UTC))
    )
    now = datetime(2026, 5, 1, 12, 0, 30, tzinfo=UTC)
    assert timetable.next(None, now, now).start == datetime(2026, 5, 1, 11, 59, tzinfo=UTC)
    assert len(steps) < 10
