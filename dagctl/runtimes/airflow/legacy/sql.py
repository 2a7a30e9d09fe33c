"""What the database providers' hooks and operators have lost."""

from typing import Any

from dagctl.runtimes.airflow.legacy import postgres_driver
from dagctl.runtimes.airflow.legacy.arguments import accept, accepting
from dagctl.sdk.authoring.old_arguments import Renamed, Unused


def _db_api_hook(module: Any) -> None:
    # These two read through the driver's own connection, as the old methods did. `get_df` may not.
    def get_pandas_df(self: Any, sql: Any, parameters: Any = None, **kwargs: Any) -> Any:
        return self._get_pandas_df(sql, parameters, **kwargs)

    def get_pandas_df_by_chunks(self: Any, sql: Any, parameters: Any = None, **kwargs: Any) -> Any:
        return self._get_pandas_df_by_chunks(sql, parameters, **kwargs)

    for method in (get_pandas_df, get_pandas_df_by_chunks):
        if not hasattr(module.DbApiHook, method.__name__):
            setattr(module.DbApiHook, method.__name__, method)


def _postgres_hook(module: Any) -> None:
    # Today's hook takes `schema` and ignores it, so the task would run in the wrong database.
    accept(module.PostgresHook, {"schema": Renamed("database")})
    module.PostgresHook.schema = property(
        lambda hook: hook.database, lambda hook, name: setattr(hook, "database", name)
    )
    postgres_driver.install(module)


def _mssql_hook(module: Any) -> None:
    module.MsSqlHook.get_primary_keys = lambda hook, table: hook.dialect.get_primary_keys(table)


PATCHES = {
    "common.sql.hooks.sql": _db_api_hook,
    "microsoft.mssql.hooks.mssql": _mssql_hook,
    "postgres.hooks.postgres": _postgres_hook,
    "snowflake.operators.snowflake": accepting(
        SnowflakeCheckOperator={"autocommit": Unused()},
        SnowflakeValueCheckOperator={"autocommit": Unused()},
        SnowflakeIntervalCheckOperator={"autocommit": Unused(), "parameters": Unused()},
    ),
    "snowflake.transfers.copy_into_snowflake": accepting(
        CopyFromExternalStageToSnowflakeOperator={"s3_keys": Renamed("files")}
    ),
}
