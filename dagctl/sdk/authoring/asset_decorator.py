"""`@asset`: an asset, with a DAG of one task that updates it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from dagctl.sdk import current
from dagctl.sdk.authoring.assets import Asset
from dagctl.sdk.authoring.callables import Parameters
from dagctl.sdk.authoring.dag import DAG
from dagctl.sdk.authoring.decorators import TaskFunction, task
from dagctl.sdk.authoring.placeholders import Placeholder
from dagctl.sdk.running.context_keys import CONTEXT_KEYS

Function = Callable[..., Any]


class _WholeContext(Placeholder):
    def resolve(self, context: Any) -> Any:
        return context


class AssetDecorator:
    """The function may take `self`, `context`, context values, and other assets by their names."""

    def __call__(
        self,
        *,
        schedule: Any,
        name: str | None = None,
        uri: str | None = None,
        group: str | None = None,
        extra: dict[str, Any] | None = None,
        watchers: Iterable[object] | None = None,
        dag_id: str | None = None,
        **dag_settings: Any,
    ) -> Callable[[Function], Asset]:
        def decorate(function: Function) -> Asset:
            outlet = Asset(name or function.__name__, uri, group=group, extra=extra, watchers=watchers)
            with DAG(dag_id or outlet.name, schedule=schedule, **dag_settings):
                _declare_task(function, [outlet])
            return outlet

        return decorate

    def multi(
        self, *, schedule: Any, outlets: Iterable[Asset], dag_id: str | None = None, **dag_settings: Any
    ) -> Callable[[Function], DAG]:
        def decorate(function: Function) -> DAG:
            with DAG(dag_id or function.__name__, schedule=schedule, **dag_settings) as declared:
                _declare_task(function, list(outlets))
            return declared

        return decorate


def _declare_task(function: Function, outlets: list[Asset]) -> None:
    decorated = function if isinstance(function, TaskFunction) else task(function)
    own = {"self": outlets[0], "context": _WholeContext()}
    wanted = [name for name in Parameters.of(decorated.function).required if name not in CONTEXT_KEYS]
    inlets = {name: _named(name) for name in wanted if name not in own}
    decorated.override(outlets=outlets, inlets=list(inlets.values()))(
        **inlets, **{name: value for name, value in own.items() if name in wanted}
    )


def _named(name: str) -> Asset:
    """Returns this file's asset of that name, which knows its URI, or else a reference by name."""
    outlets = (each for dag in current.file.entered_dags for task in dag.tasks for each in task.outlets)
    return next((each for each in outlets if isinstance(each, Asset) and each.name == name), Asset(name))


asset = AssetDecorator()
