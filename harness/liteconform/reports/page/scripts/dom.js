// The data, and how elements and links are made. Text only ever becomes text nodes, never markup.
const data = JSON.parse(document.getElementById("data").textContent);
const views = {};

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) if (value || value === 0) element.setAttribute(name, value);
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

const el = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// The parameters are an object, or pairs where a name may come twice.
function link(view, parameters) {
  const pairs = Array.isArray(parameters) ? parameters : Object.entries(parameters);
  const query = String(new URLSearchParams(pairs.filter(([, value]) => value !== "")));
  return `#${view}${query && "?"}${query}`;
}

const viewOf = (anchor) => anchor.hash.slice(1).split("?")[0];

const alerts = (notices) => notices.filter(Boolean).map((notice) => el("p", { class: "alert" }, notice));
const notify = (section, notices) => section.querySelector(".notices").replaceChildren(...alerts(notices));

function showInForm(section, parameters) {
  const left = {};
  for (const field of section.querySelectorAll("form [name]")) {
    const value = (left[field.name] ??= parameters.getAll(field.name).filter(Boolean)).shift() ?? "";
    if (field.value !== value) field.value = value;
  }
}

function badge(grade) {
  const [sign, words] = data.grades[grade];
  return el("span", { class: `badge ${grade}` }, el("span", { "aria-hidden": "true" }, sign), ` ${words}`);
}

const table = (kind, headings, rows) =>
  el("div", { class: "scroller" },
    el("table", { class: `plain ${kind}` },
      el("thead", {}, el("tr", {}, headings.map((heading) => el("th", { scope: "col" }, heading)))),
      el("tbody", {}, rows)));
