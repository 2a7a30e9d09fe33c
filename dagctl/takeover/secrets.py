"""Reads Airflow's Variables, Connections and pools, and decrypts them."""

import os

import msgspec
from cryptography.fernet import Fernet, InvalidToken, MultiFernet

from dagctl.core.errors import Refused
from dagctl.core.model.connections import ConnectionInfo
from dagctl.core.model.structure import UNLIMITED_SLOTS
from dagctl.project.airflow_config import as_written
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
    return as_written(
        os.path.join(os.path.expanduser(airflow_home), "airflow.cfg"), "[core] fernet_key"
    ).strip()


def named_values(database: AirflowDatabase, keys: str, *, force: bool) -> tuple[NamedValues, list[str]]:
    """Also returns what the keys do not open. If they open nothing, they are probably the wrong ones."""
    opened, lost = set(), set()

    def plain(text: str | None, is_encrypted: bool | None, what: str) -> str | None:
        if not (text and is_encrypted):
            return text
        try:
            text = fernet(keys, what).decrypt(text.encode()).decode()
            opened.add(what)
        except InvalidToken:
            lost.add(what)
        return text

    values: NamedValues = {"variable": {}, "connection": {}, "pool": {}}
    for key, text, is_encrypted in database.select("variable", "key val is_encrypted"):
        text = plain(text, is_encrypted, what := f"The Variable {key}")
        if what not in lost:
            values["variable"][key] = text or ""
    columns = (
        "conn_id password is_encrypted extra is_extra_encrypted conn_type host login schema port description"
    )
    for name, password, hides_password, extra, hides_extra, *rest in database.select("connection", columns):
        kind, host, login, schema, port, description = rest
        password = plain(password, hides_password, what := f"The Connection {name}")
        extra = plain(extra, hides_extra, what)
        info = ConnectionInfo(kind, host, login, password, schema, port, extra or None, description)
        if what not in lost:
            values["connection"][name] = msgspec.json.encode(info).decode()
    for name, slots in database.select("slot_pool", "pool slots"):
        values["pool"][name] = UNLIMITED_SLOTS if slots is None or slots < 0 else slots
    if lost and not opened and not force:
        raise Refused(
            f"{min(lost)} was not encrypted with this Fernet key, nor was any other value. {_ADVICE} "
            "With --force they are left out."
        )
    return values, [f"{what}, since it was encrypted with another Fernet key" for what in sorted(lost)]


def fernet(keys: str, what: str) -> MultiFernet:
    if not keys:
        raise Refused(f"{what} is encrypted, and no Fernet key was given. {_ADVICE}")
    try:
        return MultiFernet([Fernet(key.strip()) for key in keys.split(",")])
    except ValueError:
        raise Refused(f"The Fernet key is not 32 bytes in base64. {_ADVICE}") from None
