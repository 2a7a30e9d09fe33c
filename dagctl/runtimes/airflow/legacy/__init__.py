"""Runs code that was written for older providers on today's providers.

`arguments` makes a class take its old arguments. `options` and `postgres_driver` restore Airflow 2's
settings and driver. The other modules hold what one provider has lost, and none of them imports a
provider that the file has not asked for.
"""

# Each provider, and the module of this package whose PATCHES restore its arguments and methods.
PATCHED_BY = {
    "amazon": "amazon",
    "cncf.kubernetes": "containers",
    "common.sql": "sql",
    "docker": "containers",
    "google": "google",
    "microsoft.mssql": "sql",
    "postgres": "sql",
    "sftp": "ssh",
    "slack": "slack",
    "snowflake": "sql",
    "ssh": "ssh",
}
