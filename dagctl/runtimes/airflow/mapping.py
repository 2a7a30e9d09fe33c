"""Makes Airflow's mapped tasks and groups take the item that dagctl has kept for a cell."""

from typing import Any

from airflow.sdk import XComArg
from airflow.sdk.definitions._internal.expandinput import DictOfListsExpandInput, ListOfDictsExpandInput

from dagctl.sdk import current


def install() -> None:
    for kind in (DictOfListsExpandInput, ListOfDictsExpandInput):
        kind.resolve = _at_kept_place(kind.resolve)


def literals_of(task: Any) -> list[Any]:
    """Returns the lists and dicts, written in the file, over which the task or its group is mapped."""
    group = task.get_closest_mapped_task_group()
    expansion = task._get_specified_expand_input() if task.is_mapped else group and group._expand_input
    if expansion is None:
        return []
    lists = expansion.value.values() if isinstance(expansion, DictOfListsExpandInput) else [expansion.value]
    return [one for one in lists if not isinstance(one, XComArg)]


def _at_kept_place(resolve: Any) -> Any:
    def moved(expansion: object, context: Any) -> Any:
        place = current.gateway and current.gateway.item_place
        if place is not None and place != context["ti"].map_index:
            context = {**context, "ti": context["ti"].model_copy(update={"map_index": place})}
        return resolve(expansion, context)

    return moved
