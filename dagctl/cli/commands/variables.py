"""`pools`, `variables` and `connections`, which differ only in what a value is."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer

from dagctl.cli import output
from dagctl.cli.app import add_command, new_app
from dagctl.cli.options import DryRun, argument, option
from dagctl.cli.session import Session
from dagctl.core.errors import Refused, suggestion
from dagctl.core.model.connections import ConnectionInfo, connection_from_fields, parse_connection
from dagctl.core.model.limits import Limit
from dagctl.core.model.structure import DEFAULT_POOL, UNLIMITED_SLOTS
from dagctl.core.text import masking
from dagctl.core.text.naming import count, some
from dagctl.scheduler.dag_files.refresh import note_changed_values
from dagctl.store import history
from dagctl.store import variables as stored_values
from dagctl.store.reader import Reader

Name = Annotated[str, argument("NAME", "Its name.")]
Reveal = Annotated[bool, option("--show-secrets", help="Do not mask passwords and secrets.")]


class _Kind:
    """Says how the values of one of the three commands are stored and shown."""

    kind: stored_values.Kind
    example: str
    value_metavar: str

    def stored(self, given: Any) -> str | int:
        """Returns what to store for a typed or exported value. Raises ValueError for a bad one."""
        raise NotImplementedError

    def shape(self, name: str, value: Any, reader: Reader, *, reveal: bool) -> dict[str, Any]:
        raise NotImplementedError

    def exported(self, name: str, value: Any, reader: Reader) -> object:
        return value


class _Pools(_Kind):
    kind, example, value_metavar = "pool", "database 4", "SLOTS"

    def stored(self, given: Any) -> int:
        if isinstance(given, dict) and not isinstance(given.get("include_deferred", False), bool):
            raise ValueError("include_deferred must be true or false")
        slots = str(given.get("slots") if isinstance(given, dict) else given).strip()
        if slots == "-1":
            return UNLIMITED_SLOTS
        if not slots.isdecimal() or int(slots) > UNLIMITED_SLOTS:
            raise ValueError(f"the number of slots must be a whole number from 0, not {slots!r}")
        return int(slots)

    def shape(self, name: str, value: Any, reader: Reader, *, reveal: bool) -> dict[str, Any]:
        return {"name": name, "slots": value, "used": reader.view.usage.taken(Limit("pool", (name,), 0))}

    def exported(self, name: str, value: Any, reader: Reader) -> object:
        includes = name in reader.view.pools_with_deferred
        return {
            "slots": -1 if value == UNLIMITED_SLOTS else value,
            "description": "",
            "include_deferred": includes,
        }


class _Variables(_Kind):
    kind, example, value_metavar = "variable", "region north", "VALUE"

    def stored(self, given: Any) -> str:
        if isinstance(given, dict) and "value" in given and given.keys() <= {"value", "description"}:
            given = given["value"]
        return given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)

    def shape(self, name: str, value: Any, reader: Reader, *, reveal: bool) -> dict[str, Any]:
        secrets = masking.spellings(masking.variable_secrets(name, value))
        hidden = masking.MASK if masking.looks_secret(name) else masking.mask(value, secrets)
        return {"key": name, "value": value if reveal else hidden}


class _Connections(_Kind):
    kind, example, value_metavar = "connection", "shop postgres://report:secret@db/sales", "URI_OR_JSON"

    def stored(self, given: Any) -> str:
        found = connection_from_fields(given) if isinstance(given, dict) else parse_connection(str(given))
        return msgspec.json.encode(found).decode()

    def shape(self, name: str, value: Any, reader: Reader, *, reveal: bool) -> dict[str, Any]:
        found = msgspec.json.decode(value, type=ConnectionInfo)
        shape = {"conn_id": name} | msgspec.structs.asdict(found)
        if not reveal:
            shape["password"] = found.password and masking.MASK
            secrets = masking.spellings(masking.connection_secrets(found))
            shape["extra"] = found.extra and masking.mask(found.extra, secrets)
            shape["host"] = masking.shown_host(found)
        return shape

    def exported(self, name: str, value: Any, reader: Reader) -> object:
        return json.loads(value)


def _group(own: _Kind, about: str) -> typer.Typer:
    plural = f"{own.kind}s"

    def list_all(session: Session, reveal: Reveal = False) -> None:
        shown = _shapes(session, own, None, reveal=reveal)
        if session.flags.json:
            output.document({plural: shown})
        else:
            output.say(_table(shown) if shown else f"There are no {plural}.")

    def get(session: Session, name: Name, reveal: Reveal = False) -> None:
        [shown] = _shapes(session, own, name, reveal=reveal or own.kind == "variable")
        if session.flags.json:
            output.document(shown)
        elif own.kind == "variable":
            output.raw(shown["value"] + "\n")
        else:
            output.say(_table([shown]))

    def set_one(
        session: Session,
        name: Name,
        value: Annotated[str, argument(own.value_metavar, "Its value, or - to read it from standard input.")],
        dry_run: DryRun = False,
    ) -> None:
        put(session, own, {name: _typed() if value == "-" else value}, dry_run=dry_run, merging=True)

    def delete(session: Session, name: Name, dry_run: DryRun = False) -> None:
        put(session, own, {name: None}, dry_run=dry_run, deleting=True)

    def import_file(
        session: Session,
        file: Annotated[
            str, argument("FILE", "Airflow's export: JSON, .yaml or .env. Or - for standard input.")
        ],
        dry_run: DryRun = False,
    ) -> None:
        from dagctl.project.exports import read_export

        put(session, own, read_export(file), dry_run=dry_run)

    def export(
        session: Session, file: Annotated[str, argument("FILE", "Where to, or - for standard output.")]
    ) -> None:
        export_values(session, own, file)

    def describe() -> None:
        pass

    name = own.example.split()[0]
    commands: list[tuple[str, Callable[..., None], str, str]] = [
        ("list", list_all, f"List the {plural}.", ""),
        ("get", get, f"Print one {own.kind}{', never masked' if own.kind == 'variable' else ''}.", name),
        ("set", set_one, f"Create or change a {own.kind}.", own.example),
        ("delete", delete, f"Delete a {own.kind}.", name),
        ("import", import_file, f"Set all the {plural} in a file, or none of them.", f"{plural}.json"),
        (
            "export",
            export,
            f"Write the {plural}, unmasked, to a file that only you can read.",
            f"{plural}.json",
        ),
    ]
    describe.__doc__ = f"{about}\n\nExample:\n  dagctl {plural} set {own.example}"
    app = new_app(describe)
    for word, command, summary, example in commands:
        command.__doc__ = f"{summary}\n\nExample:\n  dagctl {plural} {word} {example}".rstrip()
        add_command(app, word, command)
    return app


def export_values(session: Session, own: _Kind, file: str) -> None:
    from dagctl.project.exports import write_export

    session.project.require_outside_store(Path(file))
    with session.project.read() as reader:
        values = stored_values.everything(reader.store, own.kind)
        exported = {name: own.exported(name, value, reader) for name, value in values.items()}
    write_export(file, exported)
    if file != "-" and session.flags.json:
        output.document({"path": file, "exported": list(values)})
    elif file != "-":
        output.say(f"Wrote {count(len(values), own.kind)} to {file}.")


def _shapes(session: Session, own: _Kind, name: str | None, *, reveal: bool) -> list[dict[str, Any]]:
    session.tick_if_asked()
    with session.project.read() as reader:
        values = stored_values.everything(reader.store, own.kind)
        if name is not None:
            _require(own, name, values)
        return [
            own.shape(key, value, reader, reveal=reveal)
            for key, value in values.items()
            if name in (None, key)
        ]


def _require(own: _Kind, name: str, values: dict[str, Any]) -> None:
    if name not in values:
        raise Refused(f"There is no {own.kind} {name} in the store.{suggestion(name, values)}")


def _typed() -> str:
    if sys.stdin.isatty():
        return str(typer.prompt("Value", hide_input=True, err=True))
    try:
        value = sys.stdin.buffer.read().decode("utf-8-sig").removesuffix("\n").removesuffix("\r")
    except UnicodeDecodeError:
        raise Refused("Standard input is not UTF-8, so nothing was set.") from None
    if not value:
        raise Refused("Standard input is empty, so nothing was set. For an empty value, give ''.")
    return value


def _with_kept_fields(session: Session, name: str, text: str) -> str | dict[str, Any]:
    """JSON with no conn_type changes only the fields that it names."""
    fields = json.loads(text) if text.lstrip().startswith("{") else None
    if fields is None or fields.get("conn_type") or fields.get("uri"):
        return text
    with session.project.read() as reader:
        known = stored_values.connection(reader.store, name)
    return {**(msgspec.structs.asdict(known) if known else {}), **fields}


def _table(shapes: list[dict[str, Any]]) -> str:
    keys = [key for key in shapes[0] if any(shape[key] is not None for shape in shapes)]
    return output.table(
        ([output.one_line("" if one[key] is None else str(one[key])) for key in keys] for one in shapes), keys
    )


def put(
    session: Session,
    own: _Kind,
    given: dict[str, Any],
    *,
    dry_run: bool = False,
    deleting: bool = False,
    merging: bool = False,
) -> None:
    if deleting and own.kind == "pool" and DEFAULT_POOL in given:
        raise Refused(
            f"{DEFAULT_POOL} holds every task that names no pool. It can be resized, but not deleted."
        )
    values: dict[str, str | int | None] = {}
    for name, value in given.items():
        try:
            if not name.strip() or not name.isprintable():
                raise ValueError("a name must be printable, and not empty")
            if merging and own.kind == "connection":
                value = _with_kept_fields(session, name, value)
            values[name] = None if deleting else own.stored(value)
        except ValueError as error:
            raise Refused(f"The {own.kind} {name} was not set, nor any other: {error}.") from None
    action = "deleted" if deleting else "set"
    with session.writing(dry_run=dry_run) as store:
        for name, value in values.items():
            if deleting:
                _require(own, name, stored_values.everything(store, own.kind))
            stored_values.put(store, own.kind, name, value)
            if own.kind == "pool" and (deleting or isinstance(given[name], dict)):
                includes = not deleting and given[name].get("include_deferred", False)
                stored_values.include_deferred(store, name, includes)
            history.record_change(store, session.project.clock.now(), f"{action} {own.kind} {name}")
        if own.kind != "pool":
            note_changed_values(store)
    if session.flags.json:
        output.document({"dry_run": dry_run, action: list(values)})
    else:
        only = next(iter(values.values())) if len(values) == 1 else None
        slots = f" to {count(only, 'slot')}" if isinstance(only, int) else ""
        what = (
            f"the {own.kind}{'s' if len(values) > 1 else ''} {some(list(values), 20)}"
            if values
            else "nothing"
        )
        output.say(f"{f'Would have {action}' if dry_run else action.capitalize()} {what}{slots}.")
    if not dry_run:
        session.tick_if_asked()


KINDS = {own.kind: own for own in (_Pools(), _Variables(), _Connections())}
pools = _group(KINDS["pool"], "List and change pools, which limit how many cells run at once.")
variables = _group(KINDS["variable"], "List and change Variables.")
connections = _group(KINDS["connection"], "List and change Connections.")
