"""Random DAGs that are linked by sensors, triggers and assets."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from dagctl.core.model.structure import AssetCondition, DagSpec, Length, Schedule, Span, TaskSpec
from tests.simulation.world import START

HOUR = timedelta(hours=1)
FIRST_DATE = START - 2 * HOUR


@dataclass
class Sensor:
    dag_id: str
    # None of them means the whole run.
    task_ids: tuple[str, ...]
    delta: timedelta
    keeps_worker: bool

    def dates(self, own):
        """The first run has no earlier one to wait for."""
        return tuple(date for date in [own - self.delta] if date >= FIRST_DATE)


@dataclass
class Trigger:
    dag_id: str
    # The run gets the trigger's own logical date ("own"), the present ("clock"), or "none".
    date: str
    names_run: bool
    resets: bool
    sends_conf: bool
    waits: bool
    keeps_worker: bool


@dataclass
class Pull:
    dag_id: str
    task_id: str
    delta: timedelta
    include_prior_dates: bool


@dataclass
class Task:
    task_id: str
    upstream: tuple[str, ...]
    chain: bool
    retries: int
    link: Sensor | Trigger | None = None
    asset: str | None = None
    pull: Pull | None = None
    all_done: bool = False
    # The task above it whose result it is mapped over.
    mapped_over: str | None = None
    # These say what its code may do, depending on the data that it reads.
    may_skip: bool = False
    branches: bool = False
    # Why it must not be repeated: "never_redo", "message" or "cursor".
    once_only: str | None = None


@dataclass
class Dag:
    dag_id: str
    max_active_runs: int
    # Whether it has runs with the dates of the schedule.
    dated: bool = True
    scheduled: bool = False
    condition: AssetCondition | None = None
    tasks: dict[str, Task] = field(default_factory=dict)
    catchup: bool = True
    last_date: datetime = START

    @property
    def has_chain(self):
        return any(task.chain for task in self.tasks.values())

    def windows(self):
        count = (self.last_date - FIRST_DATE) // HOUR + 1 if self.scheduled else 0
        return [FIRST_DATE + number * HOUR for number in range(count)]

    def spec(self, names):
        def name(task_id):
            return names.task(self.dag_id, task_id)

        tasks = tuple(
            TaskSpec(
                name(task.task_id),
                tuple(map(name, task.upstream)),
                trigger_rule="all_done" if task.all_done else "all_success",
                depends_on_past=task.chain,
                retries=task.retries,
                outlets=((task.asset, f"file://{task.asset}"),) if task.asset else (),
                length=Length("task", task=name(task.mapped_over)) if task.mapped_over else None,
            )
            for task in self.tasks.values()
        )
        dag_id = names.dag(self.dag_id)
        if not self.scheduled:
            return DagSpec(dag_id, tasks, assets=self.condition, max_active_runs=self.max_active_runs)
        return DagSpec(
            dag_id,
            tasks,
            Schedule("delta_windows", delta=Span(3600)),
            start_date=FIRST_DATE,
            end_date=self.last_date,
            catchup=self.catchup,
            max_active_runs=self.max_active_runs,
        )


def random_dags(dice):
    dags = {}
    for dag_id in "wxyz"[: dice.choice([2, 2, 3, 3, 4])]:
        dag = Dag(dag_id, dice.choice([1, 2, 16, 16]))
        start = dice.choice([_on_schedule, _by_trigger, _by_assets]) if dags else _on_schedule
        may_chain = start(dice, dag, list(dags.values()))
        for task_id in "abc"[: dice.choice([1, 2, 2, 3])]:
            upstream = tuple(above for above in dag.tasks if dice.random() < 0.7)
            chain = may_chain and dice.random() < 0.25
            dag.tasks[task_id] = Task(task_id, upstream, chain, dice.choice([0, 0, 1]))
        if dag.scheduled and dags:
            _add_sensor(dice, dag, list(dags.values()), timedelta(0))
        dags[dag_id] = dag
    # A sensor on an earlier date may look at any DAG, which is how links come to form a cycle.
    for dag in dags.values():
        if dag.dated and dice.random() < 0.35:
            _add_sensor(dice, dag, list(dags.values()), HOUR)
    return dags


def _on_schedule(dice, dag, earlier):
    """This and the next two say how a DAG's runs start, and return whether it may have chains."""
    dag.scheduled = True
    return True


def _by_trigger(dice, dag, earlier):
    free = [(other, task) for other in earlier for task in other.tasks.values() if not task.link]
    if not free:
        return _on_schedule(dice, dag, earlier)
    parent, task = dice.choice(free)
    date = dice.choice(["own", "own", "clock", "none"] if parent.dated else ["clock", "none"])
    switches = [dice.random() < chance for chance in (0.3, 0.4, 0.5, 0.5, 0.4)]
    task.link, dag.dated = Trigger(dag.dag_id, date, *switches), date == "own"
    # Runs that are triggered out of order would make new holes in a chain, even during a repair.
    return dag.dated and task.chain


def _by_assets(dice, dag, earlier):
    tasks = [(other.dag_id, task) for other in earlier for task in other.tasks.values()]
    assets = []
    for dag_id, task in dice.sample(tasks, min(len(tasks), dice.choice([1, 1, 2]))):
        task.asset = f"{dag_id}_{task.task_id}"
        assets.append(AssetCondition("asset", task.asset))
    dag.condition, dag.dated = AssetCondition(dice.choice(["all", "any"]), of=tuple(assets)), False
    return False


def _add_sensor(dice, dag, others, delta):
    if free := [task for task in dag.tasks.values() if not task.link]:
        other = dice.choice([other for other in others if other.dated])
        task_ids = tuple(dice.sample(list(other.tasks), min(len(other.tasks), dice.choice([0, 1, 1, 2]))))
        dice.choice(free[:2]).link = Sensor(other.dag_id, task_ids, delta, dice.random() < 0.4)
