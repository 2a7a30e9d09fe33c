// Draws the graph: all of it, with its groups open or folded, or only the chosen task's neighbours.
"use strict";

const graph = document.getElementById("graph");
const onlyNear = document.getElementById("only-near");
const NODE_HEIGHT = 42;
const NARROWEST_NODE = 136;
const FRAME_PADDING = 12;
const FRAME_TITLE = 22;
const MOST_NODES = 1500;
const DENSE_FROM = 60;
const SMALLEST_FIRST_ZOOM = 0.7;
const ruler = document.createElement("canvas").getContext("2d");
ruler.font = `12px ${getComputedStyle(graph).getPropertyValue("--mono")}`;
// This has the node that stands for each task, which may be that of a folded group.
let nodeOf = new Map();
// This says what the drawing shows, so that it is made again only if that changes.
let drawnView = null;

function draw(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function widthOf(label) {
  return Math.max(Math.ceil(ruler.measureText(label).width) + 24, NARROWEST_NODE);
}

// Makes the node of a task or a group. `path` has the nodes from the outermost down to itself.
function nodeFor(member, around, name) {
  const node = { member, above: new Set(), height: NODE_HEIGHT };
  node.path = [...around, node];
  if (member.members && !folded.has(member.id)) {
    node.label = `\u25be ${name(member)}`;
    node.inner = member.members.map(one => nodeFor(one, node.path, name));
  } else {
    node.label = member.members ? `\u25b8 ${name(member)} (${member.inside.length})` : name(member) + (member.mapped ? " [ ]" : "");
    for (const id of member.inside ?? [member.id]) nodeOf.set(id, node);
  }
  node.width = widthOf(node.label);
  return node;
}

// An edge that crosses a group's frame is drawn to that frame.
function joinNodes() {
  for (const [id, target] of nodeOf) {
    for (const source of tasks.get(id).above.map(one => nodeOf.get(one))) {
      if (!source || source === target) continue;
      const depth = target.path.findIndex((one, place) => one !== source.path[place]);
      target.path[depth].above.add(source.path[depth]);
    }
  }
}

// Lays out each open group first, which gives its node a size.
function arrange(nodes) {
  for (const node of nodes.filter(one => one.inner)) {
    node.layout = arrange(node.inner);
    node.width = Math.max(node.width, node.layout.width + 2 * FRAME_PADDING);
    node.height = node.layout.height + FRAME_TITLE + FRAME_PADDING / 2;
  }
  return layOut(nodes);
}

// Draws nodes from a corner, and leaves each with its place in the whole drawing.
function drawNodes(nodes, layout, left, top) {
  const edges = draw("g", { transform: `translate(${left} ${top})` }, layout.edges.map(d => draw("path", { class: "edge", "marker-end": "url(#arrow)", d })));
  return [edges, nodes.map(node => {
    const { member, width, height } = node;
    const at = { transform: `translate(${(node.x += left)} ${(node.y += top)})`, [member.members ? "data-fold" : "data-task"]: member.id };
    const parts = [draw("title", {}, member.id, member.operator && ` (${member.operator})`), draw("rect", { width, height, rx: 7 }), draw("text", { x: 11, y: 18 }, node.label)];
    if (node.inner) return [draw("g", { class: "frame", ...at }, parts), drawNodes(node.inner, node.layout, node.x + FRAME_PADDING, node.y + FRAME_TITLE)];
    return (node.element = draw("a", { tabindex: -1, ...at }, parts, draw("text", { class: "state", x: 11, y: 33 })));
  })];
}

// With a task, it draws only that task's neighbours.
function drawGraph(task) {
  nodeOf = new Map();
  let nodes = task
    ? [...task.above, task.id, ...task.below].map(id => nodeFor(tasks.get(id), [], one => one.id))
    : root.members.map(one => nodeFor(one, [], shortName));
  const size = new Set(nodeOf.values()).size;
  document.getElementById("too-large").hidden = size <= MOST_NODES;
  if (size > MOST_NODES) [nodes, nodeOf] = [[], new Map()];
  joinNodes();
  const layout = arrange(nodes);
  graph.classList.toggle("dense", size > DENSE_FROM);
  graph.removeAttribute("height");
  graph.setAttribute("viewBox", `0 0 ${layout.width + 2 * FRAME_PADDING} ${layout.height + 2 * FRAME_PADDING}`);
  document.getElementById("drawing").replaceChildren(draw("g", {}, drawNodes(nodes, layout, FRAME_PADDING, FRAME_PADDING)));
  zoomTo(dagctl.place?.zoom ?? Math.max(fittingZoom(), SMALLEST_FIRST_ZOOM));
}

function markGraph({ head, run, task: taskId }) {
  const task = tasks.get(taskId);
  const near = onlyNear.checked ? task : null;
  const view = JSON.stringify(near ? near.id : [...folded]);
  if (view !== drawnView) drawGraph(near);
  drawnView = view;
  dagctl.view.onlyNear = onlyNear.checked;
  onlyNear.parentElement.hidden = !task;
  const chosen = nodeOf.get(taskId);
  for (const { member, element } of new Set(nodeOf.values())) {
    const box = member.members ? worstBox(member, head) : boxOf(member.id, head);
    const { state, isOwed } = lookOf(box);
    element.setAttribute("class", `node ${state}${isOwed ? " owed" : ""}`);
    element.lastElementChild.textContent = box ? stateText(state, isOwed) : (member.operator ?? "").slice(0, 20);
    if (box && !member.members) element.setAttribute("href", fragmentOf(run, member.id));
    else element.removeAttribute("href");
  }
  const edges = (chosen ? ["above", "below"] : []).flatMap(side =>
    [...new Set(task[side].map(id => nodeOf.get(id)))].filter(node => node !== chosen).map(node => {
      node.element.classList.add(side);
      return draw("path", { class: `edge ${side}`, "marker-end": "url(#arrow)", d: side === "above" ? curveBetween(node, chosen) : curveBetween(chosen, node) });
    }));
  document.getElementById("chosen-edges")?.remove();
  // The chosen edges lie over the rest of the graph, and the nodes that they join lie over them.
  const joined = [...graph.querySelectorAll(".node.above, .node.below"), chosen?.element];
  fill(document.getElementById("drawing"), {}, [draw("g", { id: "chosen-edges" }, edges), joined]);
  graph.classList.toggle("has-choice", Boolean(chosen));
  chosen?.element.classList.add("chosen");
  const subject = chosen?.element ?? graph.querySelector(".node.failed") ?? graph.querySelector(".node");
  if (subject) bringIntoView(subject, graph.parentElement);
}

function zoomTo(zoom) {
  const frame = graph.parentElement;
  const middle = [frame.scrollLeft + frame.clientWidth / 2, frame.scrollTop + frame.clientHeight / 2];
  const growth = zoom / (dagctl.view.zoom ?? zoom);
  dagctl.view.zoom = zoom;
  graph.setAttribute("width", graph.viewBox.baseVal.width * zoom);
  frame.scrollTo(middle[0] * growth - frame.clientWidth / 2, middle[1] * growth - frame.clientHeight / 2);
}

function fittingZoom() {
  const { width, height } = graph.viewBox.baseVal;
  const frame = graph.parentElement;
  return Math.min(frame.clientWidth / width, parseFloat(getComputedStyle(frame).maxHeight) / height, 1);
}

document.getElementById("zoom-in").onclick = () => zoomTo(Math.min(dagctl.view.zoom * 1.4, 2));
document.getElementById("zoom-out").onclick = () => zoomTo(Math.max(dagctl.view.zoom / 1.4, fittingZoom() / 2));
document.getElementById("zoom-fit").onclick = () => zoomTo(fittingZoom());
