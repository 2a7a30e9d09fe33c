"""Gives plain linked DAGs skips, branches, mapped tasks, all_done tasks, pulls and other schedules."""

from datetime import timedelta

from tests.simulation.linked.dags import HOUR, Pull, Sensor
from tests.simulation.world import START


def vary(dice, dags):
    """Each history has only some of the features, so that none is always hidden behind another."""
    last_date = START + dice.choice([0, 0, 1, 2]) * HOUR
    features = [_skip, _branch, _map, _all_done, _pull]
    features = [feature for feature in features if dice.random() < 0.5]
    for dag in dags.values():
        dag.last_date, dag.catchup = last_date, dice.random() < 0.7
        for task in dag.tasks.values():
            for feature in features:
                if dice.random() < 0.35:
                    feature(dice, dags, dag, task)


def add_once_only(dice, dags):
    """Returns the patterns for `never_redo`, which also cover the ids that a rename gives."""
    patterns = []
    for dag in dags.values():
        for task in dag.tasks.values():
            if dice.random() < 0.35:
                task.once_only = dice.choice(["never_redo", "message", "cursor"])
            if task.once_only == "never_redo":
                patterns.append(f"{dag.dag_id}*.{task.task_id}*")
    return tuple(patterns)


def _skip(dice, dags, dag, task):
    task.may_skip = True


def _branch(dice, dags, dag, task):
    task.branches = not task.mapped_over


def _map(dice, dags, dag, task):
    is_sensed = any(
        isinstance(one.link, Sensor) and one.link.dag_id == dag.dag_id and task.task_id in one.link.task_ids
        for other in dags.values()
        for one in other.tasks.values()
    )
    producers = [above for above in task.upstream if not dag.tasks[above].mapped_over]
    if producers and not (task.link or task.branches or is_sensed):
        task.mapped_over = dice.choice(producers)


def _all_done(dice, dags, dag, task):
    task.all_done = bool(task.upstream)


def _pull(dice, dags, dag, task):
    """No value comes to depend on itself: a pull looks at an earlier date, or at a DAG that came before."""
    if task.link or not dag.dated:
        return
    other = dice.choice([dag, *(other for other in dags.values() if other.dated)])
    source, prior = dice.choice(list(other.tasks)), dice.random() < 0.4
    may_be_same_date = (dag.scheduled and other.dag_id < dag.dag_id) or (
        prior and other is dag and source in (task.task_id, *task.upstream)
    )
    delta = timedelta(0) if may_be_same_date and dice.random() < 0.7 else HOUR
    task.pull = Pull(other.dag_id, source, delta, prior)
