"""The settings of `dagctl.toml`, each of which is also `DAGCTL_<NAME>` in the environment."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Count = Annotated[int, Meta(ge=1)]
Seconds = Annotated[float, Meta(gt=0, le=1e9)]
Compat = Literal["none", "airflow2", "airflow3"]
RuntimeName = Literal["builtin", "airflow"]


class Option(Struct, frozen=True):
    value: str
    # The variable, or the file and line, that gave it.
    source: str
    # With "cmd" the value is a command that prints the real one, and with "secret" its name in a backend.
    form: str = ""


class AirflowConfig(Struct, frozen=True):
    """The options of Airflow that were given, by names such as `[core] parallelism`."""

    options: dict[str, Option] = {}
    # While there is one of these, no file loads.
    faults: tuple[str, ...] = ()

    def get(self, name: str, default: str = "") -> str:
        return self.options[name].value if name in self.options else default

    def is_on(self, name: str, default: bool) -> bool:
        return self.get(name, str(default)) == "True"

    @property
    def sensitive_names(self) -> set[str]:
        names = self.get("[core] sensitive_var_conn_names").split(",")
        return {name.strip().lower() for name in names if name.strip()}

    @property
    def secrets_backend(self) -> Option | None:
        return self.options.get("[workers] secrets_backend") or self.options.get("[secrets] backend")

    @property
    def xcom_backend(self) -> Option | None:
        return self.options.get("[core] xcom_backend")


class Route(Struct, frozen=True, forbid_unknown_fields=True):
    """It takes the problems that match one entry of each list that is not empty."""

    dags: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    owners: tuple[str, ...] = ()
    kinds: tuple[str, ...] = ()
    notify: tuple[str, ...] = ()
    notify_command: str = ""


class Settings(Struct, frozen=True):
    # Absolute paths, once the command line has resolved them.
    home: str = ""
    dags: str = ""
    # A dotenv file, whose variables DAG files and tasks get.
    env_file: str = ""
    workers: Count = 32
    compat: Compat = "none"
    runtime: Literal["auto", "builtin", "airflow"] = "auto"
    executor: Literal["local", "celery"] = "local"
    # Whether a try is forked from a process that has done its imports, or gets a new interpreter.
    start_method: Literal["auto", "fork", "spawn"] = "auto"
    broker_url: str = ""
    # How long a remote worker may be silent before its try counts as dead.
    worker_lease: Annotated[float, Meta(ge=1, le=86400)] = 30
    # The id of the Connection that failure and retry emails are sent through.
    smtp_connection: str = "smtp_default"
    import_timeout: Seconds = 30
    # How long ticks may go without importing a file, while that has nothing to do.
    reread_after: Annotated[float, Meta(ge=0, le=1e9)] = 300
    # Wildcards for the files whose tries may share one import, though they are not plain.
    share_imports: tuple[str, ...] = ()
    # How long a try has between being asked to stop and being killed.
    stop_grace: Seconds = 5
    # How long a callback may take, or all that a try does after its result.
    callback_timeout: Seconds = 60
    # Whether a new DAG starts paused, if its file does not say.
    new_dags_paused: bool = False
    # Wildcards for DAG.TASK, of the tasks that no repair clears.
    never_redo: tuple[str, ...] = ()
    # Wildcards for DAG.TASK, of the tasks whose success settles their earlier failures.
    only_latest_matters: tuple[str, ...] = ()
    # The Apprise URLs, and the shell command, that alerts go to.
    notify: tuple[str, ...] = ()
    notify_command: str = ""
    routes: tuple[Route, ...] = ()
    # How long after an alert a problem that is still open is sent again. With 0 it never is.
    notify_repeat: Annotated[float, Meta(ge=0, le=1e9)] = 86400
    ping_url: str = ""
    # Where the site that `report` writes is served.
    base_url: str = ""
    # How long work may be due, with no tick, before that is a problem.
    tick_grace: Annotated[float, Meta(ge=0, le=1e9)] = 600
    max_tasks: Count = 20_000
    max_backfill_runs: Count = 100_000
    max_backfill_cells: Count = 5_000_000
    max_map_length: Count = 10_000
    max_xcom_bytes: Count = 64 * 1024 * 1024
    # This is resolved from Airflow's own sources, and cannot be set as the others are.
    airflow: AirflowConfig = AirflowConfig()


SETTING_NAMES = tuple(name for name in Settings.__struct_fields__ if name != "airflow")
