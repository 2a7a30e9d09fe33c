"""Follows the scheduler's own objections from a cell down to their root causes."""

from collections.abc import Callable, Iterable
from datetime import datetime
from typing import NamedTuple

from dagctl.core.explain.sensors import sensor_waits
from dagctl.core.lineage.holes import overtaken_by
from dagctl.core.lineage.once_only import caution, once_only_obstacle, redo_command
from dagctl.core.model.records import Cell, Dag, Handoff, Run
from dagctl.core.model.snapshot import Snapshot
from dagctl.core.model.states import BROKEN, FINAL, PASSED, UNSTARTED, State
from dagctl.core.rules.deadlock import may_free_a_slot
from dagctl.core.rules.decision import Decision, Hold, decide
from dagctl.core.rules.forced_states import End, forced_state
from dagctl.core.rules.reach import broken_above
from dagctl.core.rules.waits import Wait
from dagctl.core.text.commands import Command
from dagctl.core.text.naming import (
    cell_name,
    command_on,
    failure_phrase,
    new_code_line,
    run_name,
    some,
    span,
    state_phrase,
    when,
)

Node = Cell | Run | Wait
_MOST_NAMED = 20
_MOST_ROUNDS = 20


class Reason(NamedTuple):
    rule: str
    message: str
    on: Cell | None


class Cause(NamedTuple):
    message: str
    cell: Cell | None = None
    needs_person: bool = False
    fix: Command | None = None
    # A command that completes the message, in place of a fix, because a person must look before running it.
    do: Command | None = None


_CIRCLE = Cause("these runs wait on each other for a slot, which the next tick resolves")


