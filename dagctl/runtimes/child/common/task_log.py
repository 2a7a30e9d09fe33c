"""Sends what a task logs to its try's log."""

import logging
import sys


class _Handler(logging.StreamHandler):  # type: ignore[type-arg]
    def emit(self, record: logging.LogRecord) -> None:
        # The task may have redirected stderr since this handler was made.
        self.stream = sys.stderr
        super().emit(record)


def log_to_stderr() -> None:
    logging.basicConfig(
        level=logging.INFO, format="%(levelname)s %(name)s: %(message)s", handlers=[_Handler()], force=True
    )
