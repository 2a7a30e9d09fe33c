"""Every `airflow.*` name that dagctl answers for. This is data, which both runtimes serve.

Each module lists its names. A name means the one that `dagctl.sdk` exports, unless ELSEWHERE has it.
"""

_ERRORS = """
    AirflowBadRequest AirflowConfigException AirflowDagCycleException AirflowException AirflowFailException
    AirflowNotFoundException
    AirflowOptionalProviderFeatureException AirflowRescheduleException AirflowRuntimeError
    AirflowSensorTimeout AirflowSkipException AirflowTaskTerminated AirflowTaskTimeout DagNotFound
    DagRunAlreadyExists DagRunNotFound DuplicateTaskIdFound ParamValidationError TaskNotFound XComNotFound
"""
_CLOCK = (
    "coerce_datetime convert_to_utc datetime is_localized is_naive make_aware make_naive parse utc utcnow"
)
_MACROS = "datetime_diff_for_humans ds_add ds_format"
_EDGES = "chain chain_linear cross_downstream"
_ASSETS = "Asset AssetAlias AssetAll AssetAny"
_DECORATORS = "dag setup task task_group teardown"
_SENSOR_BASES = "BaseSensorOperator PokeReturnValue"
_INTERVALS = "CronDataIntervalTimetable DeltaDataIntervalTimetable"
_TRIGGERS = "CronTriggerTimetable DeltaTriggerTimetable MultipleCronTriggerTimetable"
_RETRIES = "ExceptionRetryPolicy RetryAction RetryDecision RetryPolicy RetryRule"
_TYPING = "Literal ParamSpec Protocol Self TypeGuard TypedDict runtime_checkable"
_COLLECTIONS = "as_flattened_list chunks exactly_one is_container merge_dicts"
_SESSIONS = "NEW_SESSION create_session provide_session"
_TABLES = "DagModel DagTag Log Pool SlaMiss TaskFail TaskReschedule XCom"
_PYTHON = """
    BranchExternalPythonOperator BranchPythonOperator BranchPythonVirtualenvOperator ExternalPythonOperator
    PythonOperator PythonVirtualenvOperator ShortCircuitOperator get_current_context task
"""
_SDK = f"""
    {_ASSETS} {_DECORATORS} {_EDGES} {_INTERVALS} {_RETRIES} {_SENSOR_BASES} {_TRIGGERS}
    AssetOrTimeSchedule BaseBranchOperator BaseHook BaseNotifier BaseOperator BaseOperatorLink BranchMixIn
    Connection Context DAG DagRunState EdgeModifier EventsTimetable Label Metadata Param ParamsDict SkipMixin
    TaskGroup TaskInstance TaskInstanceState TriggerRule Variable WeightRule XComArg asset conf
    get_current_context get_parsing_context literal macros timezone
    AsyncCallback DeadlineAlert DeadlineReference SyncCallback
"""

# Airflow 2 has each of these under `airflow`, and Airflow 3 under `airflow.providers.standard`.
_STANDARD = {
    "hooks.filesystem": "FSHook",
    "operators.bash": "BashOperator",
    "operators.branch": "BaseBranchOperator BranchMixIn",
    "operators.datetime": "BranchDateTimeOperator",
    "operators.empty": "EmptyOperator",
    "operators.latest_only": "LatestOnlyOperator",
    "operators.python": _PYTHON,
    "operators.trigger_dagrun": "TriggerDagRunOperator",
    "operators.weekday": "BranchDayOfWeekOperator",
    "sensors.bash": "BashSensor",
    "sensors.date_time": "DateTimeSensor DateTimeSensorAsync",
    "sensors.external_task": "ExternalTaskMarker ExternalTaskSensor",
    "sensors.filesystem": "FileSensor",
    "sensors.python": "PythonSensor",
    "sensors.time_delta": "TimeDeltaSensor TimeDeltaSensorAsync WaitSensor",
    "sensors.weekday": "DayOfWeekSensor",
    "utils.weekday": "WeekDay",
}

