"""Makes the objects for the names of Airflow 2 that have no home."""

from ast import literal_eval
from functools import cache
from typing import Any, NoReturn

from dagctl.runtimes.compat import table
from dagctl.sdk import current
from dagctl.sdk.exceptions import AirflowException


class WasRemoved(RuntimeError):
    pass


class _Removed:
    """Serves in an annotation or as a base class. Any other use raises."""

    def __init__(self, message: str) -> None:
        self._message = message

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise WasRemoved(self._message)

    __call__ = __bool__ = __iter__ = __str__ = __fspath__ = __add__ = __radd__ = _refuse
    __instancecheck__ = __subclasscheck__ = __setitem__ = __enter__ = __exit__ = _refuse

    def __getattr__(self, name: str) -> NoReturn:
        # Tools such as `copy` and `inspect` probe for private names, and expect the usual error.
        if name.startswith("_"):
            raise AttributeError(name)
        self._refuse()

    def __getitem__(self, key: object) -> Any:
        return self._refuse() if isinstance(key, str | int) else self

    def __eq__(self, other: object) -> bool:
        return self._refuse() if isinstance(other, str | int | float) else self is other

    __hash__ = object.__hash__

    def __or__(self, other: object) -> Any:
        return self

    __ror__ = __or__

    def __mro_entries__(self, bases: object) -> tuple[type]:
        return (type("Removed", (), {"__new__": self._refuse}),)


def removed(name: str, advice: str) -> object:
    current.warn(f"{name} was removed, so any use of it will fail. {advice}")
    return _Removed(f"{name} was removed. {advice}")


@cache
def make(name: str, row: table.Made) -> object:
    if row.kind == "constant":
        return literal_eval(row.detail)
    return type(name, (DeprecationWarning if row.kind == "warning" else AirflowException,), {})
