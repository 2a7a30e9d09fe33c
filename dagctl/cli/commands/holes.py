from itertools import groupby
from typing import Annotated

from dagctl.cli import output
from dagctl.cli.options import From, MaybeDag, To, option
from dagctl.cli.session import Session
from dagctl.cli.times import parse_range
from dagctl.core.explain.gaps import gaps_in
from dagctl.core.explain.holes import Hole, holes_in
from dagctl.core.explain.repair import repair
from dagctl.core.text.naming import count, task_name, when
from dagctl.store import history

_WORTH_FOLDING = 4


def holes(
    session: Session,
    dag: MaybeDag = None,
    first: From = None,
    final: To = None,
    check: Annotated[bool, option("--check", help="Exit 1 if there is any.")] = False,
) -> int:
    """Find missing windows, marks, overtaken failures and stale successes.

    It prints the commands that repair them. Run those in order, then tick.

    Examples:
      dagctl holes inventory_rollup
      dagctl holes --from 2026-11-01 --check
    """
    found: list[Hole] = []
    commands: list[str] = []
    with session.reading() as reader:
        for one in session.dags(reader, dag):
            start, end = parse_range(first, final, one.graph.zone)
            gaps = list(gaps_in(one, history.uncovered(reader.store, one)))
            own = [
                hole
                for hole in holes_in(one, reader.view, gaps)
                if (not end or hole.date <= end)
                and (not start or hole.date >= start or (hole.gap and hole.gap.end > start))
            ]
            found += own
            commands += map(session.shell, repair(one, own, reader.view, session.clock.now())) if own else ()
    if session.flags.json:
        output.document({"holes": [_shape(hole) for hole in found], "repair": commands})
    elif not found:
        output.say(f"No holes{' in that range' if first or final else ''}.")
    else:
        for one, own_holes in groupby(found, lambda hole: hole.dag):
            listed = list(own_holes)
            output.say(output.style(one.dag_id, "bold"), f": {count(len(listed), 'hole')}")
            output.say(output.table(_rows(listed), indent="  ", wrap_last=True), "\n")
        output.say(
            "To repair them, run these in order and then tick:", *(f"\n  {command}" for command in commands)
        )
    return int(check and bool(found))


def _shape(hole: Hole) -> dict[str, object]:
    cell = hole.cell
    return {
        "kind": hole.kind,
        "dag_id": hole.dag.dag_id,
        "task_id": cell.task_id if cell else None,
        "run_id": cell.run.run_id if cell else None,
        "map_index": cell.map_index if cell else None,
        "logical_date": cell.run.logical_date if cell else hole.date,
        "message": hole.message,
    }


def _rows(found: list[Hole]) -> list[list[str]]:
    """Many holes that read alike are folded to their ends and a count."""
    alike: dict[tuple[str, str, str], list[Hole]] = {}
    for hole in found:
        alike.setdefault((hole.kind, hole.cell.task_id if hole.cell else "", hole.message), []).append(hole)
    rows = []
    for (kind, task_id, message), group in alike.items():
        dag, text = group[0].dag, output.one_line(message, 300)
        if len(group) >= _WORTH_FOLDING:
            rows.append(
                [
                    kind,
                    task_id,
                    when(group[0].date, dag),
                    f"and {len(group) - 1:,} more, to {when(group[-1].date, dag)}: {text}",
                ]
            )
        else:
            rows += [
                [kind, task_name(hole.cell) if hole.cell else "", when(hole.date, dag), text]
                for hole in group
            ]
    return sorted(rows, key=lambda row: row[2])
