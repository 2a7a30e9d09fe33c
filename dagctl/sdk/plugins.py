"""What plugins and cluster policies are declared with."""

from collections.abc import Callable, Sequence
from typing import Any


class AirflowPlugin:
    name: str | None = None
    macros: Sequence[Callable[..., object]] = ()
    listeners: Sequence[object] = ()

    @classmethod
    def on_load(cls, *args: object, **kwargs: object) -> None:
        """Called when the plugin has been found."""


def hookimpl(function: Any = None, **options: object) -> Any:
    """Marks a listener's function as pluggy does for Airflow."""
    if function is None:
        return hookimpl
    function.airflow_impl = options
    return function
