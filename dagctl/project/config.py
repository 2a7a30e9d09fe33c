"""Finds the project and reads its settings. A flag overrides the environment, which overrides the file."""

import os
import re
from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec

from dagctl.core.errors import Refused, suggestion
from dagctl.core.settings import SETTING_NAMES, AirflowConfig, Route, Settings
from dagctl.core.text import masking
from dagctl.project import airflow_config
from dagctl.project.locating import FILE_NAME, is_marked, project_around
from dagctl.store.database import FILE_NAME as STORE_NAME
from dagctl.store.database import Store
from dagctl.system.environment import load_env_file

_MAY_HOLD_TOKENS = ("notify", "notify_command", "ping_url", "routes")


def find_project(home: str | None, dags: str | None) -> Path:
    """From a folder that is in no project, as under cron, --home or --dags may lead to one."""
    try:
        here = Path.cwd()
    except FileNotFoundError:
        raise Refused("The current folder has been deleted. Change to the project's folder.") from None
    around = project_around(here)
    theirs = project_around(_absolute(dags).parent) if dags and not home else None
    # A second store would run every window again.
    if dags and theirs and is_marked(theirs) and not (around and around.samefile(theirs)):
        if not (around and is_marked(around)):
            return theirs
        _require_own_dags(around, theirs, _absolute(dags))
    beside = (_absolute(path).parent for path in (home, dags) if path)
    return around or next((folder for folder in beside if os.path.isfile(folder / FILE_NAME)), here)


def _absolute(path: str) -> Path:
    return Path(os.path.abspath(os.path.expanduser(path)))


def _require_own_dags(project: Path, other: Path, dags: Path) -> None:
    """The DAG folder of one project may lie in another only if its settings or its store say so."""
    settings = read_settings(project, {})
    own, home = Path(settings.dags or project / "dags"), Path(settings.home)
    if not dags.is_relative_to(own) and (home / STORE_NAME).exists():
        with closing(Store(home)) as store:
            own = _absolute(str(home / (store.meta("dags") or own)))
    if not dags.is_relative_to(own):
        raise Refused(
            f"{dags} belongs to the project in {other}, and this is the project in {project}. "
            "Run dagctl there, or say with --home which store is meant."
        )


def read_settings(project: Path, flags: dict[str, str | None]) -> Settings:
    """`dags` is left empty if nothing names it, since the store may remember it."""
    file = project / FILE_NAME
    given = [(str(file), name, value, project) for name, value in _read_file(file).items()]
    in_file = next((value for _, name, value, _ in given if name == "env_file"), "")
    if env_file := os.environ.get("DAGCTL_ENV_FILE") or checked_setting(str(file), "env_file", in_file):
        load_env_file(project / os.path.expanduser(env_file))
    for name in SETTING_NAMES:
        if value := os.environ.get(variable := f"DAGCTL_{name.upper()}", "").strip():
            given.append((variable, name, value, Path()))
    given += [(f"--{name}", name, value, Path()) for name, value in flags.items() if value]
    values: dict[str, Any] = {"home": str(project / ".dagctl")}
    for source, name, value, base in given:
        values[name] = checked_setting(source, name, value)
        if name in ("home", "dags", "env_file") and values[name]:
            values[name] = os.path.abspath(base / os.path.expanduser(values[name]))
    return with_airflow_config(Settings(**values), project, airflow_config.resolve(project))


def with_airflow_config(settings: Settings, project: Path, config: AirflowConfig) -> Settings:
    """An option gives its value to the setting that it stands for, unless that has been chosen otherwise."""
    before, after = settings_from(settings.airflow), settings_from(config)
    defaults = Settings()
    values = {
        name: after.get(name, getattr(defaults, name))
        for name in before.keys() | after.keys()
        if getattr(settings, name) == before.get(name, getattr(defaults, name)) and not is_set(project, name)
    }
    masking.configured_words.update(config.sensitive_names)
    return msgspec.structs.replace(settings, airflow=config, **values)


