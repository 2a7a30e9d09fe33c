"""Tells from the bare text whether a source that has loaded is worth parsing, which costs far more."""

import re
from functools import cache

from dagctl.runtimes.compat.locating import is_installed_library
from dagctl.runtimes.files import content_of, stamp

# These are Airflow's models whose every method opens its database.
TABLES = ("DagModel", "DagTag", "Pool", "SerializedDagModel", "SlaMiss", "TaskFail", "TaskReschedule", "XCom")
# Each call that `removed_calls` finds has one of these words.
_WORDS = ("session", "Session", "merge_conn", "engine", ".query(", "SubDag", "read_dags_from_db", *TABLES)
# This matches the first name of each import that does not start its line.
_INNER_IMPORT = re.compile(rb"[\n:;][ \t]*(?<!\n)(?:from|import)[ \t]+(\w*)")


def is_suspect(path: str) -> bool:
    has_words, imported = _skim(path, stamp(path))
    return has_words or not all(map(is_installed_library, imported))


@cache
def _skim(path: str, version: str) -> tuple[bool, set[str]]:
    """Returns whether the source may use what is removed, and the top names of its inner imports."""
    source = content_of(path)
    has_words = b"airflow" in source and any(word.encode() in source for word in _WORDS)
    return has_words, {name.decode() for name in _INNER_IMPORT.findall(source)}
