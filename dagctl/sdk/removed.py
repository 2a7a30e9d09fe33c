"""Stand-ins for Airflow's database and for SubDAGs. Importing one works, and using it is a clear error."""

import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import wraps
from typing import Any, NoReturn

# This follows the name of what was used.
NO_DATABASE = (
    "needs Airflow's database, which dagctl does not have. Use Variable, BaseHook.get_connection, "
    "ti.xcom_pull, DagRun.find or dag_run.get_task_instances instead, and `dagctl db prune` to delete "
    "old history."
)
NO_SUBDAGS = (
    "SubDagOperator is gone, as it is from Airflow 3. Put its tasks in a task group instead: "
    "`with TaskGroup(...)`, from airflow.utils.task_group."
)
NEW_SESSION = None


class NoDatabase(RuntimeError):
    def __init__(self, what: str) -> None:
        super().__init__(f"{what} {NO_DATABASE}")


def _refuse(owner: str, name: str) -> NoReturn:
    # Tools such as `copy` and `inspect` probe for private names, and expect the usual error.
    if name.startswith("_"):
        raise AttributeError(name)
    raise NoDatabase(f"{owner}.{name}")


class _SessionClass(type):
    def __getattr__(cls, name: str) -> NoReturn:
        _refuse("Session", name)


class Session(metaclass=_SessionClass):
    """A session that can be opened, passed on and closed, but not used."""

    def __init__(self, **options: object) -> None:
        pass

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *error: object) -> None:
        pass

    def close(self) -> None:
        pass

    def rollback(self) -> None:
        """Does nothing, so that a handler which calls it does not hide the first error."""

    def __getattr__(self, name: str) -> NoReturn:
        _refuse("session", name)


def create_session(scoped: bool = True) -> AbstractContextManager[Session]:
    return nullcontext(Session())


def provide_session(function: Callable[..., Any]) -> Callable[..., Any]:
    names = list(inspect.signature(function).parameters)
    if "session" not in names:
        raise ValueError(f"@provide_session needs {function.__qualname__}() to take `session`")
    position = names.index("session")

    @wraps(function)
    def with_session(*args: Any, **kwargs: Any) -> Any:
        if position >= len(args):
            kwargs.setdefault("session", Session())
        return function(*args, **kwargs)

    return with_session


class _Table(type):
    def __getattr__(cls, name: str) -> NoReturn:
        _refuse(cls.__name__, name)

    def __call__(cls, *args: object, **kwargs: object) -> NoReturn:
        raise NoDatabase(f"{cls.__name__}()")


DagModel = _Table("DagModel", (), {})
DagTag = _Table("DagTag", (), {})
Log = _Table("Log", (), {})
Pool = _Table("Pool", (), {})
SlaMiss = _Table("SlaMiss", (), {})
TaskFail = _Table("TaskFail", (), {})
TaskReschedule = _Table("TaskReschedule", (), {})
XCom = _Table("XCom", (), {})


class SubDagOperator:
    def __init__(self, *args: object, **kwargs: object) -> None:
        raise TypeError(NO_SUBDAGS)
