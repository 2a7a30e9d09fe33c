"""The environment that DAG files and tasks get."""

import io
import os
import re
import sys
import sysconfig
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from dagctl.core.errors import Refused

_BIN = os.path.join(os.path.dirname(os.path.abspath(__file__)), "bin")


def task_environment(given: Mapping[str, str], airflow_command: str = "") -> dict[str, str]:
    """Puts dagctl's `airflow` first, and then the programs that were installed with dagctl.

    That `airflow` runs `airflow_command`, and fails if there is none.
    """
    folders, own = given.get("PATH", os.defpath).split(os.pathsep), sysconfig.get_path("scripts")
    # The system's own folder must not be put ahead of one that the user has chosen.
    if sys.prefix != sys.base_prefix or own not in folders:
        folders = [own, *(folder for folder in folders if folder != own)]
    return {**given, "PATH": os.pathsep.join([_BIN, *folders]), "DAGCTL_AIRFLOW_COMMAND": airflow_command}


@cache
def load_env_file(path: Path) -> None:
    """A variable that is already set keeps its value, except PATH, which always is."""
    from dotenv.parser import parse_stream
    from dotenv.variables import parse_variables

    try:
        # Tasks get the bytes of the file, as from a shell, whatever the locale.
        text = os.fsdecode(path.read_text("utf-8-sig").encode())
    except (OSError, UnicodeDecodeError) as error:
        why = getattr(error, "strerror", "it is not UTF-8")
        raise Refused(
            f"The env_file {path} cannot be read: {why}. Mend it, or take the setting out."
        ) from None
    lines, kept = list(parse_stream(io.StringIO(text))), os.environ.keys() - {"PATH"}
    for line in lines:
        if line.error or (line.key and (line.value is None or "\0" in line.original.string)):
            blank = line.original.string.count("\n") - line.original.string.lstrip().count("\n")
            raise Refused(
                f"{path}, line {line.original.line + blank}: write it as NAME=value, with any quote closed."
            )
    for name, value, original, _ in lines:
        if name and value is not None and name not in kept:
            # Unlike a shell, the library would expand what is in single quotes, and would not expand $NAME.
            if not original.string.partition("=")[2].lstrip().startswith("'"):
                value = "".join(part.resolve(os.environ) for part in parse_variables(_with_braces(value)))
            os.environ[name] = value


def _with_braces(value: str) -> str:
    """A $ before anything but the name of a variable stays, as it may be part of a password."""
    return re.sub(r"\$(\w+)", lambda found: f"${{{found[1]}}}" if found[1] in os.environ else found[0], value)
