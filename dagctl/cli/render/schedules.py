"""Describes a schedule in a few words."""

from datetime import timedelta

from dagctl.core.model.structure import DagSpec
from dagctl.core.rules.assets import assets_named
from dagctl.core.text.naming import count, some, span


def describe_schedule(spec: DagSpec) -> str:
    schedule, parts = spec.schedule, []
    if schedule.crons:
        parts.append(", ".join(schedule.crons))
    elif schedule.kind.startswith("delta"):
        calendar = " ".join(f"{name}={value}" for name, value in schedule.delta.calendar.items())
        parts.append(f"every {calendar or span(timedelta(seconds=schedule.delta.seconds))}")
    elif schedule.kind == "events":
        parts.append(count(len(schedule.events), "event"))
    elif schedule.kind != "none":
        parts.append(schedule.name or f"@{schedule.kind}")
    if spec.assets:
        parts.append(f"on {some(sorted(assets_named(spec.assets)), 2)}")
    return " or ".join(parts) or "when triggered"
