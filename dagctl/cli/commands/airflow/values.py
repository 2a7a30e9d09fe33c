"""`airflow variables`, `connections` and `pools`."""

import json
import os
from argparse import Namespace
from pathlib import Path
from typing import Any

import msgspec

from dagctl.cli import output
from dagctl.cli.commands.airflow.table import Unsupported, command, print_rows
from dagctl.cli.commands.variables import KINDS, export_values, put
from dagctl.cli.session import Session
from dagctl.core.errors import Refused
from dagctl.core.model.connections import ConnectionInfo, connection_uri, extra_of, parse_connection
from dagctl.core.model.structure import UNLIMITED_SLOTS
from dagctl.core.text.masking import shown_host
from dagctl.project.exports import read_export
from dagctl.store import variables as stored_values

_FIELDS = ("type", "description", "host", "login", "password", "schema", "port", "extra")


def _stored(session: Session, kind: stored_values.Kind, name: str | None = None) -> dict[str, Any]:
    with session.project.read() as reader:
        values = stored_values.everything(reader.store, kind)
    if name is not None and name not in values:
        raise Refused(f"There is no {kind} {name}.")
    return values if name is None else {name: values[name]}


def _from_environment(prefix: str, name: str) -> str | None:
    """As for a task, such a variable beats the store."""
    return os.environ.get(f"AIRFLOW_{prefix}_{name.upper()}")


@command("variables list", "--show-values -o")
def list_variables(session: Session, given: Namespace) -> None:
    values = _stored(session, "variable").items()
    print_rows(given, ({"key": key} | ({"val": one} if given.show_values else {}) for key, one in values))


@command("variables get", "key --json/-j --default/-d=")
def get_variable(session: Session, given: Namespace) -> None:
    value = _from_environment("VAR", given.key)
    value = _stored(session, "variable").get(given.key) if value is None else value
    if value is None and given.default is None:
        raise Refused(f"There is no variable {given.key}.")
    try:
        output.raw(f"{given.default if value is None else json.loads(value) if given.json else value}\n")
    except ValueError:
        raise Refused(f"The variable {given.key} is not JSON. Leave out --json.") from None


@command("variables set", "key value --json/-j", changes=True)
def set_variable(session: Session, given: Namespace) -> None:
    put(session, KINDS["variable"], {given.key: json.dumps(given.value) if given.json else given.value})


@command("variables delete", "key", changes=True)
def delete_variable(session: Session, given: Namespace) -> None:
    put(
        session,
        KINDS["variable"],
        dict.fromkeys(_stored(session, "variable").keys() & {given.key}),
        deleting=True,
    )


@command("variables import", "file --action-on-existing-key/-a=", changes=True)
def import_variables(session: Session, given: Namespace) -> None:
    _import(session, "variable", given.file, given.action_on_existing_key or "overwrite")


@command("connections import", "file --overwrite", changes=True)
def import_connections(session: Session, given: Namespace) -> None:
    _import(session, "connection", given.file, "overwrite" if given.overwrite else "skip")


@command("pools import", "file", changes=True)
def import_pools(session: Session, given: Namespace) -> None:
    _import(session, "pool", given.file, "overwrite")


def _import(session: Session, kind: stored_values.Kind, file: str, on_existing: str) -> None:
    if on_existing not in ("overwrite", "fail", "skip"):
        raise Unsupported("--action-on-existing-key is overwrite, fail or skip.")
    values = read_export(file)
    for name in sorted(values.keys() & _stored(session, kind).keys()) if on_existing != "overwrite" else ():
        if on_existing == "fail":
            raise Refused(f"The {kind} {name} exists, so nothing was imported.")
        output.warn(f"The {kind} {name} exists, and is left as it is.")
        del values[name]
    if kind == "variable":
        values = {name: _variable_text(session, value) for name, value in values.items()}
    put(session, KINDS[kind], values)


def _variable_text(session: Session, value: object) -> str:
    """Tasks see this text, so it is laid out as Airflow's. Only Airflow 3 takes a value out of an object."""
    if isinstance(value, dict) and session.project.settings.compat != "airflow2":
        value = value.get("value", value)
    return value if isinstance(value, str) else json.dumps(value, indent=2)


