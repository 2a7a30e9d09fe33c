"""Random DAGs, and the changes that a deploy makes to them."""

from datetime import timedelta

from msgspec.structs import replace

from dagctl.core.model.structure import AssetCondition, DagSpec, Length, Schedule, Span, TaskSpec
from tests.simulation.rules import TRIGGER_RULES
from tests.simulation.world import START

HOUR = timedelta(hours=1)
# A task's `operator` tells the simulated worker how to behave.
PLAIN, BRANCH, SHORT_CIRCUIT, SENSOR = "plain", "branch", "short_circuit", "sensor"
HOURLY = [
    Schedule("cron_windows", ("@hourly",)),
    Schedule("cron_trigger", ("@hourly",)),
    Schedule("delta_windows", delta=Span(3600)),
    Schedule("delta_trigger", delta=Span(3600)),
]
TEARDOWN_RULE = "all_done_setup_success"
UNUSUAL_RULES = sorted(TRIGGER_RULES.keys() - {"all_success", TEARDOWN_RULE})


def random_dags(dice):
    """Returns one or two DAGs by id. The second may be scheduled on the assets of the first."""
    specs = {dag_id: random_dag(dice, dag_id) for dag_id in "xy"[: dice.choice([1, 1, 2])]}
    if "y" in specs and dice.random() < 0.4:
        specs["x"], specs["y"] = linked_by_assets(dice, specs["x"], specs["y"])
    return specs


def random_dag(dice, dag_id):
    tasks = []
    for name in "abcd"[: dice.randint(1, 4)]:
        tasks.append(random_task(dice, name, tasks))
    if len(tasks) > 1 and dice.random() < 0.3:
        tasks = with_setup(dice, tasks)
    if len(tasks) > 1 and dice.random() < 0.3:
        tasks = with_mapped_group(dice, tasks)
    return DagSpec(
        dag_id,
        tuple(tasks),
        # Most are intervals, since cron arithmetic is slow and is tested apart.
        dice.choices(HOURLY, [1, 1, 3, 3])[0],
        start_date=START - dice.randint(0, 2) * HOUR,
        catchup=dice.random() < 0.5,
        max_active_runs=dice.choice([1, 2, 3, 16]),
        max_active_tasks=dice.choice([1, 2, 16]),
        dagrun_timeout=dice.choice([None, None, None, None, 1500, 7200]),
        has_failure_callback=dice.random() < 0.15,
    )


def random_task(dice, name, earlier):
    past = dice.random() < 0.45
    length = random_length(dice, earlier) if dice.random() < 0.2 else None
    upstream = {task.task_id for task in earlier if dice.random() < 0.55} | inputs_of(length)
    return TaskSpec(
        name,
        upstream=tuple(sorted(upstream)),
        operator=dice.choices([PLAIN, SENSOR, BRANCH, SHORT_CIRCUIT], [12, 2, 0 if length else 2, 1])[0],
        trigger_rule=dice.choice(UNUSUAL_RULES) if dice.random() < 0.35 else "all_success",
        depends_on_past=past,
        wait_for_downstream=past and dice.random() < 0.25,
        wait_for_past_depends_before_skipping=past and dice.random() < 0.4,
        retries=dice.choice([0, 0, 1]),
        pool=dice.choice(["default_pool", "default_pool", "narrow"]),
        pool_slots=dice.choice([1, 1, 2]),
        priority_weight=dice.randint(1, 3),
        max_active_tis_per_dag=dice.choice([None, None, 1]),
        max_active_tis_per_dagrun=dice.choice([None, 1]),
        length=length,
        notifies=dice.random() < 0.4,
    )


def random_length(dice, earlier):
    literal = Length("literal", dice.choice([0, 1, 2, 2, 2]))
    if not earlier or dice.random() < 0.25:
        return literal
    result = Length("task", task=dice.choice(earlier).task_id)
    return Length(dice.choice(["min", "max"]), of=(result, literal)) if dice.random() < 0.2 else result


def inputs_of(length):
    if length is None:
        return set()
    return {length.task} if length.kind == "task" else set().union(*map(inputs_of, length.of))


def with_setup(dice, tasks):
    """Makes one task a setup, and usually a later one its teardown, with the work chained between them."""
    first = dice.randrange(len(tasks) - 1)
    last = dice.choice([len(tasks) - 1, dice.randrange(first + 1, len(tasks))])
    tasks = list(tasks)
    tasks[first] = replace(tasks[first], is_setup=True, trigger_rule="all_success")
    for index in range(first + 1, last + 1):
        tasks[index] = after(tasks[index], tasks[index - 1].task_id)
    for index, task in enumerate(tasks):
        if tasks[first].task_id in task.upstream:
            tasks[index] = with_default_rule(task)
    if dice.random() < 0.85:
        teardown = replace(tasks[last], is_teardown=True, trigger_rule=TEARDOWN_RULE, length=None)
        tasks[last] = after(teardown, tasks[first].task_id)
    return tasks


def with_mapped_group(dice, tasks):
    first = dice.randrange(len(tasks) - 1)
    last = dice.randrange(first + 1, len(tasks))
    length = random_length(dice, tasks[:first])
    members = [
        replace(task, length=length, mapped_group="group", groups=("group",))
        for task in tasks[first : last + 1]
    ]
    # Only the members that use the group's argument, and its first, come directly after its producer.
    members = [
        after(task, *inputs_of(length)) if index == 0 or dice.random() < 0.5 else task
        for index, task in enumerate(members)
    ]
    return [*tasks[:first], *members, *tasks[last + 1 :]]


def with_default_rule(task):
    """A task directly below a setup must keep the default rule, or its file does not load."""
    return replace(task, trigger_rule="all_success")


def after(task, *task_ids):
    return replace(task, upstream=tuple(sorted({*task.upstream, *task_ids})))


def linked_by_assets(dice, producer, consumer):
    updating = dice.sample(producer.tasks, min(2, len(producer.tasks)))
    tasks = tuple(
        replace(task, outlets=((task.task_id, f"file://{task.task_id}"),)) if task in updating else task
        for task in producer.tasks
    )
    assets = tuple(AssetCondition("asset", task.task_id) for task in updating)
    condition = AssetCondition(dice.choice(["all", "any"]), of=assets)
    return replace(producer, tasks=tasks), replace(
        consumer, schedule=Schedule(), catchup=False, assets=condition
    )


def with_task(spec, task):
    return replace(spec, tasks=(*spec.tasks, task))


def removable_tasks(spec):
    """Returns the tasks without which the DAG still loads."""
    needed = set().union(*(inputs_of(task.length) for task in spec.tasks))
    return [task for task in spec.tasks if task.task_id not in needed and len(spec.tasks) > 1]


def without_task(spec, task_id):
    tasks = tuple(
        replace(task, upstream=tuple(above for above in task.upstream if above != task_id))
        for task in spec.tasks
        if task.task_id != task_id
    )
    return replace(spec, tasks=tasks)
