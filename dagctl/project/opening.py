"""Opens the project that a command means."""

import os
from pathlib import Path

from msgspec import structs

from dagctl.project.config import find_project, is_set, read_settings
from dagctl.project.locating import link_to_release
from dagctl.project.project import OnMessage, Project, ignore_message
from dagctl.project.times import parse_time
from dagctl.system.clock import Clock


def open_project(
    *,
    home: str | None = None,
    dags: str | None = None,
    now: str | None = None,
    on_message: OnMessage = ignore_message,
) -> Project:
    """Finds the project as a command does. The arguments mean what --home, --dags and --now mean."""
    folder = find_project(home or os.environ.get("DAGCTL_HOME"), dags or os.environ.get("DAGCTL_DAGS"))
    settings = read_settings(folder, {"home": home, "dags": dags})
    dags_path = settings.dags or str(folder / "dags")
    if link := link_to_release(folder, Path(settings.home)):
        if Path(dags_path).is_relative_to(folder):
            dags_path = str(link / Path(dags_path).relative_to(folder))
        folder = link
    now = (now or os.environ.get("DAGCTL_NOW", "")).strip()
    clock, simulated = Clock(), now not in ("", "real")
    if simulated:
        clock.set(parse_time(now))
    given = (("--home", home), ("--dags", dags))
    return Project(
        folder,
        structs.replace(settings, dags=dags_path),
        clock,
        simulated=simulated,
        now_text=now,
        dags_named=bool(settings.dags),
        compat_named=is_set(folder, "compat"),
        path_options=[word for name, path in given if path for word in (name, path)],
        on_message=on_message,
    )
