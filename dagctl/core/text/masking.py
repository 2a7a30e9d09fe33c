"""Which values are secrets, and how they are hidden in text."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from urllib.parse import quote, quote_plus, unquote

from dagctl.core.model.connections import ConnectionInfo, parse_connection

MASK = "***"
# Hiding a shorter value would shred the text around it, and so give the value away.
SHORTEST = 4
_SECRET_WORDS = (
    "access_key", "api_key", "apikey", "auth_header", "authorization", "bearer", "connection_string",
    "credential", "dsn", "fernet_key", "keyfile_dict", "passphrase", "passwd", "password", "private_key",
    "proxies", "proxy", "secret", "service_account", "service_key", "sql_alchemy_conn", "token",
    "webhook_url",
)  # fmt: skip
# Airflow's configuration may add to those words. Each process fills this in once it has the settings.
configured_words: set[str] = set()
# More values than this under secret-looking names are a table of data, which masking would shred.
_MOST_IN_A_VALUE = 50
# Such a value is a switch, as in TOKENIZERS_PARALLELISM=false, or a word that is in every traceback.
_COMMON_WORDS = ("true", "false", "none", "null", "airflow")
_PLACES = ("_dir", "_directory", "_file", "_folder", "_path", "application_credentials")
_NAMES = ("conn_id", "secret_id", "secret_name")
_SHORTEST_LINE = 20
_MOST_ARGUMENTS = 1000
_SEPARATORS = re.compile(r"\W+")
# An error often quotes a URL whose password the store has never seen.
_PASSWORD_IN_URL = re.compile(r"(://[^\s/:@]*:)[^\s/\"]+(?=@)")
_URL = re.compile(r"[\w+.:-]{1,40}://(?:[^\s/:@]*:(?P<password>[^\s/\"]+)@)?[^\s/\"']*(?P<path>[^\s\"']*)")
# A host, or a channel that is named after a DAG, must stay readable in an error.
TOKEN = re.compile(r"(?=.*[\dA-Z])[\w-]{20,}")
_ASSIGNMENT = re.compile(
    r"""(?P<lead>\b(?P<name>\w[\w.-]{0,80})["']?\]?\s*[:=]\s*)(?P<value>"[^"]+"|'[^']+'|[^\s,{}[("']+)"""
)
_WEBHOOK = re.compile(r"hook|api\.telegram\.org")


def looks_secret(name: str) -> bool:
    name = _SEPARATORS.sub("_", name.lower())
    words = (*_SECRET_WORDS, *(_SEPARATORS.sub("_", word) for word in configured_words))
    return any(word in name for word in words)


def is_secret(name: str, value: object) -> bool:
    """A number under a name such as `max_tokens` is a count."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return looks_secret(name.lower().replace("tokens", ""))
    return isinstance(value, str) and looks_secret(name)


def named_secrets(value: object, name: str = "") -> Iterator[str]:
    """Finds whatever stands under a secret-looking name, at any depth of a JSON value."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from named_secrets(inner, f"{name} {key}")
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from named_secrets(inner, name)
    elif is_secret(name, value):
        yield str(value)


def json_secrets(text: str, name: str = "") -> set[str]:
    if looks_secret(name) or looks_secret(text):
        with suppress(ValueError, RecursionError):
            return set(named_secrets(json.loads(text), name))
    return set()


def variable_secrets(key: str, value: str) -> set[str]:
    return json_secrets(value, key) | _in_urls(value) | ({value} if looks_secret(key) else set())


def connection_secrets(connection: ConnectionInfo) -> set[str]:
    address = f"{connection.host or ''} {connection.extra or ''}"
    with_scheme = address if "://" in (connection.host or "") else f"{connection.conn_type}://{address}"
    return {connection.password or ""} | json_secrets(connection.extra or "") | _in_urls(with_scheme)


def shown_host(connection: ConnectionInfo) -> str | None:
    """A webhook's token is in its host."""
    return connection.host and mask(connection.host, _in_urls(connection.host))


def argument_secrets(arguments: Mapping[str, object]) -> set[str]:
    """Looks at a task's arguments, and into their dicts and lists. It gives up on a great deal of data."""
    named: list[tuple[object, object]] = list(arguments.items())
    for name, value in named:
        if isinstance(value, dict | list | tuple) and len(named) + len(value) <= _MOST_ARGUMENTS:
            named += value.items() if isinstance(value, dict) else ((name, one) for one in value)
    texts = ((str(name), value) for name, value in named if isinstance(value, str))
    return _unless_a_table(
        {value for name, value in texts if looks_secret(name) and not _is_a_setting(name, value)}
    )


