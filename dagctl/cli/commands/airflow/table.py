"""The table of Airflow's commands, and how their arguments are read and their rows are printed."""

import json
import re
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from dagctl.cli import output
from dagctl.cli.session import Session
from dagctl.core.errors import DagctlError, Refused
from dagctl.core.schedules.fire_times import zone_named
from dagctl.project.times import parse_time

Handler = Callable[[Session, Namespace], int | None]
_EQUIVALENTS = {
    "dags show": "dagctl graph",
    "dags show-dependencies": "dagctl graph --across-dags",
    "dags details": "dagctl dags --json",
    "dags report": "dagctl check",
    "dags delete": "dagctl retire",
    "dags clear": "dagctl clear",
    "tasks run": "dagctl clear --tick",
    "db check": "dagctl db check",
    "config list": "dagctl check",
    "scheduler": "dagctl tick --forever",
    "webserver": "dagctl report",
    "api-server": "dagctl report",
    "celery worker": "dagctl worker",
    "--subdir": "dagctl --dags PATH airflow",
    "-S": "dagctl --dags PATH airflow",
    "--tree": "dagctl graph",
    "--task-params": "dagctl test --conf",
}


class Unsupported(DagctlError):
    """A command or a flag that cannot be honoured. Nothing has changed."""


class Entry(NamedTuple):
    name: str
    usage: str
    run: Handler
    changes: bool


TABLE: dict[str, Entry] = {}


def command(names: str, usage: str = "", *, changes: bool = False) -> Callable[[Handler], Handler]:
    """In `usage`, `name?` is optional, `--flag=` takes a value, and `/` joins the spellings of a flag."""

    def add(run: Handler) -> Handler:
        TABLE.update({name: Entry(name, usage, run, changes) for name in names.split(", ")})
        return run

    return add


def entry_for(words: Sequence[str]) -> Entry | None:
    return TABLE.get(" ".join(words[:2])) or TABLE.get(" ".join(words[:1]))


def parse(words: Sequence[str]) -> tuple[Entry, Namespace]:
    entry = entry_for(words)
    if entry is None:
        name = " ".join(words[:1] if words[:1] and words[0] in _EQUIVALENTS else words[:2])
        near = [one for one in TABLE if one.split()[0] in words[:1]] or TABLE
        raise Unsupported(f"{_lacks(f'`airflow {name}`', name)} These are taken: {', '.join(near)}.")
    parser = ArgumentParser(f"airflow {entry.name}", allow_abbrev=False)
    for word in f"{entry.usage} --verbose/-v".split():
        if word == "-o":
            parser.add_argument("--output", "-o", choices=["table", "json", "yaml", "plain"], default="table")
        elif word.startswith("-"):
            action = "store" if word.endswith("=") else "store_true"
            parser.add_argument(*word.rstrip("=").split("/"), action=action)
        else:
            parser.add_argument(word.rstrip("?"), nargs="?" if word.endswith("?") else None)
    # The intermixed parser loses a `--` that comes first.
    read = parser.parse_known_args if "--" in words else parser.parse_known_intermixed_args
    given, extra = read(words[len(entry.name.split()) :])
    if extra:
        # Only a flag's name is repeated, since a value may be a secret.
        flag = next((found[0] for word in extra if (found := re.match(r"--[\w-]+|-\w", word))), None)
        what = f"{flag or 'An extra argument'} of `airflow {entry.name}`"
        raise Unsupported(f"{_lacks(what, flag or '')}\n{parser.format_usage().strip()}")
    given.group, _, given.verb = entry.name.partition(" ")
    return entry, given


def _lacks(what: str, key: str) -> str:
    instead = f"Use `{_EQUIVALENTS[key]}`." if key in _EQUIVALENTS else "dagctl has no equivalent."
    return f"{what} is not supported, so nothing was done. {instead}"


def moment(session: Session, text: str | None) -> str | None:
    """Airflow reads a time with no zone in its default zone, not the DAG's, and a bare date as midnight."""
    session.project.existing_store()
    name = session.project.settings.airflow.get("[core] default_timezone", "utc")
    zone = UTC if name == "utc" else zone_named(name)
    return None if text is None else parse_time(text, zone).isoformat()


def number(text: str | None, least: int = 1) -> int | None:
    if text is not None and not (re.fullmatch(r"-?\d{1,9}", text) and int(text) >= least):
        raise Unsupported(f"{text!r} is not a whole number from {least}.")
    return None if text is None else int(text)


def matching(pattern: str, names: Iterable[str]) -> list[str]:
    try:
        return list(filter(re.compile(pattern).search, names))
    except re.error as error:
        raise Refused(f"{pattern!r} is not a regular expression: {error}.") from None


def confirm(given: Namespace) -> None:
    """Airflow asks in a script too, where dagctl's own commands do not."""
    if not given.yes:
        output.note("Go ahead? [y/N]")
        if (sys.stdin.readline() if sys.stdin else "").strip().lower() not in ("y", "yes"):
            raise Refused("Nothing was changed. Add --yes to go ahead without being asked.")


def iso(time: datetime | None) -> str:
    return time.isoformat() if time else ""


def print_rows(given: Namespace, rows: Iterable[dict[str, Any]]) -> None:
    """As in Airflow, every number, boolean and time is printed as text."""
    texts = list(map(_as_text, rows))
    if given.output == "json":
        output.raw(f"{json.dumps(texts)}\n")
    elif given.output == "yaml":
        import yaml

        output.raw(yaml.safe_dump(texts))
    elif texts:
        output.say(output.table(([str(one) for one in row.values()] for row in texts), list(texts[0])))
    else:
        output.note("There are none.")


def _as_text(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_text(one) for key, one in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_as_text, value))
    return None if value is None else str(value)
