// The index's filters. They are kept in the address, so that they outlast a reload and can be shared.
"use strict";

const filters = ["name", "tag", "state"].map(id => document.getElementById(id));
const rows = [...document.querySelectorAll("#dags tbody tr")];

function applyFilters() {
  const [name, tag, state] = filters.map(one => one.value);
  const words = name.toLowerCase().split(/\s+/);
  for (const row of rows) {
    row.hidden = !(
      words.every(word => row.dataset.name.toLowerCase().includes(word)) &&
      (!tag || [...row.querySelectorAll(".tag")].some(one => one.textContent === tag)) &&
      (!state || row.dataset.states.split(" ").includes(state))
    );
  }
  const shown = rows.filter(row => !row.hidden).length;
  document.getElementById("shown").textContent = shown < rows.length ? `${shown} of ${rows.length}` : shown;
  document.getElementById("no-match").hidden = shown > 0;
}

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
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
addEventListener("hashchange", readAddress);
addEventListener("keydown", event => {
  if (event.key === "/" && event.target !== filters[0]) {
    event.preventDefault();
    filters[0].focus();
  }
});
readAddress();
restorePlace();
