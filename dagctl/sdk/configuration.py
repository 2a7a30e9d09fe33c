"""Answers a file's questions about Airflow's setup. `conf` reads AIRFLOW__<SECTION>__<KEY> variables."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any, NamedTuple

from dagctl.sdk import current
from dagctl.sdk.exceptions import AirflowConfigException
from dagctl.sdk.unset import UNSET

# The release whose behaviour the SDK follows, for files that ask.
AIRFLOW_VERSION = "3.3.2"

# The defaults of the options that DAG files read: Airflow 3's, or Airflow 2's where only it had the option.
_SECTIONS = {
    "celery": "worker_concurrency=16",
    "cli": "endpoint_url=http://localhost:8080",
    "core": """
        check_slas=True dag_file_processor_timeout=50 dag_run_conf_overrides_params=True
        dagbag_import_timeout=30.0 dags_are_paused_at_creation=True default_impersonation=
        default_pool_task_slot_count=128 default_task_execution_timeout= default_task_retries=0
        default_task_retry_delay=300 default_task_weight_rule=downstream default_timezone=utc
        donot_pickle=True enable_xcom_pickling=False executor=LocalExecutor
        hide_sensitive_var_conn_fields=True killed_task_cleanup_time=60 load_examples=False
        max_active_runs_per_dag=16 max_active_tasks_per_dag=16 max_consecutive_failed_dag_runs_per_dag=0
        max_map_length=1024 max_task_retry_delay=86400 parallelism=32 sensitive_var_conn_names=
        unit_test_mode=False
    """,
    "email": """
        default_email_on_failure=True default_email_on_retry=True email_conn_id=smtp_default
        email_backend=airflow.utils.email.send_email_smtp
    """,
    "kubernetes_executor": """
        delete_worker_pods=True delete_worker_pods_on_failure=False in_cluster=True multi_namespace_mode=False
        namespace=default pod_template_file= verify_ssl=True worker_container_repository=
        worker_container_tag=
    """,
    "logging": "logging_level=INFO remote_base_log_folder= remote_log_conn_id= remote_logging=False",
    "metrics": "statsd_host=localhost statsd_on=False statsd_port=8125 statsd_prefix=airflow",
    "operators": """
        allow_illegal_arguments=False default_cpus=1 default_deferrable=false default_disk=512 default_gpus=0
        default_owner=airflow default_queue=default default_ram=512
    """,
    "scheduler": """
        allow_trigger_in_future=False catchup_by_default=False dag_dir_list_interval=300 job_heartbeat_sec=5
        min_file_process_interval=30 parsing_processes=2 scheduler_heartbeat_sec=5
        scheduler_zombie_task_threshold=300
    """,
    "secrets": "backend= backend_kwargs=",
    "sensors": "default_timeout=604800",
    "sentry": "sentry_dsn= sentry_on=false",
    "smtp": """
        smtp_host=localhost smtp_mail_from=airflow@example.com smtp_port=25 smtp_retry_limit=5 smtp_ssl=False
        smtp_starttls=True smtp_timeout=30
    """,
    "webserver": """
        base_url=http://localhost:8080 dag_default_view=grid dag_orientation=LR default_ui_timezone=UTC
        expose_config=False web_server_host=0.0.0.0 web_server_port=8080
    """,
}
_DEFAULTS = {
    (section, key): value
    for section, options in _SECTIONS.items()
    for key, _, value in (option.partition("=") for option in options.split())
}
# Each old name of an option, and its later name. A value that is set under either serves the old name.
_RENAMED = {
    ("core", "dag_concurrency"): ("core", "max_active_tasks_per_dag"),
    ("webserver", "base_url"): ("api", "base_url"),
    **{("core", key): (section, key) for section, key in _DEFAULTS if section == "logging"},
    **{("kubernetes", key): (section, key) for section, key in _DEFAULTS if section == "kubernetes_executor"},
}


def has_default(section: str, key: str) -> bool:
    option = section.lower(), key.lower()
    return option in _DEFAULTS or option in _RENAMED


class Configuration:
    def get(self, section: str, key: str, fallback: Any = UNSET) -> Any:
        return self._read(section, key, fallback, str)

    def getint(self, section: str, key: str, fallback: Any = UNSET) -> Any:
        return self._read(section, key, fallback, int)

    def getfloat(self, section: str, key: str, fallback: Any = UNSET) -> Any:
        return self._read(section, key, fallback, float)

    def getboolean(self, section: str, key: str, fallback: Any = UNSET) -> Any:
        return self._read(section, key, fallback, lambda text: text.strip().lower() in ("1", "t", "true"))

    def has_option(self, section: str, key: str) -> bool:
        return self.get(section, key, None) is not None

    def _read(self, section: str, key: str, fallback: Any, convert: Callable[[str], Any]) -> Any:
        option = section.lower(), key.lower()
        later = _RENAMED.get(option, option)
        name, known = _variable(*option), _known_options()
        default = known.get(option, known.get(later))
        text = os.environ.get(name, os.environ.get(_variable(*later), default))
        if text is not None:
            return convert(text)
        if fallback is UNSET:
            raise AirflowConfigException(
                f"dagctl has no airflow.cfg, so [{section}] {key} has no value. Set {name} in the "
                "environment, or pass fallback=."
            )
        return fallback


def _variable(section: str, key: str) -> str:
    return f"AIRFLOW__{section}__{key}".upper()


def _known_options() -> dict[tuple[str, str], str]:
    options = dict(_DEFAULTS)
    if current.gateway:
        options["core", "dags_folder"] = current.gateway.settings.dags
        options["logging", "base_log_folder"] = os.path.join(current.gateway.settings.home, "logs")
    return options


conf = Configuration()


class ParsingContext(NamedTuple):
    dag_id: str | None = None
    task_id: str | None = None


def get_parsing_context() -> ParsingContext:
    """Returns an empty context, since a file is always read whole and never for one task."""
    return ParsingContext()


def __getattr__(name: str) -> str:
    if name == "DAGS_FOLDER":
        return current.require_gateway().settings.dags
    if name == "AIRFLOW_HOME":
        return os.environ.get("AIRFLOW_HOME") or os.path.dirname(current.require_gateway().settings.dags)
    raise AttributeError(name)
