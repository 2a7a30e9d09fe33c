"""The files of Variables and Connections that `dag.test()` takes, in JSON, in YAML or as NAME=VALUE lines."""

import json
from pathlib import Path
from typing import Any

import yaml


def as_environment(conn_file_path: str | None, variable_file_path: str | None) -> dict[str, str]:
    environment = {}
    for key, value in _read(variable_file_path).items():
        environment[f"AIRFLOW_VAR_{key}".upper()] = value if isinstance(value, str) else json.dumps(value)
    for conn_id, fields in _read(conn_file_path).items():
        if isinstance(fields, dict):
            fields.pop("conn_id", None)
            if "extra_dejson" in fields:
                fields["extra"] = fields.pop("extra_dejson")
            fields = fields.get("uri") or json.dumps(fields)
        environment[f"AIRFLOW_CONN_{conn_id}".upper()] = str(fields)
    return environment


def _read(path: str | None) -> dict[str, Any]:
    if path is None:
        return {}
    file = Path(path)
    text = file.read_text(encoding="utf-8-sig")
    if file.name.endswith(".env"):
        lines = (line.strip() for line in text.splitlines())
        pairs = (line.partition("=") for line in lines if line and not line.startswith("#"))
        return {name: value for name, _, value in pairs}
    values = json.loads(text) if file.suffix == ".json" else yaml.safe_load(text) or {}
    if not isinstance(values, dict):
        raise ValueError(f"{path} must give each name its value, and it holds a {type(values).__name__}.")
    return values