class Explainer:
    def __init__(
        self, view: Snapshot, now: datetime, has_died: Callable[[Handoff], bool] = lambda _: False
    ) -> None:
        self._view, self._now, self._has_died = view, now, has_died
        # Many cells share a wait or a cause, so each is worked out once.
        self._waits: dict[Cell, list[Wait]] = {}
        self._children: dict[Wait, list[Node]] = {}
        self._reasons: dict[tuple[Wait, object], list[Reason]] = {}
        self._causes: dict[Node, tuple[Cause, ...]] = {}
        self._deadlocked: set[Node] = set()

    def waits(self, cell: Cell) -> list[Wait]:
        if cell not in self._waits:
            self._waits[cell] = self._find_waits(cell)
        return self._waits[cell]

    def reasons(self, cell: Cell) -> list[Reason]:
        found = []
        for wait in self.waits(cell):
            key = wait, cell.run.dag
            if key not in self._reasons:
                self._reasons[key] = self._spell_out(wait, cell)
            found += self._reasons[key]
        return found

    def causes(self, cell: Cell) -> tuple[Cause, ...]:
        """Returns each root cause once. Empty if the cell succeeded or was skipped."""
        if known := self._causes.get(cell):
            return known
        # Depth first, with a stack of our own: a chain may be 10,000 long.
        stack: list[tuple[Node, list[Node] | None]] = [(cell, None)]
        open_nodes, closed, circular = set(), [], False
        while stack:
            node, children = stack.pop()
            if children is not None:
                self._causes[node] = self._combine(node, children)
                closed.append((node, children))
            elif node not in self._causes and node in open_nodes:
                circular = True
            elif node not in self._causes:
                open_nodes.add(node)
                children = self._children_of(node)
                stack.append((node, children))
                stack += [(child, None) for child in children if child not in self._causes]
        if circular:
            self._spread_around_cycles(closed)
            self._name_deadlock(closed)
        return self._causes[cell] or (() if cell.state in FINAL else (_CIRCLE,))

    def causes_with_chain(self, cell: Cell) -> tuple[Cause, ...]:
        """For a broken cell, it begins with the causes that would hold it once it is cleared."""
        earlier = self._before_broken([cell])
        return tuple(dict.fromkeys(cause for one in (*earlier, cell) for cause in self.causes(one)))

    def path(self, cell: Cell, cause: Cause) -> list[Cell]:
        """Returns the cells through which a cell waits on one of its causes, beginning with itself."""
        path, seen = [], set()
        node: Node | None = cell
        while node is not None:
            seen.add(node)
            if isinstance(node, Cell):
                path.append(node)
                if cause in self._own_causes(node):
                    break
            onward = (child for child in self._children_of(node) if child not in seen)
            node = next((child for child in onward if cause in self._causes.get(child, ())), None)
        return path

    def _spread_around_cycles(self, nodes: list[tuple[Node, list[Node]]]) -> None:
        """A queued run may wait for the slot of a run that waits on it. Each then has the other's causes."""
        for _ in range(_MOST_ROUNDS):
            settled = True
            for node, children in nodes:
                causes = self._combine(node, children)
                if causes is not self._causes[node] and set(causes) != set(self._causes[node]):
                    self._causes[node], settled = causes, False
            if settled:
                return

    def _name_deadlock(self, nodes: list[tuple[Node, list[Node]]]) -> None:
        """Finds the cells that can end only after themselves, which nothing else has been blamed for."""
        stuck = {node for node, _ in nodes}
        before = -1
        while before != len(stuck):
            before = len(stuck)
            for node, children in nodes:
                if node in stuck and self._can_end(
                    node, [one in stuck or one in self._deadlocked for one in children]
                ):
                    stuck.remove(node)
        unexplained = [
            node
            for node, _ in nodes
            if node in stuck and not any(one.needs_person for one in self._causes[node])
        ]
        if unexplained:
            self._deadlocked |= stuck
            self._causes |= dict.fromkeys(unexplained, (_deadlock(unexplained, self._view),))

    def _can_end(self, node: Node, children_stuck: list[bool]) -> bool:
        if not (isinstance(node, Wait) and node.ends_with_any):
            return not any(children_stuck)
        runs = [holder for holder in node.holders if isinstance(holder, Run)]
        return not all(children_stuck) or bool(runs and may_free_a_slot(runs[0].dag, self._view, self._now))

    def _before_broken(self, cells: list[Cell]) -> list[Cell]:
        """An upstream_failed cell has not waited for its chain, so older failures may lie behind it."""
        found = []
        for cell in [cell for cell in cells if cell.state in BROKEN][:1]:
            for earlier in overtaken_by(cell, self._view):
                found.append(earlier)
                if earlier.state not in BROKEN:
                    break
        return found[::-1]

    def _find_waits(self, cell: Cell) -> list[Wait]:
        if cell.state is State.UPSTREAM_FAILED:
            return self._broken_upstream(cell, "it could not run because of")
        if cell.state in FINAL:
            return []
        match self._decision(cell):
            case End(State.UPSTREAM_FAILED):
                return self._broken_upstream(cell, "it cannot run because of")
            case End():
                return []
            case Hold(waits):
                return [*waits, *sensor_waits(cell, self._view, self._now)]
        return sensor_waits(cell, self._view, self._now)

    def _decision(self, cell: Cell) -> Decision | None:
        return decide(cell, self._view, self._now) if cell.state in UNSTARTED else None

    @staticmethod
    def _broken_upstream(cell: Cell, words: str) -> list[Wait]:
        broken = tuple(broken_above(cell))
        # No state is accepted, since a cell that timed out is skipped and yet broken.
        return [Wait("upstream", words, cells=broken, accepted=frozenset())] if broken else []

    def _children_of(self, node: Node) -> list[Node]:
        if isinstance(node, Cell):
            return [wait for wait in self.waits(node) if self._children_of(wait)]
        if isinstance(node, Run):
            return [cell for cell in node.cells if cell.state not in FINAL]
        if node not in self._children:
            holders = self._view.usage.holders(node.limit) if node.limit else node.holders
            blockers = node.blockers()
            earlier = self._before_broken(blockers) if node.rule == "depends_on_past" else ()
            self._children[node] = [*holders, *earlier, *blockers]
        return self._children[node]

    def _combine(self, node: Node, children: list[Node]) -> tuple[Cause, ...]:
        parts = [self._causes.get(child, ()) for child in children]
        if isinstance(node, Cell) and (own := self._own_causes(node)):
            parts.append(own)
        elif isinstance(node, Wait) and node.ends_with_any:
            # One holder that ends by itself is enough to make room.
            parts = [
                part for part in parts if part and not any(cause.needs_person for cause in part)
            ] or parts
        if parts and all(part is parts[0] for part in parts):
            return parts[0]
        return tuple(dict.fromkeys(cause for part in parts for cause in part))

    def _own_causes(self, cell: Cell) -> tuple[Cause, ...]:
        """Returns the causes that lie with this cell, and not with the cells that it waits on."""
        waits = self.waits(cell)
        leaves = [wait for wait in waits if not self._children_of(wait)]
        shared = tuple(self._shared_cause(wait, cell) for wait in leaves if _is_shared(wait))
        # That a sensor is running, or looks again soon, ends nothing if what it looks for needs a person.
        has_passed = cell.state in PASSED and not cell.is_broken
        if has_passed or any(wait.advisory and self._is_hopeless(wait) for wait in waits):
            return shared
        sentences = [self._sentence(wait, cell) for wait in leaves if not _is_shared(wait)]
        if all(wait.advisory for wait in waits):
            itself = self._cause_in_state(cell)
            return (*shared, itself._replace(message="; ".join([itself.message, *sentences])))
        if not sentences:
            return shared
        details = "".join(f". {wait.detail}" for wait in leaves if wait.detail)
        return (*shared, Cause(f"{cell_name(cell)}: {'; '.join(sentences)}{details}", cell))

    def _is_hopeless(self, wait: Wait) -> bool:
        return wait.needs_person or any(cause.needs_person for cause in self._causes.get(wait, ()))

    def _shared_cause(self, wait: Wait, cell: Cell) -> Cause:
        message = self._sentence(wait, cell, wait.shared_message)
        return Cause(message, wait.culprit, wait.needs_person, wait.fix, wait.do)

    def _cause_in_state(self, cell: Cell) -> Cause:
        name = cell_name(cell)
        if cell.state is State.FAILED:
            return self.mended_by_clear(f"{name} {self.failure(cell)}", cell)
        if cell.is_cut_short:
            return self.mended_by_clear(f"{name} was skipped: {cell.note}", cell)
        if cell.state is State.UPSTREAM_FAILED:
            again = forced_state(cell, cell.task, self._view) if cell.task else None
            if once_only_obstacle(cell, self._view):
                return self.mended_by_clear(f"{name} could not run", cell)
            if again is None or again.state is not State.UPSTREAM_FAILED:
                return self.mended_by_clear(f"{name} could not run, and now could", cell)
            why_not = again.note or "its trigger rule cannot be met"
            return Cause(f"{name} cannot run: {why_not}", cell, True, command_on("mark skipped", cell))
        if cell.state is State.RUNNING:
            handoff = self._view.handoffs.get(cell.token or "")
            if handoff and self._has_died(handoff):
                return Cause(f"{name} has lost its worker, which the next tick counts as a failed try", cell)
            return Cause(
                f"{name} has been running for {span(self._now - (cell.started_at or self._now))}", cell
            )
        if isinstance(end := self._decision(cell), End):
            return Cause(
                f"{name} becomes {end.state} at the next tick" + (f": {end.note}" if end.note else ""), cell
            )
        return Cause(f"nothing holds {name}: the next `dagctl tick` starts it", cell)

    def mended_by_clear(self, message: str, cell: Cell) -> Cause:
        if cell.task is None:
            return Cause(f"{message}\nIts task has left the file", cell, True)
        command = redo_command(cell, self._view)
        if (kept := once_only_obstacle(cell, self._view)) and kept is not cell:
            return self.mended_by_clear(
                f"{message}\nIt needs {cell_name(kept)}, which {state_phrase(kept)}", kept
            )
        if words := caution(cell, self._view):
            return Cause(f"{message}\n{words}", cell, True, do=command)
        return Cause(message, cell, True, command)

    def failure(self, cell: Cell) -> str:
        """Completes a sentence that begins with the name of a failed cell."""
        new_code = None if cell.ending else self._view.source.new_code(cell)
        return failure_phrase(cell, self._view.source.last_error(cell)) + new_code_line(new_code)

    def _sentence(self, wait: Wait, cell: Cell, message: str | None = None) -> str:
        message = message or wait.message
        if wait.until is None:
            return message
        return f"{message} at {when(wait.until, cell.run.dag)}, in {span(wait.until - self._now)}"

    def _spell_out(self, wait: Wait, cell: Cell) -> list[Reason]:
        children, dag = self._children_of(wait), cell.run.dag
        if not children:
            return [Reason(wait.rule, self._sentence(wait, cell), wait.culprit)]
        if wait.ends_with_any:
            names = [
                run_name(one) if isinstance(one, Run) else cell_name(one, dag) for one in _holders(children)
            ]
            first = (
                children[0]
                if isinstance(children[0], Cell)
                else next(iter(self._children_of(children[0])), None)
            )
            return [
                Reason(wait.rule, f"{wait.message} {some(names)}", first if isinstance(first, Cell) else None)
            ]
        blockers = wait.blockers()
        reasons = [
            Reason(wait.rule, f"{wait.message} {cell_name(on, dag)}, which {state_phrase(on)}", on)
            for on in blockers[:_MOST_NAMED]
        ]
        if more := blockers[_MOST_NAMED:]:
            reasons.append(Reason(wait.rule, f"{wait.message} {len(more):,} more cells", None))
        return reasons


