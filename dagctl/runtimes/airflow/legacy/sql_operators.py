"""The operators that each database's provider had before SQLExecuteQueryOperator replaced them all."""

from collections.abc import Mapping, Sequence
from typing import Any

from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator

from dagctl.runtimes.airflow.legacy.arguments import OldAttribute


class _RendersOnlySql(SQLExecuteQueryOperator):  # type: ignore[misc]
    template_fields: Sequence[str] = ("sql",)
    template_ext = (".sql",)


class PostgresOperator(SQLExecuteQueryOperator):  # type: ignore[misc]
    postgres_conn_id = OldAttribute("conn_id")

    def __init__(
        self,
        *,
        postgres_conn_id: str = "postgres_default",
        runtime_parameters: Mapping[str, object] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(conn_id=postgres_conn_id, **kwargs)
        self.runtime_parameters = runtime_parameters
        if runtime_parameters:
            options = " ".join(_server_option(*each) for each in runtime_parameters.items())
            self.hook_params: dict[str, Any] = {"options": options, **self.hook_params}


class MySqlOperator(SQLExecuteQueryOperator):  # type: ignore[misc]
    template_fields = ("sql", "parameters")
    mysql_conn_id = OldAttribute("conn_id")

    def __init__(self, *, mysql_conn_id: str = "mysql_default", **kwargs: Any) -> None:
        super().__init__(conn_id=mysql_conn_id, **kwargs)


class MsSqlOperator(_RendersOnlySql):
    mssql_conn_id = OldAttribute("conn_id")

    def __init__(self, *, mssql_conn_id: str = "mssql_default", **kwargs: Any) -> None:
        super().__init__(conn_id=mssql_conn_id, **kwargs)


class SqliteOperator(_RendersOnlySql):
    sqlite_conn_id = OldAttribute("conn_id")

    def __init__(self, *, sqlite_conn_id: str = "sqlite_default", **kwargs: Any) -> None:
        super().__init__(conn_id=sqlite_conn_id, **kwargs)


class OracleOperator(_RendersOnlySql):
    template_fields = ("parameters", "sql")
    oracle_conn_id = OldAttribute("conn_id")

    def __init__(self, *, oracle_conn_id: str = "oracle_default", **kwargs: Any) -> None:
        super().__init__(conn_id=oracle_conn_id, **kwargs)


class JdbcOperator(_RendersOnlySql):
    jdbc_conn_id = OldAttribute("conn_id")

    def __init__(self, *, jdbc_conn_id: str = "jdbc_default", **kwargs: Any) -> None:
        super().__init__(conn_id=jdbc_conn_id, **kwargs)


class VerticaOperator(_RendersOnlySql):
    vertica_conn_id = OldAttribute("conn_id")

    def __init__(self, *, vertica_conn_id: str = "vertica_default", **kwargs: Any) -> None:
        super().__init__(conn_id=vertica_conn_id, **kwargs)


class RedshiftSQLOperator(_RendersOnlySql):
    template_fields = ("sql", "conn_id")
    redshift_conn_id = OldAttribute("conn_id")

    def __init__(self, *, redshift_conn_id: str = "redshift_default", **kwargs: Any) -> None:
        super().__init__(conn_id=redshift_conn_id, **kwargs)


class SnowflakeOperator(_RendersOnlySql):
    snowflake_conn_id = OldAttribute("conn_id")

    def __init__(
        self,
        *,
        snowflake_conn_id: str = "snowflake_default",
        warehouse: str | None = None,
        database: str | None = None,
        role: str | None = None,
        schema: str | None = None,
        authenticator: str | None = None,
        session_parameters: Mapping[str, object] | None = None,
        **kwargs: Any,
    ) -> None:
        # The base class would take a database for the hook's schema, so it is given none.
        super().__init__(conn_id=snowflake_conn_id, database=None, **kwargs)
        session = {
            "warehouse": warehouse,
            "database": database,
            "role": role,
            "schema": schema,
            "authenticator": authenticator,
            "session_parameters": session_parameters,
        }
        given = {name: value for name, value in session.items() if value}
        self.hook_params: dict[str, Any] = {**given, **self.hook_params}

    def _process_output(self, results: list[Any], descriptions: list[Sequence[Any] | None]) -> list[Any]:
        """Returns each row as a dict, which this operator alone did."""
        tables = []
        for rows, description in zip(
            super()._process_output(results, descriptions), descriptions, strict=False
        ):
            columns = [column[0] for column in description or ()]
            tables.append([dict(zip(columns, row, strict=True)) for row in rows or ()])
        return tables


def _server_option(name: str, value: object) -> str:
    escaped = str(value).replace("\\", "\\\\").replace(" ", "\\ ")
    return f"-c {name}={escaped}"
