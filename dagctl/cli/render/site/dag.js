// A DAG's page follows its address, which names a run and perhaps a cell: #run=ID&task=ID&map_index=N.
"use strict";

const panel = document.getElementById("panel");
const MOVES = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };
// This is the run whose data is on the page, and that data as it came.
let loaded = null;
let loadedText = "";
// On a narrow screen the panel is a sheet, which takes the focus as it opens, and gives it back to this.
let sheetOpener = null;

function readChoice() {
  // A run's id has a plus where it has no space, and people type it as it is.
  const given = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B"));
  const run = given.get("run") ?? heads.at(-1)?.dataset.run;
  const index = /^\d+$/.test(given.get("map_index")) ? Number(given.get("map_index")) : -1;
  return { run, task: given.get("task"), index, head: headOf(run), isNamed: given.has("run") || given.has("task") };
}

function mark(choice = readChoice()) {
  filterRows();
  markGrid(choice);
  markGraph(choice);
  markTimeline(loaded && chosenCell(loaded, choice));
}

function follow({ unfolds = true } = {}) {
  const choice = readChoice();
  if (unfolds) for (const id of tasks.get(choice.task)?.groups ?? []) folded.delete(id);
  mark(choice);
  if (!choice.run) return restorePlace();
  panel.hidden = false;
  if (!choice.head) showAbsent(choice, "This report does not have that run.");
  else if (loaded?.id === choice.run) showPanel(choice);
  else loadRun();
}

function loadRun() {
  const choice = readChoice();
  if (choice.head) loadScript(`run/${choice.head.dataset.key}.js`, () => showAbsent(choice, "That run could not be loaded."));
}

dagctl.receiveRun = run => {
  const text = JSON.stringify(run);
  const show = () => {
    if (run.id !== readChoice().run) return;
    if (loaded?.id === run.id) dagctl.place = currentPlace();
    [loaded, loadedText] = [run, text];
    showTimeline(run);
    showPanel(readChoice());
    restorePlace();
  };
  if (loaded?.id !== run.id) show();
  else if (run.state === "running" || text !== loadedText) update(show);
};

function showAbsent(choice, reason) {
  loaded = null;
  showTimeline(null);
  fillPanel(absentPanel(choice, reason));
  restorePlace();
}

function showPanel(choice) {
  fillPanel(choice.task ? cellPanel(loaded, choice) : runPanel(loaded));
  markTimeline(chosenCell(loaded, choice));
}

function fillPanel(content) {
  const hadFocus = panel.contains(document.activeElement);
  panel.replaceChildren(make("div", {}, content));
  panel.scrollTop = 0;
  for (const log of panel.querySelectorAll(".log")) {
    const toEnd = () => (log.scrollTop = log.scrollHeight);
    log.parentElement.firstElementChild.addEventListener("click", () => requestAnimationFrame(toEnd));
    toEnd();
  }
  if (hadFocus) panel.focus({ preventScroll: true });
}

function openPanel({ takesFocus = getComputedStyle(panel).position === "fixed" } = {}) {
  panel.classList.add("chosen");
  dagctl.view.isClosed = false;
  if (!takesFocus || panel.contains(document.activeElement)) return;
  sheetOpener = document.activeElement.closest("a, input");
  panel.focus({ preventScroll: true });
}

function closePanel() {
  panel.classList.remove("chosen");
  dagctl.view.isClosed = true;
  (sheetOpener?.isConnected ? sheetOpener : grid?.querySelector("a[tabindex='0']"))?.focus({ preventScroll: true });
  sheetOpener = null;
}

function toggleFold(id) {
  const top = grid?.parentElement.scrollTop;
  if (!folded.delete(id)) folded.add(id);
  mark();
  grid?.parentElement.scrollTo({ top });
  const drawn = [...graph.querySelectorAll("[data-fold]")].find(one => one.dataset.fold === id);
  if (drawn) bringIntoView(drawn.querySelector("text"), graph.parentElement);
}

grid?.addEventListener("keydown", event => {
  if (event.altKey || event.ctrlKey || event.metaKey || !event.target.matches("a")) return;
  if (event.key === "Enter") {
    event.preventDefault();
    openPanel({ takesFocus: true });
  }
  if (!(event.key in MOVES)) return;
  event.preventDefault();
  const next = boxBeside(event.target, MOVES[event.key]);
  if (!next) return;
  next.focus({ preventScroll: true });
  // Each step would otherwise be one more page for the back button.
  history.replaceState(null, "", next.getAttribute("href"));
  follow({ unfolds: false });
  bringIntoView(next, grid.parentElement);
  openPanel({ takesFocus: false });
});

find?.addEventListener("keydown", event => {
  const shown = [...grid.querySelectorAll("tr[data-task]:not([hidden])")].map(row => row.dataset.task);
  if (event.key !== "Enter" || !shown.length) return;
  location.hash = fragmentOf(readChoice().run, shown.find(id => id === find.value.trim()) ?? shown[0]);
});

foldAll?.addEventListener("click", () => {
  if (folded.size) folded.clear();
  else for (const id of groups.keys()) folded.add(id);
  mark();
});

addEventListener("keydown", event => event.key === "Escape" && closePanel());
addEventListener("click", ({ target }) => {
  if (target.id === "close") closePanel();
  if (target.closest("[data-fold]")) toggleFold(target.closest("[data-fold]").dataset.fold);
  // Choosing the same cell again changes no address, and must still open the panel on a phone.
  if (target.closest("a[href^='#'], a.open")) openPanel();
});
for (const filter of [find, onlyTrouble, onlyNear]) filter?.addEventListener("input", () => mark());
addEventListener("hashchange", () => {
  follow();
  if (readChoice().isNamed) openPanel();
  else panel.classList.remove("chosen");
});
addEventListener("report", loadRun);

const kept = dagctl.place;
if (grid && groups.size) arrangeRows();
if (find && kept?.search) [find.value, onlyTrouble.checked] = kept.search;
onlyNear.checked = kept?.onlyNear ?? false;
dagctl.view.isClosed = kept?.isClosed;
// The panel takes its room first, since the graph is fitted to what is left.
panel.hidden = !readChoice().run;
if (readChoice().isNamed && !kept?.isClosed) openPanel(kept ? { takesFocus: false } : {});
follow({ unfolds: !kept });
