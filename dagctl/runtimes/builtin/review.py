"""Checks a file's DAGs after its import, to add the edges that they imply and to give warnings."""

from dis import get_instructions
from itertools import pairwise
from types import FunctionType

from dagctl.core.errors import suggestion
from dagctl.runtimes.common import plugins
from dagctl.runtimes.common.describe import operator_class
from dagctl.runtimes.common.other_dags import arguments_of
from dagctl.sdk import current
from dagctl.sdk.authoring.arguments import HARMLESS_FOR_TASKS, UNSUPPORTED_FOR_TASKS, argument_names
from dagctl.sdk.authoring.dag import DAG
from dagctl.sdk.authoring.operator import BaseOperator
from dagctl.sdk.authoring.origin import PACKAGE_FOLDER
from dagctl.sdk.authoring.placeholders import atoms
from dagctl.sdk.authoring.xcom_arg import quoted_task_ids
from dagctl.sdk.missing import NotProvided

_ALWAYS_TAKEN = {*argument_names(BaseOperator), *HARMLESS_FOR_TASKS, *UNSUPPORTED_FOR_TASKS}


def complete_edges(dag: DAG) -> None:
    """Adds edges for outputs that were assigned to a field after its task was made, or quoted in one."""
    for task in dag.tasks:
        task.follow_producers()
        if not current.file.quotes_outputs:
            continue
        texts = (atom for atom in atoms(task.templated_values()) if isinstance(atom, str))
        quoted = {task_id for text in texts for task_id in quoted_task_ids(text, dag.dag_id)}
        # An edge that adds no order is left out, since it would change what a trigger rule counts.
        if quoted := quoted - task.upstream_task_ids - {task.task_id}:
            ordered = task.get_flat_relative_ids(upstream=True) | task.get_flat_relative_ids()
            task.set_upstream([dag.task_dict[each] for each in quoted - ordered if each in dag.task_dict])


def warn_of_unused_defaults(dag: DAG) -> None:
    groups = dag.task_group_dict.values()
    unused = {*dag.default_args, *(name for group in groups for name in group.default_args)} - _ALWAYS_TAKEN
    if not unused:
        return
    for cls in {operator_class(task) for task in dag.tasks}:
        unused -= argument_names(cls)
    for name in sorted(unused, key=str):
        meant_for_dag = name in argument_names(DAG)
        hint = " Pass it to the DAG itself." if meant_for_dag else suggestion(str(name), _ALWAYS_TAKEN)
        current.warn(
            f"DAG {dag.dag_id!r}: no task takes {name!r} from default_args, so it has no effect.{hint}"
        )


def refuse_deferring(dags: list[DAG]) -> None:
    """Only Airflow's SDK can run a trigger."""
    tasks = (task for dag in dags for task in dag.tasks if getattr(task, "deferrable", True))
    for base in {base for cls in set(map(operator_class, tasks)) for base in cls.__mro__}:
        for code in (each.__code__ for each in vars(base).values() if isinstance(each, FunctionType)):
            steps = pairwise(get_instructions(code)) if "defer" in code.co_names else ()
            if any(step.argval == "defer" and "self" in str(before.argval) for before, step in steps):
                raise NotProvided(f"self.defer, which {code.co_qualname} calls,")


def task_definitions(dags: list[DAG]) -> set[tuple[str, str]]:
    """Returns the file and the top-level name of each function and class that the tasks and plugins run."""
    tasks = [task for dag in dags for task in dag.tasks]
    bases = {base for cls in set(map(operator_class, tasks)) for base in cls.__mro__}
    functions = [each for base in bases for each in vars(base).values()]
    for plugin in plugins.loaded:
        holders = [*plugin.listeners, *map(type, plugin.listeners)]
        functions += [
            *plugin.macros,
            *(each for one in holders for each in getattr(one, "__dict__", {}).values()),
        ]
    functions += [arguments_of(task).get("python_callable") for task in tasks]
    codes = (each.__code__ for each in functions if isinstance(each, FunctionType))
    return {
        (code.co_filename, code.co_qualname.partition(".")[0])
        for code in codes
        if not code.co_filename.startswith(PACKAGE_FOLDER)
    }
