"""The old arguments of the Docker and Kubernetes providers."""

from importlib import import_module
from typing import Any

from dagctl.runtimes.airflow.legacy.arguments import accept, accepting
from dagctl.sdk.authoring.old_arguments import Arguments, Refused, Renamed, Rewritten

# The keys of the old `resources` dict, and the part and resource that each stands for.
_RESOURCES = {
    f"{part}_{resource.replace('-', '_')}": (f"{part}s", resource)
    for part in ("request", "limit")
    for resource in ("cpu", "memory", "ephemeral-storage")
} | {"limit_gpu": ("limits", "nvidia.com/gpu")}


def _auto_remove(value: object) -> object:
    if isinstance(value, bool):
        return "success" if value else "never"
    return value


def _finish_action(delete: object, others: Arguments) -> Arguments:
    return {"on_finish_action": "delete_pod" if delete else "keep_pod"}


def _resources(value: Any, others: Arguments) -> Arguments:
    """Tells a pod's resources from those that every operator takes under the same name."""
    requirements = import_module("kubernetes.client").V1ResourceRequirements
    if isinstance(value, dict) and value and value.keys() <= {"requests", "limits"}:
        value = requirements(**{part: _as_text(amounts) for part, amounts in value.items()})
    elif isinstance(value, dict) and value and value.keys() <= _RESOURCES.keys():
        parts: dict[str, Arguments] = {}
        for key, amount in value.items():
            part, resource = _RESOURCES[key]
            parts.setdefault(part, {})[resource] = str(amount)
        value = requirements(**parts)
    if not isinstance(value, requirements):
        return {"resources": value}
    # Without the None, BaseOperator would take the same value from default_args.
    return {"container_resources": others.get("container_resources") or value, "resources": None}


def _as_text(amounts: Arguments) -> dict[str, str]:
    return {resource: str(amount) for resource, amount in amounts.items()}


def _pod_operator(module: Any) -> None:
    # Today's operator takes is_delete_operator_pod and ignores it, so it would delete a pod meant to be kept.
    rules = {"is_delete_operator_pod": Rewritten(_finish_action), "resources": Rewritten(_resources)}
    accept(module.KubernetesPodOperator, rules)
    module.KubernetesPodOperator.get_hook = lambda operator: operator.hook


_IN_THE_FILE = "Set apiVersion in the application file."
PATCHES = {
    "cncf.kubernetes.operators.pod": _pod_operator,
    "cncf.kubernetes.operators.spark_kubernetes": accepting(
        SparkKubernetesOperator={
            "api_group": Refused(_IN_THE_FILE, (None, "sparkoperator.k8s.io")),
            "api_version": Refused(_IN_THE_FILE, (None, "v1beta2")),
        }
    ),
    "cncf.kubernetes.utils.pod_manager": accepting(
        PodManager={
            "cluster_context": Refused("Pass kube_client."),
            "in_cluster": Refused("Pass kube_client."),
            "progress_callback": Refused("Pass callbacks."),
        }
    ),
    "docker.operators.docker": accepting(
        DockerOperator={
            "auto_remove": Renamed("auto_remove", _auto_remove),
            "skip_exit_code": Renamed("skip_on_exit_code"),
        }
    ),
}
