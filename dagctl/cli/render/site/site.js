// What every page does: it says how old it is, reloads when it has been rewritten, and copies commands.
"use strict";

const dagctl = (window.dagctl = {});
const page = document.documentElement.dataset;
const POLL_MS = 15_000;
const OLD_AFTER_SECONDS = 600;
// These are the real time and the store's time of the last report that vouched for this page.
dagctl.written = Date.parse(page.written);
dagctl.now = Date.parse(page.now);
// A page keeps here what it wants back after a reload, such as its zoom.
dagctl.view = {};
let isInReport = true;
let isFirstStamp = true;

// Makes an element. Text that is given to it stays text.
function make(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat(Infinity).filter(child => child || child === 0));
  return element;
}

// A page that is opened from a file may load scripts, and nothing else.
function loadScript(path, onError) {
  const script = make("script", { src: `${page.root}${path}?${Date.now()}` });
  script.onload = () => script.remove();
  script.onerror = () => {
    script.remove();
    onError();
  };
  document.head.append(script);
}

function age(seconds) {
  if (seconds < 60) return `${Math.round(seconds)} s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.floor(seconds / 3600)} h` : `${Math.floor(seconds / 86400)} days`;
}

function showAge() {
  const seconds = Math.max((Date.now() - dagctl.written) / 1000, 0);
  const label = document.getElementById("age-text");
  label.textContent = `Updated ${age(seconds)} ago`;
  label.title = new Date(dagctl.written).toString();
  const banner = document.getElementById("outdated");
  const warning = isInReport
    ? `This page is ${age(seconds)} old, and things may have changed since. "dagctl report" brings it up to date.`
    : "This page is no longer part of the report.";
  banner.hidden = isInReport && seconds < OLD_AFTER_SECONDS;
  if (!banner.hidden && banner.textContent !== warning) banner.textContent = warning;
}

// Each report writes stamp.js, which has the version of every page that it vouches for.
dagctl.receiveStamp = stamp => {
  const wasFirst = isFirstStamp;
  isFirstStamp = false;
  isInReport = page.page in stamp.pages;
  if (stamp.pages[page.page] === page.version) {
    const isNews = Date.parse(stamp.written) !== dagctl.written;
    dagctl.written = Date.parse(stamp.written);
    dagctl.now = Date.parse(stamp.now);
    if (isNews) dispatchEvent(new Event("report"));
  } else if (isInReport && getSelection().isCollapsed && !(wasFirst && wasReloaded())) {
    // A report that is half written must not set off an endless round of reloads.
    history.replaceState(currentPlace(), "");
    location.reload();
  }
  showAge();
};

function wasReloaded() {
  return performance.getEntriesByType("navigation")[0]?.type === "reload";
}

function currentPlace() {
  const scrolled = [...document.querySelectorAll(".scroll, #panel")];
  return {
    scrolls: scrolled.map(one => [one.id, one.scrollLeft, one.scrollTop]),
    open: [...document.querySelectorAll("details[id][open]")].map(one => one.id),
    focus: document.activeElement.closest("[id]")?.id,
    top: scrollY,
    ...dagctl.view,
  };
}

// This is where the reader was before the page reloaded itself, if it did.
dagctl.place = history.state;
history.replaceState(null, "");

function restorePlace() {
  const place = dagctl.place;
  if (!place) return;
  dagctl.place = null;
  for (const id of place.open) document.getElementById(id)?.setAttribute("open", "");
  for (const [id, left, top] of place.scrolls) document.getElementById(id)?.scrollTo(left, top);
  const focused = document.getElementById(place.focus);
  (focused?.querySelector("[tabindex='0']") ?? focused)?.focus({ preventScroll: true });
  scrollTo(0, place.top);
}

addEventListener("click", event => {
  const button = event.target.closest(".copy");
  if (!button) return;
  // The clipboard's newer interface is missing on a site that is served without TLS.
  getSelection().selectAllChildren(button.previousElementSibling);
  if (!document.execCommand("copy")) return;
  getSelection().removeAllRanges();
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = "Copy"), 1500);
});

function poll() {
  if (!document.hidden) loadScript("stamp.js", showAge);
}

addEventListener("DOMContentLoaded", () => {
  poll();
  setInterval(poll, POLL_MS);
  setInterval(showAge, 1000);
  document.addEventListener("visibilitychange", poll);
});