_AIRFLOW_3 = {
    "configuration": "conf",
    "exceptions": f"{_ERRORS} AirflowProviderDeprecationWarning RemovedInAirflow3Warning",
    "providers.common.compat.sdk": f"{_SDK} {_ERRORS}",
    "plugins_manager": "AirflowPlugin",
    "providers.standard.sensors.time": "TimeSensor TimeSensorAsync",
    "providers.standard.utils.skipmixin": "SkipMixin",
    "sdk": _SDK,
    "sdk.bases.hook": "BaseHook",
    "sdk.bases.notifier": "BaseNotifier",
    "sdk.bases.operator": f"BaseOperator {_EDGES}",
    "sdk.bases.sensor": _SENSOR_BASES,
    "sdk.definitions.asset": _ASSETS,
    "sdk.definitions.asset.metadata": "Metadata",
    "sdk.definitions.callback": "AsyncCallback SyncCallback",
    "sdk.definitions.connection": "Connection",
    "sdk.definitions.context": "Context get_current_context get_parsing_context",
    "sdk.definitions.dag": "DAG dag",
    "sdk.definitions.deadline": "AsyncCallback DeadlineAlert DeadlineReference SyncCallback",
    "sdk.definitions.decorators": _DECORATORS,
    "sdk.definitions.param": "DagParam Param ParamsDict",
    "sdk.definitions.retry_policy": _RETRIES,
    "sdk.definitions.taskgroup": "TaskGroup",
    "sdk.definitions.variable": "Variable",
    "sdk.definitions.xcom_arg": "XComArg",
    "sdk.exceptions": _ERRORS,
    "sdk.execution_time.macros": _MACROS,
    "sdk.execution_time.secrets_masker": "mask_secret",
    "sdk.execution_time.task_runner": "RuntimeTaskInstance",
    "sdk.log": "mask_secret",
    "sdk.timezone": _CLOCK,
    "sdk.types": "DagRunProtocol RuntimeTaskInstanceProtocol",
    "settings": "AIRFLOW_HOME DAGS_FOLDER Session TIMEZONE",
    "timetables.assets": "AssetOrTimeSchedule",
    "timetables.base": "DagRunInfo DataInterval TimeRestriction Timetable",
    "timetables.events": "EventsTimetable",
    "timetables.interval": _INTERVALS,
    "timetables.simple": "NullTimetable OnceTimetable",
    "timetables.trigger": _TRIGGERS,
    "utils.email": "send_email send_email_smtp",
    "utils.log.logging_mixin": "LoggingMixin",
    "utils.state": "DagRunState State TaskInstanceState",
    "utils.types": "ArgNotSet DagRunType NOTSET",
    "version": "version",
}

_AIRFLOW_2 = {
    "": "Asset AirflowException DAG Dataset XComArg __version__",
    "api.client": "get_current_api_client",
    "api.client.local_client": "Client",
    "api.common.experimental.trigger_dag": "trigger_dag",
    "api.common.trigger_dag": "trigger_dag",
    "compat.functools": "cache cached_property",
    "datasets": "Dataset DatasetAlias DatasetAll DatasetAny",
    "datasets.metadata": "Metadata",
    "decorators": _DECORATORS,
    "decorators.base": "TaskDecorator",
    "hooks.base": "BaseHook",
    "macros": _MACROS,
    "models": f"""
        BaseOperator BaseOperatorLink Connection DAG DagRun MappedOperator Operator Param SkipMixin
        TaskInstance Variable {_TABLES}
    """,
    "models.abstractoperator": "AbstractOperator TaskStateChangeCallback",
    "models.baseoperator": f"BaseOperator BaseOperatorLink TaskStateChangeCallback {_EDGES}",
    "models.baseoperatorlink": "BaseOperatorLink",
    "models.connection": "Connection",
    "models.dag": "DAG DagModel DagTag DagStateChangeCallback ScheduleArg ScheduleInterval dag",
    "models.dagrun": "DagRun DagRunState DagRunType",
    "models.log": "Log",
    "models.mappedoperator": "MappedOperator",
    "models.operator": "Operator",
    "models.param": "DagParam Param ParamsDict",
    "models.pool": "Pool",
    "models.slamiss": "SlaMiss",
    "models.taskfail": "TaskFail",
    "models.skipmixin": "SkipMixin",
    "models.taskinstance": "Context TaskInstance TaskInstanceKey TaskInstanceState",
    "models.taskinstancekey": "TaskInstanceKey",
    "models.taskmixin": "DependencyMixin",
    "models.variable": "Variable",
    "models.xcom": "LazyXComAccess LazyXComSelectSequence MAX_XCOM_SIZE XCOM_RETURN_KEY XCom",
    "models.xcom_arg": "XComArg",
    "notifications.basenotifier": "BaseNotifier",
    "operators.dummy": "DummyOperator EmptyOperator",
    "operators.email": "EmailOperator",
    "operators.subdag": "SubDagOperator",
    "sensors.base": _SENSOR_BASES,
    "sensors.time_sensor": "TimeSensor TimeSensorAsync",
    "timetables.datasets": "DatasetOrTimeSchedule",
    "typing_compat": _TYPING,
    "utils.context": "Context",
    "utils.dates": "cron_presets days_ago parse_execution_date",
    "utils.db": _SESSIONS,
    "utils.decorators": "apply_defaults",
    "utils.edgemodifier": "EdgeModifier Label",
    "utils.file": "TemporaryDirectory",
    "utils.helpers": f"{_EDGES} {_COLLECTIONS}",
    "utils.log.secrets_masker": "mask_secret should_hide_value_for_key",
    "utils.module_loading": "import_string",
    "utils.net": "get_hostname",
    "utils.session": _SESSIONS,
    "utils.strings": "to_boolean",
    "utils.task_group": "TaskGroup",
    "utils.template": "literal",
    "utils.timezone": _CLOCK,
    "utils.trigger_rule": "TriggerRule",
    "utils.weight_rule": "WeightRule",
    "utils.xcom": "MAX_XCOM_SIZE XCOM_RETURN_KEY",
    "www.utils": "should_hide_value_for_key",
}

