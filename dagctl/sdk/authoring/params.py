"""Params: the values of a DAG or a task that the conf of a run can override."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, MutableMapping
from typing import Any

from dagctl.core.model.params import schema_violation
from dagctl.sdk.authoring.placeholders import Placeholder
from dagctl.sdk.exceptions import ParamValidationError
from dagctl.sdk.unset import UNSET


class Param:
    """A default, and a JSON schema given as keywords: `Param(5, type="integer", minimum=1)`."""

    def __init__(self, default: Any = UNSET, description: str | None = None, **schema: Any) -> None:
        self.value = default
        self.description = description
        self.schema: dict[str, Any] = schema.get("schema", schema)

    @property
    def has_value(self) -> bool:
        return self.value is not UNSET and self.value is not None

    def problem(self, value: Any = UNSET) -> str | None:
        """Returns what is wrong with the value, or with the default if no value is given."""
        value = self.value if value is UNSET else value
        return "it has no default" if value is UNSET else schema_violation(value, self.schema)

    def resolve(self, value: Any = UNSET) -> Any:
        if problem := self.problem(value):
            raise ParamValidationError(f"The param has no valid value: {problem}")
        return self.value if value is UNSET else value


class ParamsDict(MutableMapping[str, Any]):
    """Maps each param's name to its default, and keeps the Params themselves in `declared`."""

    def __init__(self, dict_obj: Mapping[str, Any] | None = None) -> None:
        self.declared: dict[str, Param] = {}
        if dict_obj is not None:
            self.add(dict_obj)

    def add(self, params: Mapping[str, Any]) -> None:
        if not isinstance(params, Mapping):
            raise TypeError(f"params must be a dict, not {params!r}")
        for name, value in (params.declared if isinstance(params, ParamsDict) else params).items():
            self.declared[name] = value if isinstance(value, Param) else Param(value)

    def get_param(self, key: str) -> Param:
        return self.declared[key]

    def dump(self) -> dict[str, Any]:
        return dict(self)

    def __getitem__(self, key: str) -> Any:
        value = self.declared[key].value
        return None if value is UNSET else value

    def __setitem__(self, key: str, value: Any) -> None:
        if key in self.declared and not isinstance(value, Param):
            value = Param(value, self.declared[key].description, schema=self.declared[key].schema)
        self.add({key: value})

    def __delitem__(self, key: str) -> None:
        del self.declared[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.declared)

    def __len__(self) -> int:
        return len(self.declared)

    def __repr__(self) -> str:
        return repr(self.dump())


class DagParam(Placeholder):
    """An argument of a `@dag` function, which takes its value from the run."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __str__(self) -> str:
        return f"{{{{ params[{self.name!r}] }}}}"

    def resolve(self, context: Mapping[str, Any]) -> Any:
        return context["params"][self.name]
