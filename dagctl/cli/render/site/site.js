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
// This shows a newer report, and is kept for as long as that would disturb the reader.
let waitingUpdate = null;
// A page that reloads itself names the report that it wants, so that no cache can answer with an older one.
const askedFor = location.search;
if (askedFor) history.replaceState(null, "", location.pathname + location.hash);

// Makes an element. Text that is given to it stays text.
function make(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat(Infinity)) if (child || child === 0) element.append(child);
  return element;
}

function count(number, noun) {
  return `${number} ${noun}${number === 1 ? "" : "s"}`;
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
  const wanted = `?${Date.parse(stamp.written)}`;
  isInReport = page.page in stamp.pages;
  if (stamp.pages[page.page] === page.version) {
    const isNews = Date.parse(stamp.written) !== dagctl.written;
    dagctl.written = Date.parse(stamp.written);
    dagctl.now = Date.parse(stamp.now);
    if (isNews) dispatchEvent(new Event("report"));
    else if (waitingUpdate) update(waitingUpdate);
  } else if (isInReport && askedFor !== wanted) {
    // Each report is asked for once, so one that is half written sets off no endless round of reloads.
    update(() => {
      keep(currentPlace());
      location.replace(wanted + location.hash);
    });
  }
  showAge();
};

function isAtEnd(element) {
  return element.scrollHeight - element.scrollTop - element.clientHeight < 4;
}

// An update would drop a selection, and move the lines of a log that has only its end.
function isReading() {
  return !getSelection().isCollapsed || [...document.querySelectorAll("[open] > .log.cut")].some(log => !isAtEnd(log));
}

function update(show, isAskedFor = false) {
  waitingUpdate = isReading() && !isAskedFor ? show : null;
  document.getElementById("waiting").hidden = !waitingUpdate;
  if (!waitingUpdate) show();
}

function currentPlace() {
  const scrolled = [...document.querySelectorAll(".scroll, #panel, .log")].filter(one => !(one.matches(".log") && isAtEnd(one)));
  const focused = document.activeElement;
  const around = focused.closest("[id]") ?? document.body;
  return {
    scrolls: scrolled.map(one => [one.id, one.scrollLeft, one.scrollTop]),
    open: [...document.querySelectorAll("details[id]")].map(one => [one.id, one.open]),
    focus: {
      id: around.id,
      href: focused.getAttribute("href"),
      tag: focused === around ? null : focused.localName,
      index: [...around.querySelectorAll(focused.localName)].indexOf(focused),
      caret: focused.type === "search" && [focused.selectionStart, focused.selectionEnd],
    },
    top: scrollY,
    ...dagctl.view,
  };
}

// Keeps a place across a reload, and returns the one that was kept before.
function keep(place) {
  try {
    const kept = sessionStorage.getItem(location.pathname);
    sessionStorage.setItem(location.pathname, JSON.stringify(place));
    return JSON.parse(kept);
  } catch {
    // A browser may forbid storage, and the page then starts afresh.
    return null;
  }
}

// This is where the reader was before the page reloaded itself, if it did.
dagctl.place = keep(null);

function restorePlace() {
  const place = dagctl.place;
  if (!place) return;
  dagctl.place = null;
  for (const [id, isOpen] of place.open) document.getElementById(id)?.toggleAttribute("open", isOpen);
  for (const log of document.querySelectorAll(".log")) log.scrollTop = log.scrollHeight;
  for (const [id, left, top] of place.scrolls) document.getElementById(id)?.scrollTo(left, top);
  restoreFocus(place.focus);
  scrollTo(0, place.top);
}

function restoreFocus({ id, href, tag, index, caret }) {
  const around = id ? document.getElementById(id) : document.body;
  const alike = around && tag ? [...around.querySelectorAll(tag)] : [];
  const linked = href && [alike[index], ...alike].find(one => one?.getAttribute("href") === href);
  const focused = linked || alike[index] || around;
  focused?.focus({ preventScroll: true });
  if (caret) focused?.setSelectionRange(...caret);
}

document.getElementById("update").onclick = () => update(waitingUpdate, true);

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
