"""Timetables with code of their own, @continuous, fail_fast and allowed_run_types."""

import pytest

OPEN_DAYS = """
    from airflow.timetables.base import DagRunInfo, DataInterval, Timetable
    DAY = timedelta(days=1)
    class OpenDays(Timetable):
        def infer_manual_data_interval(self, *, run_after):
            return DataInterval(run_after.start_of("day") - 2 * DAY, run_after.start_of("day"))
        def next_dagrun_info(self, *, last_automated_data_interval, restriction):
            last = last_automated_data_interval
            day = last.end if last else restriction.earliest
            if not restriction.catchup:
                import pendulum
                day = max(day, pendulum.today("UTC"))
            while day.weekday() in CLOSED:
                day += DAY
            {fault}
            return DagRunInfo(day + DAY + timedelta(hours=8), DataInterval(day, day + DAY))
    CLOSED = {closed}
    with DAG("d", schedule=OpenDays(), start_date=START, catchup={catchup}):
        @task
        def t(data_interval_start=None, data_interval_end=None):
            note(f"{{data_interval_start:%d}}-{{data_interval_end:%d}}")
        t()
    with DAG("other", schedule="@once", start_date=START):
        task(lambda: None, task_id="t")()
"""


def open_days(project, closed=(5, 6), catchup=True, fault=""):
    project.dag(OPEN_DAYS.format(closed=closed, catchup=catchup, fault=fault))


def test_a_timetable_gives_its_windows_when_they_are_due_and_its_change_spares_history(project):
    open_days(project)
    project.tick("2026-01-06 07:00", "--check")
    assert sorted(project.notes()) == ["01-02", "02-03"]
    project.tick("2026-01-06 08:00", "--check")
    open_days(project, closed=(1,))
    project.tick("2026-01-08 09:00", "--check")
    project.run("trigger", "d", "--tick", "--now", "2026-01-08 10:00")
    assert project.notes()[2:] == ["05-06", "07-08", "06-08"]
    assert project.json("runs", "d")["runs"][-1]["data_interval_start"] == "2026-01-06T00:00:00+00:00"
    assert project.json("holes")["holes"] == []


def test_without_catchup_the_windows_that_were_missed_are_holes_that_a_backfill_fills(project):
    open_days(project, catchup=False)
    project.tick("2026-01-03 09:00")
    project.tick("2026-01-08 09:00")
    assert project.notes() == ["02-03", "07-08"]
    assert [hole["kind"] for hole in project.json("holes")["holes"]] == ["missing"]
    project.run("backfill", "d", "--from", "2026-01-03", "--to", "2026-01-06", "--tick")
    assert sorted(project.notes()[2:]) == ["05-06", "06-07"]


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("1 / (day.day - 9)", "raised ZeroDivisionError"),
        ("day = min(day, restriction.earliest)", "does not advance"),
        pytest.param("time.sleep(600)", "gave no window within", marks=pytest.mark.slow),
    ],
)
def test_a_faulty_timetable_stops_only_its_dag(project, fault, said):
    open_days(project, fault=fault)
    project.tick("2026-01-06", code=None)
    assert (project.notes(), project.rows("other")["t"]) == ([], ["success"])
    assert said in project.run("status", "--check", code=1).stdout


@pytest.mark.slow
@pytest.mark.parametrize("schedule", ["OpenDays(), end_date=DAYS[-1]", "EventsTimetable(DAYS)"])
def test_windows_that_are_added_after_the_last_one_leave_no_hole(project, schedule):
    ending = "if restriction.latest and day > restriction.latest: return None"
    text = OPEN_DAYS.format(closed=(), catchup=True, fault=ending).replace("OpenDays(),", f"{schedule},")
    for last in (2, 4):
        project.dag(f"""
    from airflow.timetables.events import EventsTimetable
    DAYS = [START.replace(day=day + 1) for day in range({last})]{text}""")
        project.tick(f"2026-01-0{last + 1} 09:00")
    assert project.rows("d")["t"] == ["success"] * 4
    assert project.json("holes")["holes"] == []


def test_continuous_runs_cover_all_time(project):
    project.dag("""
        with DAG("d", schedule="@continuous", start_date=START, max_active_runs=1):
            @task(depends_on_past=True)
            def t(data_interval_start=None, data_interval_end=None):
                note(f"{data_interval_start:%H:%M}-{data_interval_end:%H:%M}")
            t()
    """)
    project.tick("2026-01-01 00:05")
    project.tick("2026-01-01 02:00")
    assert project.notes()[0] == "00:00-00:05"
    assert project.notes()[-1].endswith("02:00") and project.json("holes")["holes"] == []


def test_fail_fast_stops_the_rest_and_one_fix_takes_it_up(project):
    project.dag("""
        with DAG("d", schedule="@once", start_date=START, fail_fast=True):
            def check():
                while not Path("building").exists(): time.sleep(0.01)
                assert Path("mended").exists()
            def build():
                Path("building").touch()
                while not Path("mended").exists(): time.sleep(0.01)
            task(check)()
            task(build)() >> task(lambda: note("published"), task_id="publish")()
    """)
    project.tick()
    assert project.rows("d") == {
        "run": ["failed"],
        "check": ["failed"],
        "build": ["failed"],
        "publish": ["skipped"],
    }
    [problem] = project.json("status")["problems"]
    project.set("mended")
    project.shell(f"{problem['fix']} --tick")
    assert (project.notes(), project.json("status")["problems"]) == (["published"], [])


def test_a_run_of_a_type_that_is_not_allowed_is_refused(project):
    project.dag("""
        with DAG("d", schedule="@daily", start_date=START, allowed_run_types=["scheduled"]):
            task(print)()
    """)
    assert "takes no manual run" in project.run("trigger", "d", code=2).stderr
    refusal = project.run("backfill", "d", "--from", "2026-01-01", "--to", "2026-01-02", code=2).stderr
    assert "takes no backfill run" in refusal


@pytest.mark.parametrize("fail_fast", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_the_printed_fix_sets_up_again_what_has_been_torn_down(project, fail_fast):
    project.dag(f"""
        with DAG("d", schedule="@once", start_date=START, fail_fast={fail_fast}):
            up, work, down = (task(note, task_id=name)(name) for name in ("up", "work", "down"))
            fetch = task(lambda: Path("mended").stat() and None, task_id="fetch")()
            up >> work >> down.as_teardown(setups=up)
            fetch >> work
    """)
    project.tick()
    project.write("mended", "")
    done = len(project.notes())
    [problem] = project.json("status")["problems"]
    project.shell(f"{problem['fix']} --tick")
    assert project.notes()[done:] == ["up", "work", "down"]


def test_a_run_is_not_late_before_its_timetable_lets_it_start(project):
    source = OPEN_DAYS.format(closed=(), catchup=True, fault="")
    project.dag(source.replace("@task", "@task(sla=timedelta(hours=1))"))
    project.tick("2026-01-02 07:00")
    assert project.json("status")["problems"] == []
    assert "late" in [one["kind"] for one in project.json("status", "--now", "2026-01-02 09:01")["problems"]]
