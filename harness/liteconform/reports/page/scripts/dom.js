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

function link(view, parameters) {
  const query = String(new URLSearchParams(Object.entries(parameters).filter(([, value]) => value !== "")));
  return `#${view}${query && "?"}${query}`;
}

const linkTo = (result) => link("case", { id: data.cases[result.case].id, runtime: data.columns[result.column] });

const resultAt = ({ dataset }) =>
  data.results.find((each) => data.cases[each.case].id === dataset.case && data.columns[each.column] === dataset.runtime);

function badge(grade) {
  const [sign, words] = data.grades[grade];
  return el("span", { class: `badge ${grade}` }, el("span", { "aria-hidden": "true" }, sign), ` ${words}`);
}

function searcher(query) {
  const words = (query ?? "").toLowerCase().split(/\s+/);
  return (text) => words.every((word) => text.includes(word));
}

const table = (kind, headings, rows) =>
  el("div", { class: "scroller" },
    el("table", { class: `plain ${kind}` },
      el("thead", {}, el("tr", {}, headings.map((heading) => el("th", { scope: "col" }, heading)))),
      el("tbody", {}, rows)));
