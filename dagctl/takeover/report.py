"""What an import brought, or would bring."""

from collections import Counter
from datetime import datetime

from msgspec import Struct, field

from dagctl.core.model.records import Dag


class DagReport(Struct, frozen=True):
    dag: Dag
    next_in_airflow: datetime | None
    next_in_dagctl: datetime | None
    # This says how the two next runs differ, if they do.
    difference: str | None
    # These are all the reasons for which it should not run until a person has looked.
    holds: list[str]


class Report(Struct):
    dry_run: bool
    airflow_version: str
    compat: str
    # This counts only what is new or has changed since the last import.
    counts: Counter[str] = field(default_factory=Counter)
    # Each thing that was left out, with how many times that happened.
    left_out: Counter[str] = field(default_factory=Counter)
    # The old failures that it has settled, and those that are the latest or hold something.
    settled_failures: int = 0
    owed_failures: int = 0
    dags: list[DagReport] = field(default_factory=list)
    load_errors: dict[str, str] = field(default_factory=dict)
    # These say in which ways Airflow is still at work.
    activity: list[str] = field(default_factory=list)
    # These sentences say what the first tick would do.
    first_tick: list[str] = field(default_factory=list)
