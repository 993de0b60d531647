// A result that changed, beside what it was.
function thenAndNow(result) {
  const side = (when, each, label) => {
    const [expected, actual] = each.grade === "wrong" && each.excerpt ? [each.excerpt.expected, each.excerpt.actual].map(rowsOf) : [];
    return el("div", {},
      el("h4", {}, `${when}: ${label} `, badge(each.grade)),
      el("p", {}, leadOf(each)),
      each.status === "known" && each.known && el("p", { class: "muted" }, `On record as ${each.known.join(" and ")}.`),
      each.failure && el("pre", {}, each.failure.message),
      actual?.length > 0 && [el("p", { class: "muted" }, `What it gave on ${each.excerpt.title}:`), rowsTable(each, actual, expected)]);
  };
  return el("div", { class: "result card sides then-and-now" },
    side("Before", result.before, result.before.label), side("Now", result, labelOf(result)));
}
