"""The allow-list. Each name is the place where a thing is defined, and `*` stands for any text."""

import re
from functools import cache


class Names:
    """Each line is a prefix and then the names under it. A name after `!` is an exception."""

    def __init__(self, table: str) -> None:
        self._lines = [line.split() for line in table.splitlines() if line.strip()]
        self.has = cache(self._has)

    def _has(self, name: str) -> bool:
        matching = [
            each
            for prefix, *names in self._lines
            if _matches(f"{prefix}.*", name)
            for each in names
            if _matches(f"{prefix}.{each.removeprefix('!')}", name)
        ]
        return bool(matching) and not any(each.startswith("!") for each in matching)


def _matches(pattern: str, name: str) -> bool:
    start, star, _ = pattern.partition("*")
    if not star or not name.startswith(start):
        return name == pattern
    return re.fullmatch(re.escape(pattern).replace(r"\*", ".*"), name) is not None


_SDK = """
    dagctl.sdk authoring.* enums.* exceptions.* notifier.BaseNotifier logs.LoggingMixin* logs.mask_secret
    dagctl.sdk variables.Variable.get configuration.* macros.ds_add macros.ds_format
    dagctl.sdk timezone.* !timezone.utcnow !timezone.days_ago !timezone.parse
    dagctl.sdk running.dag_queries.DagQueries helpers.* !helpers.import_string !helpers.get_hostname
    dagctl.sdk !helpers.parse_execution_date
    dagctl.sdk !*.test !*.cli !*.run !*execute !*.render* !*.get_template_env !*.resolve
    airflow.sdk definitions.* bases.operator.* bases.operatorlink.* bases.decorator.* exceptions.*
    airflow.sdk !definitions.connection.* !definitions.variable.Variable.set* !*.Variable.delete
    airflow.sdk !*.Variable.keys !*.Variable.update !*.get_current_context
    airflow.sdk !*.test !*.cli !*.run !*execute !*.render* !*.get_template_env !*.resolve !*.dry_run
    airflow.sdk log.mask_secret
    airflow models.variable.Variable.get providers.*.decorators.* utils.helpers.chain*
    airflow utils.log.logging_mixin.LoggingMixin* exceptions.* providers.*.version_compat.*
    airflow providers.cncf.kubernetes.secret.Secret providers.standard.utils.weekday.*
    airflow *ConfigParser.get *ConfigParser.getint *ConfigParser.getfloat *ConfigParser.getboolean
    airflow *ConfigParser.getlist *ConfigParser.getjson *ConfigParser.has_option
    airflow *ConfigParser.get_mandatory_value
    airflow *.timezone.datetime *.timezone.make_aware *.timezone.make_naive *.timezone.convert_to_utc
    airflow *.timezone.coerce_datetime *.timezone.parse_timezone
"""

