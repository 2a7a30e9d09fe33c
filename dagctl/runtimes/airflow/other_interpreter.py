"""Serves Variables and Connections to a virtualenv or external Python that has Airflow of its own.

Such a script expects a supervisor on a socket: msgpack frames, each behind a 4-byte length.
"""

import os
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

import msgspec
from airflow.sdk.execution_time import comms

from dagctl.runtimes.airflow.supervisor import Supervisor
from dagctl.runtimes.files import folder_of
from dagctl.sdk import current


def with_a_supervisor(execute: Callable[..., None]) -> Callable[..., None]:
    def supervised(cmd: list[str], cwd: str | None = None, env: dict[str, str] | None = None) -> None:
        ours, theirs = socket.socketpair()
        theirs.set_inheritable(True)
        threading.Thread(target=_serve, args=(ours,), daemon=True).start()
        with theirs:
            given = dict(os.environ if env is None else env)
            paths = given.get("PYTHONPATH"), folder_of(current.require_gateway().settings.dags)
            given["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
            execute(cmd, cwd, {**_own_paths(), **given, "__AIRFLOW_SUPERVISOR_FD": str(theirs.fileno())})

    return supervised


def _own_paths() -> dict[str, str]:
    """Returns the settings that keep the other Airflow from reading or writing in AIRFLOW_HOME."""
    folder = os.path.join(current.require_gateway().settings.home, "airflow")
    names = {
        "AIRFLOW_CONFIG": "airflow.cfg",
        "AIRFLOW__CORE__PLUGINS_FOLDER": "plugins",
        "AIRFLOW__LOGGING__BASE_LOG_FOLDER": "logs",
        "AIRFLOW__LOGGING__DAG_PROCESSOR_CHILD_PROCESS_LOG_DIRECTORY": "logs",
    }
    return {variable: os.path.join(folder, name) for variable, name in names.items()}


def _serve(end: socket.socket) -> None:
    supervisor = Supervisor(current.require_gateway())
    with end, end.makefile("rb") as incoming, suppress(OSError):
        while size := int.from_bytes(incoming.read(4)):
            number, request, *_ = msgspec.msgpack.decode(incoming.read(size))
            if request["type"] == "ResendLoggingFD":
                frame = comms._ResponseFrame(number, {"type": "SentFDs", "fds": [2]})
                socket.send_fds(end, [frame.as_bytes()], [2])
            else:
                end.sendall(_response(number, request, supervisor).as_bytes())


def _response(number: int, request: dict[str, Any], supervisor: Supervisor) -> Any:
    try:
        answer = supervisor.serve(request["type"], SimpleNamespace(**request))
    except Exception as error:
        return comms._ResponseFrame(
            number, error=comms.ErrorResponse(detail={"message": str(error)}).model_dump()
        )
    return comms._ResponseFrame(number, answer and answer.model_dump(by_alias=True))
