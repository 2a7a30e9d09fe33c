"""A sensor that runs a shell command."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from dagctl.protocol.messages import Watch
from dagctl.sdk.exceptions import AirflowFailException
from dagctl.sdk.operators.bash import run_bash
from dagctl.sdk.running.context import Context
from dagctl.sdk.sensors.base import DeferrableSensor


class BashSensor(DeferrableSensor):
    """Waits until the command exits with 0. Given `retry_exit_code`, any other code fails the task."""

    template_fields: Sequence[str] = ("bash_command", "env")

    def __init__(
        self,
        *,
        bash_command: str,
        env: Mapping[str, Any] | None = None,
        output_encoding: str = "utf-8",
        retry_exit_code: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.bash_command = bash_command
        self.env = env
        self.output_encoding = output_encoding
        self.retry_exit_code = retry_exit_code

    def poke(self, context: Context) -> bool:
        code = run_bash(self.bash_command, self.env, False, None, self.output_encoding).exit_code
        if self.retry_exit_code is not None and code not in (0, self.retry_exit_code):
            raise AirflowFailException(f"The command failed with exit code {code}")
        return code == 0

    def waits_for(self, context: Context) -> Watch:
        return Watch(f"`{self.bash_command.strip()}` to succeed")
