"""Logging from tasks, and keeping secrets out of it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from dagctl.core.text.log_marks import marked
from dagctl.core.text.masking import is_secret
from dagctl.sdk import current

if TYPE_CHECKING:
    import logging


class LoggingMixin:
    @property
    def log(self) -> logging.Logger:
        import logging

        logger: logging.Logger | None = vars(self).get("_log")
        return logger or logging.getLogger(type(self).__name__)

    @log.setter
    def log(self, logger: logging.Logger) -> None:
        self._log = logger


def logged_value(text: str) -> str:
    """Is for what may hold a conf, an XCom, a Variable or a rendered field, which the site leaves out."""
    return marked(text) if current.gateway and current.gateway.marks_values else text


def mask_secret(secret: object, name: str | None = None) -> None:
    """Hides a value in this try's log. A value with a name is hidden only if the name looks secret."""
    if isinstance(secret, Mapping):
        for key, value in secret.items():
            mask_secret(value, str(key))
    elif isinstance(secret, str | int | float):
        if current.gateway and is_secret("secret" if name is None else name, secret):
            current.gateway.hide([str(secret)])
    elif isinstance(secret, Iterable):
        for value in secret:
            mask_secret(value, name)