def xcom_secrets(key: str, text: str) -> set[str]:
    return _unless_a_table(json_secrets(text, key))


def logged_secrets(arguments: object) -> set[str]:
    """Looks in the arguments of a log record, which may refer to themselves."""
    with suppress(RecursionError):
        return _unless_a_table(set(named_secrets(arguments)))
    return set()


def environment_secrets(environment: Mapping[str, str]) -> set[str]:
    found = set()
    for name, value in environment.items():
        if name.startswith("AIRFLOW_VAR_"):
            found |= variable_secrets(name, value)
        elif name.startswith("AIRFLOW_CONN_"):
            with suppress(ValueError):
                found |= connection_secrets(parse_connection(value))
        elif _is_secret_in_environment(name, value) and not _is_a_setting(name, value):
            found |= {value} | json_secrets(value)
        found |= _in_urls(value)
    return found


def spellings(secrets: Iterable[str]) -> set[str]:
    """Returns each secret as it is, in a repr and in JSON, and each of those as a URI would quote it."""
    return {
        spelling
        for whole in secrets
        for secret in (whole, *_parts_of(whole))
        if len(secret.strip()) >= SHORTEST
        # A log writes what is not valid UTF-8 with a backslash.
        for logged in [secret.encode(errors="backslashreplace").decode()]
        for form in {logged, repr(secret)[1:-1], json.dumps(secret)[1:-1], *_in_json(logged)}
        for spelling in (form, quote(form), quote(form, safe=""), quote_plus(form))
    }


def held_in(text: str, secrets: Iterable[str]) -> tuple[str, ...]:
    """Returns those of the secrets that a JSON text holds."""
    return tuple(sorted(secret for secret in secrets if any(form in text for form in _in_json(secret))))


def mask(text: str, secrets: Iterable[str]) -> str:
    """Hides the given spellings, and the password of any URL."""
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return _PASSWORD_IN_URL.sub(lambda found: found[1] + MASK, text)


def mask_assignments(line: str, *, is_code: bool) -> str:
    """Hides what a line of a file sets a secret-looking name to. In code, only a quoted value is one."""

    def hidden(found: re.Match[str]) -> str:
        name, value = found["name"], found["value"].strip("'\"")
        is_literal = (value != found["value"] or not is_code) and not value.startswith(("{{", "$"))
        is_hidden = is_literal and is_secret(name, 0 if value.isdigit() else value)
        return found["lead"] + MASK if is_hidden and not _is_a_setting(name, value) else found[0]

    return _ASSIGNMENT.sub(hidden, line)


def _in_urls(text: str) -> set[str]:
    """Returns the passwords of the URLs in a text, and the tokens of those that are webhooks."""
    found = set()
    for url in _URL.finditer(text) if "://" in text else ():
        # A password such as `postgres`, which is also the user's name, is in every message.
        if url["password"] and url[0].count(url["password"]) == 1:
            found |= {url["password"], unquote(url["password"])}
        if _WEBHOOK.search(url[0]):
            found |= _tokens(url["path"])
    return _unless_a_table(found)


def _parts_of(secret: str) -> set[str]:
    """An error quotes a URL's path without its host, and a command's output is logged line by line."""
    if url := _URL.fullmatch(secret):
        return _in_urls(secret) | _tokens(url["path"])
    return {line.strip() for line in secret.splitlines() if len(line.strip()) >= _SHORTEST_LINE}


def _tokens(path: str) -> set[str]:
    return set(filter(TOKEN.fullmatch, re.split("[/?&#=@:,]", path)))


def _is_secret_in_environment(name: str, value: str) -> bool:
    """A name that ends in _KEY may also be that of a file or a partition."""
    is_key = name.upper().endswith("_KEY") and bool(TOKEN.fullmatch(value))
    return (
        is_key or name.upper().endswith(("_PASS", "_PWD")) or is_secret(name, 0 if value.isdigit() else value)
    )


def _is_a_setting(name: str, value: str) -> bool:
    """A variable may only say where a secret is kept, or which hosts need no proxy."""
    is_path = value.startswith("/") and name.lower().endswith(_PLACES)
    return is_path or value.lower() in _COMMON_WORDS or name.lower().endswith(("no_proxy", *_NAMES))


def _unless_a_table(found: set[str]) -> set[str]:
    return found if len(found) <= _MOST_IN_A_VALUE else set()


def _in_json(text: str) -> tuple[str, str]:
    return json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1]