# Paths from Airflow 1, which Airflow 2 still answers.
_AIRFLOW_1 = {
    "contrib.sensors.bash_sensor": "BashSensor",
    "contrib.sensors.file_sensor": "FileSensor",
    "contrib.sensors.python_sensor": "PythonSensor",
    "hooks.base_hook": "BaseHook",
    "operators.bash_operator": "BashOperator",
    "operators.branch_operator": "BaseBranchOperator",
    "operators.dagrun_operator": "TriggerDagRunOperator",
    "operators.dummy_operator": "DummyOperator",
    "operators.email_operator": "EmailOperator",
    "operators.latest_only_operator": "LatestOnlyOperator",
    "operators.python_operator": _PYTHON,
    "operators.subdag_operator": "SubDagOperator",
    "sensors.base_sensor_operator": "BaseSensorOperator",
    "sensors.date_time_sensor": "DateTimeSensor",
    "sensors.external_task_sensor": "ExternalTaskMarker ExternalTaskSensor",
    "sensors.time_delta_sensor": "TimeDeltaSensor",
}

MODULES = {
    f"airflow.{module}".rstrip("."): frozenset(names.split())
    for module, names in {
        **_STANDARD,
        **{f"providers.standard.{module}": names for module, names in _STANDARD.items()},
        **_AIRFLOW_3,
        **_AIRFLOW_2,
        **_AIRFLOW_1,
    }.items()
}
# These are the modules, and every package above them.
PACKAGES = frozenset(
    module.rsplit(".", depth)[0] for module in MODULES for depth in range(module.count(".") + 1)
)

# A conftest.py calls these, of `airflow.utils.db`. In a test they do nothing.
DATABASE_SETUP = ("initdb", "resetdb", "upgradedb")

# The Airflow runtime takes these from the same place, where Airflow 3 lacks them.
_SHARED = {
    "dagctl.sdk.authoring.default_args": "apply_defaults",
    "dagctl.sdk.helpers": f"""
        {_COLLECTIONS} MAX_XCOM_SIZE ScheduleInterval TaskInstanceKey cron_presets get_hostname import_string
        parse_execution_date to_boolean
    """,
    "dagctl.sdk.removed": f"{_SESSIONS} {_TABLES} Session SubDagOperator",
    "dagctl.sdk.running.dag_run": "DagRun",
    "dagctl.sdk.running.trigger_dag": "Client trigger_dag",
    "dagctl.sdk.enums": "DagRunType",
    "dagctl.sdk.timezone": f"{_CLOCK} days_ago",
    "functools": "cache cached_property",
    "tempfile": "TemporaryDirectory",
    "typing": _TYPING,
}
_SHARED_AND_RENAMED = {
    "AirflowProviderDeprecationWarning": ("dagctl.sdk.helpers", "AirflowDeprecationWarning"),
    "DagStateChangeCallback": ("dagctl.sdk.helpers", "StateChangeCallback"),
    "RemovedInAirflow3Warning": ("dagctl.sdk.helpers", "AirflowDeprecationWarning"),
    "ScheduleArg": ("dagctl.sdk.helpers", "ScheduleInterval"),
    "TaskStateChangeCallback": ("dagctl.sdk.helpers", "StateChangeCallback"),
    "XCOM_RETURN_KEY": ("dagctl.protocol.messages", "RETURN_KEY"),
    "get_current_api_client": ("dagctl.sdk.running.trigger_dag", "Client"),
    "should_hide_value_for_key": ("dagctl.core.text.masking", "looks_secret"),
}
SHARED = frozenset({*" ".join(_SHARED.values()).split(), *_SHARED_AND_RENAMED})

