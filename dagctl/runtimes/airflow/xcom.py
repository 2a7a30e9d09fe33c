"""Has Airflow write XComs as the builtin runtime does, so that tasks of both can read each other's."""

from typing import Any

from airflow.sdk.bases.xcom import BaseXCom

from dagctl.sdk.running import xcom_json

_LAZY = ("LazyXComSequence", "_ConcatResult", "_MapResult", "_ZipResult")


class JsonXCom(BaseXCom):  # type: ignore[misc]
    @staticmethod
    def serialize_value(value: Any, **_: Any) -> str:
        return xcom_json.dumps(_evaluated(value))

    @staticmethod
    def deserialize_value(result: Any) -> Any:
        return xcom_json.loads(result.value)


def _evaluated(value: Any) -> Any:
    """Turns lazy sequences into lists, since a task may pass on the values of a mapped task."""
    if type(value) is dict:
        return {key: _evaluated(item) for key, item in value.items()}
    if type(value) is list or type(value).__name__ in _LAZY:
        return [_evaluated(item) for item in value]
    return value