def _deadlock(nodes: list[Node], view: Snapshot) -> Cause:
    cells = sorted((node for node in nodes if isinstance(node, Cell)), key=lambda cell: cell.id)
    message = f"these wait on each other in a circle: {some([cell_name(cell) for cell in cells])}"
    advice = 'Sensors hold all the room while they wait. Give them mode="reschedule", or make more room'
    for wait in (node for node in nodes if isinstance(node, Wait)):
        if wait.rule == "workers":
            more = Command("tick", options=("--workers", str(view.workers + 1)))
            return Cause(f"{message}\n{advice}", None, True, more)
        if wait.limit and wait.rule == "pool":
            slots = str(view.usage.taken(wait.limit) + wait.limit.need)
            return Cause(
                f"{message}\n{advice}", None, True, Command("pools set", (str(wait.limit.scope[0]), slots))
            )
    return Cause(f"{message}\nMark one of them, or change what they wait for", None, True)


def _is_shared(wait: Wait) -> bool:
    """Whether the wait is the same for many cells, and so is one cause of them all."""
    return wait.needs_person or wait.shared_message is not None


def _holders(nodes: list[Node]) -> list[Cell | Run]:
    return [node for node in nodes if not isinstance(node, Wait)]


def waiting_in(dag: Dag, view: Snapshot) -> list[Cell]:
    return waiting_cells(view.source.with_cells(view.live(dag)))


def waiting_cells(runs: Iterable[Run]) -> list[Cell]:
    """Returns the unfinished cells, oldest first. A running cell counts only if it is a sensor."""
    found = []
    for run in sorted(runs, key=lambda run: run.date):
        position = run.dag.graph.position
        cells = [
            cell
            for cell in run.cells
            if cell.state not in FINAL and (cell.state is not State.RUNNING or cell.watch)
        ]
        found += sorted(cells, key=lambda cell: (position.get(cell.task_id, -1), cell.map_index))
    return found


def rank_causes(explainer: Explainer, cells: Iterable[Cell]) -> list[tuple[Cause, list[Cell]]]:
    """Returns each root cause with the cells that it holds. The cause that holds most comes first."""
    held: dict[Cause, list[Cell]] = {}
    for cell in cells:
        for cause in explainer.causes(cell):
            held.setdefault(cause, []).append(cell)
    return sorted(held.items(), key=lambda item: (-len(item[1]), not item[0].needs_person))
