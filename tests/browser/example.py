"""A project with a large DAG, groups, old troubles and two teams, played on the simulator's store."""

import random
from datetime import timedelta

from dagctl.core.model.structure import DagSpec, Length, Schedule, TaskSpec
from dagctl.protocol.messages import Outcome, PullXComs
from tests.simulation.world import START, World

DAYS = 40
LONG_TAG = "a_tag_with_no_place_to_break_" * 4


def run_id(day):
    return f"scheduled__{(START + timedelta(day)).isoformat()}"


def daily(dag_id, *tasks, first_day=0, **more):
    schedule, start = Schedule("cron_windows", ("0 0 * * *",)), START + timedelta(first_day)
    return DagSpec(dag_id, tasks, schedule, start_date=start, catchup=True, max_active_tasks=64, **more)


def large_tasks():
    chance, names = random.Random(1), [f"task_{number:03}" for number in range(300)]
    for at, name in enumerate(names):
        near = names[max(at - 60, 0) : at] if at >= 12 else []
        yield TaskSpec(name, tuple(chance.sample(near, chance.randint(1, 4))) if near else ())


def grouped_tasks():
    yield TaskSpec("start")
    for side in ("north", "south"):
        checks = f"{side}.checks"
        yield TaskSpec(f"{side}.extract", ("start",), groups=(side,))
        yield TaskSpec(f"{checks}.validate", (f"{side}.extract",), groups=(side, checks))
        yield TaskSpec(f"{checks}.count", (f"{side}.extract",), groups=(side, checks))
    yield TaskSpec("each", ("north.checks.validate", "south.checks.validate"), length=Length("literal", 3))
    # This makes the group and the task wait for each other.
    yield TaskSpec("north.publish", ("each",), groups=("north",))


LARGE = daily("large", *large_tasks(), first_day=DAYS - 1)
DAGS = [
    daily("source", TaskSpec("load"), tags=("data",)),
    daily("reader", TaskSpec("use"), tags=("sales", LONG_TAG)),
    daily("broken", TaskSpec("work"), tags=("data",)),
    daily("mended", TaskSpec("first"), TaskSpec("second", ("first",))),
    daily("grouped", *grouped_tasks(), first_day=DAYS - 2),
    LARGE,
]


class Example(World):
    def __init__(self, folder):
        (folder / "home").mkdir()
        super().__init__(folder / "home", 64)
        self.folder, self.code = folder, {"pipeline.py": "1", "lib/rates.py": "1"}
        for spec in DAGS:
            self.deploy(spec)
        for day in range(1, DAYS + 1):
            self.time = START + timedelta(day)
            self.play()
        self.command(f"dagctl clear source load {run_id(2)} --yes")
        self.command(f"dagctl clear mended first {run_id(4)} --yes --downstream --note 'a late file'")
        self.play()
        self.deploy(daily("busy", TaskSpec("work"), first_day=DAYS - 1))
        self.new_tick()
        self.loop()
        self.growing_log = self._write_log(self.start(self.workers.sent[0]))
        self.address = self.report("site")

    def report(self, name, options=""):
        assert self.command(f"dagctl report {self.folder / name} {options}")
        return (self.folder / name).as_uri()

    def play(self):
        self.new_tick()
        self.loop()
        while self.workers.sent:
            for token in sorted(self.workers.sent, key=self._is_reader):
                self._try(token)

    def _is_reader(self, token):
        """It goes last, so that it finds its source's value."""
        return self.store.value("SELECT dag_id FROM handoff WHERE token = ?", token) == "reader"

    def _write_log(self, assignment):
        log = self.store.home / assignment.log
        log.parent.mkdir(parents=True, exist_ok=True)
        log.write_text("".join(f"line {number}\n" for number in range(150)))
        return log

    def _try(self, token):
        one = self.start(token)
        dag_id, day = one.run.dag_id, (one.run.logical_date - START).days
        self._write_log(one)
        if dag_id == "reader":
            self.ask(token, PullXComs("source", one.run.run_id, "load", "return_value"))
        if (dag_id, one.task_id, day) == ("mended", "first", DAYS - 3):
            self.code = self.code | {"lib/rates.py": "2"}
        self.time += timedelta(seconds=2.5 if dag_id == "source" and day >= DAYS - 16 else 0.2)
        fails = (dag_id == "broken" and day < 30) or one.task_id == "south.checks.count"
        self.end(token, Outcome("failed", "ValueError: bad row") if fails else Outcome("success", result="1"))
