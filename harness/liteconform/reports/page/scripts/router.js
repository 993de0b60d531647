// The address after # is the whole state, so every view can be linked to. Also the keyboard.
const main = document.querySelector("main"), sections = [...main.querySelectorAll(":scope > section")];
let current = null;

function address() {
  const [, name, query] = location.hash.match(/^#?([^?]*)\??(.*)$/);
  return [sections.find((section) => section.id === name) ?? sections[0], new URLSearchParams(query)];
}

function route() {
  const [section, parameters] = address(), picking = Boolean(document.activeElement.closest(".picker"));
  for (const each of sections) each.hidden = each !== section;
  for (const tab of document.querySelectorAll("nav a")) tab.ariaCurrent = tab.hash === `#${section.id}` ? "page" : null;
  for (const field of section.querySelectorAll("form [name]")) field.value = parameters.get(field.name) ?? "";
  views[section.id]?.(section, parameters);
  if (picking && section === current) section.querySelector(".picker [aria-current]")?.focus();
  else if (current) main.focus({ preventScroll: true });
  if (section !== current) scrollTo(0, 0);
  current = section;
}

for (const form of document.forms) {
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", () => {
    const [section, parameters] = address();
    history.replaceState(null, "", link(section.id, { ...Object.fromEntries(parameters), ...Object.fromEntries(new FormData(form)) }));
    views[section.id](...address());
  });
}

// The matrix is one stop for Tab, and arrow keys move within it.
const STEPS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };
for (const matrix of document.querySelectorAll(".matrix, .by-operator")) {
  matrix.querySelectorAll("a").forEach((each, index) => (each.tabIndex = index ? -1 : 0));
  matrix.addEventListener("focusin", (event) => {
    matrix.querySelector("a[tabindex='0']").tabIndex = -1;
    event.target.tabIndex = 0;
  });
  matrix.addEventListener("keydown", (event) => {
    if (!STEPS[event.key] || event.altKey || event.metaKey) return;
    event.preventDefault();
    const [down, right] = STEPS[event.key];
    let cell = event.target.closest("td, th");
    do cell = matrix.rows[cell.parentElement.rowIndex + down]?.cells[cell.cellIndex + right];
    while (cell && !cell.querySelector("a"));
    cell?.querySelector("a").focus();
  });
}

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input, select")) return;
  event.preventDefault();
  if (!current.querySelector("input")) {
    history.pushState(null, "", "#results");
    route();
  }
  current.querySelector("input").focus();
});
document.getElementById("skip").addEventListener("click", () => main.focus());
addEventListener("hashchange", route);
route();
