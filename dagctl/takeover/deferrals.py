"""Reads the triggers of Airflow's deferred cells, so that those cells can go on waiting."""

import json
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

import msgspec
from cryptography.fernet import InvalidToken

from dagctl.core.errors import Refused
from dagctl.takeover.database import AirflowDatabase, utc
from dagctl.takeover.secrets import fernet


class Deferred(NamedTuple):
    trigger: str
    deadline: datetime | None
    # The state with which Airflow's runtime resumes the try, as JSON.
    resume: str


# By the DAG, the run, the task and the map index.
Deferrals = dict[tuple[str, str, str, int], Deferred]


def readable_deferrals(database: AirflowDatabase, keys: str) -> Deferrals:
    triggers = {key: rest for key, *rest in database.select("trigger", "id classpath kwargs")}
    columns = "dag_id run_id task_id map_index trigger_id trigger_timeout next_method next_kwargs"
    found: Deferrals = {}
    for dag_id, run_id, task_id, index, trigger, timeout, method, later in database.select(
        "task_instance", columns, state="deferred"
    ):
        with suppress(KeyError, ValueError, InvalidToken, Refused):
            path, arguments = triggers[trigger]
            deferral = {
                "trigger": path,
                "trigger_arguments": _arguments(arguments, keys),
                "method": method or "execute",
                "arguments": _arguments(later, keys),
                "deadline": utc(timeout),
            }
            resume = msgspec.json.encode({"deferral": deferral}).decode()
            found[dag_id, run_id, task_id, -1 if index is None else index] = Deferred(
                path, utc(timeout), resume
            )
    return found


def _arguments(stored: Any, keys: str) -> dict[str, Any]:
    """They are JSON, which may be encrypted."""
    if isinstance(stored, str) and stored.startswith("gAAAA"):
        stored = fernet(keys, "A trigger").decrypt(stored.encode()).decode()
    return msgspec.convert((json.loads(stored) if isinstance(stored, str) else stored) or {}, dict[str, Any])
