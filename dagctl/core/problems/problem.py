"""One thing that needs a person."""

from datetime import datetime
from typing import Literal, get_args

from msgspec import Struct

from dagctl.core.lineage.holes import Hole
from dagctl.core.model.records import Cell, Dag
from dagctl.core.text.commands import Command

# The worst kind comes first.
Kind = Literal["disk", "no_tick", "load_error", "gone", "failed", "held", "late", "slow", "hole", "alert"]
KINDS: tuple[Kind, ...] = get_args(Kind)
# These are about work that is owed. A file that does not load is one too, but `why` lists it apart.
OWED_KINDS = frozenset({"no_tick", "gone", "failed", "held", "hole"})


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
    # A command that completes the message, because a person must look before running it.
    do: Command | None = None
    # The command that settles it, with nothing run.
    accept: Command | None = None
    holes: tuple[Hole, ...] = ()
    # These are the cells that wait on it.
    held: tuple[Cell, ...] = ()

    @property
    def concerned(self) -> frozenset[Dag]:
        return self.also_stops | {self.dag} if self.dag else self.also_stops
