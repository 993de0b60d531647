// #case?id=…&runtime=…: one case, and one runtime's result on it.
const EXPECTS = {
  "answer": "This is a valid model, so a runtime should give the right answer.",
  "answer-or-refusal": "TFLite itself refuses this model, so a runtime may refuse it too, but mustn't answer wrongly.",
  "refusal": "This model is malformed, so a runtime should refuse it.",
};
const STATUSES = { "new": "not on record", "known": "on record", "unexpected-pass": "an unexpected pass", "fixed": "fixed" };

views.case = (section, parameters) => {
  const index = data.cases.findIndex((each) => each.id === parameters.get("id")), info = data.cases[index];
  if (!info) {
    section.replaceChildren(...alerts([`This report has no case named ${parameters.get("id")}.`]));
    return [parameters.get("id")];
  }
  const results = data.results.filter((result) => result.case === index), asked = parameters.get("runtime");
  const { column, notice } = asked ? columnFor(asked) : {};
  const shown = asked ? results.find((result) => data.columns[result.column] === column) : results[0];
  const choice = (result) =>
    el("a", { class: "card", href: linkTo(result), "aria-current": result === shown && "true" },
      el("span", { class: `badge ${result.grade}`, role: "img", "aria-label": data.grades[result.grade][1] }, data.grades[result.grade][0]),
      labelOf(result));
  const sources = info.links.filter((url) => /^https?:\/\//.test(url));
  section.replaceChildren(el("div", {},
    el("h2", {}, info.id),
    el("p", { class: "muted" }, `${info.why} ${EXPECTS[info.expect]} `,
      sources.map((url, i) => [i ? ", " : "See ", el("a", { href: url, rel: "noreferrer" }, url.replace(/^https?:\/\/(github\.com\/)?/, ""))])),
    el("div", { class: "picker", role: "group", "aria-label": "Runtimes" }, results.map(choice)),
    alerts([column && !shown ? `This report has no result of this case on ${asked}.` : notice]),
    shown?.before && thenAndNow(shown),
    shown && resultCard(shown),
    el("h3", {}, "Options and properties"),
    el("dl", { class: "options card" }, properties(info))));
  return [shown ? `${info.id} on ${labelOf(shown)}` : info.id];
};

const inWords = (value) => (typeof value === "number" && !Number.isSafeInteger(value) ? short(value, 7)
  : Array.isArray(value) ? value.join(", ") || "none" : String(value ?? "not finite"));

const properties = (info) => Object.entries({ ...info.properties, ...(info.seed !== null && { seed: info.seed }) })
  .filter(([name]) => name !== "case")
  .map(([name, value]) => el("div", {}, el("dt", {}, name), el("dd", {}, inWords(value))));

// A failure's message is shown in full below, so this leaves it out.
const leadOf = ({ summary, failure, problems }) => (summary === "pass" ? "The answer is right." : failure && !problems ? summary.split(":")[0] : summary);

function resultCard(result) {
  const { failure, sighting } = result, fact = (name, ...content) => [el("dt", {}, name), el("dd", {}, content)];
  const findings = (result.findings ?? []).map((number) => data.findings[number]), { about } = data.columns[result.column];
  const faults = findings.map(({ title, entries, ids }) => {
    const known = entries.find(({ runtime }) => runtime === labelOf(result).split(" ")[0]);
    return [
      fact("Fault", el("a", { href: link("results", { finding: ids[0] }) }, title),
        known && [`. The fault is in ${known.component}. ${known.cause} `, el("code", {}, known.id)]),
      known?.releases && fact("Releases", known.releases),
      known?.workaround && fact("Workaround", known.workaround),
    ];
  });
  const status = result.status === "new" && findings.some(({ entries }) => entries.length) ? "on record for another version" : STATUSES[result.status];
  const drift = (each) => el("tr", {}, [each.tensor, each.measure, each.value ?? "not finite", each.allowance ?? "not finite"]
    .map((value, i) => el("td", {}, i > 1 ? short(value) : value)));
  return el("article", { class: "result card" },
    el("h3", {}, badge(result.grade), labelOf(result), " ", el("span", { class: "muted" }, status)),
    el("p", { class: "lead" }, leadOf(result)),
    el("dl", { class: "facts" },
      result.cost && fact("What it costs", result.cost),
      result.flaws?.map((flaw) => fact("The model's own fault", flaw)),
      faults,
      result.notes?.map((note) => fact("Note", note)),
      about && fact("Runtime", about),
      sighting && fact("Seen on", `${sighting.models} model${sighting.models === 1 ? "" : "s"}${sighting.flaky ? ", and not again in a fresh process" : ""}`),
      result.reproducer && fact("Reproducer", reproducerLinks(result.reproducer)),
      result.grade !== "right" && data.advice?.command && fact("Next", data.advice.text, command(data.advice.command))),
    result.agreement && agreementSection(result),
    chartsOf(result),
    result.culprits?.map(culpritCard),
    failure && [el("h3", {}, "Message"), el("pre", {}, failure.message)],
    failure?.log && [el("h3", {}, "The end of its log"), el("pre", {}, failure.log)],
    result.forms && formsTable(result.forms),
    result.excerpt && excerptSides(result),
    result.marks && marksByInput(result.marks),
    result.drift && [el("h3", {}, "How far the outputs are from our reference's"), table("", ["tensor", "measure", "distance", "tolerance"], result.drift.map(drift))],
    result.rerun && [el("h3", {}, "Reproduce"), command(rerunOf(result))]);
}
