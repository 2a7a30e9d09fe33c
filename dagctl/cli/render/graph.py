"""Draws a DAG's tasks, or the links between DAGs, as text, Mermaid or DOT."""

import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from msgspec.structs import asdict

from dagctl.cli import output
from dagctl.cli.output import Line
from dagctl.cli.render.tracks import draw_tracks
from dagctl.core.text.naming import count, some
from dagctl.queries.graph import DagGraph, DagLink, TaskGraph, TaskNode

Format = Literal["text", "mermaid", "dot"]
# A node whose id Mermaid would misread, such as `end` or `a.b`, goes by a number.
_MERMAID_ID = re.compile(
    r"(?!end|graph|subgraph|flowchart|style|class|click|call|href|link|default|direction|interpolate|acc)"
    r"[a-z]\w+",
    re.ASCII | re.IGNORECASE,
)
_FILLS = {
    "success": "#d3f0dc",
    "failed": "#ffd2cc",
    "upstream_failed": "#ffe7b8",
    "up_for_retry": "#ffe7b8",
    "running": "#cfe5ff",
    "skipped": "#ecdff7",
}


class _Edge(NamedTuple):
    source: str
    target: str
    label: str = ""


class _Diagram(NamedTuple):
    name: str
    # This has each node's state, if it has one, by its id.
    nodes: dict[str, str | None]
    edges: list[_Edge]


def document(graph: TaskGraph | DagGraph) -> dict[str, Any]:
    if isinstance(graph, DagGraph):
        return {"dags": graph.dag_ids, "links": list(map(asdict, graph.links))}
    run_id = graph.run.run_id if graph.run else None
    return {"dag_id": graph.dag.dag_id, "run_id": run_id, "tasks": list(map(asdict, graph.tasks))}


def text(graph: TaskGraph | DagGraph) -> Iterator[Line]:
    return _links_as_text(graph) if isinstance(graph, DagGraph) else _tasks_as_text(graph)


def source(graph: TaskGraph | DagGraph, language: Format) -> str:
    """Returns the graph in Mermaid or DOT."""
    if isinstance(graph, DagGraph):
        edges = [_Edge(link.source, link.target, link_label(link)) for link in graph.links]
        diagram = _Diagram("DAGs", dict.fromkeys(graph.dag_ids), edges)
    else:
        edges = [_Edge(above, task.task_id) for task in graph.tasks for above in task.upstream]
        diagram = _Diagram(graph.dag.dag_id, {task.task_id: task.state for task in graph.tasks}, edges)
    return "".join(f"{line}\n" for line in (_mermaid if language == "mermaid" else _dot)(diagram))


def link_label(link: DagLink) -> str:
    return output.one_line(f"{link.kind} {link.through}")


def _tasks_as_text(graph: TaskGraph) -> Iterator[Line]:
    in_run = f", in the run {graph.run.run_id} ({graph.run.state})" if graph.run else ""
    yield output.style(f"{graph.dag.dag_id}: {count(len(graph.tasks), 'task')}{in_run}", "bold")
    upstream = {task.task_id: task.upstream for task in graph.tasks}
    by_id = {task.task_id: task for task in graph.tasks}
    if rows := draw_tracks(upstream, most_tracks=output.width() // 5):
        room = max(len(drawing) for drawing, _ in rows)
        for drawing, task_id in rows:
            yield (f"{drawing:<{room}}  ", *_label(by_id[task_id])) if task_id else drawing
        return
    # So many lines would cross that a list is clearer.
    for task in graph.tasks:
        yield *_label(task), f"  <- {some(task.upstream, 8)}" if task.upstream else ""


def _label(task: TaskNode) -> output.Parts:
    traits = [
        name for name, has in (("mapped", task.mapped), ("depends_on_past", task.depends_on_past)) if has
    ]
    return (
        task.task_id,
        output.state_word(task.state, f"  {task.state}") if task.state else "",
        output.style(f"  ({', '.join(traits)})", "dim") if traits else "",
    )


def _links_as_text(graph: DagGraph) -> Iterator[Line]:
    if not graph.links:
        yield "No DAG here waits for another, triggers another, or updates an asset that another reads."
        return
    rows = ([link.source, "->", link.target, link_label(link)] for link in graph.links)
    yield output.table(rows, ["from", "", "to", "through"])
    linked = {dag_id for link in graph.links for dag_id in (link.source, link.target)}
    if alone := [dag_id for dag_id in graph.dag_ids if dag_id not in linked]:
        yield f"\nWith no link: {some(alone, 8)}."


def _mermaid(diagram: _Diagram) -> Iterator[str]:
    def quoted(words: str) -> str:
        return (
            '"' + "".join(one if one.isalnum() or one in " _.-" else f"#{ord(one)};" for one in words) + '"'
        )

    keys = {
        node: node if _MERMAID_ID.fullmatch(node) else str(number)
        for number, node in enumerate(diagram.nodes)
    }
    yield "flowchart LR"
    for node, state in diagram.nodes.items():
        yield f"    {keys[node]}[{quoted(f'{node} - {state}' if state else node)}]"
        if state in _FILLS:
            yield f"    style {keys[node]} fill:{_FILLS[state]},color:#000"
    for edge in diagram.edges:
        label = f"|{quoted(edge.label)}|" if edge.label else ""
        yield f"    {keys[edge.source]} -->{label} {keys[edge.target]}"


def _dot(diagram: _Diagram) -> Iterator[str]:
    def quoted(*lines: str) -> str:
        return '"' + "\\n".join(line.replace("\\", "\\\\").replace('"', '\\"') for line in lines) + '"'

    yield f"digraph {quoted(diagram.name)} {{"
    yield "    rankdir=LR;"
    yield '    node [shape=box, style="rounded,filled", fillcolor=white];'
    for node, state in diagram.nodes.items():
        look = f' [label={quoted(node, state)}, fillcolor="{_FILLS.get(state, "white")}"]' if state else ""
        yield f"    {quoted(node)}{look};"
    for edge in diagram.edges:
        label = f" [label={quoted(edge.label)}]" if edge.label else ""
        yield f"    {quoted(edge.source)} -> {quoted(edge.target)}{label};"
    yield "}"
