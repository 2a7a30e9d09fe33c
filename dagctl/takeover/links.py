"""Works out what imported work was built on in other DAGs, from its history and from today's files."""

from collections.abc import Mapping
from datetime import timedelta

from dagctl.core.model.records import Dag
from dagctl.core.model.structure import SensorTarget, TaskSpec
from dagctl.core.rules.assets import assets_named
from dagctl.store import imported_links
from dagctl.store.database import Store


def link_history(store: Store, dag: Dag, dags: Mapping[str, Dag]) -> list[str]:
    """Returns the ids of the DAG's sensors whose past successes could not be linked exactly."""
    if dag.spec.assets:
        imported_links.link_asset_runs(store, dag.dag_id, assets_named(dag.spec.assets))
    unknown = []
    for task in dag.spec.tasks:
        if task.triggers:
            waits = task.waits_for_triggered_run
            imported_links.link_triggered_runs(store, dag.dag_id, task.task_id, task.triggers, waits=waits)
        if task.senses in dags and not _link_sensor(store, dag, task, dags[task.senses]):
            unknown.append(task.task_id)
    return unknown


def _link_sensor(store: Store, dag: Dag, sensor: TaskSpec, source: Dag) -> bool:
    target = sensor.sensor_target or SensorTarget(seconds_before=None, any_task=True)
    task_ids = target.task_ids or [task.task_id for task in source.spec.tasks if target.group in task.groups]
    delta = None if target.seconds_before is None else timedelta(seconds=target.seconds_before)
    ids = dag.dag_id, sensor.task_id, source.dag_id
    if delta is None or target.any_task:
        return not imported_links.link_sensors_widely(store, *ids, task_ids, delta)
    imported_links.link_sensors(store, *ids, task_ids, delta)
    return True
