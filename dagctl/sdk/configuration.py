"""Answers a file's questions about Airflow's setup. `conf` reads AIRFLOW__<SECTION>__<KEY> variables."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any, NamedTuple

from dagctl.sdk import current
from dagctl.sdk.authoring.unset import UNSET
from dagctl.sdk.exceptions import AirflowConfigException

# The release whose behaviour the SDK follows, for files that ask.
AIRFLOW_VERSION = "3.3.2"


class Configuration:
    def get(self, section: str, key: str, fallback: Any = UNSET) -> Any:
        return self._read(section, key, fallback, str)

    def getint(self, section: str, key: str, fallback: Any = UNSET) -> Any:
        return self._read(section, key, fallback, int)

    def getfloat(self, section: str, key: str, fallback: Any = UNSET) -> Any:
        return self._read(section, key, fallback, float)

    def getboolean(self, section: str, key: str, fallback: Any = UNSET) -> Any:
        return self._read(section, key, fallback, lambda text: text.strip().lower() in ("1", "t", "true"))

    def has_option(self, section: str, key: str) -> bool:
        return self.get(section, key, None) is not None

    def _read(self, section: str, key: str, fallback: Any, convert: Callable[[str], Any]) -> Any:
        name = f"AIRFLOW__{section}__{key}".upper()
        text = os.environ.get(name, _known_options().get((section.lower(), key.lower())))
        if text is not None:
            return convert(text)
        if fallback is UNSET:
            raise AirflowConfigException(
                f"dagctl has no airflow.cfg, so [{section}] {key} has no value. Set {name} in the "
                "environment, or pass fallback=."
            )
        return fallback


def _known_options() -> dict[tuple[str, str], str]:
    options = {("core", "default_timezone"): "utc", ("operators", "default_deferrable"): "false"}
    if current.link:
        options["core", "dags_folder"] = current.link.settings.dags
        options["logging", "base_log_folder"] = os.path.join(current.link.settings.home, "logs")
    return options


conf = Configuration()


class ParsingContext(NamedTuple):
    dag_id: str | None = None
    task_id: str | None = None


def get_parsing_context() -> ParsingContext:
    """Returns an empty context, since a file is always read whole and never for one task."""
    return ParsingContext()


class AirflowPlugin:
    """A module that declares a plugin can be imported, but nothing registers the plugin."""

    def __init_subclass__(cls) -> None:
        current.warn_unsupported(cls.__name__, "AirflowPlugin", "its macros, listeners and views are unused")


def __getattr__(name: str) -> str:
    if name == "DAGS_FOLDER":
        return current.require_link().settings.dags
    if name == "AIRFLOW_HOME":
        return os.environ.get("AIRFLOW_HOME") or os.path.dirname(current.require_link().settings.dags)
    raise AttributeError(name)
