"""The functions and modules that templates use as `macros`."""

from __future__ import annotations

from datetime import datetime, timedelta
from importlib import import_module
from typing import Any

from dagctl.sdk import current

__all__ = ["datetime", "datetime_diff_for_humans", "ds_add", "ds_format", "timedelta"]


def ds_add(ds: str, days: int) -> str:
    return (datetime.strptime(str(ds), "%Y-%m-%d") + timedelta(days=days)).strftime("%Y-%m-%d")


def ds_format(ds: str, input_format: str, output_format: str) -> str:
    return datetime.strptime(str(ds), input_format).strftime(output_format)


def datetime_diff_for_humans(dt: datetime, since: datetime | None = None) -> str:
    import pendulum

    difference = pendulum.instance(dt).diff(pendulum.instance(since or current.now()))
    return pendulum.format_diff(difference, is_now=since is None)


def __getattr__(name: str) -> Any:
    if name in ("dateutil", "json", "time", "uuid", "yaml"):
        return import_module(name)
    if name == "random":
        return import_module("random").random
    raise AttributeError(f"there is no macro named {name!r}")
