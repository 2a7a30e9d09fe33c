"""Gathers the warnings that several DAG files share, so that each is printed once."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from dagctl.core.text.naming import count, some

# A warning may begin with what it is about: a line, a DAG, a task, an asset or a class.
_SUBJECT = re.compile(
    r"(?:(?P<line>line \d+)|(?P<module>[^:]+\.py, line \d+)|(?:DAG|Task|Asset) '.*?'|\w+): (?P<text>.*)",
    re.DOTALL,
)


class SharedWarning(NamedTuple):
    text: str
    paths: list[str]
    # Each file, with its line if the warning has one. A local module's line stands for all that import it.
    places: list[str]


def split_shared(warnings: Mapping[str, Iterable[str]]) -> tuple[dict[str, list[str]], list[SharedWarning]]:
    """Takes each file's warnings. Returns those of one file alone, by its path, and those of several."""
    groups: dict[str, list[tuple[str, str, str]]] = {}
    for path, texts in sorted(warnings.items()):
        for warning in texts:
            text, place = warning, path
            if found := _SUBJECT.fullmatch(warning):
                text = found["text"]
                place = f"{path}, {found['line']}" if found["line"] else found["module"] or path
            groups.setdefault(text, []).append((path, warning, place.replace(", line ", ":")))
    own: dict[str, list[str]] = {}
    shared = []
    for text, members in groups.items():
        paths = list(dict.fromkeys(path for path, _, _ in members))
        if len(paths) > 1:
            shared.append(SharedWarning(text, paths, list(dict.fromkeys(place for _, _, place in members))))
        else:
            own.setdefault(paths[0], []).extend(warning for _, warning, _ in members)
    return own, shared


def warning_messages(warnings: Mapping[str, Iterable[str]]) -> list[str]:
    """Returns one message for each warning, however many files have it."""
    own, shared = split_shared(warnings)
    messages = [f"{path}: {text}" for path, texts in own.items() for text in texts]
    return messages + [
        f"{count(len(one.paths), 'file')} ({some(one.places, 3)}): {one.text}" for one in shared
    ]
