"""Pins an unexpected error on the DAG or the request that caused it, so that the loop can go on."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dagctl.core.model.records import Dag
from dagctl.executors.interface import Call
from dagctl.store.database import is_store_trouble


class Contained(Exception):
    """The transaction is rolled back, and the loop is run again without the culprit."""

    def __init__(self, culprit: Dag | Call, error: Exception) -> None:
        place = traceback.extract_tb(error.__traceback__)[-1]
        super().__init__(f"{type(error).__name__}: {error} (in {Path(place.filename).name}, {place.name})")
        self.culprit = culprit


def contain(culprit: Dag | Call | None, error: Exception) -> Exception:
    """Returns what to raise in the error's place."""
    if culprit is None or isinstance(error, Contained) or is_store_trouble(error):
        return error
    return Contained(culprit, error)


@contextmanager
def blamed_on(culprit: Dag | Call | None) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise contain(culprit, error) from error.__cause__
