"""Draws a graph with one node to a row and its edges in vertical tracks, as `git log --graph` does."""

from collections.abc import Mapping, Sequence

# A track is the set of nodes that its line has yet to reach. An empty one is free.
Tracks = list[set[str]]
# These are the corners at the left, in the middle and at the right of a horizontal line.
_GOES_ON, _ENDS = "├┼┤", "╰┴╯"


def draw_tracks(upstream: Mapping[str, Sequence[str]], most_tracks: int) -> list[tuple[str, str | None]]:
    """Returns each row with its node, or None for a row that has only lines.

    The nodes must be in dependency order. The result is empty if it would need too many tracks.
    """
    below: dict[str, set[str]] = {node: set() for node in upstream}
    for node, parents in upstream.items():
        for parent in parents:
            below[parent].add(node)
    tracks: Tracks = []
    rows: list[tuple[str, str | None]] = []
    own = None
    for node in upstream:
        above = own if rows and rows[-1][1] else None
        incoming = [index for index, track in enumerate(tracks) if node in track]
        passing = " ".join("│" if track else " " for track in tracks).rstrip()
        for index in incoming:
            tracks[index].remove(node)
        free = [index for index in (*incoming, *range(len(tracks))) if not tracks[index]]
        own = free[0] if free else len(tracks)
        if own >= most_tracks:
            return []
        if not free:
            tracks.append(set())
        if own == above and own in incoming:
            # Without a line between them, two nodes in one track would not look linked.
            rows.append((passing, None))
        rows.append((_row(tracks, incoming, own), node))
        twin = tracks.index(below[node]) if below[node] and below[node] in tracks else None
        tracks[own] = below[node]
        if twin is not None:
            tracks[max(own, twin)] = set()
            rows.append((_row(tracks, [own, twin], None), None))
    return rows


def _row(tracks: Tracks, joined: list[int], node: int | None) -> str:
    """Draws a horizontal line that joins these tracks and the node. It passes behind the other tracks."""
    ends = joined if node is None else [*joined, node]
    first, last = min(ends), max(ends)
    text = ""
    for index, track in enumerate(tracks):
        if index == node:
            text += "●"
        elif index in joined:
            text += (_GOES_ON if track else _ENDS)[(index > first) + (index == last)]
        elif track:
            text += "│"
        else:
            text += "─" if first < index < last else " "
        text += "─" if first <= index < last else " "
    return text.rstrip()
