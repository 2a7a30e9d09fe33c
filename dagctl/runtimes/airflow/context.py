"""Gives a task on the Airflow runtime the context, `dag_run` and `dag` that the builtin runtime gives."""

import sys
from collections.abc import Callable
from operator import attrgetter
from types import ModuleType
from typing import Any

from airflow.sdk import DAG
from airflow.sdk.api.datamodels import _generated as api
from airflow.sdk.execution_time import comms
from airflow.utils.types import DagRunType
from lazy_object_proxy import Proxy  # type: ignore[import-not-found]

from dagctl.core.model.structure import DagSpec, Schedule
from dagctl.protocol.messages import Assignment
from dagctl.runtimes.airflow import records
from dagctl.runtimes.airflow.describe import convert_schedule
from dagctl.runtimes.common import policies
from dagctl.sdk import current, dates, enums
from dagctl.sdk.authoring.dag_attributes import DagAttributes
from dagctl.sdk.authoring.dag_queries import DagQueries
from dagctl.sdk.authoring.timetables import Timetable, has_own_code, time_schedule
from dagctl.sdk.context_values.values import ContextValues
from dagctl.sdk.running import context_keys, dag_run, task_instance
from dagctl.sdk.running.attributes import missing_attribute

# Airflow gives these as proxies, for which `is None` is never true.
_OF_LAST_SUCCESS = tuple(name for name in context_keys.ALWAYS if name.endswith("_success"))


class DagRun(dag_run.DagRun):
    """The run of the task that is running. Providers may also read the fields of Airflow's record."""

    def __init__(self, assignment: Assignment) -> None:
        super().__init__(assignment.run)
        self._record = api.DagRun(**records.run_fields(assignment.run, assignment.triggering_events))

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and hasattr(self._record, name):
            return getattr(self._record, name)
        return super().__getattr__(name)

    def __reduce_ex__(self, protocol: Any) -> Any:
        # Another interpreter that is sent the context has Airflow, and may lack dagctl.
        return api.DagRun.model_validate, (self._record.model_dump(),)


class DagTimetable(Timetable):
    """A DAG's timetable by dagctl's rules. Airflow's own code still finds what it reads from its own."""

    def __init__(self, dag: Any) -> None:
        self._dag, self._original = dag, dag.timetable
        if has_own_code(convert_schedule(dag.schedule)):
            for name in ("next_dagrun_info", "infer_manual_data_interval"):
                setattr(self, name, getattr(dag.timetable, name))

    @property
    def schedule(self) -> Schedule:  # type: ignore[override]
        dag = self._dag
        return time_schedule(dag.compat, convert_schedule(dag.schedule), dates.zone_name(dag.timezone))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._original, name)


def install() -> None:
    for source in (DagAttributes, DagQueries):
        for name, value in vars(source).items():
            if not name.startswith("_") and not hasattr(DAG, name):
                setattr(DAG, name, value)
    DAG.__getattr__ = _missing_from_dag
    DagRunType.DATASET_TRIGGERED = enums.DagRunType.DATASET_TRIGGERED
    for event in (comms.AssetEventResult, comms.AssetEventDagRunReferenceResult):
        event.dataset, event.uri = property(attrgetter("asset")), property(attrgetter("asset.uri"))


def context_variables(context: Any) -> dict[str, str]:
    """Returns the AIRFLOW_CTX_ variables that Airflow 3 does not set by itself."""
    date = context.get("logical_date")
    return ({"execution_date": date.isoformat()} if date else {}) | policies.context_variables(context)


def adapt_models(module: ModuleType) -> None:
    """Makes the database models that files use for reading runs ask dagctl."""
    if module.__name__ in ("airflow.models.connection", "airflow.models.dagrun"):
        sys.modules["airflow.models.base"].Base.__new__ = _new_model
    if module.__name__ == "airflow.models.dagrun":
        module.DagRun.find = dag_run.DagRun.find
    elif module.__name__ == "airflow.models.taskinstance":
        make: Callable[..., object] = task_instance.TaskInstance
        module.TaskInstance.__new__ = lambda cls, *args, **kwargs: make(*args, **kwargs)


def _new_model(cls: type, *args: object, **kwargs: object) -> object:
    """SQLAlchemy makes no object, not even a Connection, while a model refers to one that is not imported."""
    if "airflow.models.asset" in sys.modules:
        sys.modules["airflow.models"].import_all_models()
    return object.__new__(cls)


def complete_context(context: Any, assignment: Assignment, dag: Any, spec: DagSpec) -> None:
    values = ContextValues(assignment, dag, spec, context.get("ti"))
    names = ["test_mode", *_OF_LAST_SUCCESS]
    if dag.compat != "airflow3":
        from airflow.sdk import conf

        names += context_keys.AIRFLOW_2_DATED if assignment.run.logical_date else ()
        events = context.get("triggering_asset_events", {})
        context["conf"] = conf
        context["triggering_dataset_events"] = {key.uri: events[key] for key in events if hasattr(key, "uri")}
    context.update({name: getattr(values, name) for name in names})
    context["dag_run"] = DagRun(assignment)
    # Counting is put off, since it would make each cell of a mapped task read all the others.
    context["expanded_ti_count"] = (
        Proxy(lambda: values.expanded_ti_count) if assignment.map_index >= 0 else None
    )
    current.context = context


def _missing_from_dag(dag: object, name: str) -> None:
    raise missing_attribute("dag", name)
