"""Calls the cluster policies."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

from dagctl.runtimes.common import plugins
from dagctl.runtimes.interface import InvalidDag


def apply(dags: list[Any], module: ModuleType) -> list[Any]:
    """Returns the DAGs that no policy skips. Those that a test has declared are left alone."""
    if not plugins.policy_holders or not getattr(module, "__file__", None):
        return dags
    for hook in _hooks("task_instance_mutation_hook") if dags else ():
        code = getattr(hook, "__code__", None)
        place = f" ({code.co_filename}, line {code.co_firstlineno})" if code else ""
        raise InvalidDag(
            f"the policy task_instance_mutation_hook{place} cannot be obeyed, since no user code runs in the "
            "scheduler. Move what it sets into task_policy, and remove it."
        )
    return list(filter(_is_kept, dags))


def mutate_pod(pod: object) -> None:
    _call("pod_mutation_hook", pod)


def context_variables(context: object) -> dict[str, str]:
    return next(filter(None, _call("get_airflow_context_vars", context)), {})


def _is_kept(dag: Any) -> bool:
    if dag.compat == "airflow2":
        # Airflow 2's policies append to these. This goes round Airflow 3's conversion to a set.
        vars(dag)["tags"] = sorted(dag.tags)
    try:
        _call("dag_policy", dag)
        for task in dag.tasks:
            _call("task_policy", task)
            if callable(task.on_execute_callback):
                task.on_execute_callback = [task.on_execute_callback]
    except Exception as error:
        # Each runtime has its own class of this name.
        if any(base.__name__ == "AirflowClusterPolicySkipDag" for base in type(error).__mro__):
            return False
        raise
    return True


def _call(name: str, subject: object) -> list[Any]:
    return [hook(subject) for hook in _hooks(name)]


def _hooks(name: str) -> list[Callable[..., Any]]:
    holders = (one for one in plugins.policy_holders if name in getattr(one, "__all__", [name]))
    return [getattr(holder, name) for holder in holders if hasattr(holder, name)]
