"""Chooses PostgresHook's driver for each file.

Today's hook connects with psycopg 3, and Airflow 2's connected with psycopg2. Old code depends on that: it
calls `cursor.copy_expert` and `execute_values`, writes `IN %s`, and gives parameters to several statements.
"""

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from functools import wraps
from types import CodeType
from typing import Any
from weakref import WeakKeyDictionary

from dagctl.runtimes.files import is_installed
from dagctl.sdk import current
from dagctl.sdk.authoring.origin import find_origin

_AIRFLOW_3 = ("airflow.sdk", "airflow.providers.standard", "dagctl.sdk")
_wants_psycopg2: WeakKeyDictionary[current.DagFile, bool] = WeakKeyDictionary()


def choose_for(dags: Sequence[Any]) -> None:
    """Settles the driver for the tries of the file that was just read."""
    codes = [code for dag in dags for code in dag.origin.codes]
    _wants_psycopg2[current.file] = _is_old(codes, any(dag.compat == "airflow2" for dag in dags))


def install(hook_module: Any) -> None:
    if hook_module.USE_PSYCOPG3 and hook_module.ppg2_connect:
        hook_module.USE_PSYCOPG3 = _UsePsycopg3()
        hook = hook_module.PostgresHook
        hook.get_sqlalchemy_engine = _naming_the_driver(hook.get_sqlalchemy_engine)


def _naming_the_driver(make_engine: Callable[..., object]) -> Callable[..., object]:
    """Names psycopg2 in the URL, since SQLAlchemy 2.1 takes a bare `postgresql://` to mean psycopg 3."""

    @wraps(make_engine)
    def get_sqlalchemy_engine(hook: Any, *args: Any, **kwargs: Any) -> object:
        if not _UsePsycopg3() and hook.sqlalchemy_scheme == "postgresql":
            hook = copy(hook)
            hook._sqlalchemy_scheme = "postgresql+psycopg2"
        return make_engine(hook, *args, **kwargs)

    return get_sqlalchemy_engine


class _UsePsycopg3:
    """Stands for the provider's flag, which it tests at each use."""

    def __bool__(self) -> bool:
        if current.file in _wants_psycopg2:
            return not _wants_psycopg2[current.file]
        # The file is still loading, so it is judged by the module that is connecting.
        codes = [code for code in find_origin().codes if not is_installed(code.co_filename)]
        return not _is_old(codes, marked_old=False)


def _is_old(codes: Iterable[CodeType], marked_old: bool) -> bool:
    names = {name for code in codes for name in code.co_names}
    packages = {name.partition(".")[0] for name in names}
    if "psycopg" in packages:
        return False
    return marked_old or "psycopg2" in packages or not any(name.startswith(_AIRFLOW_3) for name in names)
