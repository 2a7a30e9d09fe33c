"""Sets the limits that Airflow recorded for each DAG beside those that its file gives it here."""

from collections.abc import Iterator, Mapping

from dagctl.core.model.structure import DagSpec
from dagctl.core.settings import AirflowConfig, Option
from dagctl.system.airflow_options import rows
from dagctl.takeover.source import SourceDag


def recorded_defaults(
    specs: list[DagSpec], theirs: Mapping[str, SourceDag], config: AirflowConfig
) -> Iterator[tuple[str, Option]]:
    """If all DAGs that have the usual limit here had one other limit in Airflow, that was its default."""
    pairs = [(spec, theirs[spec.dag_id].limits) for spec in specs if spec.dag_id in theirs]
    for name in {name for _, limits in pairs for name in limits}:
        usual = int(rows()[option := f"[core] {name}_per_dag"].defaults[0] or 0)
        had = {limits[name] for spec, limits in pairs if name in limits and getattr(spec, name) == usual}
        if option not in config.options and len(had) == 1 and usual not in had:
            yield option, Option(str(had.pop()), "the limits of Airflow's DAGs")


def differing_limits(spec: DagSpec, theirs: SourceDag) -> Iterator[str]:
    for name, limit in theirs.limits.items():
        if (ours := getattr(spec, name)) != limit:
            yield f"its {name} was {limit} in Airflow, and is {ours} here. Set it in the DAG's file"
