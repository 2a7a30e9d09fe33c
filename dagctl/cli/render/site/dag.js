// A DAG's page follows its address, which names a run and perhaps a cell: #run=ID&task=ID&map_index=N.
"use strict";

const panel = document.getElementById("panel");
const grid = document.getElementById("grid");
const graph = document.getElementById("graph");
const find = document.getElementById("find");
const onlyTrouble = document.getElementById("only-trouble");
const heads = [...document.querySelectorAll("#grid th[data-run]")];
const rows = new Map([...document.querySelectorAll("#grid tbody tr")].map(row => [row.dataset.task, row]));
const SMALLEST_FIRST_ZOOM = 0.7;
const MOVES = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };
// This is the run whose data is on the page.
let loaded = null;

function readChoice() {
  const given = new URLSearchParams(location.hash.slice(1));
  const run = given.get("run") ?? heads.at(-1)?.dataset.run;
  const index = /^\d+$/.test(given.get("map_index")) ? Number(given.get("map_index")) : -1;
  const head = heads.find(one => one.dataset.run === run);
  return { run, task: given.get("task"), index, head, isNamed: given.has("run") };
}

function follow() {
  const choice = readChoice();
  if (!choice.run) return;
  panel.classList.toggle("chosen", choice.isNamed);
  markGrid(choice);
  markGraph(choice);
  if (!choice.head) showAbsent(choice, "This report does not have that run.");
  else if (loaded?.id === choice.run) showPanel(choice);
  else loadRun();
}

function loadRun() {
  const choice = readChoice();
  if (choice.head) loadScript(`run/${choice.head.dataset.key}.js`, () => showAbsent(choice, "That run could not be loaded."));
}

dagctl.receiveRun = run => {
  const choice = readChoice();
  const isSameRun = loaded?.id === run.id;
  if (run.id !== choice.run) return;
  if (isSameRun && ((run.state !== "running" && JSON.stringify(run) === JSON.stringify(loaded)) || !getSelection().isCollapsed)) return;
  if (isSameRun) dagctl.place = currentPlace();
  loaded = run;
  showTimeline(run.name, timelineOf(run));
  showPanel(choice);
  restorePlace();
};

function showTimeline(name, ...content) {
  for (const label of document.querySelectorAll(".run-name")) label.textContent = name;
  document.getElementById("timeline")?.replaceChildren(...content);
}

function showAbsent(choice, reason) {
  loaded = null;
  showTimeline("");
  fillPanel(absentPanel(choice, reason));
}

function showPanel(choice) {
  fillPanel(choice.task ? cellPanel(loaded, choice) : runPanel(loaded));
  for (const lane of document.querySelectorAll("a.lane")) lane.classList.toggle("chosen", lane.dataset.task === choice.task);
}

function fillPanel(content) {
  const hadFocus = panel.contains(document.activeElement);
  panel.replaceChildren(make("div", {}, content));
  panel.hidden = false;
  panel.scrollTop = 0;
  for (const log of panel.querySelectorAll(".log")) {
    const toEnd = () => (log.scrollTop = log.scrollHeight);
    log.parentElement.addEventListener("toggle", toEnd);
    toEnd();
  }
  if (hadFocus) panel.focus({ preventScroll: true });
}

function boxOf(task, head) {
  return head && rows.get(task)?.cells[head.cellIndex].querySelector("a");
}

// Scrolls only the container, since the reader may be at another part of the page.
function bringIntoView(element, container) {
  const inner = element.getBoundingClientRect();
  const outer = container.getBoundingClientRect();
  const left = container.querySelector("thead td")?.getBoundingClientRect().right ?? outer.left;
  const top = container.querySelector("thead td")?.getBoundingClientRect().bottom ?? outer.top;
  if (inner.left < left || inner.right > outer.right) container.scrollLeft += (inner.left + inner.right - left - outer.right) / 2;
  if (inner.top < top || inner.bottom > outer.bottom) container.scrollTop += (inner.top + inner.bottom - top - outer.bottom) / 2;
}

