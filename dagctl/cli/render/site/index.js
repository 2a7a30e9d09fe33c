// The index's filters. They are kept in the address, so that they outlast a reload and can be shared.
"use strict";

const filters = ["name", "tag", "state"].map(id => document.getElementById(id));
const rows = [...document.querySelectorAll("#dags tbody tr")];

function applyFilters() {
  const [name, tag, state] = filters.map(one => one.value);
  const words = name.toLowerCase().split(/\s+/);
  const isNamed = row =>
    words.every(word => row.dataset.name.toLowerCase().includes(word)) &&
    (!tag || [...row.querySelectorAll(".tag")].some(one => one.textContent === tag));
  for (const row of rows) row.hidden = !isNamed(row) || (state && !row.dataset.states.split(" ").includes(state));
  filterFindings(rows.filter(isNamed));
  const shown = rows.filter(row => !row.hidden).length;
  document.getElementById("shown").textContent = shown < rows.length ? `${shown} of ${rows.length}` : shown;
  document.getElementById("no-match").hidden = shown > 0;
}

// A problem that concerns no DAG, such as a file that does not load, is everyone's.
function filterFindings(chosen) {
  const problemsOf = some => new Set(some.flatMap(row => JSON.parse(row.dataset.problems)));
  const [ofAny, ofChosen] = [problemsOf(rows), problemsOf(chosen)];
  const cards = [...document.querySelectorAll(".problem")];
  for (const card of cards) card.hidden = ofAny.has(card.dataset.problem) && !ofChosen.has(card.dataset.problem);
  const hidden = cards.filter(card => card.hidden).length;
  const notice = document.getElementById("filtered");
  notice.hidden = !hidden;
  notice.textContent = `The filters hide ${count(hidden, "problem")} of other DAGs.`;
  const more = document.getElementById("more-problems");
  if (more) {
    more.firstElementChild.hidden = hidden > 0;
    more.open ||= hidden > 0;
  }
  const ids = new Set(chosen.map(row => row.dataset.dag));
  for (const item of document.querySelectorAll("#slowed li")) item.hidden = !ids.has(item.dataset.dag);
  document.getElementById("slowed")?.toggleAttribute("hidden", !document.querySelector("#slowed li:not([hidden])"));
}

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const tag = given.get("tag");
  // A tag that no DAG has must match nothing, which takes an option for it.
  if (tag && ![...filters[1].options].some(one => one.value === tag)) filters[1].add(new Option(tag, tag));
  for (const filter of filters) filter.value = given.get(filter.id) ?? "";
  applyFilters();
}

function writeAddress() {
  const given = filters.filter(one => one.value).map(one => [one.id, one.value]);
  history.replaceState(null, "", `#${new URLSearchParams(given)}`);
  applyFilters();
}

for (const filter of filters) {
  filter.addEventListener("input", writeAddress);
  filter.addEventListener("change", writeAddress);
}
filters[0].addEventListener("keydown", event => {
  const shown = rows.filter(row => !row.hidden);
  const best = shown.find(row => row.dataset.dag === filters[0].value.trim()) ?? shown[0];
  if (event.key === "Enter") best?.querySelector(".name").click();
});
addEventListener("hashchange", readAddress);
addEventListener("keydown", event => {
  if (event.key === "/" && event.target !== filters[0]) {
    event.preventDefault();
    filters[0].focus();
  }
});
readAddress();
restorePlace();
