// Draws a run's data: the panel for the run or for one of its cells, and the timeline.
"use strict";

const about = document.getElementById("dag").dataset;
const MOST_CELLS_NAMED = 8;
const PASSED = ["success", "skipped", "removed"];

function duration(milliseconds) {
  const seconds = Math.max(milliseconds, 0) / 1000;
  const two = number => String(number).padStart(2, "0");
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)}ms`;
  if (seconds < 59.95) return `${seconds.toFixed(1)}s`;
  const whole = Math.round(seconds);
  if (whole < 3600) return `${Math.floor(whole / 60)}m${two(whole % 60)}s`;
  const minutes = Math.round(seconds / 60);
  return `${Math.floor(minutes / 60)}h${two(minutes % 60)}m`;
}

function signOf(state) {
  return document.querySelector(`#legend [data-state="${state}"] .box`)?.textContent ?? "";
}

function chip(state) {
  return make("span", { class: `chip ${state}` }, state === "none" ? "not started" : `${signOf(state)} ${state}`);
}

function fragmentOf(runId, task, index = -1) {
  const part = text => encodeURIComponent(text).replaceAll("%3A", ":");
  return `#run=${part(runId)}${task ? `&task=${part(task)}` : ""}${index < 0 ? "" : `&map_index=${index}`}`;
}

function nameOf(cell) {
  return cell.index < 0 ? cell.task : `${cell.task}[${cell.index}]`;
}

function commandBox(command) {
  return make("p", { class: "command" }, make("code", {}, command), make("button", { type: "button", class: "copy" }, "Copy"));
}

