// #overview?column=…&column=… and #operators: the tables of runtimes, their chosen columns, and the arrow keys.
const STEPS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };

function showColumns(section, parameters) {
  const notices = renewRuntimes(parameters, "column");
  const chosen = data.columns.map(({ label }) => label).filter((label) => parameters.getAll("column").includes(label));
  const asked = parameters.get("processor"), isKnown = asked === "all" || data.columns.some((column) => column.processor === asked);
  notify(section, [...notices, asked && !isKnown && `This report has no results on ${asked}.`]);
  const processor = isKnown ? asked : data.columns[0]?.processor, picked = processor === data.columns[0]?.processor ? "" : processor;
  const shown = data.columns.map((column) => (chosen.length ? chosen.includes(column.label) : [column.processor, "all"].includes(processor)));
  const matrix = section.querySelector("table"), count = shown.filter(Boolean).length;
  for (const list of section.querySelectorAll("[name=processor]")) Object.assign(list, { value: picked, disabled: chosen.length > 0 });
  for (const box of section.querySelectorAll(".chooser input")) box.checked = chosen.includes(box.value);
  for (const tally of section.querySelectorAll(".chooser output")) tally.value = count < shown.length ? `${count} of ${shown.length}` : "all";
  for (const row of matrix.rows) shown.forEach((show, i) => row.cells[i + 1].toggleAttribute("hidden", !show));
  matrix.style.setProperty("--columns", count);
  matrix.classList.toggle("crowded", count > 11);
  const stop = matrix.querySelector(":not([hidden]) > a[tabindex='0']") ?? matrix.querySelector("a");
  if (stop) stopAt(matrix, stop);
  // The choice holds for both tables.
  for (const tab of document.querySelectorAll("nav a.of-columns")) tab.href = link(viewOf(tab), [["processor", picked], ...chosen.map((label) => ["column", label])]);
  fitIntoPage(matrix);
  return chosen;
}

// One that is too wide scrolls in a box of its own. Either way, the runtimes' names stay at the top.
const fitIntoPage = (matrix) => matrix.parentElement.classList.toggle("too-wide", matrix.offsetWidth > matrix.parentElement.offsetWidth);

// A table is one stop for Tab.
function stopAt(matrix, stop) {
  for (const each of matrix.querySelectorAll("a:not([tabindex='-1'])")) each.tabIndex = -1;
  stop.tabIndex = 0;
}

for (const matrix of document.querySelectorAll(".matrix, .by-operator")) {
  views[matrix.closest("section").id] = showColumns;
  addEventListener("resize", () => fitIntoPage(matrix));
  matrix.addEventListener("focusin", (event) => stopAt(matrix, event.target));
  matrix.addEventListener("keydown", (event) => {
    if (!STEPS[event.key] || event.altKey || event.metaKey) return;
    event.preventDefault();
    const [down, right] = STEPS[event.key];
    let cell = event.target.closest("td, th");
    do cell = matrix.rows[cell.parentElement.rowIndex + down]?.cells[cell.cellIndex + right];
    while (cell && (cell.hidden || !cell.querySelector("a")));
    cell?.querySelector("a").focus();
  });
}
