// Expected beside actual: the rows of an excerpt, and the confident detections of a whole model.
const close = (a, b) => a === b || Math.abs(a - b) <= 1e-5 * Math.max(1, Math.abs(a));
const short = (value) => (Number.isFinite(+value) ? String(+(+value).toPrecision(4)) : value);
const brief = (value) => (Math.abs(value) >= 1e-4 && Math.abs(value) < 1 ? String(+(+value).toFixed(4)) : short(value));

function excerptSides(result) {
  const { columns, title } = result.excerpt, wrong = result.grade === "wrong", hasBoxes = columns.includes("ymin");
  const rowsOf = (numbers) => numbers.map((n) => data.rows[n].split(" "))
    .map(([index, valid, ...values]) => ({ index, valid: valid === "1", values }));
  const expected = rowsOf(result.excerpt.expected), actual = rowsOf(result.excerpt.actual);
  // A right answer may list tied detections in another order, so only a wrong one has its differences marked.
  const boxesOf = (rows, others) => rows.filter((row) => row.valid).map((row) => ({
    corners: row.values.slice(2).map(Number),
    label: String(row.index),
    odd: wrong && !others.some((other) => other.valid && other.values.every((value, i) => close(value, row.values[i]))),
  }));
  const boxes = [boxesOf(expected, actual), boxesOf(actual, expected)], scale = scaleFor(...boxes);

  function line(row, others) {
    const other = others.find((each) => each.index === row.index);
    const differs = (i) => wrong && row.valid && others.length > 0 && !(other?.valid && close(other.values[i], row.values[i]));
    return el("tr", { class: !row.valid && "invalid", title: !row.valid && "An invalid slot" },
      el("th", { scope: "row" }, row.valid ? row.index : `(${row.index})`),
      row.values.map((value, i) => el("td", { class: differs(i) && "differs", title: value }, brief(value))));
  }
  const side = (name, rows, others, drawn) =>
    el("div", { class: "side" }, el("h4", {}, name),
      rows.length
        ? [table("rows", [hasBoxes ? "slot" : "index", ...columns], rows.map((row) => line(row, others))),
           hasBoxes && drawBoxes(drawn, scale, name)]
        : el("p", { class: "muted" }, "No rows: there are no slots, or the outputs' shapes don't line up."));
  const key = [
    result.excerpt.note,
    [...expected, ...actual].some((row) => !row.valid) && "Slots in brackets are invalid, and don't count.",
    wrong && "Underlined values differ from the other side.",
    wrong && hasBoxes && "A dashed box has no match among the rows shown.",
  ];
  return [
    el("h3", {}, "Outputs ", el("span", { class: "muted" }, title)),
    el("div", { class: "sides" }, side("Expected", expected, actual, boxes[0]), side("Actual", actual, expected, boxes[1])),
    el("p", { class: "muted" }, key.filter(Boolean).join(" ")),
  ];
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
