// The grid: its task groups, its search, and the marks of the chosen cell.
"use strict";

const grid = document.getElementById("grid");
const find = document.getElementById("find");
const onlyTrouble = document.getElementById("only-trouble");
const foldAll = document.getElementById("fold-all");
const heads = [...document.querySelectorAll("#grid th[data-run]")];
const rows = new Map([...document.querySelectorAll("#grid tbody tr")].map(row => [row.dataset.task, row]));
const MOST_TASKS_UNFOLDED = 50;
// A folded group shows the first of these that one of its cells has. Any other state comes before the last three.
const WORST_FIRST = ["failed", "owed", "upstream_failed", "up_for_retry", "running", null, "success", "skipped", "removed"];

// A group has `members`, which are tasks and groups, and `inside`, the ids of its tasks at any depth.
const groups = new Map();
const root = { members: [], groups: [] };
for (const task of tasks.values()) {
  let parent = root;
  for (const [depth, id] of task.groups.entries()) {
    if (!groups.has(id)) {
      groups.set(id, { id, groups: task.groups.slice(0, depth), members: [], inside: [] });
      parent.members.push(groups.get(id));
    }
    parent = groups.get(id);
    parent.inside.push(task.id);
  }
  parent.members.push(task);
}
const folded = new Set(dagctl.place?.folded ?? (tasks.size > MOST_TASKS_UNFOLDED ? groups.keys() : []));

// Returns the name of a task or a group without that of the group around it.
function shortName({ id, groups: around }) {
  return around.length && id.startsWith(`${around.at(-1)}.`) ? id.slice(around.at(-1).length + 1) : id;
}

function headOf(runId) {
  return heads.find(one => one.dataset.run === runId);
}

function boxOf(task, head) {
  return head && rows.get(task)?.cells[head.cellIndex].querySelector("a");
}

function lookOf(box) {
  return { state: box?.classList[1] ?? "none", isOwed: Boolean(box?.classList.contains("owed")) };
}

function worstBox(group, head) {
  const rank = box => {
    const { state, isOwed } = lookOf(box);
    return WORST_FIRST.indexOf(isOwed ? "owed" : WORST_FIRST.includes(state) ? state : null);
  };
  return group.inside.map(id => boxOf(id, head)).filter(Boolean).reduce((worst, box) => (!worst || rank(box) < rank(worst) ? box : worst), null);
}

function groupRow(group) {
  const cells = [...grid.rows[0].cells].slice(1).map(head => make("td", {}, worstBox(group, head)?.cloneNode(true)));
  const button = make("button", { type: "button", class: "label", "data-fold": group.id }, shortName(group));
  return make("tr", { "data-group": group.id }, make("th", { scope: "row", title: group.id }, button), cells);
}

// Puts each group's rows together. Tasks that have left the file stay at the end.
function arrangeRows() {
  const rowsOf = member => {
    const row = member.members ? (member.row = groupRow(member)) : rows.get(member.id);
    row.style.setProperty("--depth", member.groups.length);
    row.querySelector(".label").textContent = shortName(member);
    return [row, ...(member.members ?? []).flatMap(rowsOf)];
  };
  grid.tBodies[0].prepend(fill(document.createDocumentFragment(), {}, root.members.map(rowsOf)));
  foldAll.hidden = false;
}

function isWanted(task) {
  const isCalm = onlyTrouble.checked && !rows.get(task)?.querySelector(".owed, .box:not(.success, .skipped, .removed)");
  return !isCalm && task.toLowerCase().includes(find.value.trim().toLowerCase());
}

// A search looks into folded groups too.
function filterRows() {
  dagctl.view.folded = [...folded];
  if (!grid) return;
  const isSearching = onlyTrouble.checked || find.value.trim() !== "";
  const isFoldedAway = member => !isSearching && Boolean(member?.groups.some(id => folded.has(id)));
  for (const [id, row] of rows) row.hidden = !isWanted(id) || isFoldedAway(tasks.get(id));
  for (const group of groups.values()) {
    const isOpen = isSearching || !folded.has(group.id);
    group.row.hidden = !group.inside.some(isWanted) || isFoldedAway(group);
    group.row.querySelector("button").setAttribute("aria-expanded", isOpen);
    for (const box of group.row.querySelectorAll("a")) box.hidden = isOpen;
  }
  foldAll.textContent = folded.size ? "Unfold all" : "Fold all";
  dagctl.view.search = [find.value, onlyTrouble.checked];
}

// Scrolls only the container, since the reader may be at another part of the page.
function bringIntoView(element, container) {
  const inner = element.getBoundingClientRect();
  const outer = container.getBoundingClientRect();
  const left = container.querySelector("thead td")?.getBoundingClientRect().right ?? outer.left;
  const top = container.querySelector("thead td, .axis")?.getBoundingClientRect().bottom ?? outer.top;
  if (inner.left < left || inner.right > outer.right) container.scrollLeft += (inner.left + inner.right - left - outer.right) / 2;
  if (inner.top < top || inner.bottom > outer.bottom) container.scrollTop += (inner.top + inner.bottom - top - outer.bottom) / 2;
}

// The grid's boxes are one stop for the tab key, at the chosen box.
function markGrid({ head, task }) {
  if (!grid) return;
  for (const one of grid.querySelectorAll("a[tabindex='0']")) {
    one.tabIndex = -1;
    one.removeAttribute("aria-current");
  }
  for (const one of grid.querySelectorAll(".chosen, .above, .below")) one.classList.remove("chosen", "above", "below");
  for (const side of ["above", "below"]) for (const id of tasks.get(task)?.[side] ?? []) rows.get(id).classList.add(side);
  const box = (rows.get(task)?.hidden ? null : boxOf(task, head)) ?? (head ?? heads.at(-1)).querySelector("a");
  box.tabIndex = 0;
  if (!head) return;
  box.setAttribute("aria-current", "true");
  for (const row of grid.rows) row.cells[head.cellIndex].classList.add("chosen");
  bringIntoView(box, grid.parentElement);
}

// Returns the next box that is shown, in a direction.
function boxBeside(element, [down, right]) {
  let place = element.closest("td, th");
  do place = grid.rows[place.parentElement.rowIndex + down]?.cells[place.cellIndex + right];
  while (place && (place.parentElement.hidden || !place.querySelector("a:not([hidden])")));
  return place?.querySelector("a");
}
