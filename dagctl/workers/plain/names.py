"""The names that the reading of a DAG file knows. Whatever is missing here makes a file not plain."""

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _qualified(table: str) -> frozenset[str]:
    """Each line is a prefix and then the names under it."""
    lines = map(str.split, table.strip().splitlines())
    return frozenset(f"{prefix}.{name}" for prefix, *names in lines for name in names)


# Importing these keeps nothing of a try's own, so it may be done before a fork.
LIBRARIES = _words("""
    airflow dagctl attr attrs boto3 botocore dateutil jinja2 numpy pandas pendulum pytz requests sqlalchemy
    typing_extensions yaml __future__ abc argparse ast asyncio base64 bisect calendar collections configparser
    contextlib copy csv dataclasses datetime decimal email enum fnmatch fractions functools getpass glob gzip
    hashlib heapq hmac html http importlib inspect io itertools json logging math operator os pathlib pickle
    platform pprint random re secrets shlex shutil signal smtplib socket sqlite3 statistics string struct
    subprocess sys tarfile tempfile textwrap threading time tomllib traceback types typing unicodedata urllib
    uuid warnings xml zipfile zlib zoneinfo ipaddress
""")
# Anyone may publish a package under airflow.providers. These are Apache's own.
PROVIDERS = _words("""
    airbyte alibaba amazon apache apprise arangodb asana atlassian celery cloudant cncf cohere common
    databricks datadog dbt dingding discord docker elasticsearch exasol facebook ftp git github google grpc
    hashicorp http imap influxdb jdbc jenkins microsoft mongo mysql neo4j odbc openai opensearch opsgenie
    oracle pagerduty papermill pgvector pinecone postgres presto qdrant redis salesforce samba segment
    sendgrid sftp slack smtp snowflake sqlite ssh standard tableau telegram teradata trino vertica weaviate
    yandex ydb zendesk
""")

PURE = _qualified("""
    builtins abs all any ascii bin bool bytes callable chr classmethod dict divmod enumerate filter float
    builtins format frozenset hex int isinstance issubclass iter len list map max min next object oct ord pow
    builtins print property range repr reversed round set slice sorted staticmethod str sum super tuple type
    builtins zip Ellipsis NotImplemented
    abc ABC ABCMeta abstractmethod
    base64 b64decode b64encode
    collections ChainMap Counter OrderedDict defaultdict deque namedtuple
    contextlib contextmanager nullcontext suppress
    copy copy deepcopy
    dataclasses asdict dataclass field replace
    datetime UTC date datetime time timedelta timezone
    dateutil relativedelta.relativedelta tz.UTC tz.gettz tz.tzutc
    decimal Decimal
    enum Enum IntEnum StrEnum auto unique
    functools cache cached_property lru_cache partial reduce wraps
    itertools accumulate chain combinations count cycle groupby islice pairwise product repeat zip_longest
    json JSONDecodeError dumps load loads
    logging CRITICAL DEBUG ERROR INFO WARNING basicConfig debug error getLogger info warning
    math ceil floor inf log pi sqrt
    operator itemgetter
    os environ.get fspath getenv linesep pardir sep
    os.path abspath basename dirname expanduser expandvars isabs join normpath relpath sep split splitext
    pathlib Path PurePath PurePosixPath
    pendulum UTC Date DateTime Duration Time date datetime duration time timezone tz.timezone
    pprint pformat pprint
    pytz UTC timezone utc
    re DOTALL I IGNORECASE MULTILINE compile escape findall fullmatch match search split sub
    shlex join quote split
    string Template ascii_letters ascii_lowercase ascii_uppercase digits
    sys executable platform version_info
    textwrap dedent indent
    tomllib load loads
    types MappingProxyType SimpleNamespace
    typing cast final overload
    urllib.parse quote quote_plus urlencode urljoin
    warnings catch_warnings filterwarnings simplefilter warn
    yaml CSafeLoader SafeLoader YAMLError dump safe_dump safe_load safe_load_all
    zoneinfo ZoneInfo
""")
_PURE_FAMILIES = re.compile(r"builtins\.\w*(Error|Exception|Warning)|(typing|collections\.abc)\.[A-Z]\w*")

# The SDK's names are known by their last part, since each has had several homes.
_SDK = _words("""
    DAG dag task task_group setup teardown asset TaskGroup Label EdgeModifier chain chain_linear literal
    cross_downstream Param ParamsDict XComArg Asset AssetAlias AssetAll AssetAny AssetWatcher Dataset
    DatasetAlias DatasetAll DatasetAny AssetOrTimeSchedule DatasetOrTimeSchedule TriggerRule WeightRule State
    DagRunState TaskInstanceState WeekDay DeadlineAlert DeadlineReference AsyncCallback SyncCallback
    RetryAction RetryRule RetryPolicy ExceptionRetryPolicy BaseOperatorLink AirflowPlugin LoggingMixin Secret
    PriorityWeightStrategy apply_defaults datetime utc make_aware ExternalTaskMarker AssetAccessControl
""")
_SDK_FAMILIES = re.compile(
    r"([A-Z]\w*)?(Operator|Sensor|SensorAsync|Notifier|Timetable|Trigger|Exception|Mapper|Window)"
    r"|send_\w+_notification|AIRFLOW_V_\w+"
)
# These constructors read the clock, draw a random token or ask the store, in some version.
_UNSTEADY = re.compile(
    r"TimeSensor(Async)?|TimeDeltaTrigger|SubDagOperator|Emr(Serverless|Container|StartNotebook)\w*Operator"
)

