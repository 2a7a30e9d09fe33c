"""Lets dagctl's own code, such as that which sends email, read from a secrets backend."""

from airflow.configuration import get_custom_secret_backend
from airflow.sdk import Connection, Variable
from airflow.sdk.exceptions import AirflowNotFoundException

from dagctl.core.model.connections import ConnectionInfo


class AirflowSecrets:
    """Looks where Airflow does: in the backend, then in the environment, and then in the store."""

    def variable(self, key: str) -> str | None:
        value: str | None = Variable.get(key, None)
        return value

    def option(self, path: str) -> str | None:
        backend = get_custom_secret_backend()
        return backend.get_config(path) if backend else None

    def connection(self, conn_id: str) -> ConnectionInfo | None:
        try:
            found = Connection.get(conn_id)
        except AirflowNotFoundException:
            return None
        return ConnectionInfo(**{name: getattr(found, name) for name in ConnectionInfo.__struct_fields__})
