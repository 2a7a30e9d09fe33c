"""Resolves Airflow's configuration: the environment, then airflow.cfg, then what an import remembered."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from dagctl.core.errors import Refused
from dagctl.core.settings import AirflowConfig, Option
from dagctl.system.airflow_options import Row, current_name, rows

Options = dict[str, Option]
_BOOLEANS = {"t": "True", "true": "True", "1": "True", "f": "False", "false": "False", "0": "False"}
_REMEMBERED = "the import from Airflow, which found it in "
# These stand for an option's 0, which no setting can be. In the first two it means no limit.
_FOR_ZERO = {"workers": 1024, "import_timeout": 86400, "stop_grace": 0.001, "max_map_length": 1}


class _Fault(Exception):
    pass


def resolve(project: Path, remembered: str | None = None, home: str | None = None) -> AirflowConfig:
    """`home` is a folder whose airflow.cfg is read in the place of any other."""
    file, faults = _find_file(project, home), []
    # What was remembered of this very file may since have been taken out of it.
    given = {
        name: one
        for name, one in msgspec.json.decode(remembered or "{}", type=Options).items()
        if f"{file}, line " not in one.source
    }
    try:
        given |= _by_name(_read_file(file)) if file else {}
    except _Fault as fault:
        faults.append(str(fault))
    given |= _by_name(_read_environment())
    options = {}
    for name, option in given.items():
        try:
            if kept := _checked(name, option):
                options[name] = kept
        except _Fault as fault:
            faults.append(f"{option.source}: {name} {fault}")
    return AirflowConfig(options, tuple(faults))


def to_import(project: Path, remembered: str | None, home: str | None) -> AirflowConfig:
    """Adds Airflow's folder as an option, since cron's ticks need its policies and have no AIRFLOW_HOME."""
    config = resolve(project, remembered, home)
    if folder := home or os.environ.get("AIRFLOW_HOME"):
        source = "--airflow-home" if home else "AIRFLOW_HOME"
        config.options["[core] airflow_home"] = Option(os.path.abspath(_expanded(folder)), source)
    return config


def to_remember(config: AirflowConfig) -> str:
    options = {
        name: Option(one.value, _REMEMBERED + one.source.removeprefix(_REMEMBERED), one.form)
        for name, one in config.options.items()
    }
    return msgspec.json.encode(options).decode()


def own_settings(config: AirflowConfig) -> Iterator[tuple[str, object]]:
    """Yields each of dagctl's settings that an option stands for, with its value."""
    for name, option in config.options.items():
        if name in rows() and (setting := rows()[name].setting):
            if rows()[name].kind in ("count", "number") and float(option.value) <= 0:
                yield setting, _FOR_ZERO[setting]
            else:
                yield setting, option.value


def as_written(file: str, name: str) -> str:
    """Reads one option of the file, even a secret one that `resolve` leaves out."""
    try:
        return next((option.value for written, option in _read_file(file) if written == name), "")
    except _Fault as fault:
        raise Refused(str(fault)) from None


def _find_file(project: Path, home: str | None) -> str | None:
    home, named = (home, None) if home else (os.environ.get("AIRFLOW_HOME"), os.environ.get("AIRFLOW_CONFIG"))
    given = (_expanded(path) for path in (named, home and os.path.join(home, "airflow.cfg")) if path)
    places = (*given, f"{project}/airflow.cfg", f"{project}/config/airflow.cfg")
    return next((os.path.abspath(path) for path in places if os.path.isfile(path)), None)


def _expanded(text: str) -> str:
    return os.path.expanduser(os.path.expandvars(text))


def _read_environment() -> Iterator[tuple[str, Option]]:
    for variable, value in sorted(os.environ.items()):
        if variable.startswith("AIRFLOW__") and variable.isupper() and variable.count("__") > 1:
            _, section, key = variable.lower().split("__", 2)
            # Settings are sent to other processes as UTF-8.
            yield f"[{section}] {key}", Option(_expanded(value).encode(errors="replace").decode(), variable)


