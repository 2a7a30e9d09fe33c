"""Deferred cells, whose triggers a child process of the tick awaits."""

import json
import random
import time
from contextlib import closing, suppress

import psutil
import pytest

from tests.cluster import Cluster
from tests.project import eventually

pytestmark = pytest.mark.integration

TRIGGERS = """
        import asyncio, time
        from airflow.sdk import BaseOperator, Variable
        from airflow.triggers.base import BaseTrigger, StartTriggerArgs, TriggerEvent
        class Flag(BaseTrigger):
            def __init__(self, how, word=""): super().__init__(); self.how, self.word = how, word
            def serialize(self): return f"{__name__}.Flag", {"how": self.how, "word": self.word}
            async def run(self):
                note("awaits", self.task_instance.task_id, os.getpid())
                print("looking with", self.word)
                if self.how == "exits": os._exit(1)
                if self.how == "quits": raise SystemExit(1)
                if self.how == "blocks": time.sleep(600)
                while self.how == "waits" and not flag("go"): await asyncio.sleep(0.05)
                yield TriggerEvent(self.how)
            async def on_kill(self): note("on_kill")
            async def cleanup(self): note("cleanup")
        class Waits(BaseOperator):
            def execute(self, context):
                trigger = Flag(self.task_id.rstrip("0123456789"), Variable.get("api_key", ""))
                self.defer(trigger=trigger, method_name="done", kwargs={"name": self.task_id})
            def done(self, context, event, name): note("resumed", name, event, context["ti"].try_number)
        with DAG("d", schedule="@once", start_date=START):
"""


@pytest.fixture
def forced(project):
    project.env["DAGCTL_RUNTIME"] = "airflow"
    return project


def noted(project, word):
    return sorted(line.split()[1:] for line in project.notes() if line.startswith(word))


def await_triggers(project, count):
    eventually(lambda: len(noted(project, "awaits")) >= count)
    return {int(pid) for _, pid in noted(project, "awaits")}


def test_deferred_cells_hold_no_worker_and_resume_once_after_kills(forced):
    forced.dag(TRIGGERS + "            [Waits(task_id=f'waits{n}') for n in range(3)]")
    forced.run("variables", "set", "api_key", "hunter2-hunter2")
    first = forced.start("tick", "--workers", 1)
    [triggerer] = await_triggers(forced, 3)
    forced.run("tick")
    assert forced.rows("d")["waits0"] == ["deferred"]
    why = forced.run("why", "d", "waits0", "latest").stdout
    assert "Flag to fire" in why and "deferred since" in why
    psutil.Process(triggerer).kill()
    await_triggers(forced, 6)
    first.kill()
    first.wait()
    ticks = [forced.start("tick") for _ in range(2)]
    await_triggers(forced, 9)
    forced.set("go")
    assert [tick.wait() for tick in ticks] == [0, 0]
    assert noted(forced, "resumed") == [[f"waits{n}", "waits", "1"] for n in range(3)]
    assert not noted(forced, "on_kill")
    log = forced.run("logs", "d", "waits0", "latest").stdout
    assert log.count("looking with ***") == 3 and "hunter2" not in log


def test_a_soak_of_killed_ticks_and_triggerers_resumes_each_cell_once(forced):
    """The triggers fire one by one, so that kills fall before, at and after the events."""
    count, chance = 12, random.Random(0)
    own_flags = TRIGGERS.replace('flag("go")', "flag(self.task_instance.task_id)")
    forced.dag(own_flags + f"            [Waits(task_id=f'waits{{n}}') for n in range({count})]")
    ticks = [forced.start("tick", "--wait") for _ in range(2)]
    await_triggers(forced, count)
    for number in range(count):
        started = len(noted(forced, "awaits"))
        forced.set(f"waits{number}")
        time.sleep(chance.random() * 0.1)
        if number % 3:
            with suppress(psutil.Error):
                psutil.Process(
                    int([line for line in forced.notes() if "awaits" in line][-1].split()[2])
                ).kill()
        else:
            ticks.pop(0).kill()
            ticks.append(forced.start("tick", "--wait"))
        if number % 3 and number < count - 1:
            await_triggers(forced, started + 1)
    assert [tick.wait() for tick in ticks] == [0, 0]
    forced.run("tick", "--wait", "--check")
    assert noted(forced, "resumed") == sorted([f"waits{n}", "waits", "1"] for n in range(count))
    assert not noted(forced, "on_kill")


