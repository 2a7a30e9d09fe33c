"""Sends what a task logs to its try's log."""

import logging
import re
import traceback
from datetime import UTC, datetime
from types import FrameType
from typing import Any

from dagctl.core.text.masking import argument_secrets, logged_secrets
from dagctl.runtimes.common import streams
from dagctl.sdk import current
from dagctl.sdk.logs import logged_value

_LOGGING = ("logging.", "structlog.", f"{__name__}.")
_PLACEHOLDER = re.compile(r"%[sr]")
# These modules of Airflow pass on the output of a command or a container, with no words around it.
_RELAYS = re.compile(r"subprocess|virtualenv|bash|ssh|winrm|docker|kubernetes|spark|batch|lambda|log_fetcher")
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
    frames = (frame for frame, _ in traceback.walk_stack(None))
    caller = next((frame for frame in frames if not _module(frame).startswith(_LOGGING)), None)
    if caller is None or not _module(caller).startswith(("airflow.", "dagctl.")):
        return record.message
    template, values = str(record.msg), record.args or ()
    # What is not written out in the caller's code is itself a value, as in `log.info(self.sql)`.
    sentence = template if template in caller.f_code.co_consts else ""
    words = _PLACEHOLDER.sub("", template if values else sentence)
    is_output = not any(map(str.isalpha, words)) and _RELAYS.search(_module(caller))
    is_count = _COUNT.search(sentence) and all(isinstance(value, int | float) for value in values)
    if is_output or is_count or sentence == record.message:
        return record.message
    lead = sentence.partition("%")[0]
    return lead + logged_value(record.message.removeprefix(lead))


def _module(frame: FrameType) -> str:
    """The dot at the end lets a package's name be matched whole."""
    return f"{frame.f_globals.get('__name__')}."


def hide_secrets_in(arguments: object) -> None:
    if arguments and current.gateway:
        current.gateway.hide(logged_secrets(arguments))


def hide_arguments_of(task: Any, params: Any) -> None:
    """Is called once the task's fields are rendered."""
    fields = {name: getattr(task, name, None) for name in task.template_fields}
    current.require_gateway().hide(argument_secrets(fields) | argument_secrets(params))


def log_to_stderr() -> None:
    handler = _Handler()
    handler.setFormatter(_Formatter())
    logging.basicConfig(level=logging.INFO, handlers=[handler], force=True)
