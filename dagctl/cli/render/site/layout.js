// Places a graph in columns from left to right, with few crossings and with edges that avoid the nodes.
"use strict";

const BETWEEN_NODES = 12;
const BETWEEN_EDGES = 5;
const BETWEEN_COLUMNS = 56;
const SWEEPS = 7;

// A node has a width, a height and the nodes `above` it, and is given its x and y.
// Returns the whole size, and each edge's SVG path data.
function layOut(nodes) {
  const parents = withoutCycles(nodes);
  const children = new Map(nodes.map(node => [node, []]));
  for (const [node, above] of parents) for (const parent of above) children.get(parent).push(node);
  // A slot is a node, or the place at which edges cross a column.
  const columns = [];
  const addSlot = (column, height, width) => {
    const slot = { column, height, width, y: 0, left: new Set(), right: new Set() };
    (columns[column] ??= []).push(slot);
    return slot;
  };
  const slots = new Map([...columnsOf(parents, children)].map(([node, column]) => [node, addSlot(column, node.height + BETWEEN_NODES, node.width)]));
  const routes = routesOf(parents, children, slots, addSlot);
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    for (const column of sweep % 2 ? [...columns].reverse() : columns) settle(column, sweep % 2 ? "right" : "left");
  }
  const all = columns.flat();
  const top = all.reduce((least, slot) => Math.min(least, slot.y - slot.height / 2), Infinity);
  for (const slot of all) slot.y = Math.round(slot.y - top);
  const starts = [0];
  for (const column of columns) starts.push(starts.at(-1) + column.reduce((most, slot) => Math.max(most, slot.width), 0) + BETWEEN_COLUMNS);
  for (const [node, slot] of slots) Object.assign(node, { x: starts[slot.column], y: slot.y - node.height / 2 });
  const backwards = nodes.flatMap(node => [...node.above].filter(one => !parents.get(node).includes(one)).map(one => curveBetween(one, node)));
  return {
    width: Math.max(starts.at(-1) - BETWEEN_COLUMNS, 0),
    height: all.reduce((most, slot) => Math.max(most, slot.y + slot.height / 2), 0),
    edges: [...routes.map(route => pathOf(route, starts)), ...backwards],
  };
}

// Returns each node's parents, in dependency order. Groups may wait for each other, and one such edge is then left out.
function withoutCycles(nodes) {
  const parents = new Map();
  const seen = new Set();
  const visit = node => {
    if (seen.has(node)) return;
    seen.add(node);
    node.above.forEach(visit);
    parents.set(node, [...node.above].filter(one => parents.has(one)));
  };
  nodes.forEach(visit);
  return parents;
}

function columnsOf(parents, children) {
  const columns = new Map();
  for (const [node, above] of parents) columns.set(node, Math.max(0, ...above.map(one => columns.get(one) + 1)));
  // A node with more edges out than in moves up to its nearest child, which shortens the edges.
  for (const [node, above] of [...parents].reverse()) {
    if (children.get(node).length > above.length) columns.set(node, Math.min(...children.get(node).map(one => columns.get(one))) - 1);
  }
  return columns;
}

// Returns the slots that each edge passes. Long edges of one busy node share theirs.
function routesOf(parents, children, slots, addSlot) {
  return [...parents].flatMap(([target, above]) => above.map(source => {
    const [from, to] = [slots.get(source), slots.get(target)];
    const shared = above.length > children.get(source).length ? (to.into ??= []) : (from.outOf ??= []);
    const route = [from];
    for (let column = from.column + 1; column <= to.column; column++) {
      const slot = column === to.column ? to : (shared[column] ??= addSlot(column, BETWEEN_EDGES, 0));
      route.at(-1).right.add(slot);
      slot.left.add(route.at(-1));
      route.push(slot);
    }
    return route;
  }));
}

// Moves each slot as near to the middle of its neighbours on one side as the other slots allow.
function settle(column, side) {
  for (const slot of column) {
    if (slot[side].size) slot.y = [...slot[side]].reduce((sum, other) => sum + other.y, 0) / slot[side].size;
  }
  column.sort((a, b) => a.y - b.y);
  // A stack is slots that touch. Each has the sum of the tops that its slots wish for it, and its height.
  const stacks = [];
  const topOf = stack => stack.wishes / stack.members.length;
  for (const slot of column) {
    let stack = { members: [slot], wishes: slot.y - slot.height / 2, height: slot.height };
    while (stacks.length && topOf(stacks.at(-1)) + stacks.at(-1).height > topOf(stack)) {
      const above = stacks.pop();
      stack = {
        members: above.members.concat(stack.members),
        wishes: stack.wishes + above.wishes - above.height * stack.members.length,
        height: above.height + stack.height,
      };
    }
    stacks.push(stack);
  }
  for (const stack of stacks) {
    let y = topOf(stack);
    for (const slot of stack.members) {
      slot.y = y + slot.height / 2;
      y += slot.height;
    }
  }
}

function pathOf(route, starts) {
  const bends = route.slice(1).map((right, place) => {
    const [left, x] = [route[place], starts[right.column]];
    const middle = x - BETWEEN_COLUMNS / 2;
    return left.y === right.y ? "" : `H${x - BETWEEN_COLUMNS}C${middle} ${left.y} ${middle} ${right.y} ${x - 6} ${right.y}`;
  });
  return `M${starts[route[0].column] + route[0].width} ${route[0].y}${bends.join("")}H${starts[route.at(-1).column]}`;
}

function curveBetween(from, to) {
  const [x, y, endY] = [from.x + from.width, from.y + from.height / 2, to.y + to.height / 2];
  // An edge that leads back swings down, so that it does not run along the nodes.
  const drop = to.x < x ? 2 * BETWEEN_COLUMNS : 0;
  const pull = Math.max((to.x - x) / 2, BETWEEN_COLUMNS / 2, drop);
  return `M${x} ${y}C${x + pull} ${y + drop} ${to.x - pull} ${endY + drop} ${to.x} ${endY}`;
}