# What the top level may call, and the properties that it may read.
CALLS = Names(
    _SDK
    + """
    builtins abs all any ascii bin callable chr dir divmod format getattr globals hasattr hex isinstance
    builtins issubclass iter len locals max min next oct ord pow print repr round setattr sorted sum vars
    builtins bool* bytearray* bytes* classmethod complex* dict* enumerate filter float* frozenset* int*
    builtins list* map mappingproxy* object* property* range* reversed set set.* slice* staticmethod str*
    builtins super tuple* type type.* zip generator* NoneType ellipsis function module __import__
    builtins *Error *Exception *Exception.* *Warning *_iterator
    abc *
    base64 b*code urlsafe_b*code
    bisect *
    _bisect *
    calendar monthrange isleap weekday _localized_*
    collections *
    _collections *
    contextlib contextmanager suppress nullcontext ExitStack ExitStack.callback Abstract* ContextDecorator
    contextlib _GeneratorContextManager* _BaseExitStack
    copy copy deepcopy replace
    dataclasses *
    datetime date* time* tzinfo* !*.now !*.utcnow !*.today
    decimal Decimal Decimal.*
    enum *
    fnmatch fnmatch fnmatchcase filter translate
    fractions Fraction*
    functools *
    _functools *
    _hashlib openssl_* HASH*
    _blake2 *
    importlib import_module
    ipaddress *
    itertools *
    json loads dumps
    logging getLogger basicConfig debug info warning error critical log Formatter StreamHandler Handler
    logging Filterer *Logger *Logger.debug *Logger.info *Logger.warning *Logger.error *Logger.exception
    logging *Logger.critical *Logger.log *Logger.setLevel *Logger.getChild Handler.setLevel
    logging Handler.setFormatter
    math *
    numbers *
    operator itemgetter add or_ rshift lshift
    _operator add sub mul or_ and_ rshift lshift getitem eq ne lt le gt ge not_
    os getenv PathLike _Environ
    posix fspath getcwd _path_normpath
    posixpath join basename dirname split splitext normpath abspath realpath relpath isabs commonpath
    posixpath expanduser expandvars
    pathlib *PurePath* *PurePosixPath *PosixPath Path _local.Path *Path.resolve *Path.absolute *Path.cwd
    pathlib *Path.home *Path.expanduser *_PathParents _abc.PathBase
    pprint pprint pformat pp
    re *
    shlex quote split join
    string capwords Template*
    textwrap *
    types SimpleNamespace MappingProxyType GenericAlias UnionType DynamicClassAttribute
    typing * !get_type_hints
    typing_extensions * !get_type_hints
    unicodedata *
    urllib.parse *
    uuid UUID* uuid3 uuid5
    warnings warn filterwarnings simplefilter catch_warnings
    _warnings warn
    zlib crc32 adler32
    zoneinfo ZoneInfo*
    dateutil relativedelta.* tz.tz.tzutc tz.tz.tzoffset tz.*GettzFunc* tz.tz.tzfile tz._common._tzinfo
    dateutil parser.isoparser.*
    pendulum datetime date time duration naive instance timezone from_timestamp parser.parse tz.timezone*
    pendulum tz.fixed_timezone duration.* mixins.* datetime.DateTime* date.Date* time.Time* day.*
    pendulum !*.now !*.utcnow !*.today !*.age !*.diff* !*.is_future !*.is_past !*.is_anniversary
    pendulum !*.is_birthday !*.average
    pytz timezone UTC* tzinfo.* tzfile.*
    packaging version.*
    pydantic main.BaseModel main.BaseModel.model_dump* fields.Field config.ConfigDict
    pydantic functional_validators.*
    yaml safe_load safe_dump dump
    kubernetes client.models.*
    docker types.*
    """
)

# These call the functions that they are given, so those must be allowed too.
CALL_THEIR_ARGUMENTS = Names(
    """
    builtins map filter sorted min max iter list.sort property
    bisect *
    _bisect *
    collections defaultdict
    contextlib contextmanager ExitStack.callback
    dataclasses field asdict astuple
    functools cached_property cmp_to_key
    _functools reduce cmp_to_key
    itertools *
    json *
    pydantic fields.Field functional_validators.*
    re sub subn Pattern.sub Pattern.subn
    textwrap indent
    """
)

# A class that derives from one of these declares part of a DAG, so it may be constructed.
DECLARATIONS = Names(
    """
    dagctl.sdk authoring.operator.BaseOperator notifier.BaseNotifier
    airflow sdk.bases.operator.BaseOperator sdk.bases.notifier.BaseNotifier sdk.bases.timetable.BaseTimetable
    airflow timetables.base.Timetable triggers.base.BaseTrigger task.priority_strategy.PriorityWeightStrategy
    airflow sdk.definitions.dag.DAG sdk.definitions.taskgroup.TaskGroup sdk.definitions.asset.Asset
    """
)

# Constructors that are known to read no clock. Those of other declarations are traced.
TRUSTED_DECLARATIONS = Names(
    """
    dagctl *
    airflow sdk.* timetables.*
    """
)

# The metaclasses and `__init_subclass__` methods that do nothing but make the class.
CLASS_MAKERS = Names(
    """
    builtins type object
    abc *
    enum *
    typing *
    typing_extensions *
    string Template
    pydantic *
    dagctl sdk.*
    airflow sdk.* plugins_manager.* *.AirflowPlugin
    """
)

# Built-in functions whose result differs from one import to the next.
CLOCKS_AND_CHANCE = Names(
    """
    datetime *.now *.utcnow *.today
    time time time_ns localtime gmtime strftime ctime asctime monotonic* perf_counter*
    _random Random.*
    posix urandom getrandom getpid
    _socket gethostname
    _uuid *
    """
)

# The native threads that these packages start at import, OpenBLAS's and jemalloc's, survive a fork.
FORK_SAFE_THREADS = frozenset({"numpy", "scipy", "pyarrow"})