_UNEXPORTED = {
    "dagctl.sdk.authoring.assets": "Dataset",
    "dagctl.sdk.authoring.mapped": "MappedOperator",
    "dagctl.sdk.authoring.operator": "BaseOperatorLink",
    "dagctl.sdk.authoring.params": "DagParam ParamsDict",
    "dagctl.sdk.authoring.timetables": """
        DagRunInfo DataInterval NullTimetable OnceTimetable TimeRestriction Timetable
    """,
    "dagctl.sdk.configuration": "AIRFLOW_HOME AirflowPlugin DAGS_FOLDER conf get_parsing_context",
    "dagctl.sdk.enums": "State WeekDay",
    "dagctl.sdk.exceptions": _ERRORS,
    "dagctl.sdk.logs": "LoggingMixin",
    "dagctl.sdk.macros": _MACROS,
    "dagctl.sdk.mail": "send_email",
    "dagctl.sdk.operators.branch": "BranchDateTimeOperator BranchDayOfWeekOperator BranchMixIn SkipMixin",
    "dagctl.sdk.operators.external": "BranchExternalPythonOperator",
    "dagctl.sdk.operators.virtualenv": "BranchPythonVirtualenvOperator",
    "dagctl.sdk.sensors.clock": """
        DateTimeSensorAsync DayOfWeekSensor TimeDeltaSensorAsync TimeSensorAsync WaitSensor
    """,
    "dagctl.sdk.sensors.external_task": "ExternalTaskMarker",
    "dagctl.sdk.sensors.filesystem": "FSHook",
}

# Each name's module, and what it is called there. None means the module itself.
ELSEWHERE: dict[str, tuple[str, str | None]] = {
    **{
        name: (module, name)
        for module, names in (*_UNEXPORTED.items(), *_SHARED.items())
        for name in names.split()
    },
    **_SHARED_AND_RENAMED,
    "AbstractOperator": ("dagctl.sdk", "BaseOperator"),
    "ArgNotSet": ("dagctl.sdk.unset", "Unset"),
    "DependencyMixin": ("dagctl.sdk.authoring.edges", "Node"),
    "LazyXComAccess": ("builtins", "list"),
    "LazyXComSelectSequence": ("builtins", "list"),
    "NOTSET": ("dagctl.sdk.unset", "UNSET"),
    "Operator": ("dagctl.sdk", "BaseOperator"),
    "TaskDecorator": ("dagctl.sdk.authoring.decorators", "TaskDecorator"),
    "DagRunProtocol": ("dagctl.sdk", "DagRun"),
    "DatasetAlias": ("dagctl.sdk", "AssetAlias"),
    "DatasetAll": ("dagctl.sdk", "AssetAll"),
    "DatasetAny": ("dagctl.sdk", "AssetAny"),
    "DatasetOrTimeSchedule": ("dagctl.sdk", "AssetOrTimeSchedule"),
    "DummyOperator": ("dagctl.sdk", "EmptyOperator"),
    "EdgeModifier": ("dagctl.sdk", "Label"),
    "RuntimeTaskInstance": ("dagctl.sdk", "TaskInstance"),
    "RuntimeTaskInstanceProtocol": ("dagctl.sdk", "TaskInstance"),
    "TIMEZONE": ("dagctl.sdk.timezone", "utc"),
    "__version__": ("dagctl.sdk.configuration", "AIRFLOW_VERSION"),
    "macros": ("dagctl.sdk.macros", None),
    "send_email_smtp": ("dagctl.sdk.mail", "send_email"),
    "timezone": ("dagctl.sdk.timezone", None),
    "version": ("dagctl.sdk.configuration", "AIRFLOW_VERSION"),
}
