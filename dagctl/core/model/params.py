"""Checks the values of params against their JSON schemas."""

from collections.abc import Mapping
from typing import Any

from dagctl.core.model.structure import ParamSpec


def schema_violation(value: object, schema: Mapping[str, Any]) -> str | None:
    if not schema:
        return None
    import jsonschema

    try:
        jsonschema.validate(value, schema, format_checker=jsonschema.FormatChecker())
    except (jsonschema.ValidationError, jsonschema.SchemaError) as error:
        return error.message
    return None


def conf_problems(params: Mapping[str, ParamSpec], conf: Mapping[str, Any]) -> list[str]:
    problems = []
    for name, param in params.items():
        if name not in conf:
            if param.required:
                problems.append(f"param {name!r} has no default, so it needs a value")
        elif violation := schema_violation(conf[name], param.schema):
            problems.append(f"param {name!r}: {violation}")
    return problems
