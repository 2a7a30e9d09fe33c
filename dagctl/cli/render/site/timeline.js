// Draws a run's timeline, and names its critical path.
"use strict";

const timeline = document.getElementById("timeline");
const MOST_NAMED_ON_PATH = 12;

function timelineOf(run) {
  const endOf = one => (one.end ? Date.parse(one.end) : Math.max(dagctl.now, Date.parse(one.start)));
  const tries = run.cells.flatMap(cell => cell.tries);
  if (!tries.length) return make("p", { class: "empty" }, "No try has started.");
  const first = tries.reduce((least, one) => Math.min(least, Date.parse(one.ready)), Infinity);
  const length = Math.max(tries.reduce((most, one) => Math.max(most, endOf(one)), 0) - first, 1);
  const bar = (look, from, to, title) => to >= from && make("i", {
    class: `bar ${look}`,
    title: `${title}: ${duration(to - from)}`,
    style: `left:${((from - first) / length) * 100}%;width:${((to - from) / length) * 100}%`,
  });
  const row = cell => make("a",
    { class: cell.critical ? "lane critical" : "lane", tabindex: -1, "data-task": cell.task, "data-index": cell.index, href: fragmentOf(run.id, cell.task, cell.index) },
    make("span", { title: nameOf(cell) }, cell.critical && "\u25c6 ", nameOf(cell)),
    make("span", { class: "track" }, cell.tries.length ? cell.tries.map(one => [
      bar(one.retry ? "delayed" : "waited", Date.parse(one.ready), Date.parse(one.start), "Waited"),
      bar(one === cell.tries.at(-1) && onlyLooksDone(run, cell) ? "owed" : one.state, Date.parse(one.start), endOf(one), `Try ${one.number}, ${one.state}`),
    ]) : make("span", { class: "muted" }, cell.state === "none" ? "not started" : cell.state)),
    make("span", {}, cell.tries.length > 0 && duration(cell.tries.reduce((sum, one) => sum + endOf(one) - Date.parse(one.start), 0))));
  const axis = [0, 0.5, 1].map(share => make("span", {}, share ? duration(length * share) : "0"));
  return make("div", {},
    make("div", { class: "lane axis" }, make("span", {}), make("span", {}, axis), make("span", {}, "Ran")),
    run.cells.map(row));
}

// With no run, it empties the timeline.
function showTimeline(run) {
  for (const label of document.querySelectorAll(".run-name")) label.textContent = run?.name ?? "";
  if (!timeline) return;
  timeline.replaceChildren(run ? timelineOf(run) : "");
  const path = (run?.cells ?? []).filter(cell => cell.critical)
    .map(cell => make("a", { href: fragmentOf(run.id, cell.task, cell.index) }, nameOf(cell)));
  if (path.length > MOST_NAMED_ON_PATH) path.splice(5, path.length - 10, `${path.length - 10} more`);
  const line = document.getElementById("critical-path");
  line.hidden = !path.length;
  line.replaceChildren("Critical path: ", ...path.flatMap((step, place) => (place ? [" \u2192 ", step] : [step])));
}

function markTimeline(cell) {
  for (const lane of timeline?.querySelectorAll("a.lane") ?? []) {
    lane.hidden = !isWanted(lane.dataset.task);
    lane.classList.toggle("chosen", lane.dataset.task === cell?.task && Number(lane.dataset.index) === cell.index);
  }
  const chosen = timeline?.querySelector(".chosen:not([hidden])");
  if (chosen) bringIntoView(chosen, timeline);
}
