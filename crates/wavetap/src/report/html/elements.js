// Makes elements and figures. A string only ever becomes a text node or an attribute's value.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  element.append(...children.flat(2).filter((child) => child || child === 0));
  return element;
}

const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const faint = (...text) => html("p", { class: "faint" }, ...text);
const button = (text, click) => html("button", { click }, text);
const controls = (...children) => html("div", { class: "controls" }, ...children);
const readout = () => html("p", { class: "readout", "aria-live": "polite" });

function section(title, ...children) {
  const attributes = { id: title.toLowerCase().replaceAll(" ", "-"), tabindex: -1 };
  return html("section", attributes, html("h2", {}, title), ...children);
}

function choice(name, options, choose) {
  const change = (event) => choose(event.target.selectedIndex);
  return html("select", { "aria-label": name, change }, options.map((it) => html("option", {}, it)));
}

function scaled(value, units) {
  let unit = 0;
  for (; Math.abs(value) >= 999.5 && unit + 1 < units.length; unit++) value /= 1000;
  return (Math.abs(value) >= 999.5 ? Math.round(value) : Number(value.toPrecision(3))) + units[unit];
}

const duration = (ns) => (ns === null ? "–" : scaled(ns, [" ns", " µs", " ms", " s"]));
const amount = (value) => (value === null ? "–" : scaled(value, ["", "k", "M", "G", "T", "P"]));
const count = (number) => number.toLocaleString("en");
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const share = (part, whole) => (whole && part !== null ? `${((100 * part) / whole).toFixed(1)}%` : "–");

// The same name has the same colour everywhere. All are light enough for dark text.
function colourOf(name) {
  let hash = 0;
  for (const character of name) hash = (hash * 31 + character.codePointAt(0)) % 100003;
  return `oklch(0.76 0.11 ${(hash * 137) % 360})`;
}
