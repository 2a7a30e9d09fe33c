"""Which values are secrets, and how they are hidden in text."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from urllib.parse import quote

from dagctl.core.model.connections import ConnectionInfo, parse_connection

MASK = "***"
# Hiding a shorter value would shred the text around it, and so give the value away.
_SHORTEST = 4
_SECRET_WORDS = (
    "access_key", "api_key", "apikey", "authorization", "credential", "keyfile_dict", "passphrase",
    "passwd", "password", "private_key", "secret", "service_account", "token",
)  # fmt: skip


def looks_secret(name: str) -> bool:
    name = name.lower().replace("-", "_")
    return any(word in name for word in _SECRET_WORDS)


def variable_secrets(key: str, value: str) -> set[str]:
    found = {value} if looks_secret(key) else set()
    with suppress(ValueError, RecursionError):
        found.update(_named_secrets(json.loads(value), looks_secret(key)))
    return spellings(found)


def connection_secrets(connection: ConnectionInfo) -> set[str]:
    return spellings([connection.password or ""]) | variable_secrets("extra", connection.extra or "")


def environment_secrets(environment: Mapping[str, str]) -> set[str]:
    found = set()
    for name, value in environment.items():
        if name.startswith("AIRFLOW_VAR_"):
            found |= variable_secrets(name, value)
        elif name.startswith("AIRFLOW_CONN_"):
            with suppress(ValueError):
                found |= connection_secrets(parse_connection(value))
    return found


def spellings(secrets: Iterable[str]) -> set[str]:
    """Returns each secret as it is, and as it appears in a URI, in JSON and in a repr."""
    return {
        spelling
        for secret in secrets
        if len(secret.strip()) >= _SHORTEST
        # A log writes what is not valid UTF-8 with a backslash.
        for logged in [secret.encode(errors="backslashreplace").decode()]
        for spelling in (logged, quote(logged, safe=""), json.dumps(secret)[1:-1], repr(secret)[1:-1])
    }


def mask(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return text


def _named_secrets(value: object, under_secret_name: bool) -> Iterator[str]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _named_secrets(inner, under_secret_name or looks_secret(key))
    elif isinstance(value, list):
        for inner in value:
            yield from _named_secrets(inner, under_secret_name)
    elif under_secret_name and isinstance(value, str):
        yield value
