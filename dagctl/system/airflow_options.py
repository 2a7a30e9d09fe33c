"""The table of every option of Airflow 2.11 and 3.3, which says what becomes of each one here."""

import os
from functools import cache
from typing import Literal

import msgspec

from dagctl.core.settings import Option
from dagctl.core.text import masking

TABLE = os.path.join(os.path.dirname(__file__), "airflow_options.json")


class Row(msgspec.Struct, frozen=True):
    # A refused option stops the DAGs only if it is set to something other than a default.
    use: Literal["obeyed", "no effect", "refused"]
    # Airflow 3's default comes first.
    defaults: tuple[str | None, ...] = (None,)
    old_names: tuple[str, ...] = ()
    # Only a secret may also be given by a command, as KEY_cmd, or by the secrets backend, as KEY_secret.
    secret: bool = False
    kind: Literal["text", "boolean", "count", "number", "zone"] = "text"
    choices: tuple[str, ...] = ()
    # The setting of dagctl.toml that it stands for.
    setting: str = ""


@cache
def rows() -> dict[str, Row]:
    """Returns the rows by name, such as `[core] parallelism`."""
    with open(TABLE, "rb") as file:
        return msgspec.json.decode(file.read(), type=dict[str, Row])


def is_secret(name: str, option: Option) -> bool:
    if name in rows():
        return rows()[name].secret
    return masking.looks_secret(name) or masking.mask(option.value, ()) != option.value


def is_local(name: str, option: Option) -> bool:
    """A tick does not send such an option to Celery workers, which each take their own."""
    return name in ("[core] airflow_home", "[core] plugins_folder") or is_secret(name, option)


def current_name(name: str) -> str:
    return _renamed().get(name, name)


@cache
def _renamed() -> dict[str, str]:
    return {old: name for name, row in rows().items() for old in row.old_names}