def _read_file(file: str) -> Iterator[tuple[str, Option]]:
    import configparser

    parser = configparser.ConfigParser()
    try:
        lines = Path(file).read_text(encoding="utf-8-sig").split("\n")
        parser.read_file(lines)
    except OSError as error:
        raise _Fault(f"{file} cannot be read: {error.strerror}.") from None
    except UnicodeError:
        raise _Fault(f"{file} cannot be read. Save it as UTF-8.") from None
    except (configparser.DuplicateOptionError, configparser.DuplicateSectionError) as error:
        raise _Fault(f"{file}, line {error.lineno}: this is given twice. Remove one of the two.") from None
    except configparser.ParsingError as error:
        # The parser's own message quotes the line, which may hold a password.
        line = getattr(error, "lineno", None) or error.errors[0][0]
        raise _Fault(f"{file}, line {line}: write `key = value`, below a [section].") from None
    numbers, section = {}, ""
    for number, text in enumerate(lines, 1):
        if found := re.match(r"\s*(?:\[(.+)\]|([^#;=:\s][^=:]*?)\s*[=:])", text):
            section = found[1] or section
            numbers[section, (found[2] or "").lower()] = number
    for section in parser.sections():
        for key, value in parser.items(section, raw=True):
            if "%" in value:
                # Airflow too starts with a lone percent sign in its file.
                with suppress(configparser.InterpolationError):
                    value = parser.get(section, key)
            number = numbers.get((section, key)) or numbers.get(("DEFAULT", key), 1)
            yield f"[{section.lower()}] {key}", Option(_expanded(value), f"{file}, line {number}")


def _by_name(given: Iterator[tuple[str, Option]]) -> Options:
    """A value beats a command, which beats a secret's name. A present name beats an old one."""
    ranked = []
    for written, option in given:
        stem, _, form = written.rpartition("_")
        if form not in ("cmd", "secret") or not getattr(rows().get(current_name(stem)), "secret", False):
            stem, form = written, ""
        name = current_name(stem)
        rank = bool(option.value), ("secret", "cmd", "").index(form), name == stem
        ranked.append((rank, name, Option(option.value, option.source, form)))
    return {name: option for _, name, option in sorted(ranked, key=lambda entry: entry[0])}


def _checked(name: str, option: Option) -> Option | None:
    """Returns the option with its value tidied, or None if it need not be kept."""
    if (row := rows().get(name)) is None:
        return option
    if not option.value.strip():
        return None
    value = option.value if option.form else _tidied(row, option.value)
    is_default = _squeezed(value) in (_squeezed(default or "") for default in row.defaults)
    if row.use == "refused" and not is_default:
        raise _Fault(
            "changes what Airflow does, and dagctl cannot obey it. If the DAGs can do without it, "
            "take it out."
        )
    # Airflow's own keys and database are of no use here, so they are neither stored nor sent anywhere.
    if (row.use != "obeyed" and (is_default or row.secret)) or (name == "[core] xcom_backend" and is_default):
        return None
    return Option(value, option.source, option.form)


def _squeezed(value: str) -> str:
    return "".join(value.lower().split())


def _tidied(row: Row, value: str) -> str:
    if row.kind == "text" and not row.choices:
        return value
    word = value.partition("#")[0].strip()
    if row.choices and word not in row.choices:
        raise _Fault(f"cannot be {value!r}. Use {' or '.join(row.choices)}.")
    if row.kind == "boolean" and word.lower() not in _BOOLEANS:
        raise _Fault(f"cannot be {value!r}. Use True or False.")
    if row.kind == "count" and not re.fullmatch(r"[0-9]{1,9}", word):
        raise _Fault(f"cannot be {value!r}. Use a whole number.")
    if row.kind == "number" and not re.fullmatch(r"-?[0-9]{1,9}(\.[0-9]*)?", word):
        raise _Fault(f"cannot be {value!r}. Use a number.")
    if row.kind == "boolean":
        return _BOOLEANS[word.lower()]
    return _zone(word) if row.kind == "zone" else word


def _zone(name: str) -> str:
    if name.upper() == "UTC":
        return "utc"
    if name == "system":
        from pendulum.tz.local_timezone import get_local_timezone

        name = get_local_timezone().name
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        raise _Fault(f"cannot be {name!r}. Use utc, system, or a name such as Europe/Paris.") from None