def settings_from(config: AirflowConfig) -> dict[str, Any]:
    given = airflow_config.own_settings(config)
    return {name: checked_setting("Airflow's configuration", name, value) for name, value in given}


def is_set(project: Path, name: str) -> bool:
    return bool(os.environ.get(f"DAGCTL_{name.upper()}", "").strip()) or name in _read_file(
        project / FILE_NAME
    )


def _read_file(file: Path) -> dict[str, Any]:
    if not os.path.exists(file):
        return {}
    import tomllib

    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise Refused(f"{file} cannot be read: {error}. It must be TOML, saved as UTF-8.") from None


def checked_setting(source: str, name: str, value: object) -> Any:
    if name not in SETTING_NAMES:
        hint = suggestion(name, SETTING_NAMES) or f" The settings are {', '.join(SETTING_NAMES)}."
        section = (
            " Settings stand at the top of the file, in no [section]." if isinstance(value, dict) else ""
        )
        raise Refused(f"{source}: there is no setting {name}.{section or hint}")
    if name == "routes":
        return _checked_routes(source, value)
    kind = Settings.__annotations__[name]
    if isinstance(value, str) and isinstance(getattr(Settings(), name), tuple):
        # The environment has no lists. A URL may have commas of its own.
        between = r"[\s,]+(?=\w+://)" if name == "notify" else r"[\s,]+"
        value = list(filter(None, re.split(between, value)))
    try:
        checked = msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        shown = "that" if name in _MAY_HOLD_TOKENS else repr(value)
        choices = [choice for choice in getattr(kind, "__args__", ()) if isinstance(choice, str)]
        remedy = f"Use {', '.join(choices[:-1])} or {choices[-1]}" if choices else str(error).replace("`", "")
        raise Refused(f"{source}: {name} cannot be {shown}. {remedy}.") from None
    if name == "notify":
        _require_apprise_urls(source, checked)
    if name == "ping_url" and checked and not checked.startswith(("http://", "https://")):
        raise Refused(f"{source}: ping_url must begin with http:// or https://.")
    if name == "base_url" and checked and not re.fullmatch(r"(https?|file)://[^\s?#]+", checked):
        raise Refused(
            f"{source}: base_url must be the address of a folder, such as https://example.com/dagctl."
        )
    return checked


def _checked_routes(source: str, tables: object) -> tuple[Route, ...]:
    if not isinstance(tables, list) or not all(isinstance(one, dict) for one in tables):
        raise Refused(f"{source}: write each route in dagctl.toml, under a line [[routes]].")
    from dagctl.core.problems.problem import KINDS

    routes = []
    for number, table in enumerate(tables, 1):
        place = f"{source}, route {number}"
        for key in table.keys() - Route.__struct_fields__:
            hint = " Settings stand above the first route." if key in Settings.__struct_fields__ else ""
            raise Refused(f"{place}: a route has no {key}.{hint or suggestion(key, Route.__struct_fields__)}")
        listed = {
            key: [one] for key, one in table.items() if isinstance(one, str) and key != "notify_command"
        }
        try:
            routes.append(route := msgspec.convert(table | listed, Route))
        except msgspec.ValidationError as error:
            raise Refused(f"{place}: {str(error).replace('`', '')}.") from None
        for unknown in set(route.kinds) - set(KINDS):
            raise Refused(f"{place}: {unknown} is no kind of problem. The kinds are {', '.join(KINDS)}.")
        if not (route.notify or route.notify_command):
            raise Refused(f"{place} has no destination. Give it notify or notify_command.")
        _require_apprise_urls(place, route.notify)
    return tuple(routes)


def _require_apprise_urls(source: str, urls: tuple[str, ...]) -> None:
    """Apprise is too slow to load for every command, so it judges the rest when it first sends."""
    for number, url in enumerate(urls, 1):
        entry = f"{source}: entry {number} of notify"
        if not re.match(r"\w+://.", url):
            raise Refused(f"{entry} is not an Apprise URL, such as slack://TOKEN.")
        if url.startswith("http://"):
            raise Refused(f"{entry} begins with http://. For a webhook, write json:// instead.")
