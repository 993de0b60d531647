// #case?id=…&runtime=…: one case, and one runtime's result on it.
const EXPECTS = {
  "answer": "A valid model: it should get a right answer.",
  "answer-or-refusal": "An extension: it should get a right answer or a refusal.",
  "refusal": "A malformed model: it should be refused.",
};
const STATUSES = { "new": "not on record", "known": "a known deviation", "unexpected-pass": "an unexpected pass", "fixed": "fixed" };

views.case = (section, parameters) => {
  const index = data.cases.findIndex((each) => each.id === parameters.get("id")), info = data.cases[index];
  if (!info) {
    section.replaceChildren(el("p", { class: "alert" }, `This report has no case named ${parameters.get("id")}.`));
    return;
  }
  const results = data.results.filter((result) => result.case === index), asked = parameters.get("runtime");
  // A link outlives the version that it was made for.
  const series = (label) => label?.replace(/^(\S+) [^\s(]+/, "$1");
  const exact = results.find((result) => data.columns[result.column] === asked);
  const shown = exact ?? results.findLast((result) => series(data.columns[result.column]) === series(asked)) ?? results[0];
  const choice = (result) =>
    el("a", { class: "card", href: linkTo(result), "aria-current": result === shown && "true" },
      el("span", { class: `badge ${result.grade}`, role: "img", "aria-label": data.grades[result.grade][1] }, data.grades[result.grade][0]),
      data.columns[result.column]);
  const sources = info.links.filter((url) => /^https?:\/\//.test(url));
  section.replaceChildren(el("div", {},
    el("h2", {}, info.id),
    el("p", { class: "muted" }, `${info.why} ${EXPECTS[info.expect]} `,
      sources.map((url, i) => [i ? ", " : "See ", el("a", { href: url, rel: "noreferrer" }, url.replace(/^https?:\/\/(github\.com\/)?/, ""))])),
    el("div", { class: "picker", role: "group", "aria-label": "Runtimes" }, results.map(choice)),
    asked && !exact && el("p", { class: "alert" }, `This report has no result of this case on ${asked}.`),
    shown && resultCard(shown),
    el("h3", {}, "Options and properties"),
    el("dl", { class: "options card" }, properties(info))));
};

function properties(info) {
  const words = (value) => (typeof value === "number" && !Number.isInteger(value) ? String(+value.toPrecision(7))
    : Array.isArray(value) ? value.join(", ") || "none" : String(value ?? "not finite"));
  return Object.entries({ ...info.properties, ...(info.seed !== null && { seed: info.seed }) })
    .filter(([name]) => name !== "case")
    .map(([name, value]) => el("div", {}, el("dt", {}, name), el("dd", {}, words(value))));
}

function resultCard(result) {
  const { failure, sighting } = result, fact = (name, ...content) => [el("dt", {}, name), el("dd", {}, content)];
  const said = failure && result.summary.search(/(refused|crash|timeout)( at \w+)?: /);
  const faults = (result.findings ?? []).map((number) => {
    const { title, known } = data.findings[number];
    return [
      fact("Fault", el("a", { href: link("results", { finding: number }) }, title), known && `. In ${known.component}. ${known.cause} ${known.releases}`),
      known?.workaround && fact("Workaround", known.workaround),
    ];
  });
  const drift = (each) => el("tr", {}, [each.tensor, each.measure, each.value ?? "not finite", each.allowance ?? "not finite"]
    .map((value, i) => el("td", {}, i > 1 ? short(value) : value)));
  return el("article", { class: "result card" },
    el("h3", {}, badge(result.grade), data.columns[result.column], " ", el("span", { class: "muted" }, STATUSES[result.status])),
    el("p", { class: "lead" }, result.summary === "pass" ? "A legal answer." : said === 0 ? result.summary.split(":")[0] : result.summary),
    el("dl", { class: "facts" }, faults,
      result.notes?.map((note) => fact("Note", note)),
      sighting && fact("Seen on", `${sighting.models} model(s)${sighting.flaky ? ", and not again in a fresh process" : ""}`),
      result.reproducer && fact("Reproducer", el("a", { href: result.reproducer }, sighting.reproducer))),
    result.agreement && agreementSection(result.agreement),
    result.trace && strip(result.trace),
    result.culprits?.map(culpritCard),
    failure && [el("h3", {}, "Message"), el("pre", {}, failure.message)],
    failure?.log && [el("h3", {}, "The end of its log"), el("pre", {}, failure.log)],
    result.excerpt && excerptSides(result),
    result.marks && marksByInput(result.marks),
    result.drift && [el("h3", {}, "Drift from LiteRT"), table("", ["tensor", "measure", "drift", "allowed"], result.drift.map(drift))],
    result.rerun && [el("h3", {}, "Reproduce"), command(result.rerun)]);
}

function command(text) {
  const line = el("pre", {}, text), button = el("button", { type: "button" }, "Copy");
  button.addEventListener("click", async () => {
    getSelection().selectAllChildren(line); // a page served over plain HTTP has no clipboard
    await navigator.clipboard?.writeText(text).then(() => (button.textContent = "Copied"), () => {});
  });
  return el("div", { class: "command" }, line, button);
}
