"""The history that a prune must leave: what is owed or under way, and all that its repair would touch."""

from datetime import datetime
from typing import NamedTuple

from dagctl.core.lineage.classifier import Classifier
from dagctl.core.lineage.repair import plan_repair
from dagctl.core.model.records import Dag, Run
from dagctl.core.model.states import FINAL


class Needed(NamedTuple):
    # The runs with logical dates stay from a date on, and those without stay one by one.
    first_dates: dict[Dag, datetime]
    undated: list[Run]


def needed_history(classifier: Classifier) -> Needed:
    view = classifier.view
    dags = [dag for dag in view.dags.values() if not dag.retired]
    holes = [hole for dag in dags for hole in classifier.holes(dag)]
    live = [run for dag in dags for run in view.live(dag)]
    # A person may yet ask for what is once-only, and a cleared cell makes more stale as it starts.
    cells = [hole.cell for hole in holes if hole.cell]
    cells += [
        cell for run in live if run.cleared for cell in run.cells if cell.cleared and cell.state not in FINAL
    ]
    repair = plan_repair(holes, cells, classifier)
    runs = {*live, *repair.replaced, *(cell.run for cell in (*cells, *repair.cells, *repair.kept))}
    runs |= {hole.run for hole in holes if hole.run}
    links = [link for run in runs for link in view.source.links_into(run)]
    runs |= {link.source_run for link in links}
    dates = [(run.dag, run.date) for run in runs if run.logical_date]
    dates += [(hole.dag, hole.date) for hole in holes if hole.gap]
    dates += [(link.source_run.dag, link.since) for link in links if link.since]
    first_dates: dict[Dag, datetime] = {}
    for dag, date in dates:
        first_dates[dag] = min(date, first_dates.get(dag, date))
    return Needed(first_dates, [run for run in runs if not run.logical_date])
