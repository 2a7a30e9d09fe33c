"""Tells whether Airflow is set to take Variables and Connections from a secrets backend."""

import os

_OPTIONS = (("workers", "secrets_backend"), ("secrets", "backend"))


def configured_by() -> str | None:
    """Returns the environment variable that names a backend, itself or through a file, if one does."""
    for section, key in _OPTIONS:
        if os.environ.get(name := f"AIRFLOW__{section}__{key}".upper()):
            return name
    return "AIRFLOW_CONFIG" if _names_backend(os.environ.get("AIRFLOW_CONFIG")) else None


def unused_warning() -> str | None:
    """Returns a warning if only the airflow.cfg in AIRFLOW_HOME, which is not read, names a backend."""
    home = os.environ.get("AIRFLOW_HOME")
    if not home or configured_by() or not _names_backend(path := os.path.join(home, "airflow.cfg")):
        return None
    return (
        f"The secrets backend in {path} is not used, since dagctl does not read that file. "
        "Set AIRFLOW__SECRETS__BACKEND and AIRFLOW__SECRETS__BACKEND_KWARGS in the environment."
    )


def _names_backend(path: str | None) -> bool:
    if not path:
        return False
    import configparser

    options = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        options.read(os.path.expanduser(os.path.expandvars(path)), encoding="utf-8")
    except (configparser.Error, UnicodeError):
        # Airflow cannot take a backend from such a file either.
        return False
    return any(options.get(section, key, fallback="") for section, key in _OPTIONS)
