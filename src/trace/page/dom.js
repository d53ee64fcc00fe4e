// DOM and text helpers.

const getElement = (id) => document.getElementById(id);

/** A new element. Children that are strings stay text. */
function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter((child) => child != null));
  return element;
}

const createNote = (kind, ...children) => createElement("div", { className: `note ${kind}` }, children);

/** A button of a list, with a title and further lines. Falsy lines are dropped. */
function createListEntry(className, onclick, title, ...lines) {
  const details = lines.filter(Boolean).map((line) => createElement("small", {}, line));
  return createElement("button", { className, onclick }, createElement("b", {}, title), details);
}

/** Fills the section `id` with `entries`, which are some or all of `total`. */
function renderList(id, title, total, entries, ...notes) {
  const prefix = total > entries.length ? `${formatNumber(entries.length)} of ` : "";
  const heading = createElement("h2", {}, `${title} `, createElement("span", {}, prefix + formatNumber(total)));
  getElement(id).replaceChildren(heading, ...notes, createElement("div", { className: "list" }, entries));
  getElement(id).hidden = !total && !notes.length;
}

/** Marks `entry`, or nothing, as the current one in the section `id`. */
function markCurrent(id, entry) {
  getElement(id).querySelector("[aria-current]")?.removeAttribute("aria-current");
  entry?.setAttribute("aria-current", "true");
}

/** The [x, y] step of each arrow key. */
const ARROW_STEPS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const formatNumber = (number) => number.toLocaleString("en");
const formatCount = (number, noun, plural = `${noun}s`) => `${formatNumber(number)} ${number === 1 ? noun : plural}`;
const formatDword = (dword) => dword.toString(16).padStart(8, "0");

