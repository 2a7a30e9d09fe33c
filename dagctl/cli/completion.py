"""Shell completion of DAG and task ids, from the store as it is. It imports no DAG file."""

from contextlib import suppress

import typer

from dagctl.core.errors import DagctlError
from dagctl.core.model.records import Dag
from dagctl.project.opening import open_project
from dagctl.store.rows import read_dags


def dag_ids(context: typer.Context, incomplete: str) -> list[str]:
    return [dag.dag_id for dag in _known_dags(context) if dag.dag_id.startswith(incomplete)]


def task_ids(context: typer.Context, incomplete: str) -> list[str]:
    typed = {context.params.get("dag"), *context.args}
    dags = [dag for dag in _known_dags(context) if dag.dag_id in typed]
    return [task_id for dag in dags for task_id in dag.graph.tasks if task_id.startswith(incomplete)]


def _known_dags(context: typer.Context) -> list[Dag]:
    with suppress(DagctlError):
        project = open_project(home=context.params.get("home") or context.find_root().params.get("home"))
        if store := project.existing_store():
            with store.read():
                return read_dags(store)
    return []
