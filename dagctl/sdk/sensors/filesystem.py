"""A sensor that waits for a file."""

from __future__ import annotations

import glob
import os
from collections.abc import Sequence
from typing import Any

from dagctl.protocol.messages import Watch
from dagctl.sdk.connections import BaseHook
from dagctl.sdk.exceptions import AirflowNotFoundException
from dagctl.sdk.running.context import Context
from dagctl.sdk.sensors.base import DeferrableSensor

_DEFAULT_CONNECTION = "fs_default"


class FSHook(BaseHook):
    """A folder, given as `path` in the extra of a Connection. The default one need not exist."""

    def __init__(self, fs_conn_id: str = _DEFAULT_CONNECTION) -> None:
        super().__init__()
        self.fs_conn_id = fs_conn_id

    def get_path(self) -> str:
        try:
            return str(self.get_connection(self.fs_conn_id).extra_dejson.get("path", ""))
        except AirflowNotFoundException:
            if self.fs_conn_id != _DEFAULT_CONNECTION:
                raise
            return ""


class FileSensor(DeferrableSensor):
    """Waits until a path or a glob matches a file, or a folder that has a file somewhere in it."""

    template_fields: Sequence[str] = ("filepath", "fs_conn_id")

    def __init__(
        self, *, filepath: str, fs_conn_id: str = _DEFAULT_CONNECTION, recursive: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.filepath = filepath
        self.fs_conn_id = fs_conn_id
        self.recursive = recursive

    @property
    def path(self) -> str:
        return os.path.join(FSHook(self.fs_conn_id).get_path(), self.filepath)

    def poke(self, context: Context) -> bool:
        return any(
            os.path.isfile(match) or any(files for _, _, files in os.walk(match))
            for match in glob.iglob(self.path, recursive=self.recursive)
        )

    def waits_for(self, context: Context) -> Watch:
        return Watch(f"the file {self.path}")
