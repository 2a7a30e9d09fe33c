"""Sends what a task logs to its try's log."""

import logging
import re
import traceback
from datetime import UTC, datetime

from dagctl.core.text.masking import logged_secrets
from dagctl.runtimes.common import streams
from dagctl.sdk import current
from dagctl.sdk.logs import logged_value

_LOGGING = {"logging", "structlog", __name__}
_PLACEHOLDER = re.compile(r"%[sr]")
_COUNT = re.compile(r"code|status|rows|seconds|attempt", re.IGNORECASE)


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
        return f"{time:%H:%M:%S}.{time.microsecond // 1000:03}Z {record.levelname} {name}: {_message(record)}"


def _message(record: logging.LogRecord) -> str:
    """Marks what Airflow or dagctl has filled into a sentence of its own."""
    template, values = str(record.msg), record.args
    # With no words around it, a value is the output of a command or a container, which Airflow passes on.
    if not values or not any(map(str.isalpha, _PLACEHOLDER.sub("", template))):
        return record.message
    if _COUNT.search(template) and all(isinstance(value, int | float) for value in values):
        return record.message
    modules = (str(frame.f_globals.get("__name__")) for frame, _ in traceback.walk_stack(None))
    caller = next((name for name in modules if not {name, name.partition(".")[0]} & _LOGGING), "")
    if not caller.startswith(("airflow.", "dagctl.")):
        return record.message
    lead = template.partition("%")[0]
    return lead + logged_value(record.message.removeprefix(lead))


def hide_secrets_in(arguments: object) -> None:
    if arguments and current.gateway:
        current.gateway.hide(logged_secrets(arguments))


def log_to_stderr() -> None:
    handler = _Handler()
    handler.setFormatter(_Formatter())
    logging.basicConfig(level=logging.INFO, handlers=[handler], force=True)
