// Expected beside actual: shapes and types, the rows of an excerpt, and the confident detections of a whole model.
const close = (a, b) => a === b || Math.abs(a - b) <= 1e-5 * Math.max(1, Math.abs(a));

const formsTable = (forms) => [
  el("h3", {}, "Shapes and types"),
  table("rows forms", ["output", "expected", "actual"], forms.map(([output, expected, actual]) =>
    el("tr", {}, el("th", { scope: "row" }, output), el("td", {}, expected), el("td", { class: "differs" }, actual)))),
];

const rowsOf = (numbers) => numbers.map((n) => data.rows[n].split(" "))
  .map(([index, valid, ...values]) => ({ index, valid: valid === "1", values }));

// A right answer may list tied detections in another order, so only a wrong one has its differences marked.
// Where the judge named the illegal elements, just those are: others may differ by a legal rounding.
function differs({ grade, excerpt }, row, others, i) {
  if (grade !== "wrong" || !row.valid) return false;
  if (excerpt.illegal) return excerpt.illegal.includes(+row.index);
  const other = others.find((each) => each.index === row.index);
  return !(other?.valid && close(other.values[i], row.values[i]));
}

function rowsTable(result, rows, others) {
  const { columns } = result.excerpt;
  const named = (row, value, i) => row.valid && columns[i] === "class" && data.classes[value] && ` ${data.classes[value]}`;
  const cell = (row) => (value, i) => (differs(result, row, others, i)
    ? el("td", { class: "differs", title: value }, apartFrom(value, others.find((each) => each.valid && each.index === row.index)?.values[i]), named(row, value, i))
    : el("td", { title: value }, brief(value), named(row, value, i)));
  return table("rows", [columns.includes("ymin") ? "slot" : "index", ...columns], rows.map((row) =>
    el("tr", { class: !row.valid && "invalid", title: !row.valid && "An unused slot" },
      el("th", { scope: "row" }, row.valid ? row.index : `(${row.index})`), row.values.map(cell(row)))));
}

function excerptSides(result) {
  const { columns, title, note, illegal } = result.excerpt, wrong = result.grade === "wrong", hasBoxes = columns.includes("ymin");
  const sides = [rowsOf(result.excerpt.expected), rowsOf(result.excerpt.actual)];
  const marked = sides.some((rows, n) => rows.some((row) => row.values.some((_, i) => differs(result, row, sides[1 - n], i))));
  const heading = el("h3", {}, "Outputs ", el("span", { class: "muted" }, title));
  if (wrong && !sides[1].length && !sides[0].length) return [heading, el("p", { class: "muted" }, "Neither side has any values to show.")];
  const boxes = sides.map((rows, n) => rows.filter((row) => row.valid).map((row) => ({
    corners: row.values.slice(2).map(Number),
    label: String(row.index),
    odd: wrong && !sides[1 - n].some((other) => other.valid && other.values.every((value, i) => close(value, row.values[i]))),
  })));
  const side = (name, n) => el("div", { class: "side" }, el("h4", {}, name),
    sides[n].length
      ? [rowsTable(result, sides[n], sides[1 - n]), hasBoxes && drawBoxes(boxes[n], scaleFor(...boxes), name)]
      : el("p", { class: "muted" }, "Nothing: the output is too short, or not in a shape that has these rows."));
  const key = [
    note,
    sides.flat().some((row) => !row.valid) && "Slots in brackets lie past num_detections, and don't count.",
    marked && (illegal ? "Underlined values are outside their tolerance." : "Underlined values differ from the other side."),
    hasBoxes && boxes.flat().some((box) => box.odd) && "A dashed box has no match among the rows shown.",
  ];
  const shown = [el("div", { class: hasBoxes ? "sides" : "sides narrow" }, ["Expected", "Actual"].map(side)), el("p", { class: "muted" }, key.filter(Boolean).join(" "))];
  // Two equal tables under a wrong answer would send the reader looking for a difference.
  const same = result.forms ? "These values agree: what differs is the shape or type above." : "These rows don't show the fault.";
  return [heading, wrong && !marked ? el("details", {}, el("summary", {}, same), shown) : shown];
}

function markSides(marks) {
  const boxes = ["expected", "actual"].map((side) => marks.map((mark) => ({
    corners: mark[side],
    label: `${mark.name || `class ${mark.label}`}${mark.kind === "same" ? "" : `: ${mark.kind}`}`,
    odd: mark.kind !== "same",
  })));
  const side = (name, i) => el("div", { class: "side" }, el("h4", {}, name), drawBoxes(boxes[i], scaleFor(...boxes), name, "large"));
  return el("div", { class: "sides" }, ["Expected", "Actual"].map(side));
}

const marksByInput = (marks) => [...new Set(marks.map((mark) => mark.input))].map((input) => [
  el("h3", {}, "Confident detections ", el("span", { class: "muted" }, `input ${input}`)),
  markSides(marks.filter((mark) => mark.input === input)),
]);
