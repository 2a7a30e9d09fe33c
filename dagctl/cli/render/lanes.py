"""Draws a graph with one node to a row and its edges in vertical lanes, as `git log --graph` does."""

from collections.abc import Mapping, Sequence

# A lane is the set of nodes that its line has yet to reach. An empty one is free.
Lanes = list[set[str]]
# These are the corners at the left, in the middle and at the right of a horizontal line.
_GOES_ON, _ENDS = "├┼┤", "╰┴╯"


def draw_lanes(upstream: Mapping[str, Sequence[str]], most_lanes: int) -> list[tuple[str, str | None]]:
    """Returns each row with its node, or None for a row that has only lines.

    The nodes must be in dependency order. The result is empty if it would need too many lanes.
    """
    below: dict[str, set[str]] = {node: set() for node in upstream}
    for node, parents in upstream.items():
        for parent in parents:
            below[parent].add(node)
    lanes: Lanes = []
    rows: list[tuple[str, str | None]] = []
    own = None
    for node in upstream:
        above = own if rows and rows[-1][1] else None
        incoming = [index for index, lane in enumerate(lanes) if node in lane]
        passing = " ".join("│" if lane else " " for lane in lanes).rstrip()
        for index in incoming:
            lanes[index].remove(node)
        free = [index for index in (*incoming, *range(len(lanes))) if not lanes[index]]
        own = free[0] if free else len(lanes)
        if own >= most_lanes:
            return []
        if not free:
            lanes.append(set())
        if own == above and own in incoming:
            # Without a line between them, two nodes in one lane would not look linked.
            rows.append((passing, None))
        rows.append((_row(lanes, incoming, own), node))
        twin = lanes.index(below[node]) if below[node] and below[node] in lanes else None
        lanes[own] = below[node]
        if twin is not None:
            lanes[max(own, twin)] = set()
            rows.append((_row(lanes, [own, twin], None), None))
    return rows


def _row(lanes: Lanes, joined: list[int], node: int | None) -> str:
    """Draws a horizontal line that joins these lanes and the node. It passes behind the other lanes."""
    ends = joined if node is None else [*joined, node]
    first, last = min(ends), max(ends)
    text = ""
    for index, lane in enumerate(lanes):
        if index == node:
            text += "●"
        elif index in joined:
            text += (_GOES_ON if lane else _ENDS)[(index > first) + (index == last)]
        elif lane:
            text += "│"
        else:
            text += "─" if first < index < last else " "
        text += "─" if first <= index < last else " "
    return text.rstrip()
