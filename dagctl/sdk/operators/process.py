"""Runs a child process for a task. It stays in the try's process group, and so ends with the try."""

from __future__ import annotations

import os
import signal
import subprocess
from collections.abc import Container, Mapping, Sequence
from contextlib import ExitStack
from tempfile import TemporaryDirectory
from typing import NamedTuple

from dagctl.sdk.exceptions import AirflowException, AirflowSkipException

ExitCodes = int | Container[int] | None


class Ended(NamedTuple):
    exit_code: int
    # The last line that it wrote.
    output: str

    def check(self, what: str, skip_on: ExitCodes = None) -> None:
        if self.exit_code in ([skip_on] if isinstance(skip_on, int) else skip_on or ()):
            raise AirflowSkipException(f"{what} ended with exit code {self.exit_code}")
        if self.exit_code < 0:
            raise AirflowException(f"{what} was killed: {signal.strsignal(-self.exit_code)}")
        if self.exit_code > 0:
            last_words = f": {self.output}" if self.output else ""
            raise AirflowException(f"{what} failed with exit code {self.exit_code}{last_words}")


def run_process(
    command: Sequence[str],
    env: Mapping[str, str] | None = None,
    cwd: str | None = None,
    encoding: str = "utf-8",
) -> Ended:
    """Runs a command and copies its output to the log. Without `cwd`, it starts in an empty folder."""
    if cwd is not None and not os.path.isdir(cwd):
        raise AirflowException(f"cwd must be a folder that exists, and {cwd} is not")
    with ExitStack() as stack:
        folder = cwd or stack.enter_context(TemporaryDirectory(prefix="dagctl-", ignore_cleanup_errors=True))
        child = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=env,
            cwd=folder,
        )
        assert child.stdout is not None
        line = ""
        try:
            for raw in stack.enter_context(child.stdout):
                line = raw.decode(encoding, errors="backslashreplace").rstrip()
                print(line, flush=True)
            return Ended(child.wait(), line)
        except BaseException:
            child.terminate()
            raise


def task_environment(given: Mapping[str, object] | None, inherit: bool) -> dict[str, str]:
    """Returns a child's environment, which always has the AIRFLOW_CTX_ variables."""
    kept = {name: value for name, value in os.environ.items() if inherit or name.startswith("AIRFLOW_CTX_")}
    return kept | {name: str(value) for name, value in (given or {}).items()}
