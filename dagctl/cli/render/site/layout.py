"""Places a graph in columns from left to right, with few crossings and with edges that avoid the nodes."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

NODE_HEIGHT = 42
_BETWEEN_NODES, _BETWEEN_EDGES, _BETWEEN_COLUMNS, _MARGIN = 12, 10, 48, 12
_SWEEPS = 5


class Box(NamedTuple):
    x: int
    y: int
    width: int


class Layout(NamedTuple):
    width: int
    height: int
    boxes: dict[str, Box]
    # This is SVG path data, for each edge's source and target.
    edges: dict[tuple[str, str], str]


class _Slot:
    """A node, or the place at which edges cross a column."""

    def __init__(self, column: int, height: int) -> None:
        self.column, self.height, self.y = column, height, 0.0
        self.left: dict[_Slot, None] = {}
        self.right: dict[_Slot, None] = {}


def lay_out(upstream: Mapping[str, Sequence[str]], widths: Mapping[str, int]) -> Layout:
    """The nodes must be in dependency order."""
    if not upstream:
        return Layout(0, 0, {}, {})
    nodes = {node: _Slot(column, NODE_HEIGHT + _BETWEEN_NODES) for node, column in _columns(upstream).items()}
    routes = _routes(upstream, nodes)
    slots = dict.fromkeys([*nodes.values(), *(slot for route in routes.values() for slot in route)])
    columns: list[list[_Slot]] = [[] for _ in range(max(slot.column for slot in slots) + 1)]
    for slot in slots:
        columns[slot.column].append(slot)
    for sweep in range(_SWEEPS):
        for column in reversed(columns) if sweep % 2 else columns:
            _settle(column, towards_right=bool(sweep % 2))
    top = min(slot.y - slot.height / 2 for slot in slots)
    for slot in slots:
        slot.y = round(slot.y - top + _MARGIN)
    column_widths, starts = [0] * len(columns), [_MARGIN]
    for node, slot in nodes.items():
        column_widths[slot.column] = max(column_widths[slot.column], widths[node])
    for width in column_widths:
        starts.append(starts[-1] + width + _BETWEEN_COLUMNS)
    return Layout(
        starts[-1] - _BETWEEN_COLUMNS + _MARGIN,
        int(max(slot.y + slot.height / 2 for slot in slots)) + _MARGIN,
        {
            node: Box(starts[slot.column], int(slot.y) - NODE_HEIGHT // 2, column_widths[slot.column])
            for node, slot in nodes.items()
        },
        {edge: _path(route, starts) for edge, route in routes.items()},
    )


def _columns(upstream: Mapping[str, Sequence[str]]) -> dict[str, int]:
    columns: dict[str, int] = {}
    below = defaultdict(list)
    for node, parents in upstream.items():
        columns[node] = max((columns[parent] + 1 for parent in parents), default=0)
        for parent in parents:
            below[parent].append(node)
    # A node with more edges out than in moves up to its nearest child, which shortens the edges.
    for node in reversed(list(upstream)):
        if len(below[node]) > len(upstream[node]):
            columns[node] = min(columns[child] for child in below[node]) - 1
    return columns


def _routes(
    upstream: Mapping[str, Sequence[str]], nodes: dict[str, _Slot]
) -> dict[tuple[str, str], list[_Slot]]:
    """Returns the slots that each edge passes. Long edges of one busy node share theirs."""
    edges_out = Counter(parent for parents in upstream.values() for parent in parents)
    crossings: dict[tuple[str, bool, int], _Slot] = {}
    routes = {}
    for target, parents in upstream.items():
        for source in parents:
            shared = (target, True) if len(parents) > edges_out[source] else (source, False)
            between = [
                crossings.setdefault((*shared, column), _Slot(column, _BETWEEN_EDGES))
                for column in range(nodes[source].column + 1, nodes[target].column)
            ]
            routes[source, target] = route = [nodes[source], *between, nodes[target]]
            for left, right in pairwise(route):
                left.right[right] = right.left[left] = None
    return routes


def _settle(column: list[_Slot], *, towards_right: bool) -> None:
    """Moves each slot as near to the middle of its neighbours on one side as the other slots allow."""
    for slot in column:
        if neighbours := slot.right if towards_right else slot.left:
            slot.y = fmean([other.y for other in neighbours])
    column.sort(key=lambda slot: slot.y)
    # A stack is slots that touch. Each has the sum of the tops that its slots wish for it, and its height.
    stacks: list[tuple[list[_Slot], float, int]] = []
    for slot in column:
        members, wishes, height = [slot], slot.y - slot.height / 2, slot.height
        while stacks and stacks[-1][1] / len(stacks[-1][0]) + stacks[-1][2] > wishes / len(members):
            above, their_wishes, their_height = stacks.pop()
            wishes += their_wishes - their_height * len(members)
            members, height = above + members, height + their_height
        stacks.append((members, wishes, height))
    for members, wishes, _ in stacks:
        y = wishes / len(members)
        for slot in members:
            slot.y = y + slot.height / 2
            y += slot.height


def _path(route: list[_Slot], starts: list[int]) -> str:
    half = _BETWEEN_COLUMNS // 2
    steps = [f"M{starts[route[1].column] - _BETWEEN_COLUMNS} {route[0].y}"]
    for left, right in pairwise(route):
        if left.y != right.y:
            x = starts[right.column]
            steps.append(f"H{x - 2 * half}C{x - half} {left.y} {x - half} {right.y} {x - 6} {right.y}")
    return f"{''.join(steps)}H{starts[route[-1].column]}"
