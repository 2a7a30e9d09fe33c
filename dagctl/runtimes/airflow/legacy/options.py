"""Makes Airflow's `conf` answer with the resolved options, and for those that only Airflow 2 had."""

from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import Any

from airflow.configuration import AirflowConfigParser
from airflow.sdk.configuration import AirflowSDKConfigParser

from dagctl.sdk import configuration, current

_OUR_OWN = ("[core] xcom_backend", "[core] unit_test_mode", "[logging] base_log_folder")


def install() -> None:
    for parser in (AirflowConfigParser, AirflowSDKConfigParser):
        parser.get = _with_old_options(parser.get)
    given: dict[str, dict[str, str]] = {}
    for name, option in current.config.options.items():
        if name not in _OUR_OWN:
            section, _, key = name[1:].partition("] ")
            key += f"_{option.form}" if option.form else ""
            given.setdefault(section, {})[key] = option.value.replace("%", "%%")
    for module in ("airflow.configuration", "airflow.sdk.configuration"):
        import_module(module).conf.read_dict(given)


def _with_old_options(read: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(read)
    def get(parser: Any, section: str, key: str, *args: Any, **kwargs: Any) -> Any:
        if not configuration.has_value(section, key):
            return read(parser, section, key, *args, **kwargs)
        value = read(parser, section, key, *args, **{**kwargs, "fallback": None})
        return configuration.conf.get(section, key) if value is None else value

    return get
