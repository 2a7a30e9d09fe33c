"""The `ti` that a task and its callbacks see on the Airflow runtime."""

import os
import signal
from contextlib import suppress
from functools import partial
from types import FrameType
from typing import Any

from airflow.sdk import exceptions
from airflow.sdk.execution_time import task_runner

from dagctl.protocol.messages import RETURN_KEY, PullXComs
from dagctl.runtimes.airflow.supervisor import Supervisor
from dagctl.runtimes.airflow.xcom import read_xcom
from dagctl.runtimes.common.task_log import hide_arguments_of
from dagctl.sdk import current
from dagctl.sdk.running.attributes import missing_attribute
from dagctl.sdk.running.cell_attributes import CellAttributes
from dagctl.sdk.running.xcom import is_for_airflow_2, pull_as_airflow_2


class TaskInstance(CellAttributes, task_runner.RuntimeTaskInstance):  # type: ignore[misc]
    def model_post_init(self, context: Any) -> None:
        super().model_post_init(context)
        self.queue, self.is_mapped = self.task.queue, self.map_index >= 0

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            return super().__getattr__(name)
        raise missing_attribute("ti", name)

    @property
    def log_filepath(self) -> str:
        return os.path.join(
            current.require_gateway().settings.home, task_runner.SUPERVISOR_COMMS.assignment.log
        )

    def xcom_pull(
        self,
        task_ids: Any = None,
        dag_id: str | None = None,
        key: str | None = RETURN_KEY,
        include_prior_dates: bool = False,
        **options: Any,
    ) -> Any:
        if isinstance(options.get("map_indexes"), str):
            raise TypeError("map_indexes must be a number or a list of numbers, not text")
        key = key or RETURN_KEY
        if not is_for_airflow_2(self.task.dag):
            return super().xcom_pull(task_ids, dag_id, key, include_prior_dates, **options)
        supervisor: Supervisor = task_runner.SUPERVISOR_COMMS
        where = dag_id or self.dag_id, options.get("run_id") or self.run_id
        return pull_as_airflow_2(
            PullXComs(*where, self.task_id, key, None, include_prior_dates),
            task_ids,
            options.get("map_indexes"),
            options.get("default"),
            lambda request: supervisor.xcoms(request, request.map_index),
            partial(read_xcom, key=key),
        )

    def render_templates(self, context: Any = None, jinja_env: Any = None) -> Any:
        # The runner has just set a SIGTERM handler that lets the task go on, and this is the first chance to
        # replace it.
        end_on_sigterm(self)
        # Asking for the context again would undo what dagctl has put into it.
        context = context or self.get_template_context()
        task = super().render_templates(context, jinja_env)
        hide_arguments_of(self.task, context["params"])
        return task


def end_on_sigterm(ti: Any) -> None:
    pid = os.getpid()

    def stop(number: int, frame: FrameType | None) -> None:
        if os.getpid() != pid:
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        signal.signal(number, lambda *_: None)
        with suppress(Exception):
            ti.task.on_kill()
        raise exceptions.AirflowTaskTerminated("The try was told to stop")

    signal.signal(signal.SIGTERM, stop)
