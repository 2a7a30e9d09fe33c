"""One thing that needs a person."""

from datetime import datetime
from typing import Literal, get_args

from msgspec import Struct

from dagctl.core.model.records import Cell, Dag, Run
from dagctl.core.text.commands import Command

# The worst kind comes first.
Kind = Literal["no_tick", "load_error", "gone", "failed", "held", "late", "slow", "hole", "alert"]
KINDS: tuple[Kind, ...] = get_args(Kind)


class Problem(Struct, frozen=True):
    # This names the cause, and stays the same for as long as the cause lasts.
    id: str
    kind: Kind
    since: datetime
    message: str
    dag: Dag | None = None
    cell: Cell | None = None
    fix: Command | None = None
    # These are the other DAGs that it keeps from running.
    also_stops: frozenset[Dag] = frozenset()
    # These are the cells and the runs whose states make it a problem, if any do.
    evidence: tuple[Cell | Run, ...] = ()
