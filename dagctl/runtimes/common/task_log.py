"""Sends what a task logs to its try's log."""

import logging
from datetime import UTC, datetime

from dagctl.core.text.masking import logged_secrets
from dagctl.runtimes.common import streams
from dagctl.sdk import current


class _Handler(logging.StreamHandler):  # type: ignore[type-arg]
    def emit(self, record: logging.LogRecord) -> None:
        hide_secrets_in(record.args)
        # The task may have redirected stderr since this handler was made.
        self.stream = streams.working_stderr()
        super().emit(record)


class _Formatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC)
        if current.gateway:
            time += current.gateway.clock.offset
        # Airflow names a logger by the whole path of its class, which would fill most of a line.
        name = record.name.rpartition(".")[2] if record.name.startswith("airflow.") else record.name
        return f"{time:%H:%M:%S}.{time.microsecond // 1000:03}Z {record.levelname} {name}: {record.message}"


def hide_secrets_in(arguments: object) -> None:
    if arguments and current.gateway:
        current.gateway.hide(logged_secrets(arguments))


def log_to_stderr() -> None:
    handler = _Handler()
    handler.setFormatter(_Formatter())
    logging.basicConfig(level=logging.INFO, handlers=[handler], force=True)