// The grid is one stop for the tab key, at the chosen box.
function markGrid({ head, task }) {
  if (!grid) return;
  for (const one of grid.querySelectorAll("a[tabindex='0']")) {
    one.tabIndex = -1;
    one.removeAttribute("aria-current");
  }
  for (const one of grid.querySelectorAll(".chosen")) one.classList.remove("chosen");
  const box = (rows.get(task)?.hidden ? null : boxOf(task, head)) ?? (head ?? heads.at(-1)).querySelector("a");
  box.tabIndex = 0;
  if (!head) return;
  box.setAttribute("aria-current", "true");
  for (const row of grid.rows) row.cells[head.cellIndex].classList.add("chosen");
  bringIntoView(box, grid.parentElement);
}

function markGraph({ head, run, task }) {
  if (!graph) return;
  let subject = null;
  for (const node of graph.querySelectorAll(".node")) {
    const box = boxOf(node.dataset.task, head);
    const state = box?.classList[1] ?? "none";
    const isChosen = node.dataset.task === task;
    node.setAttribute("class", `node ${state}${isChosen ? " chosen" : ""}`);
    node.lastElementChild.textContent = !box ? "" : state === "none" ? "not started" : `${box.textContent} ${state}`;
    if (box) node.setAttribute("href", fragmentOf(run, node.dataset.task));
    else node.removeAttribute("href");
    if (isChosen || (!subject && !task && state === "failed")) subject = node;
  }
  for (const edge of graph.querySelectorAll(".edge")) {
    edge.classList.toggle("chosen", edge.dataset.from === task || edge.dataset.to === task);
  }
  subject ??= graph.querySelector(".node");
  bringIntoView(subject, graph.parentElement);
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

function filterTasks() {
  const wanted = find.value.trim().toLowerCase();
  for (const [task, row] of rows) {
    const isCalm = onlyTrouble.checked && !row.querySelector(".box:not(.success, .skipped, .removed)");
    row.hidden = isCalm || !task.toLowerCase().includes(wanted);
  }
  dagctl.view.tasks = [find.value, onlyTrouble.checked];
  markGrid(readChoice());
}

function closePanel() {
  panel.classList.remove("chosen");
  grid?.querySelector("a[tabindex='0']").focus({ preventScroll: true });
}

grid?.addEventListener("keydown", event => {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  if (event.key === "Enter") {
    event.preventDefault();
    panel.classList.add("chosen");
    panel.focus({ preventScroll: true });
  }
  if (!(event.key in MOVES)) return;
  event.preventDefault();
  const [down, right] = MOVES[event.key];
  let place = event.target.closest("td, th");
  do place = grid.rows[place.parentElement.rowIndex + down]?.cells[place.cellIndex + right];
  while (place && (place.parentElement.hidden || !place.querySelector("a")));
  const next = place?.querySelector("a");
  if (!next) return;
  next.focus({ preventScroll: true });
  // Each step would otherwise be one more page for the back button.
  history.replaceState(null, "", next.getAttribute("href"));
  follow();
});

addEventListener("keydown", event => event.key === "Escape" && closePanel());
addEventListener("click", event => {
  if (event.target.id === "close") closePanel();
  // Choosing the same cell again changes no address, and must still open the panel on a phone.
  if (event.target.closest("a[href^='#']")) panel.classList.add("chosen");
});
find?.addEventListener("input", filterTasks);
onlyTrouble?.addEventListener("input", filterTasks);
addEventListener("hashchange", follow);
addEventListener("report", loadRun);

if (heads.length) panel.hidden = false;
if (find && dagctl.place?.tasks) {
  [find.value, onlyTrouble.checked] = dagctl.place.tasks;
  filterTasks();
}
if (graph) {
  document.getElementById("zoom-in").onclick = () => zoomTo(Math.min(dagctl.view.zoom * 1.4, 2));
  document.getElementById("zoom-out").onclick = () => zoomTo(Math.max(dagctl.view.zoom / 1.4, fittingZoom() / 2));
  document.getElementById("zoom-fit").onclick = () => zoomTo(fittingZoom());
  zoomTo(dagctl.place?.zoom ?? Math.max(fittingZoom(), SMALLEST_FIRST_ZOOM));
}
follow();
