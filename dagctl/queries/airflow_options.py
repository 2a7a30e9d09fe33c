"""Tells what becomes of each option of Airflow's configuration that was given."""

from typing import Literal, NamedTuple

from dagctl.core.settings import Settings
from dagctl.project.config import settings_from
from dagctl.system.airflow_options import is_secret, rows

Use = Literal["in force", "overruled", "no effect", "passed on"]


class GivenOption(NamedTuple):
    option: str
    use: Use
    # Only a value that is obeyed, and is known to be no secret, is shown.
    value: str | None
    source: str


def given_options(settings: Settings) -> list[GivenOption]:
    given, own = [], settings_from(settings.airflow)
    for name, option in sorted(settings.airflow.options.items()):
        row = rows().get(name)
        use: Use = "passed on" if row is None else "in force" if row.use == "obeyed" else "no effect"
        value = option.value if use == "in force" and not is_secret(name, option) else None
        if row and row.setting and getattr(settings, row.setting) != own[row.setting]:
            use = "overruled"
        given.append(GivenOption(name, use, value, option.source))
    return given
