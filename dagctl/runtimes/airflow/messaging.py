"""Tells the store when a task's own code is about to send a message through Airflow or a provider."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial, wraps
from importlib import import_module
from types import ModuleType
from typing import Any

from dagctl.sdk import current


def install() -> None:
    # Airflow masks each Connection that it hands out, also one from the environment or a secrets backend.
    context = vars(import_module("airflow.sdk.execution_time.context"))
    mask = context["_mask_connection_secrets"]
    runner = vars(import_module("airflow.sdk.execution_time.task_runner"))
    call_back = runner["_run_task_state_change_callbacks"]

    def found(connection: Any) -> None:
        mask(connection)
        if current.gateway:
            current.gateway.note_connection(connection.conn_type, connection.host)

    def call_back_aside(*args: Any, **kwargs: Any) -> None:
        with current.require_gateway().aside():
            call_back(*args, **kwargs)

    context["_mask_connection_secrets"], runner["_run_task_state_change_callbacks"] = found, call_back_aside


def _watch(class_name: str, names: str, module: ModuleType) -> None:
    owner = getattr(module, class_name, module)
    for name in names.split():
        if send := getattr(owner, name, None):
            setattr(owner, name, _noted(send))


def _noted(send: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(send)
    def noted(*args: Any, **kwargs: Any) -> Any:
        gateway = current.gateway
        with gateway.aside() if gateway and kwargs.get("dryrun") else nullcontext():
            if gateway:
                gateway.note_message()
            return send(*args, **kwargs)

    return noted


# These can send with no Connection, or with one whose type does not show it.
PATCHES: dict[str, Callable[[ModuleType], None]] = {
    "airflow.utils.email": partial(_watch, "", "send_email send_email_smtp send_mime_email"),
    "airflow.providers.sendgrid.utils.emailer": partial(_watch, "", "send_email"),
    "airflow.providers.amazon.aws.hooks.ses": partial(_watch, "SesHook", "send_email asend_email"),
    "airflow.providers.amazon.aws.hooks.sns": partial(
        _watch, "SnsHook", "publish_to_target apublish_to_target"
    ),
}
