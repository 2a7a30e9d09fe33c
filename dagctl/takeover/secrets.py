"""Reads Airflow's Variables, Connections and pools, and decrypts them."""

import configparser
import os

import msgspec
from cryptography.fernet import Fernet, InvalidToken, MultiFernet

from dagctl.core.errors import Refused
from dagctl.core.model.connections import ConnectionInfo
from dagctl.core.model.structure import UNLIMITED_SLOTS
from dagctl.store.variables import Kind
from dagctl.takeover.database import AirflowDatabase

# Each is in the form that the store keeps.
NamedValues = dict[Kind, dict[str, str | int]]
_KEY_VARIABLE = "AIRFLOW__CORE__FERNET_KEY"
_ADVICE = f"Set {_KEY_VARIABLE} to Airflow's key, or give --airflow-home the folder of its airflow.cfg."


def fernet_keys(airflow_home: str | None) -> str:
    """The environment overrides the file, as in Airflow."""
    if (keys := os.environ.get(_KEY_VARIABLE, "").strip()) or airflow_home is None:
        return keys
    path, parser = (
        os.path.join(os.path.expanduser(airflow_home), "airflow.cfg"),
        configparser.RawConfigParser(strict=False),
    )
    try:
        with open(path, encoding="utf-8-sig") as file:
            parser.read_file(file)
    except OSError as error:
        raise Refused(f"{path} cannot be read: {error.strerror}. {_ADVICE}") from None
    except (ValueError, configparser.Error):
        # The parser's own message quotes lines, which may hold passwords.
        raise Refused(f"{path} is not a configuration file in UTF-8. {_ADVICE}") from None
    return parser.get("core", "fernet_key", fallback="").strip()


def named_values(database: AirflowDatabase, keys: str) -> NamedValues:
    def plain(text: str | None, is_encrypted: bool | None, what: str) -> str | None:
        return _decrypt(text, keys, what) if text and is_encrypted else text

    values: NamedValues = {"variable": {}, "connection": {}, "pool": {}}
    for key, text, is_encrypted in database.select("variable", "key val is_encrypted"):
        values["variable"][key] = plain(text, is_encrypted, f"The Variable {key}") or ""
    columns = (
        "conn_id password is_encrypted extra is_extra_encrypted conn_type host login schema port description"
    )
    for name, password, hides_password, extra, hides_extra, *rest in database.select("connection", columns):
        kind, host, login, schema, port, description = rest
        password = plain(password, hides_password, f"The Connection {name}")
        extra = plain(extra, hides_extra, f"The Connection {name}")
        info = ConnectionInfo(kind, host, login, password, schema, port, extra or None, description)
        values["connection"][name] = msgspec.json.encode(info).decode()
    for name, slots in database.select("slot_pool", "pool slots"):
        values["pool"][name] = UNLIMITED_SLOTS if slots is None or slots < 0 else slots
    return values


def _decrypt(text: str, keys: str, what: str) -> str:
    if not keys:
        raise Refused(f"{what} is encrypted, and no Fernet key was given. {_ADVICE}")
    try:
        fernet = MultiFernet([Fernet(key.strip()) for key in keys.split(",")])
    except ValueError:
        raise Refused(f"The Fernet key is not 32 bytes in base64. {_ADVICE}") from None
    try:
        return fernet.decrypt(text.encode()).decode()
    except InvalidToken:
        raise Refused(f"{what} was not encrypted with this Fernet key. {_ADVICE}") from None
