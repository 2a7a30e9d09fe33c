// Draws a run's data: the panel for the run or for one of its cells.
"use strict";

const about = document.getElementById("dag").dataset;
// Each task comes after those above it.
const tasks = new Map(JSON.parse(document.getElementById("tasks").textContent).map(task => [task.id, { ...task, below: [] }]));
for (const task of tasks.values()) for (const id of task.above) tasks.get(id).below.push(task.id);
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

function stateText(state, isOwed) {
  if (isOwed) return `! ${state === "none" ? "not started" : state}, but owed`;
  return state === "none" ? "not started" : `${signOf(state)} ${state}`;
}

function chip(state, isOwed) {
  return make("span", { class: `chip ${state}${isOwed ? " owed" : ""}` }, stateText(state, isOwed));
}

function owedAt(run, { task, index }) {
  run.owedByName ??= new Map(run.owed.map(one => [nameOf(one), one]));
  return run.owedByName.get(nameOf({ task, index }));
}

function onlyLooksDone(run, cell) {
  return PASSED.includes(cell.state) && Boolean(owedAt(run, cell));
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

function heading(title, badge, run) {
  return make("header", {},
    make("div", {},
      make("h2", {}, title, " ", badge),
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

function causeCard(cause, run) {
  const verdict = make("b", {}, cause.needsPerson ? "Needs you: " : "Ends by itself: ");
  const owed = cause.href && run.owed.find(one => one.at === cause.href);
  return [
    cause.text && make("p", { class: "message" }, verdict, linked(cause)),
    cause.fix && commandBox(cause.fix),
    owed?.runs > 1 && owed.fix && owed.fix !== cause.fix && [
      make("p", {}, `${cause.fix ? "That mends only this run. " : ""}The problem is in ${owed.runs} runs. To mend them all:`),
      commandBox(owed.fix),
    ],
  ];
}

function owedCard(owed, isNamed) {
  return [
    make("p", { class: "message" }, make("b", {}, `${isNamed ? `${nameOf(owed)}, ` : ""}${owed.kind}: `), linked(owed)),
    owed.fix ? commandBox(owed.fix) : commandBox(["dagctl holes", about.options].join(" ").trim()),
    owed.fix && owed.runs > 1 && make("p", { class: "muted small" }, `That mends all ${owed.runs} runs of this problem.`),
  ];
}

function versionLine(id) {
  const row = [...document.querySelectorAll("#versions tr")].find(one => one.dataset.version === id);
  const files = row?.cells[2].textContent;
  return make("p", { class: "muted small" }, "Version ", make("code", {}, row?.cells[0].textContent ?? id), files && `, which changed ${files}`);
}

function versionsIn(run) {
  const lastTries = run.cells.flatMap(cell => cell.tries.slice(-1)).sort((a, b) => Date.parse(a.start) - Date.parse(b.start));
  const ids = [...new Set(lastTries.map(one => one.version).filter(Boolean))];
  return section(ids.length > 1 ? "The code changed during this run" : "Code", ids.map(versionLine));
}

function neighbourList(title, ids, run) {
  const head = headOf(run.id);
  return section(title, ids?.length && [make("p", { class: `cells ${title.toLowerCase()}` }, ids.map(id => {
    const { state, isOwed } = lookOf(boxOf(id, head));
    return make("a", { class: `chip ${state}${isOwed ? " owed" : ""}`, href: fragmentOf(run.id, id) }, `${isOwed ? "!" : signOf(state)} ${id}`);
  }))]);
}

function tryCard(one, cell, choice) {
  const isLast = one === cell.tries.at(-1);
  const start = Date.parse(one.start);
  const ran = one.end ? `ran ${duration(Date.parse(one.end) - start)}` : `running for ${duration(dagctl.now - start)}`;
  const log = one.log?.trim()
    ? make("pre", { class: one.whole ? "log" : "log cut", id: `log-${one.number}`, tabindex: 0, "aria-label": `The log of try ${one.number}` }, one.whole ? "" : "\u2026\n", one.log)
    : make("p", { class: "muted" }, logNotice(one));
  return make("details", { class: "try", id: `try-${one.number}`, ...(isLast && { open: "" }) },
    make("summary", {}, make("b", {}, `Try ${one.number} `), chip(one.state), make("span", { class: "muted" }, ` ${ran}`)),
    make("p", { class: "muted small" }, `Started ${one.started}, after waiting ${duration(start - Date.parse(one.ready))}.`),
    one.version && versionLine(one.version),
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

function chosenCell(run, choice) {
  const cells = run.cells.filter(cell => cell.task === choice.task);
  if (choice.index >= 0) return cells.find(one => one.index === choice.index);
  return cells.find(one => one.state === "failed") ?? cells.find(one => !PASSED.includes(one.state) || owedAt(run, one)) ?? cells[0];
}

function cellPanel(run, choice) {
  const cells = run.cells.filter(cell => cell.task === choice.task);
  const cell = chosenCell(run, choice);
  const owed = owedAt(run, cell ?? choice);
  if (!cell && owed) return [heading(nameOf(owed), chip("none", true), run), section("Owed", owedCard(owed))];
  if (!cell) return absentPanel(choice, "This report does not have that cell.");
  const leftOut = Object.hasOwn(run.leftOut, cell.task) ? run.leftOut[cell.task] : 0;
  const own = { ...choice, index: cell.index };
  const causes = cell.causes ?? [];
  return [
    heading(nameOf(cell), chip(cell.state, onlyLooksDone(run, cell)), run),
    make("p", { class: "message" }, cell.message),
    section("Why", cell.reasons?.length && [make("ul", {}, cell.reasons.map(one => make("li", {}, linked(one))))]),
    section(causes.some(one => one.text) ? "Root cause" : "Fix", causes.filter(one => one.text || one.fix).map(one => causeCard(one, run))),
    owed && (owed.kind !== "failed" || !causes.some(one => one.fix)) && section("Owed", owedCard(owed)),
    neighbourList("Upstream", tasks.get(cell.task)?.above, run),
    neighbourList("Downstream", tasks.get(cell.task)?.below, run),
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
    heading(`Run ${run.name}`, chip(run.state, run.state === "success" && run.owed.length > 0)),
    make("p", { class: "message" }, run.summary),
    make("p", { class: "muted small message" }, run.id, run.window && `\nWindow: ${run.window}`),
    isWhole && section("Cells", [...counts].map(([state, number]) => make("p", {}, chip(state), ` ${number}`))),
    section("Look at", notable.length && [cellList(run, notable.slice(0, MOST_CELLS_NAMED))]),
    section("Root cause", [...causes.values()].slice(0, MOST_CELLS_NAMED).map(one => causeCard(one, run))),
    section("Owed", [...new Map(run.owed.filter(one => one.kind !== "failed").map(one => [one.fix, one])).values()]
      .slice(0, MOST_CELLS_NAMED).map(one => owedCard(one, true))),
    versionsIn(run),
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
