"""Calls the cluster policies."""

from collections.abc import Callable
from copy import copy
from types import ModuleType
from typing import Any

from dagctl.runtimes.common import plugins
from dagctl.runtimes.interface import InvalidDag

_OF_THE_TASK = (
    *("dag_id", "task_id", "queue", "pool", "pool_slots", "priority_weight"),
    *("run_as_user", "executor", "executor_config"),
)
_MOST_PROBED_RETRIES = 20


def apply(dags: list[Any], module: ModuleType) -> list[Any]:
    """Returns the DAGs that no policy skips. Those that a test has declared are left alone."""
    if not plugins.policy_holders or not getattr(module, "__file__", None):
        return dags
    kept = list(filter(_is_kept, dags))
    for hook in _hooks("task_instance_mutation_hook"):
        for task in (task for dag in kept for task in dag.tasks):
            _require_no_effect(hook, task)
    return kept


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


class _Probe:
    """Stands for any cell of a task. It notes each change, and each question that only a run could answer."""

    def __init__(self, task: Any, try_number: int) -> None:
        own = {name: copy(getattr(task, name, None)) for name in _OF_THE_TASK}
        vars(self).update(own, task=task, try_number=try_number, max_tries=task.retries, asked=[])

    def __getattr__(self, name: str) -> Any:
        self.asked.append(name)
        raise AttributeError(name)


def _require_no_effect(hook: Callable[..., Any], task: Any) -> None:
    """No user code runs in the scheduler. But a package, such as cosmos, may bring a hook that is idle."""
    for try_number in range(min(task.retries or 0, _MOST_PROBED_RETRIES) + 2):
        probe, untouched = _Probe(task, try_number), vars(_Probe(task, try_number))
        try:
            hook(probe)
        except AttributeError:
            if not probe.asked:
                raise
        changed = [name for name, value in vars(probe).items() if untouched.get(name, probe) != value]
        if changed:
            code = getattr(hook, "__code__", None)
            place = f" ({code.co_filename}, line {code.co_firstlineno})" if code else ""
            effect = f"reads the {probe.asked[0]}" if probe.asked else f"sets the {changed[0]}"
            raise InvalidDag(
                f"the policy task_instance_mutation_hook{place} {effect} of {task.task_id}, and cannot be "
                "obeyed, since no user code runs in the scheduler. Move what it sets into task_policy."
            )


def _call(name: str, subject: object) -> list[Any]:
    return [hook(subject) for hook in _hooks(name)]


def _hooks(name: str) -> list[Callable[..., Any]]:
    holders = (one for one in plugins.policy_holders if name in getattr(one, "__all__", [name]))
    return [getattr(holder, name) for holder in holders if hasattr(holder, name)]