def test_a_bad_trigger_fails_only_its_own_cell(forced):
    forced.env["AIRFLOW__TRIGGERER__RUNNER_HEALTH_CHECK_THRESHOLD"] = "5"
    forced.dag(TRIGGERS + "            [Waits(task_id=how) for how in ('exits', 'quits', 'blocks', 'fine')]")
    errors = {cell["task_id"]: cell["error"] for cell in forced.json("tick")["cells"]}
    assert "process that awaited it" in errors["exits"]
    assert "SystemExit" in errors["quits"]
    assert "blocked the event loop" in errors["blocks"]
    assert noted(forced, "resumed") == [["fine", "fine", "1"]]


def test_a_mark_cancels_the_trigger_and_maintenance_does_not(forced):
    forced.dag(TRIGGERS + "            Waits(task_id='waits')")
    tick = forced.start("tick")
    await_triggers(forced, 1)
    forced.run("maintenance", "on", "--wait")
    assert tick.wait() == 0
    forced.run("maintenance", "off")
    tick = forced.start("tick")
    await_triggers(forced, 2)
    forced.run("mark", "success", "d", "waits", "latest")
    assert tick.wait() == 0
    assert forced.notes()[2:] == ["on_kill", "cleanup"]


@pytest.mark.parametrize("limit", ["pool='one'", "max_active_tis_per_dag=1"])
def test_a_deferred_cell_counts_for_its_task_and_for_a_pool_that_includes_it(forced, limit):
    forced.dag(TRIGGERS + f"            Waits.partial(task_id='waits', {limit}).expand(params=[{{}}] * 2)")
    forced.run("pools", "import", "-", input='{"one": {"slots": 1, "include_deferred": true}}')
    assert json.loads(forced.out("pools", "export", "-"))["one"]["include_deferred"] is True
    tick = forced.start("tick")
    await_triggers(forced, 1)
    forced.run("tick")
    assert sorted(cell["state"] for cell in forced.runs("d")[0]["cells"]) == ["deferred", "scheduled"]
    forced.set("go")
    assert tick.wait() == 0
    assert len(noted(forced, "resumed")) == 2


def test_a_task_may_start_from_its_trigger(forced):
    forced.dag(
        TRIGGERS
        + """            class Starts(Waits):
                template_fields, start_from_trigger = ("how",), True
                start_trigger_args = StartTriggerArgs(
                    f"{__name__}.Flag", "done", {"how": "{{ dag.dag_id }}"}, {"name": "direct"}
                )
                how = ""
            Starts(task_id="work")"""
    )
    forced.tick()
    assert noted(forced, "resumed") == [["direct", "d", "1"]]


def test_a_time_limit_that_passes_with_no_tick_fails_the_try(forced):
    forced.dag(TRIGGERS + "            Waits(task_id='waits', execution_timeout=timedelta(hours=1))")
    tick = forced.start("tick", "--now", "2026-01-02")
    await_triggers(forced, 1)
    tick.kill()
    [cell] = forced.json("tick", "--now", "2026-01-02 02:00")["cells"]
    assert cell["state"] == "failed" and "timeout" in cell["error"].lower()
    assert not noted(forced, "on_kill") and not noted(forced, "resumed")


@pytest.mark.parametrize("way", ["until", "test", "celery"])
def test_a_cell_resumes_however_it_is_run(forced, way):
    forced.dag(TRIGGERS + "            Waits(task_id='fine')")
    if way == "celery":
        with closing(Cluster(forced)) as cluster:
            worker = cluster.add_worker(env={"DAGCTL_RUNTIME": "airflow"})
            forced.tick(None, "--check")
            assert noted(worker, "resumed") == [["fine", "fine", "1"]]
        return
    words = {"until": ["tick", "--now", "2026-01-02", "--until", "2026-01-03"], "test": ["test", "d"]}
    forced.run(*words[way])
    assert noted(forced, "resumed") == [["fine", "fine", "1"]]


def test_a_redo_takes_a_cell_that_deferred_on_faulty_code(forced):
    forced.write("dags/tax.py", "RATE = 9")
    forced.dag("        import tax" + TRIGGERS + "            Waits(task_id='waits')")
    tick = forced.start("tick")
    await_triggers(forced, 1)
    forced.write("dags/tax.py", "RATE = 10")
    redo = ["clear", "d", "--built-since", forced.json("versions")["versions"][0]["id"], "--dry-run"]
    assert "waits" in forced.out(*redo)
    forced.set("go")
    assert tick.wait() == 0
    assert "waits" in forced.out(*redo)
