"""Draws the status in Prometheus's text format."""

from collections import Counter
from collections.abc import Iterable, Iterator

from dagctl.core.model.states import RunState
from dagctl.core.problems.problem import KINDS
from dagctl.queries.status import Status

# A sample has the text between its braces, and its value.
Sample = tuple[str, float]


def metrics(status: Status) -> Iterator[str]:
    kinds = Counter(problem.kind for problem in status.problems)
    yield from _gauge("problems", "Open problems.", ((_label("kind", kind), kinds[kind]) for kind in KINDS))
    last_tick = status.last_tick.timestamp() if status.last_tick else 0
    yield from _gauge("last_tick_timestamp_seconds", "When the last tick ran, or 0.", [("", last_tick)])
    yield from _gauge("running_tries", "Tries that are running.", [("", status.running_tries)])
    dags = [(_label("dag_id", one.dag.dag_id), one) for one in status.dags]
    yield from _gauge("dag_problems", "Open problems of a DAG.", ((dag, one.problems) for dag, one in dags))
    yield from _gauge("dag_paused", "1 if a DAG is paused.", ((dag, one.dag.paused) for dag, one in dags))
    yield from _gauge(
        "dag_unfinished_runs", "Queued and running runs.", ((dag, one.live_runs) for dag, one in dags)
    )
    yield from _gauge(
        "dag_latest_run_state",
        "1 for the state of a DAG's latest run.",
        (
            (f"{dag},{_label('state', state)}", one.latest_run.state is state)
            for dag, one in dags
            if one.latest_run
            for state in RunState
        ),
    )
    yield from _gauge(
        "dag_next_run_timestamp_seconds",
        "When a DAG's next run is due.",
        ((dag, one.next_run_after.timestamp()) for dag, one in dags if one.next_run_after),
    )


def _label(name: str, value: str) -> str:
    escaped = value.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")
    return f'{name}="{escaped}"'


def _gauge(name: str, meaning: str, samples: Iterable[Sample]) -> Iterator[str]:
    yield f"# HELP dagctl_{name} {meaning}"
    yield f"# TYPE dagctl_{name} gauge"
    for labels, value in samples:
        yield f"dagctl_{name}{f'{{{labels}}}' if labels else ''} {int(value)}"