@command("variables export, pools export", "file")
@command("connections export", "file --file-format/--format= --serialization-format=")
def export(session: Session, given: Namespace) -> None:
    ending = Path(given.file).name.rpartition(".")[2].lower().replace("yml", "yaml")
    implied = ending if ending in ("yaml", "env") else "json"
    if (
        vars(given).get("file_format") not in (None, implied)
        or vars(given).get("serialization_format") == "uri"
    ):
        raise Unsupported(
            "The end of the file's name chooses the format: .json, .yaml or .env, whose values are JSON."
        )
    export_values(session, KINDS[given.group.removesuffix("s")], given.file)


@command(
    "connections add",
    f"conn_id --conn-uri= --conn-json= {' '.join(f'--conn-{one}=' for one in _FIELDS)}",
    changes=True,
)
def add_connection(session: Session, given: Namespace) -> None:
    fields = {name: value for name in _FIELDS if (value := vars(given)[f"conn_{name}"]) is not None}
    whole = [one for one in (given.conn_uri, given.conn_json) if one]
    if len(whole) + bool(fields.keys() - {"description", "extra"}) != 1 or not (whole or "type" in fields):
        raise Refused("Give one of --conn-uri, --conn-json, and --conn-type with the other fields.")
    if given.conn_id in _stored(session, "connection"):
        raise Refused(f"The connection {given.conn_id} exists. Delete it first.")
    base = msgspec.structs.asdict(_parsed(whole[0])) if whole else {"conn_type": fields.pop("type")}
    put(session, KINDS["connection"], {given.conn_id: base | fields})


def _parsed(text: str) -> ConnectionInfo:
    try:
        return parse_connection(text)
    except ValueError as error:
        raise Refused(f"The connection cannot be read: {error}.") from None


@command("connections delete", "conn_id --color=", changes=True)
def delete_connection(session: Session, given: Namespace) -> None:
    put(session, KINDS["connection"], {given.conn_id: None}, deleting=True)


@command("connections get", "conn_id --color= -o")
def get_connection(session: Session, given: Namespace) -> None:
    text = (
        _from_environment("CONN", given.conn_id)
        or _stored(session, "connection", given.conn_id)[given.conn_id]
    )
    print_rows(given, [_connection(given.conn_id, text, reveal=True)])


@command("connections list", "--conn-id= --show-values -o")
def list_connections(session: Session, given: Namespace) -> None:
    found = [one for one in _stored(session, "connection").items() if given.conn_id in (None, one[0])]
    print_rows(given, (_connection(*one, reveal=given.show_values) for one in found))
    if not given.show_values:
        output.note("Passwords, extras and URIs are left out. --show-values adds them.")


def _connection(name: str, text: str, *, reveal: bool) -> dict[str, Any]:
    found = _parsed(text)
    row = {"id": None, "conn_id": name} | msgspec.structs.asdict(found)
    secrets = {
        "password": row.pop("password"),
        "extra_dejson": extra_of(row.pop("extra")),
        "get_uri": connection_uri(found),
    }
    row |= {"is_encrypted": False, "is_extra_encrypted": False}
    return row | (secrets if reveal else {"host": shown_host(found)})


@command("pools list", "-o")
@command("pools get", "pool -o")
def list_pools(session: Session, given: Namespace) -> None:
    with session.project.read() as reader:
        with_deferred = reader.view.pools_with_deferred
    rows = (
        {"pool": name, "slots": -1 if slots == UNLIMITED_SLOTS else slots}
        | {"description": "", "include_deferred": name in with_deferred, "team_name": None}
        for name, slots in _stored(session, "pool", vars(given).get("pool")).items()
    )
    print_rows(given, rows)


@command("pools set", "pool slots description --include-deferred -o", changes=True)
def set_pool(session: Session, given: Namespace) -> None:
    put(
        session,
        KINDS["pool"],
        {given.pool: {"slots": given.slots, "include_deferred": given.include_deferred}},
    )


@command("pools delete", "pool -o", changes=True)
def delete_pool(session: Session, given: Namespace) -> None:
    put(session, KINDS["pool"], {given.pool: None}, deleting=True)