# A function that is given to one of these, or decorated by it, is the body of a task.
TASK_MAKERS = _words("task setup teardown asset")
# These decorators run a function only when their result is called.
PATIENT_DECORATORS = _words("dag task_group staticmethod classmethod cache lru_cache contextmanager")
# These call what they are given.
CALLERS = _words("""
    map filter iter reduce accumulate groupby defaultdict field property cached_property partial sub indent
    dag task_group cache lru_cache contextmanager staticmethod classmethod type
""")
# The SDK keeps the functions in these arguments for later.
LATER_ARGUMENT = re.compile(
    r"\w*(callback|callable)|(pre|post)_execute|response_(check|filter)|execution_date_fn|handler"
    r"|user_defined_(macros|filters)|output_processor"
)
LATER_METHODS = _words("next_dagrun_info infer_manual_data_interval get_link get_weight run notify")
# These are not plain, but they cannot change the environment or the import path.
HARMLESS = re.compile(r"(time|datetime|pendulum|random|uuid)\..*|.*\.(Variable\.get|days_ago|utcnow)")
# These builtins are common names for a variable.
OFTEN_REBOUND = _words("id input hash dir vars help license credits copyright")

# An attribute is known by its name alone, whatever it belongs to.
ATTRIBUTES = frozenset(
    name for kind in (str, bytes, int, list, dict, set) for name in dir(kind) if not name.startswith("_")
) | _words("""
    __init__ __name__ __doc__ _asdict _replace name value args major minor
    year month day hour minute second days seconds total_seconds date time isoformat strftime strptime weekday
    fromisoformat combine astimezone timestamp tzinfo utc min max subtract in_timezone start_of localize
    parent parents stem suffix parts joinpath with_name with_suffix as_posix absolute relative_to
    read read_text read_bytes readline readlines match search fullmatch findall sub group groups substitute
    debug info warning error exception setLevel getChild log from_iterable
    override partial expand expand_kwargs output map zip concat set_upstream set_downstream as_setup
    as_teardown add_task add_tasks get_task has_task set_dependency task_id dag_id group_id dag tasks task_ids
    task_dict task_group roots leaves children upstream_list downstream_list upstream_task_ids
    downstream_task_ids doc doc_md params tags trigger_rule template_fields start_date retries uri ref
    bash branch branch_external_python branch_virtualenv docker external_python kubernetes python sensor
    short_circuit virtualenv run_if skip_if multi serialize validate
""")
# Local code may define these too, but on a date, a path, a file or a task they reach outside.
UNSAFE_ATTRIBUTE = re.compile(
    r"now|utcnow|today|age|diff\w*|average|closest|farthest|is_(future|past|anniversary|birthday)"
    r"|exists|l?stat|r?glob|iterdir|walk|is_(dir|file|symlink|mount)|readlink|samefile|cwd|home|owner|touch"
    r"|mkdir|rmdir|unlink|rename|move|l?chmod|\w+link_to|write\w*|fileno|open|resolve"
    r"|clear|cli|run|test|dry_run|\w*execute\w*|poke|notify|render\w*|get_template_env|\w*hook|\w*client"
    r"|get_(conn|task_inst|dagrun|last_dagrun)\w*|xcom_\w+|function|default_args|\w*(callback|callable)"
    r"|__(?!(init|name|doc)__)\w+__|(gi|cr|ag|tb)_frame"
)


def is_well_known(module: str) -> bool:
    package, *rest = module.split(".")
    if package == "airflow" and len(rest) > 1 and rest[0] == "providers" and rest[1] not in PROVIDERS:
        return False
    return package in LIBRARIES and not {"example_dags", "__main__"}.intersection(rest)


def is_sdk(name: str) -> bool:
    return name.startswith(("airflow.", "dagctl.sdk."))


def only_declares(name: str) -> bool:
    """Returns whether the top level may do as it likes with what this full name stands for."""
    if not is_sdk(name):
        return name in PURE or bool(_PURE_FAMILIES.fullmatch(name))
    last = name.rpartition(".")[2]
    # Modules share some of these names, as in airflow.models.dag. What follows one is still checked.
    return last in _SDK or (bool(_SDK_FAMILIES.fullmatch(last)) and not _UNSTEADY.fullmatch(last))
