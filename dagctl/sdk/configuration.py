"""Answers a file's questions about Airflow's setup, from the configuration that the command resolved."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from dagctl.core.settings import AirflowConfig
from dagctl.core.text import masking
from dagctl.sdk import current
from dagctl.sdk.exceptions import AirflowConfigException
from dagctl.sdk.unset import UNSET
from dagctl.system.airflow_options import current_name, rows

# The release whose behaviour the SDK follows, for files that ask.
AIRFLOW_VERSION = "3.3.2"


def use(config: AirflowConfig) -> None:
    current.config = config
    masking.configured_words.update(config.sensitive_names)
    # On a Celery worker, the tick's options overrule that machine's variables.
    for name, option in config.options.items():
        if variable_for(name) in os.environ and not option.form:
            os.environ[variable_for(name)] = option.value


def has_value(section: str, key: str) -> bool:
    asked = f"[{section}] {key}".lower()
    name = current_name(asked)
    return name in current.config.options or (_default(asked) or _default(name)) is not None


def variable_for(name: str) -> str:
    section, _, key = name[1:].partition("] ")
    return f"AIRFLOW__{section.replace('.', '_')}__{key}".upper()


class Configuration:
    def get(self, section: str, key: str, fallback: Any = UNSET, **_: Any) -> Any:
        return self._read(section, key, fallback, str)

    get_mandatory_value = get

    def getint(self, section: str, key: str, fallback: Any = UNSET) -> Any:
        return self._read(section, key, fallback, int)

    def getfloat(self, section: str, key: str, fallback: Any = UNSET) -> Any:
        return self._read(section, key, fallback, float)

    def getboolean(self, section: str, key: str, fallback: Any = UNSET) -> Any:
        return self._read(section, key, fallback, _boolean)

    def getjson(self, section: str, key: str, fallback: Any = None) -> Any:
        return self._read(section, key, fallback, lambda text: json.loads(text) if text else fallback)

    def getlist(self, section: str, key: str, delimiter: str = ",", fallback: Any = UNSET) -> Any:
        return self._read(section, key, fallback, lambda text: [one.strip() for one in text.split(delimiter)])

    def set(self, section: str, option: str, value: str) -> None:
        """Changes what this file reads back, and so is refused for an option that dagctl acts on."""
        name = current_name(f"[{section}] {option}".lower())
        if name in rows() and rows()[name].use != "no effect":
            raise AirflowConfigException(
                f"A DAG file cannot change {name}. Set {variable_for(name)} instead."
            )
        current.file.options[name] = value

    def has_option(self, section: str, key: str) -> bool:
        return self.get(section, key, None) is not None

    def has_section(self, section: str) -> bool:
        return self.getsection(section) is not None

    def getsection(self, section: str) -> dict[str, Any] | None:
        start = f"[{section.lower()}] "
        keys = (
            name.removeprefix(start) for name in rows() | current.config.options if name.startswith(start)
        )
        return {
            key: _guessed(self.get(section, key)) for key in keys if self.has_option(section, key)
        } or None

    def _read(self, section: str, key: str, fallback: Any, convert: Callable[[str], Any]) -> Any:
        asked = f"[{section}] {key}".lower()
        name = current_name(asked)
        text = os.environ.get(variable_for(asked), os.environ.get(variable_for(name)))
        if text is None:
            text = current.file.options.get(name) or _here(name) or _given(name)
        if text is None:
            text = _default(asked) or _default(name)
        if text is not None:
            return convert(text)
        if fallback is UNSET:
            raise AirflowConfigException(
                f"{asked} has no value. Set it in airflow.cfg, set {variable_for(asked)}, or pass fallback=."
            )
        return fallback


def _here(name: str) -> str | None:
    """Files use these two to find things, so they name the real folders."""
    if current.gateway and name == "[core] dags_folder":
        return current.gateway.settings.dags
    if current.gateway and name == "[logging] base_log_folder":
        return os.path.join(current.gateway.settings.home, "logs")
    return None


def _given(name: str) -> str | None:
    option = current.config.options.get(name)
    if option is None or not option.form:
        return option.value if option else None
    if option.form == "secret":
        if current.airflow_secrets and (value := current.airflow_secrets.option(option.value)):
            return value
        raise AirflowConfigException(f"{option.source}: no secrets backend has a value for {name}.")
    import shlex
    import subprocess

    try:
        return subprocess.check_output(shlex.split(option.value), text=True).rstrip("\n")
    except (OSError, ValueError, subprocess.CalledProcessError):
        raise AirflowConfigException(f"{option.source}: the command for {name} failed.") from None


def _default(name: str) -> str | None:
    return rows()[name].defaults[0] if name in rows() else None


def _boolean(text: str) -> bool:
    return text.partition("#")[0].strip().lower() in ("1", "t", "true")


def _guessed(text: str) -> object:
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return {"t": True, "true": True, "f": False, "false": False}.get(text.lower(), text)


conf = Configuration()


class ParsingContext(NamedTuple):
    dag_id: str | None = None
    task_id: str | None = None


def get_parsing_context() -> ParsingContext:
    """Returns an empty context, since a file is always read whole and never for one task."""
    return ParsingContext()


def __getattr__(name: str) -> str:
    if name == "DAGS_FOLDER":
        return current.require_gateway().settings.dags
    if name == "AIRFLOW_HOME":
        return os.environ.get("AIRFLOW_HOME") or os.path.dirname(current.require_gateway().settings.dags)
    raise AttributeError(name)
