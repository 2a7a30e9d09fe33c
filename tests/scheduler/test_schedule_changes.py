"""After a change of schedule, runs come when Airflow's would, and no time is doubled or silently lost."""

from datetime import UTC, datetime, timedelta

import pytest

from dagctl.core.model.structure import DagSpec, Schedule, Span, TaskSpec
from dagctl.core.schedules.timetables import Window
from dagctl.scheduler.loop import Loop, Mode
from tests.simulation.world import World

CHANGED_AT = datetime(2026, 3, 10, 10, 30, tzinfo=UTC)
# These were recorded from Airflow 3.3's timetables. Each row has the old and the new schedule, as a cron
# string or in hours, and catchup. Then come the last old window and two new ones, as days and hours of March.
AIRFLOW = [
    ("cron_windows", "0 4 * * *", "0 2 * * *", False, "09T04/10T04 10T02/11T02 11T02/12T02"),
    ("cron_windows", "0 4 * * *", "0 2 * * *", True, "09T04/10T04 10T02/11T02 11T02/12T02"),
    ("cron_windows", "0 4 * * *", "0 6 * * *", False, "09T04/10T04 09T06/10T06 10T06/11T06"),
    ("cron_windows", "0 4 * * *", "0 6 * * *", True, "09T04/10T04 09T06/10T06 10T06/11T06"),
    ("cron_windows", "0 * * * *", "0 0 * * *", False, "10T09/10T10 11T00/12T00 12T00/13T00"),
    ("cron_windows", "0 * * * *", "0 0 * * *", True, "10T09/10T10 11T00/12T00 12T00/13T00"),
    ("cron_windows", "0 4 * * *", "0 0 * * 0", False, "09T04/10T04 15T00/22T00 22T00/29T00"),
    ("cron_windows", "0 4 * * *", "0 0 * * 0", True, "09T04/10T04 15T00/22T00 22T00/29T00"),
    ("cron_windows", "0 4 * * *", "0 * * * *", False, "09T04/10T04 10T09/10T10 10T10/10T11"),
    ("cron_windows", "0 4 * * *", "0 * * * *", True, "09T04/10T04 10T04/10T05 10T05/10T06"),
    ("cron_windows", "0 4 * * *", "0 */6 * * *", False, "09T04/10T04 10T00/10T06 10T06/10T12"),
    ("cron_windows", "0 4 * * *", "0 */6 * * *", True, "09T04/10T04 10T00/10T06 10T06/10T12"),
    ("delta_windows", 6, 24, False, "10T00/10T06 10T06/11T06 11T06/12T06"),
    ("delta_windows", 6, 24, True, "10T00/10T06 10T06/11T06 11T06/12T06"),
    ("delta_windows", 24, 6, False, "09T00/10T00 10T00/10T06 10T06/10T12"),
    ("delta_windows", 24, 6, True, "09T00/10T00 10T00/10T06 10T06/10T12"),
    ("cron_trigger", "0 4 * * *", "0 2 * * *", False, "10T04/10T04 11T02/11T02 12T02/12T02"),
    ("cron_trigger", "0 4 * * *", "0 2 * * *", True, "10T04/10T04 11T02/11T02 12T02/12T02"),
    ("cron_trigger", "0 4 * * *", "0 6 * * *", False, "10T04/10T04 10T06/10T06 11T06/11T06"),
    ("cron_trigger", "0 4 * * *", "0 6 * * *", True, "10T04/10T04 10T06/10T06 11T06/11T06"),
    ("cron_trigger", "0 * * * *", "0 0 * * *", False, "10T10/10T10 11T00/11T00 12T00/12T00"),
    ("cron_trigger", "0 * * * *", "0 0 * * *", True, "10T10/10T10 11T00/11T00 12T00/12T00"),
    ("cron_trigger", "0 4 * * *", "0 0 * * 0", False, "10T04/10T04 15T00/15T00 22T00/22T00"),
    ("cron_trigger", "0 4 * * *", "0 0 * * 0", True, "10T04/10T04 15T00/15T00 22T00/22T00"),
    ("cron_trigger", "0 4 * * *", "0 * * * *", False, "10T04/10T04 10T10/10T10 10T11/10T11"),
    ("cron_trigger", "0 4 * * *", "0 * * * *", True, "10T04/10T04 10T05/10T05 10T06/10T06"),
    ("cron_trigger", "0 4 * * *", "0 */6 * * *", False, "10T04/10T04 10T06/10T06 10T12/10T12"),
    ("cron_trigger", "0 4 * * *", "0 */6 * * *", True, "10T04/10T04 10T06/10T06 10T12/10T12"),
]


def window(text):
    return Window(*(datetime.fromisoformat(f"2026-03-{part}:00Z") for part in text.split("/")))


class Scheduler:
    def __init__(self, home):
        self.world, self.warnings = World(home, workers=0), []

    def deploy(self, kind, every, catchup, start):
        cron = isinstance(every, str)
        schedule = Schedule(kind, (every,)) if cron else Schedule(kind, delta=Span(every * 3600))
        self.world.deploy(DagSpec("d", (TaskSpec("t"),), schedule, start_date=start, catchup=catchup))

    def tick(self, now):
        """Returns the windows of all runs."""
        world = self.world
        world.time = now
        loop = Loop(
            world.tick_store, world.settings, world.workers, lambda text, _: self.warnings.append(text)
        )
        loop.run([], now, Mode())
        view = world.view()
        return [
            Window(run.interval_start, run.interval_end) for run in view.source.runs_between(view.dags["d"])
        ]


@pytest.fixture
def scheduler(tmp_path):
    made = Scheduler(tmp_path)
    yield made
    made.world.close()


@pytest.mark.parametrize(("kind", "old", "new", "catchup", "recorded"), AIRFLOW)
def test_the_next_runs_come_when_airflows_do(scheduler, kind, old, new, catchup, recorded):
    last, first, second = map(window, recorded.split())
    scheduler.deploy(kind, old, catchup, last.start)
    assert scheduler.tick(CHANGED_AT) == [last]
    scheduler.deploy(kind, new, catchup, last.start)
    if first.end > CHANGED_AT:
        assert scheduler.tick(first.end - timedelta(seconds=1)) == [last]
    scheduler.tick(max(first.end, CHANGED_AT))
    windows = scheduler.tick(max(second.end, CHANGED_AT))
    assert windows[:3] == [last, Window(max(first.start, last.end), first.end), second]
    left_uncovered = kind != "cron_trigger" and first.start > last.end
    assert ["has a new schedule" in text for text in scheduler.warnings] == [True] * left_uncovered


@pytest.mark.parametrize(
    ("kind", "every"),
    [("cron_windows", "@hourly"), ("cron_trigger", "@hourly"), ("delta_windows", 1), ("delta_trigger", 1)],
)
def test_windows_that_catchup_off_passes_over_are_not_blamed_on_the_schedule(scheduler, kind, every):
    scheduler.deploy(kind, every, False, CHANGED_AT - timedelta(days=1))
    scheduler.tick(CHANGED_AT)
    assert len(scheduler.tick(CHANGED_AT + timedelta(hours=5))) == 2
    assert scheduler.warnings == []
