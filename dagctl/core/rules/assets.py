"""The condition on assets that a DAG is scheduled on."""

from collections.abc import Mapping

from dagctl.core.model.structure import AssetCondition


def assets_satisfy(condition: AssetCondition, updated: set[str]) -> bool:
    return times_met(condition, dict.fromkeys(updated, 1)) > 0


def times_met(condition: AssetCondition, events: Mapping[str, int]) -> int:
    """Takes the number of events of each asset."""
    if condition.kind == "asset":
        return events.get(condition.asset, 0)
    parts = [times_met(part, events) for part in condition.of]
    return sum(parts) if condition.kind == "any" else min(parts, default=0)


def assets_named(condition: AssetCondition | None) -> set[str]:
    if condition is None:
        return set()
    return {condition.asset} if condition.kind == "asset" else set().union(*map(assets_named, condition.of))
