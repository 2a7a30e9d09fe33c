"""The condition on assets that a DAG is scheduled on."""

from dagctl.core.model.structure import AssetCondition


def assets_satisfy(condition: AssetCondition, updated: set[str]) -> bool:
    if condition.kind == "asset":
        return condition.asset in updated
    parts = [assets_satisfy(part, updated) for part in condition.of]
    return any(parts) and (condition.kind == "any" or all(parts))


def assets_named(condition: AssetCondition | None) -> set[str]:
    if condition is None:
        return set()
    return {condition.asset} if condition.kind == "asset" else set().union(*map(assets_named, condition.of))
