"""Has Airflow write XComs as the builtin runtime does, so that tasks of both can read each other's."""

import inspect
from types import SimpleNamespace
from typing import Any

from airflow.sdk.bases.xcom import BaseXCom

from dagctl.protocol.messages import SKIPS_KEY, TRIGGERED_KEY
from dagctl.runtimes.interface import InvalidDag
from dagctl.sdk import current
from dagctl.sdk.helpers import import_string
from dagctl.sdk.running import xcom_json

_LAZY = ("LazyXComSequence", "_ConcatResult", "_MapResult", "_ZipResult")
# dagctl reads these itself, so they pass through no backend.
_OWN_KEYS = (SKIPS_KEY, TRIGGERED_KEY)


class JsonXCom(BaseXCom):  # type: ignore[misc]
    """With an XCom backend, the store keeps what that returns for a value, which is usually an address."""

    @staticmethod
    def serialize_value(value: Any, **details: Any) -> str:
        value = _evaluated(value)
        if details.get("key") not in _OWN_KEYS and (backend := load_backend()):
            # Airflow 2 passes a backend only the arguments that it names.
            named = inspect.signature(backend.serialize_value).parameters
            takes_all = any(one.kind is one.VAR_KEYWORD for one in named.values())
            details = {name: one for name, one in details.items() if takes_all or name in named}
            value = backend.serialize_value(value, **details)
        return xcom_json.dumps(value)

    @staticmethod
    def deserialize_value(result: Any) -> Any:
        backend, stored = load_backend(), _decoded(result)
        return backend.deserialize_value(stored) if backend and stored.key not in _OWN_KEYS else stored.value

    @classmethod
    def purge(cls, xcom: Any, *args: Any) -> None:
        if (backend := load_backend()) and xcom.value is not None:
            backend.purge(_decoded(xcom), *args)


def install() -> None:
    if current.config.xcom_backend:
        current.read_backend_xcom = read_xcom


def read_xcom(text: str, key: str | None = None) -> Any:
    return JsonXCom.deserialize_value(SimpleNamespace(key=key, value=text))


def load_backend() -> Any:
    """Returns the configured class, if any. It may be local code, so each file imports it anew."""
    if not (option := current.config.xcom_backend):
        return None
    try:
        backend = import_string(option.value)
    except Exception as error:
        problem = f"{option.source}: the XCom backend {option.value} does not load: {error}"
        raise InvalidDag(problem).with_traceback(error.__traceback__) from None
    if not (isinstance(backend, type) and issubclass(backend, BaseXCom)):
        raise InvalidDag(f"{option.source}: the XCom backend {option.value} must subclass BaseXCom")
    for method in ("set", "get_one", "get_all", "get_value", "delete"):
        if inspect.getattr_static(backend, method) is not vars(BaseXCom)[method]:
            raise InvalidDag(
                f"{option.source}: the XCom backend {option.value} defines {method}, and dagctl calls only "
                "serialize_value, deserialize_value and purge"
            )
    return backend


def _decoded(result: Any) -> SimpleNamespace:
    return SimpleNamespace(key=getattr(result, "key", None), value=xcom_json.loads(result.value))


def _evaluated(value: Any) -> Any:
    """Turns lazy sequences into lists, since a task may pass on the values of a mapped task."""
    if type(value) is dict:
        return {key: _evaluated(item) for key, item in value.items()}
    if type(value) is list or type(value).__name__ in _LAZY:
        return [_evaluated(item) for item in value]
    return value
