"""The one function that finds every problem."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from dagctl.core.lineage.classifier import Classifier
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.problems.late import late_dags
from dagctl.core.problems.owed import Holds, owed_problems
from dagctl.core.problems.problem import KINDS, Problem
from dagctl.core.problems.slow import slow_tries
from dagctl.core.problems.ticks import forgotten_maintenance, missing_tick, suspended_ticks
from dagctl.core.text.commands import Command
from dagctl.core.text.naming import some


class LoadError(NamedTuple):
    path: str
    error: str
    since: datetime


class Facts(NamedTuple):
    """What the problems depend on besides the snapshot."""

    last_tick: datetime | None
    load_errors: Sequence[LoadError] = ()
    # These are low space, and the alerts, callbacks and emails that failed.
    outside: Sequence[Problem] = ()
    # The process id of each tick that is suspended, by its name.
    suspended: Mapping[str, int] = {}


def find_problems(classifier: Classifier, facts: Facts) -> list[Problem]:
    """Returns one problem for each cause, the worst first."""
    view, now, holds = classifier.view, classifier.now, classifier.holds()
    holes = [hole for dag in view.dags.values() for hole in classifier.holes(dag)]
    of_files = {dag.file_problem for dag in view.dags.values() if not dag.gone}
    behind_ticks = {cell.run.dag for cause, held in holds if not cause.needs_person for cell in held}
    others = [(cause, held) for cause, held in holds if cause.needs_person and cause.message not in of_files]
    found = [
        *missing_tick(classifier, facts.last_tick, behind_ticks),
        *suspended_ticks(view, now, facts.suspended),
        *forgotten_maintenance(view, now),
        *_load_errors(view, facts.load_errors, holds),
        *owed_problems(classifier, holes, others),
        *late_dags(view, now),
        *slow_tries(view, now, classifier.has_died),
        *facts.outside,
    ]
    return sorted(found, key=lambda problem: (KINDS.index(problem.kind), problem.since, problem.id))


def _load_errors(view: Snapshot, errors: Sequence[LoadError], holds: Holds) -> Iterator[Problem]:
    """Files that fail with the same error, as in a module that they share, are one problem."""
    by_error = defaultdict(list)
    for one in sorted(errors, key=lambda one: (one.since, one.path)):
        by_error[one.error].append(one)
    for error, files in by_error.items():
        paths = [one.path for one in files]
        dags = [dag for dag in view.dags.values() if dag.path in paths and not dag.gone]
        stopped = f"\nIt stops {some([dag.dag_id for dag in dags])}" if dags else ""
        reasons = {dag.file_problem for dag in dags}
        held = (cell.run.dag for cause, cells in holds if cause.message in reasons for cell in cells)
        # An error begins with the name of the file that it arose in.
        subject = "A file does" if error.startswith(paths[0]) else f"{paths[0]} does"
        if len(paths) > 1:
            subject = f"{some(paths)} do"
        yield Problem(
            f"load_error:{paths[0]}",
            "load_error",
            files[0].since,
            f"{subject} not load: {error}{stopped}",
            dags[0] if len(dags) == 1 else None,
            fix=Command("check"),
            also_stops=frozenset({*dags, *held}),
        )
