"""Makes Airflow's `conf` answer for the options that only Airflow 2 had."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from airflow.configuration import AirflowConfigParser
from airflow.sdk.configuration import AirflowSDKConfigParser

from dagctl.sdk import configuration


def install() -> None:
    for parser in (AirflowConfigParser, AirflowSDKConfigParser):
        parser.get = _with_old_options(parser.get)


def _with_old_options(read: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(read)
    def get(parser: Any, section: str, key: str, *args: Any, **kwargs: Any) -> Any:
        if not configuration.has_default(section, key):
            return read(parser, section, key, *args, **kwargs)
        value = read(parser, section, key, *args, **{**kwargs, "fallback": None})
        return configuration.conf.get(section, key) if value is None else value

    return get
