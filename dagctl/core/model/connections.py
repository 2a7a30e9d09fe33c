"""A Connection as plain data, read from Airflow's URI and JSON forms."""

import json
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

import msgspec


class ConnectionInfo(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    conn_type: str | None = None
    host: str | None = None
    login: str | None = None
    password: str | None = None
    schema: str | None = None
    port: int | None = None
    # JSON text, as Airflow keeps it.
    extra: str | None = None
    description: str | None = None


def parse_connection(text: str) -> ConnectionInfo:
    """Raises ValueError, with a message that never quotes the text, since it may hold a password."""
    text = text.strip()
    return connection_from_fields(json.loads(text)) if text.startswith("{") else _from_uri(text)


def connection_from_fields(fields: dict[str, Any]) -> ConnectionInfo:
    if fields.get("uri"):
        return _from_uri(fields["uri"])
    given = {name: value for name, value in fields.items() if name != "conn_id" and value != ""}
    if "extra_dejson" in given:
        given["extra"] = given.pop("extra_dejson")
    if isinstance(given.get("extra"), dict):
        given["extra"] = json.dumps(given["extra"])
    if isinstance(given.get("conn_type"), str):
        given["conn_type"] = _conn_type(given["conn_type"])
    try:
        return msgspec.convert(given, ConnectionInfo, strict=False)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None


def connection_uri(found: ConnectionInfo) -> str:
    protocol, separator, host = (found.host or "").rpartition("://")
    uri = f"{(found.conn_type or '').lower().replace('_', '-')}://{protocol}{separator}"
    if found.login is not None or found.password is not None:
        password = "" if found.password is None else f":{quote(found.password, safe='')}"
        uri += f"{quote(found.login or '', safe='')}{password}@"
    uri += quote(host, safe="")
    if found.port:
        uri += f":{found.port}"
    if found.schema:
        uri += f"/{quote(found.schema, safe='')}"
    if found.extra:
        extra = extra_of(found.extra)
        flat = extra and all(isinstance(value, str) for value in extra.values())
        uri += ("?" if found.schema else "/?") + urlencode(extra if flat else {"__extra__": found.extra})
    return uri


def extra_of(text: str | None) -> dict[str, Any]:
    """An extra that is not a JSON object reads as empty."""
    try:
        return msgspec.json.decode(text or "{}", type=dict[str, Any])
    except msgspec.DecodeError:
        return {}


def _conn_type(scheme: str) -> str:
    return "postgres" if scheme == "postgresql" else scheme.replace("-", "_")


def _from_uri(uri: str) -> ConnectionInfo:
    scheme, separator, rest = uri.partition("://")
    if not separator:
        raise ValueError("expected a URI such as postgres://user:password@host:5432/db, or a JSON object")
    # The host may carry a protocol of its own, as in http://https://example.org.
    protocol, nested, inner = rest.partition("://")
    has_protocol = bool(nested) and protocol.isalnum()
    parts = urlsplit("//" + (inner if has_protocol else rest))
    try:
        port = parts.port
    except ValueError:
        raise ValueError("the port is not a number; percent-encode any / # or ? in a password") from None
    host = parts.netloc.rpartition("@")[2]
    host = unquote(host.rpartition(":")[0] if port is not None else host.removesuffix(":"))
    query = dict(parse_qsl(parts.query, keep_blank_values=True))
    return ConnectionInfo(
        conn_type=_conn_type(scheme),
        host=f"{protocol}://{host}" if has_protocol else host,
        login=parts.username and unquote(parts.username),
        password=parts.password and unquote(parts.password),
        schema=unquote(parts.path[1:]),
        port=port,
        extra=query.get("__extra__", json.dumps(query)) if query else None,
    )