// The ids may come from the address, which anyone can write, so they are quoted for a shell.
function commandOn(name, { run, task, index }, ...more) {
  const quote = word => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`);
  const ids = (task ? [about.dag, task, run] : [about.dag]).map(quote);
  const options = [task ? "" : quote(`--run=${run}`), index < 0 ? "" : `--map-index ${index}`, ...more, about.options];
  const words = ids.some(id => id.startsWith("-")) ? [...options, "--", ...ids] : [...ids, ...options];
  return commandBox(["dagctl", name, ...words].filter(Boolean).join(" ").replace(/\p{C}/gu, "?"));
}

function heading(title, state, run) {
  return make("header", {},
    make("div", {},
      make("h2", {}, title, " ", state && chip(state)),
      run && make("a", { class: "small", href: fragmentOf(run.id) }, `Run ${run.name}`)),
    make("button", { type: "button", id: "close", "aria-label": "Close" }, "\u00d7"));
}

function section(title, items) {
  return items?.length ? [make("h3", {}, title), items] : [];
}

function linked({ text, href }) {
  return href ? make("a", { href }, text) : text;
}

function linkList(links = []) {
  return section("Other runs", links.map(link => make("p", {}, `${link.relation} `, linked(link))));
}

function causeCard(cause) {
  const verdict = make("b", {}, cause.needsPerson ? "Needs you: " : "Ends by itself: ");
  return [cause.text && make("p", { class: "message" }, verdict, linked(cause)), cause.fix && commandBox(cause.fix)];
}

function tryCard(one, cell, choice) {
  const isLast = one === cell.tries.at(-1);
  const start = Date.parse(one.start);
  const ran = one.end ? `ran ${duration(Date.parse(one.end) - start)}` : `running for ${duration(dagctl.now - start)}`;
  const log = one.log?.trim()
    ? make("pre", { class: "log", tabindex: 0, "aria-label": `The log of try ${one.number}` }, one.whole ? "" : "\u2026\n", one.log)
    : make("p", { class: "muted" }, logNotice(one));
  return make("details", { class: "try", id: `try-${one.number}`, ...(isLast && { open: "" }) },
    make("summary", {}, make("b", {}, `Try ${one.number} `), chip(one.state), make("span", { class: "muted" }, ` ${ran}`)),
    make("p", { class: "muted small" }, `Started ${one.started}, after waiting ${duration(start - Date.parse(one.ready))}.`),
    one.error && !cell.message.includes(one.error) && make("p", { class: "message" }, one.error),
    log,
    !one.whole && commandOn("logs", choice, `--try ${one.number}`));
}

function logNotice(one) {
  if (!about.logs) return "This report leaves logs out.";
  return one.log === undefined ? "The log is not there." : "The log is empty.";
}

function cellList(run, cells, chosen) {
  return make("p", { class: "cells" }, cells.map(cell => make("a",
    { class: `chip ${cell.state}`, href: fragmentOf(run.id, cell.task, cell.index), ...(cell === chosen && { "aria-current": "true" }) },
    `${signOf(cell.state)} ${chosen ? cell.index : nameOf(cell)}`)));
}

function cellPanel(run, choice) {
  const cells = run.cells.filter(cell => cell.task === choice.task);
  const cell = choice.index < 0
    ? cells.find(one => one.state === "failed") ?? cells.find(one => !PASSED.includes(one.state)) ?? cells[0]
    : cells.find(one => one.index === choice.index);
  if (!cell) return absentPanel(choice, "This report does not have that cell.");
  const leftOut = Object.hasOwn(run.leftOut, cell.task) ? run.leftOut[cell.task] : 0;
  const own = { ...choice, index: cell.index };
  const causes = cell.causes ?? [];
  return [
    heading(nameOf(cell), cell.state, run),
    make("p", { class: "message" }, cell.message),
    section("Why", cell.reasons?.length && [make("ul", {}, cell.reasons.map(one => make("li", {}, linked(one))))]),
    section(causes.some(one => one.text) ? "Root cause" : "Fix", causes.filter(one => one.text || one.fix).map(causeCard)),
    section("Tries", cell.tries.map(one => tryCard(one, cell, own)).reverse()),
    linkList(cell.links),
    cell.index >= 0 && section("Cells of this task", [
      cellList(run, cells, cell), leftOut > 0 && make("p", { class: "muted" }, `${leftOut} more are left out.`)]),
  ];
}

function runPanel(run) {
  const counts = new Map();
  for (const cell of run.cells) counts.set(cell.state, (counts.get(cell.state) ?? 0) + 1);
  const notable = run.cells.filter(cell => ["failed", "running", "up_for_retry", "up_for_reschedule", "deferred"].includes(cell.state));
  const causes = new Map(run.cells.flatMap(cell => cell.causes ?? []).filter(one => one.text).map(one => [one.text, one]));
  const isWhole = !Object.keys(run.leftOut).length;
  return [
    heading(`Run ${run.name}`, run.state),
    make("p", { class: "message" }, run.summary),
    make("p", { class: "muted small message" }, run.id, run.window && `\nWindow: ${run.window}`),
    isWhole && section("Cells", [...counts].map(([state, number]) => make("p", {}, chip(state), ` ${number}`))),
    section("Look at", notable.length && [cellList(run, notable.slice(0, MOST_CELLS_NAMED))]),
    section("Root cause", [...causes.values()].slice(0, MOST_CELLS_NAMED).map(causeCard)),
    linkList(run.links),
  ];
}

function absentPanel(choice, reason) {
  return [
    heading(choice.task ?? "Run"),
    make("p", { class: "message" }, choice.run),
    make("p", {}, `${reason} It may be too new, too old, or one of very many. If it is new, it will appear here by itself.`),
    section("In a shell", [commandOn("why", choice), choice.task && commandOn("logs", choice)]),
  ];
}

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
    { class: cell.critical ? "lane critical" : "lane", tabindex: -1, "data-task": cell.task, href: fragmentOf(run.id, cell.task, cell.index) },
    make("span", { title: nameOf(cell) }, cell.critical && "\u25c6 ", nameOf(cell)),
    make("span", { class: "track" }, cell.tries.length ? cell.tries.map(one => [
      bar(one.retry ? "delayed" : "waited", Date.parse(one.ready), Date.parse(one.start), "Waited"),
      bar(one.state, Date.parse(one.start), endOf(one), `Try ${one.number}, ${one.state}`),
    ]) : make("span", { class: "muted" }, cell.state === "none" ? "not started" : cell.state)),
    make("span", {}, cell.tries.length > 0 && duration(cell.tries.reduce((sum, one) => sum + endOf(one) - Date.parse(one.start), 0))));
  const axis = [0, 0.5, 1].map(share => make("span", {}, share ? duration(length * share) : "0"));
  return make("div", {},
    make("div", { class: "lane axis" }, make("span", {}), make("span", {}, axis), make("span", {}, "Ran")),
    run.cells.map(row));
}
