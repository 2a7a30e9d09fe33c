// Draws a DAG's whole history, with a square for each day.
"use strict";

const calendar = document.getElementById("calendar");
const days = JSON.parse(document.getElementById("days").textContent);
const DAY_MS = 86_400_000;

function dayText(name) {
  const { runs, failed, unfinished, owed } = days[name];
  const parts = [count(runs, "run"), failed && `${failed} failed`, unfinished && `${unfinished} unfinished`, owed && "work is owed"];
  return `${name}: ${parts.filter(Boolean).join(", ")}`;
}

function square(name, place) {
  const day = days[name];
  if (!day) return make("i", { class: "day", style: place });
  const look = day.owed ? "due" : day.unfinished ? "running" : day.failed ? "upstream_failed" : "success";
  return make("i", { class: `day ${look}`, style: place, role: "img", title: dayText(name), "data-day": name }, day.owed && "!");
}

// A column is a week, from Monday.
function yearOf(year) {
  const first = new Date(`${year}-01-01`);
  const parts = [make("b", {}, year)];
  for (let place = (first.getUTCDay() + 6) % 7, date = first; date.getUTCFullYear() === Number(year); place++) {
    const column = Math.floor(place / 7) + 2;
    if (date.getUTCDate() === 1) parts.push(make("span", { style: `grid-area:1/${column}` }, date.toLocaleString("en", { month: "short", timeZone: "UTC" })));
    parts.push(square(date.toISOString().slice(0, 10), `grid-area:${(place % 7) + 2}/${column}`));
    date = new Date(date.getTime() + DAY_MS);
  }
  return make("div", { class: "year" }, parts);
}

calendar?.append(...[...new Set(Object.keys(days).map(name => name.slice(0, 4)))].sort().reverse().map(yearOf));
calendar?.addEventListener("click", ({ target }) => {
  const name = target.dataset.day;
  if (!name) return;
  const ofDay = heads.filter(head => head.dataset.day === name);
  const head = ofDay.find(one => one.querySelector(".owed")) ?? ofDay.at(-1);
  const line = document.getElementById("chosen-day");
  line.hidden = false;
  line.textContent = `${dayText(name)}.${head || !days[name].runs ? "" : " This report does not have its runs."}`;
  if (head) location.hash = fragmentOf(head.dataset.run);
});
