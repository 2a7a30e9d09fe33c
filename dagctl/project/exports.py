"""Reads and writes the files in which Airflow exports pools, Variables and Connections."""

import json
import os
import re
import sys
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import yaml

from dagctl.core.errors import Refused

_ASSIGNMENT = re.compile(r"(?:export +)?([^\s=]+) *= *(.*)")
_COMMENT_AFTER_URI = re.compile(r"^(['\"]?[\w+.-]+://\S*)\s+#.*")


class _Loader(yaml.SafeLoader):
    def number_or_text(self, node: yaml.ScalarNode) -> object:
        """YAML would make other numbers of a password 012345, a version 1.10 and a time 12:30."""
        value = yaml.SafeLoader.yaml_constructors[node.tag](self, node)
        return value if repr(value) == node.value else node.value


for _tag in ("int", "float", "timestamp"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.number_or_text)


def read_export(file: str) -> dict[str, Any]:
    """The end of its name says whether it is YAML or has NAME=value lines. Any other file is JSON."""
    name = "Standard input" if file == "-" else file
    try:
        content = sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()
        if _is_env(file):
            return _assignments(name, content.decode("utf-8-sig"))
        # Given bytes, both also read a BOM and UTF-16.
        export = yaml.load(content, _Loader) if _is_yaml(file) else json.loads(content)
        json.dumps(export, ensure_ascii=False).encode()
    except OSError as error:
        raise Refused(f"{name} cannot be read: {error.strerror}.") from None
    except yaml.YAMLError as error:
        # Its message would quote the line, which may hold a password.
        line = f", at line {mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
        raise Refused(f"{name} is not YAML{line}. Mend it, or export it again.") from None
    except TypeError:
        raise Refused(f"{name} has a value that JSON cannot hold. Put it in quotes.") from None
    except (ValueError, RecursionError) as error:
        raise Refused(
            f"{name} is not JSON in UTF-8: {error}. YAML must end in .yaml, and NAME=value lines in .env."
        ) from None
    if not isinstance(export, dict) or not all(isinstance(key, str) for key in export):
        raise Refused(f"{name} must hold one object, with an entry for each name, as Airflow's export does.")
    return export


def write_export(file: str, entries: dict[str, Any]) -> None:
    """The file appears whole or not at all, and only its owner can read it."""
    text = json.dumps(entries, indent=2, ensure_ascii=False) + "\n"
    if _is_yaml(file):
        text = yaml.safe_dump(entries, allow_unicode=True)
    elif _is_env(file):
        if not all(
            isinstance(one, dict) and "conn_type" in one and _ASSIGNMENT.fullmatch(f"{key}=")
            for key, one in entries.items()
        ):
            raise Refused("Only Connections with no space in their ids fit a .env file. Use .json or .yaml.")
        text = "".join(f"{key}={json.dumps(one)}\n" for key, one in entries.items())
    try:
        if file == "-" or (os.path.exists(file) and not os.path.isfile(file)):
            with open(os.dup(1) if file == "-" else file, "w", encoding="utf-8") as stream:
                stream.write(text)
            return
        target = Path(file).resolve()
        with NamedTemporaryFile("w", encoding="utf-8", dir=target.parent, delete=False) as draft:
            draft.write(text)
        os.replace(draft.name, target)
    except OSError as error:
        raise Refused(f"{file} cannot be written: {error.strerror}.") from None


def _is_yaml(file: str) -> bool:
    return file.lower().endswith((".yaml", ".yml"))


def _is_env(file: str) -> bool:
    return file.lower().endswith(".env")


def _assignments(name: str, text: str) -> dict[str, str]:
    """Airflow quotes nothing there, so a dotenv library would cut a value at its `#`."""
    found: dict[str, str] = {}
    for number, line in enumerate(map(str.strip, re.split("\r\n?|\n", text)), 1):
        if line and not line.startswith("#"):
            if not (match := _ASSIGNMENT.fullmatch(line)) or match[1] in found:
                raise Refused(f"{name}, line {number}: write it as NAME=value, and each name only once.")
            value = _COMMENT_AFTER_URI.sub(r"\1", match[2])
            is_quoted = len(value) > 1 and value[0] == value[-1] in "'\""
            found[match[1]] = value[1:-1] if is_quoted else value
    return found
