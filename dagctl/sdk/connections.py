"""Connections, from the store or from AIRFLOW_CONN_<ID>, and the base class of hooks."""

from __future__ import annotations

import json
import os
from typing import Any

from msgspec.structs import asdict

from dagctl.core.model.connections import ConnectionInfo, connection_uri, parse_connection
from dagctl.sdk import current
from dagctl.sdk.exceptions import AirflowNotFoundException
from dagctl.sdk.logs import LoggingMixin


class Connection:
    def __init__(
        self,
        conn_id: str | None = None,
        conn_type: str | None = None,
        description: str | None = None,
        host: str | None = None,
        login: str | None = None,
        password: str | None = None,
        schema: str | None = None,
        port: int | None = None,
        extra: str | dict[str, Any] | None = None,
        uri: str | None = None,
    ) -> None:
        self.conn_id = conn_id
        self.conn_type = conn_type
        self.description = description
        self.host = host
        self.login = login
        self.password = password
        self.schema = schema
        self.port = port
        self.extra = json.dumps(extra) if isinstance(extra, dict) else extra
        if uri:
            vars(self).update(asdict(parse_connection(uri)), description=description)

    def __repr__(self) -> str:
        return f"Connection({self.conn_id!r})"

    @classmethod
    def get(cls, conn_id: str) -> Connection:
        name = f"AIRFLOW_CONN_{conn_id.upper()}"
        if current.gateway is None and name in os.environ:
            return cls(conn_id, uri=os.environ[name])
        source = current.secrets_source(f"Connection {conn_id!r}")
        found = source.connection(conn_id) if source else None
        if found is None:
            raise AirflowNotFoundException(
                f"There is no Connection {conn_id!r}. Set it with `dagctl connections set {conn_id} URI`, "
                f"or as {name} in the environment."
            )
        return cls(conn_id, **asdict(found))

    get_connection_from_secrets = get

    @classmethod
    def from_json(cls, value: str, conn_id: str | None = None) -> Connection:
        return cls(conn_id, **asdict(parse_connection(value)))

    @property
    def extra_dejson(self) -> dict[str, Any]:
        try:
            extra: dict[str, Any] = json.loads(self.extra or "{}")
        except ValueError:
            current.warn(f"The extra of Connection {self.conn_id!r} is not JSON, so it reads as empty.")
            return {}
        return extra

    def get_extra(self) -> str | None:
        return self.extra

    def get_password(self) -> str | None:
        return self.password

    def as_json(self) -> str:
        fields = {name: value for name, value in vars(self).items() if value is not None}
        fields.pop("conn_id", None)
        return json.dumps(fields | ({"extra": self.extra_dejson} if self.extra else {}))

    def get_uri(self) -> str:
        fields = self.conn_type, self.host, self.login, self.password, self.schema, self.port, self.extra
        return connection_uri(ConnectionInfo(*fields))


class BaseHook(LoggingMixin):
    """The base of a class that talks to an outside system through a Connection."""

    def __init__(self, logger_name: str | None = None, source: object = None) -> None:
        super().__init__()

    @classmethod
    def get_connection(cls, conn_id: str) -> Connection:
        return Connection.get(conn_id)

    def get_conn(self) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define get_conn()")
